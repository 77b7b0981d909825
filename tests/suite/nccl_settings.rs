//! What a job's variables, configuration files, masks and device files do to NCCL.

use std::path::Path;

use gputopo::process::VariableOrigin;
use gputopo::{CaptureOptions, Health, Machine, RuntimeOrder, Vendor, View, nccl};
use serde_json::{Value, json};

use crate::common::tree::{MANIFEST, capture, config_space};
use crate::common::{Run, Tree, V100_SAVED, command, each, run_from, run_on};

const AMD_CPU: &str = "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\n";

/// An AMD host with four GPUs that have no NVLink, each on a root port.
fn workstation() -> Tree {
    let mut tree = Tree::default();
    tree.set("proc/cpuinfo", AMD_CPU).set("proc/sys/kernel/arch", "x86_64");
    for number in 1..=4 {
        let port = format!("pci0000:00/0000:00:0{number}.0");
        tree.add_pci(&port, "1022:1483", "060400", 0);
        let gpu = tree.add_pci(&format!("{port}/0000:0{number}:00.0"), "10de:26b9", "030200", 0);
        tree.bind(&gpu, "nvidia").set(
            format!("proc/driver/nvidia/gpus/0000:0{number}:00.0/information"),
            format!("Model: NVIDIA L40S\nDevice Minor: {}\n", number - 1),
        );
    }
    tree
}

/// The same, with `mlx5_0` to `mlx5_3` on root ports of their own.
fn server() -> Tree {
    let mut tree = workstation();
    for number in 0..4 {
        let port = format!("pci0000:00/0000:00:1{number}.0");
        tree.add_pci(&port, "1022:1483", "060400", 0);
        let name = format!("mlx5_{number}");
        tree.add_nic(&format!("{port}/0000:1{number}:00.0"), 0, &name, "link_layer=InfiniBand");
        tree.add_verbs(number, &name, true);
    }
    tree
}

/// Runs the command on the live machine at `root`.
fn live(root: &Path, variables: &[(&str, &str)], args: &str) -> Run {
    Run::of(command(args).arg("--root").arg(root).envs(variables.iter().copied()), &[])
}

/// The NICs that the job may use.
fn nics(prediction: &Value) -> Vec<&str> {
    let pairs = prediction["pairs"].as_array().unwrap().iter();
    let ends = pairs.filter(|pair| pair["from"] == "GPU0").map(|pair| pair["to"].as_str().unwrap());
    ends.filter(|end| end.starts_with("mlx5")).collect()
}

fn predict(tree: &Tree, variables: &[(&str, &str)]) -> nccl::Prediction {
    let set = |view: View, (name, value): &(&str, &str)| view.with_variable(name, value);
    nccl::predict(
        &tree.topology(),
        &variables.iter().fold(View::default(), set),
        &Health::default(),
    )
}

#[test]
fn the_environment_wins_then_the_users_file_then_the_machines() {
    let mut tree = server();
    tree.set("etc/nccl.conf", "NCCL_IB_HCA=mlx5_0\n")
        .set("home/ann/.nccl.conf", "NCCL_IB_HCA=mlx5_1\n")
        .set("opt/job.conf", "NCCL_IB_HCA=mlx5_2\n")
        .set("opt/empty.conf", "");
    let root = tree.unpacked();
    let home = ("HOME", "/home/ann");
    for (variables, nic, place) in [
        (&[][..], "mlx5_0", "/etc/nccl.conf"),
        (&[home], "mlx5_1", "~/.nccl.conf"),
        (&[home, ("NCCL_CONF_FILE", "")], "mlx5_1", "~/.nccl.conf"),
        (&[home, ("NCCL_CONF_FILE", "/opt/job.conf")], "mlx5_2", "$NCCL_CONF_FILE"),
        (&[home, ("NCCL_CONF_FILE", "/opt/empty.conf")], "mlx5_0", "/etc/nccl.conf"),
        (&[home, ("NCCL_IB_HCA", "mlx5_3")], "mlx5_3", "the environment"),
    ] {
        let prediction = live(root.path(), variables, "nccl --json").json();
        assert_eq!(nics(&prediction), [nic], "{variables:?}");
        let note = format!("NCCL_IB_HCA={nic} is set in {place}.");
        assert!(prediction["notes"].as_array().unwrap().contains(&json!(note)), "{prediction}");
    }
}

#[test]
fn a_file_is_neither_trimmed_nor_unquoted_and_its_first_value_stands() {
    let mut tree = server();
    tree.set(
        "etc/nccl.conf",
        "#NCCL_IB_DISABLE=1\n NCCL_IB_DISABLE=1\nexport NCCL_IB_DISABLE=1\nNCCL_IB_DISABLE =1\n\
         NCCL_IB_HCA==mlx5_1\r\nNCCL_IB_HCA=mlx5_2\nNCCL_P2P_LEVEL=\"SYS\"\nCUDA_VISIBLE_DEVICES=0",
    );
    let view = tree.machine().unwrap().view().unwrap();
    assert_eq!(view.variable("NCCL_IB_DISABLE"), None);
    assert_eq!(view.variable("CUDA_VISIBLE_DEVICES"), None);
    assert_eq!(view.variable("NCCL_IB_HCA"), Some("=mlx5_1"));
    assert_eq!(view.variable("NCCL_P2P_LEVEL"), Some("\"SYS\""));
    assert_eq!(view.variable_origin("NCCL_IB_HCA"), Some(VariableOrigin::NcclSystem));
}

#[test]
fn rccl_reads_only_its_own_files() {
    let mut tree = Tree::testdata("mi250");
    tree.set("etc/nccl.conf", "NCCL_IB_DISABLE=1\n").set("etc/rccl.conf", "NCCL_IB_HCA=mlx5_2\n");
    assert_eq!(nics(&tree.json("nccl")), ["mlx5_2"]);
}

#[test]
fn a_snapshot_takes_no_setting_from_its_reader() {
    let mut tree = server();
    tree.set("home/ann/.nccl.conf", "NCCL_IB_HCA=mlx5_1\n");
    let root = tree.unpacked();
    let own_home = root.path().join("home/ann");
    for home in [Path::new("/home/ann"), &own_home] {
        let mut nccl = command("nccl --json --from");
        nccl.arg(root.path()).env("HOME", home).env("NCCL_CONF_FILE", home.join(".nccl.conf"));
        assert_eq!(nics(&Run::of(&mut nccl, &[]).json()).len(), 4);
    }
}

/// It puts GPU0 and `mlx5_3` on one switch, and lists a GPU that is not there.
const TOPOLOGY: &str = r#"<system version="1">
<!-- written by ZZann -->
<cpu numaid="0" host_hash="0xZZhash">ZZtext
  <pci busid="ffff:ff:01.0" class="0x060400" link_speed="16 GT/s" link_width="16">
    <pci busid="0000:01:00.0" class="0x030200">
      <gpu dev="0" sm="89"><nvlink target="0000:02:00.0" count="4" tclass="0x030200"/></gpu>
    </pci>
    <pci busid="0000:13:00.0" class="0x020700">
      <nic><net name="ZZname" guid="0xZZguid" port="1" gdr="1"/></nic>
    </pci>
    <pci busid="0000:77:00.0" class="0x030200"/>
  </pci>
</cpu>
</system>"#;

fn first_gpus_nics(run: &Run) -> Value {
    run.json()["gpus"][0]["nics"].clone()
}

#[test]
fn the_topology_file_that_nccl_would_load_places_the_devices() {
    let mut tree = server();
    tree.set("opt/topo.xml", TOPOLOGY).set("opt/cut.xml", &TOPOLOGY[..200]);
    tree.set("opt/rccl.xml", TOPOLOGY.replace("version=\"1\"", "version=\"2\""));
    let root = tree.unpacked();
    let with = |path, args| live(root.path(), &[("NCCL_TOPO_FILE", path)], args);
    assert_eq!(first_gpus_nics(&with("/opt/topo.xml", "nccl --json")), json!(["mlx5_3"]));
    // Its links and extra devices are only claims.
    assert_eq!(with("/opt/topo.xml", "links"), live(root.path(), &[], "links"));
    for unused in ["/opt/cut.xml", "/opt/rccl.xml", "/opt/missing.xml"] {
        let run = with(unused, "nccl --json");
        assert_eq!(first_gpus_nics(&run), json!(["mlx5_0"]), "{unused}");
        assert!(run.err.contains("NCCL_TOPO_FILE is set in the environment, but"), "{run:?}");
    }

    let root = tree.set("var/run/nvidia-topologyd/virtualTopology.xml", TOPOLOGY).unpacked();
    assert_eq!(first_gpus_nics(&live(root.path(), &[], "nccl --json")), json!(["mlx5_3"]));
    let turned_off = live(root.path(), &[("NCCL_TOPO_FILE", "")], "nccl --json");
    assert_eq!(first_gpus_nics(&turned_off), json!(["mlx5_0"]));

    let given = root.path().join("given.xml");
    let other = TOPOLOGY
        .replace("0000:13", "0000:12")
        .replace("ZZname", "mlx5_2")
        .replace("0000:77", "0000:02");
    std::fs::write(&given, other).unwrap();
    let run = live(root.path(), &[], &format!("nccl --json --with {}", given.display()));
    assert_eq!(first_gpus_nics(&run), json!(["mlx5_2"]));
}

#[test]
fn a_capture_keeps_the_settings_and_nothing_of_their_owner() {
    let mut tree = server();
    tree.set("etc/nccl.conf", "# ask ZZadmin\nNCCL_DEBUG_FILE=/ZZlog\nNCCL_IB_HCA=^mlx5_1\n")
        .set("home/ZZann/.nccl.conf", "TOKEN=ZZsecret\nNCCL_TOPO_FILE=/home/ZZann/ZZ.xml\n")
        .set("home/ZZann/ZZ.conf", "NCCL_P2P_LEVEL=SYS\n")
        .set("home/ZZann/ZZ.xml", TOPOLOGY);
    let root = tree.unpacked();
    let file = root.path().join("capture.tar.gz");
    let named =
        [("NCCL_CONF_FILE", "/home/ZZann/ZZ.conf"), ("NCCL_TOPO_FILE", "/home/ZZann/ZZ.xml")];
    for variables in [&[("HOME", "/home/ZZann")][..], &named] {
        let answer = live(root.path(), variables, "nccl --json");
        assert_eq!(first_gpus_nics(&answer), json!(["mlx5_3"]));
        for flags in ["", "--redact"] {
            live(root.path(), variables, &format!("capture {flags} -o {}", file.display())).ok();
            assert_eq!(run_from(&file, "nccl --json"), answer);
            let kept = Tree::untar(&std::fs::read(&file).unwrap());
            assert!(!kept.tar().windows(2).any(|pair| pair == b"ZZ"));
            assert_eq!(Tree::of(&kept.machine().unwrap()).run("nccl --json"), answer);
            std::fs::remove_file(&file).unwrap();
        }
    }
}

#[test]
fn a_capture_keeps_no_remark_after_a_value() {
    let mut tree = server();
    tree.set("etc/nccl.conf", "NCCL_IB_DISABLE=1 # until Ann mends the switch\n");
    let kept = Tree::of(&tree.machine().unwrap());
    assert_eq!(kept.text("etc/nccl.conf"), "NCCL_IB_DISABLE=1 #\n");
    assert_eq!(nics(&kept.json("nccl")).len(), 0);
}

#[test]
fn a_named_file_is_never_one_of_the_kernels() {
    let mut tree = server();
    tree.set("sys/kernel/acts_when_read", "NCCL_IB_DISABLE=1\n")
        .link("opt/job.conf", "sys/kernel/acts_when_read");
    let run = live(tree.unpacked().path(), &[("NCCL_CONF_FILE", "/opt/job.conf")], "nccl --json");
    assert_eq!(nics(&run.json()).len(), 4);
    assert!(run.err.contains("$NCCL_CONF_FILE: "), "{run:?}");
}

#[test]
fn a_nic_without_its_device_file_is_given_to_no_gpu() {
    let mut tree = server();
    tree.remove("dev");
    // Neither a missing `/dev` nor a bare one is the process's own.
    let root = tree.unpacked();
    assert_eq!(nics(&live(root.path(), &[], "nccl --json").json()).len(), 4);
    std::fs::create_dir(root.path().join("dev")).unwrap();
    assert_eq!(nics(&live(root.path(), &[], "nccl --json").json()).len(), 4);
    // Another tool's snapshot may hold any part of `/dev`.
    tree.set("dev/null", "");
    assert_eq!(nics(&tree.json("nccl")).len(), 4);

    let root = tree.unpacked();
    let run = live(root.path(), &[], "nccl --json");
    // NVIDIA's files are made on demand, so the GPUs stay.
    assert_eq!(each(&run.json()["gpus"], "/nics"), json!([[], [], [], []]));
    assert!(run.out.contains("mlx5_2: /dev/infiniband/uverbs2 is missing"), "{run:?}");
    assert!(run.err.contains("sockets"), "{run:?}");
    assert!(live(root.path(), &[], "path GPU0 mlx5_1").out.contains("uverbs1 is missing"));
    let captured = capture(&Machine::live_at(root.path()).unwrap(), CaptureOptions::default());
    assert_eq!(nics(&run_on(&captured, "nccl --json").json()).len(), 0);
}

#[test]
fn switches_are_read_as_nccl_reads_them() {
    let tree = server();
    let has_nics =
        |value| predict(&tree, &[("NCCL_IB_DISABLE", value)]).gpus[0].nics != Some(vec![]);
    assert_eq!(
        ["2", "-1", "0x1", "0", "true", ""].map(has_nics),
        [false, false, false, true, true, true]
    );

    let job = ("CUDA_VISIBLE_DEVICES", "0,1");
    let p2p = |value| predict(&tree, &[job, ("NCCL_P2P_DISABLE", value)]).pairs[0].p2p.unwrap();
    assert_eq!(["1", "01", "2"].map(p2p), [false, false, true]);

    let gdr = |name| predict(&tree, &[(name, "SYS")]).pairs.last().unwrap().gdr;
    assert_eq!(["NCCL_NET_GDR_LEVEL", "NCCL_IB_GDR_LEVEL"].map(gdr), [None, Some(false)]);

    let pairs =
        |list| predict(&tree, &[("CUDA_VISIBLE_DEVICES", "0"), ("NCCL_IB_HCA", list)]).pairs.len();
    assert_eq!(["mlx5_0:1 ", "mlx5_0:2x", "mlx5_0::3", ":1,mlx5_0"].map(pairs), [1, 0, 1, 1]);
}

#[test]
fn the_prediction_is_for_the_gpus_of_the_job() {
    let mut tree = workstation();
    assert_eq!(tree.json("nccl")["pairs"][0]["p2p"], false);

    let prediction = tree.set_variable("CUDA_VISIBLE_DEVICES", "3,1").json("nccl");
    assert_eq!(each(&prediction["gpus"], "/label"), json!(["GPU1", "GPU3"]));
    assert_eq!(each(&prediction["pairs"], "/p2p"), json!([true]));
    assert_eq!(
        prediction["notes"],
        json!(["The job has GPU1,GPU3 of the 4 usable GPUs, by CUDA_VISIBLE_DEVICES=3,1."])
    );
    assert_eq!(tree.json("path GPU1 GPU3")["nccl_route"]["p2p"], true);
    let outside = tree.json("path GPU0 GPU1");
    assert_eq!(outside["nccl_route"]["p2p"], false);
    assert!(outside["notes"].to_string().contains("does not have GPU0"));

    let none = tree.set_variable("CUDA_VISIBLE_DEVICES", "").run("nccl").ok();
    assert!(none.contains("The job has none of the 4 usable GPUs"), "{none}");

    tree.remove(MANIFEST).set("dev/nvidia2", "").set("dev/nvidia3", "");
    assert_eq!(each(&tree.json("nccl")["gpus"], "/label"), json!(["GPU2", "GPU3"]));
}

#[test]
fn a_mask_that_cannot_be_resolved_leaves_unknown_what_depends_on_it() {
    let run =
        workstation().set_variable("CUDA_VISIBLE_DEVICES", "GPU-12,GPU-34").run("nccl --json");
    assert_eq!(run.json()["pairs"][0]["p2p"], json!(null));
    assert!(run.err.contains("cannot be resolved"), "{run:?}");
}

#[test]
fn nics_are_shared_out_by_device_numbers_that_no_mask_changes() {
    let prediction = predict(&server(), &[("CUDA_VISIBLE_DEVICES", "1,3")]);
    // Both numbers are odd, so both GPUs start at the same NIC.
    assert_eq!(prediction.gpus[0].nics, Some(vec!["mlx5_2".into(), "mlx5_3".into()]));
    assert_eq!(prediction.gpus[1].nics, prediction.gpus[0].nics);
}

#[test]
fn the_iommu_is_named_only_on_a_route_that_p2p_takes() {
    let mut tree = workstation();
    for number in 1..=4 {
        tree.set_config(&format!("00:0{number}.0"), config_space(0x1d));
        tree.set_pci(format!("0{number}:00.0"), "iommu_group/type=DMA-FQ");
    }
    assert!(!tree.run("nccl").err.contains("IOMMU"));

    let run = tree.set_variable("CUDA_VISIBLE_DEVICES", "0,1").run("nccl");
    assert!(run.out.contains("P2P on: the IOMMU translates"), "{run:?}");
    assert!(run.err.contains("ACS redirects it at 0000:00:01.0, 0000:00:02.0;"), "{run:?}");
    assert!(tree.run("path GPU0 GPU1").out.contains("IOMMU"));

    tree.set_pci("01:00.0", "iommu_group/type=identity")
        .set_pci("02:00.0", "iommu_group/type=identity");
    let run = tree.run("nccl");
    assert!(!run.out.contains("IOMMU") && !run.err.contains("ACS"), "{run:?}");
}

#[test]
fn acs_in_a_switch_is_named() {
    let mut tree = Tree::default();
    let switch = "pci0000:00/0000:00:01.0/0000:01:00.0";
    tree.add_pci("pci0000:00/0000:00:01.0", "8086:2030", "060400", 0);
    tree.add_pci(switch, "10b5:8747", "060400", 0);
    for number in [3, 4] {
        let port = format!("{switch}/0000:02:0{number}.0");
        tree.add_pci(&port, "10b5:8747", "060400", 0);
        let gpu = tree.add_pci(&format!("{port}/0000:0{number}:00.0"), "10de:26b9", "030200", 0);
        tree.bind(&gpu, "nvidia");
    }
    let run = tree.set_config("02:04.0", config_space(0x1d)).run("nccl");
    assert!(run.out.contains("PIX, P2P on: ACS redirects"), "{run:?}");
    assert!(run.err.contains("switch port 0000:02:04.0"), "{run:?}");
}

/// Three GPUs in a chain of NVLinks, with the driver's answer for each pair.
fn chain(neighbours: &str, ends: &str) -> gputopo::Topology {
    let saved = format!(
        "$ nvidia-smi topo -m\n\tGPU0\tGPU1\tGPU2\tCPU Affinity\n\
         GPU0\t X \tNV2\tPHB\t0-7\nGPU1\tNV2\t X \tNV2\t0-7\nGPU2\tPHB\tNV2\t X \t0-7\n\n\
         $ nvidia-smi topo -p2p r\n \tGPU0\tGPU1\tGPU2\n \
         GPU0\tX\t{neighbours}\t{ends}\n GPU1\t{neighbours}\tX\tOK\n GPU2\t{ends}\tOK\tX\n"
    );
    let mut tree = Tree::default();
    for number in 1..=3 {
        let port = format!("pci0000:00/0000:00:0{number}.0");
        tree.add_pci(&port, "8086:2030", "060400", 0);
        let gpu = tree.add_pci(&format!("{port}/0000:0{number}:00.0"), "10de:1db5", "030200", 0);
        tree.bind(&gpu, "nvidia");
    }
    tree.machine().unwrap().import(saved.as_bytes()).unwrap().topology().unwrap()
}

#[test]
fn nccl_aborts_where_the_driver_refuses_p2p_over_nvlink() {
    let aborts = |prediction: &nccl::Prediction| {
        prediction.warnings.iter().any(|warning| warning.message().contains("abort"))
    };
    let refused = nccl::predict(&chain("NS", "NS"), &View::default(), &Health::default());
    assert!(aborts(&refused) && refused.pairs[0].reason.as_ref().unwrap().contains("aborts"));
    assert_eq!(refused.pairs[0].p2p, Some(false));

    for name in ["NCCL_IGNORE_DISABLED_P2P", "NCCL_P2P_DISABLE"] {
        let staged = nccl::predict(
            &chain("NS", "NS"),
            &View::default().with_variable(name, "1"),
            &Health::default(),
        );
        assert!(!aborts(&staged));
        assert_eq!(staged.pairs[0].rewritten, Some(nccl::PathType::Phb));
    }

    // The ends of a route through another GPU need no peer access of their own.
    let healthy = nccl::predict(&chain("OK", "NS"), &View::default(), &Health::default());
    assert!(!aborts(&healthy));
    assert_eq!(
        (healthy.pairs[1].rewritten, healthy.pairs[1].p2p),
        (Some(nccl::PathType::Nvb), Some(true))
    );
}

#[test]
fn data_direct_leaves_the_route_to_a_nic_unknown() {
    let mut tree = server();
    tree.add_pci("pci0000:00/0000:00:01.0/0000:01:01.0", "15b3:2100", "080100", 0);
    let prediction = predict(&tree, &[]);
    let pair = prediction.pairs.last().unwrap();
    assert_eq!((pair.pci, pair.rewritten, pair.gdr), (None, None, None));
    assert_eq!(prediction.gpus[0].nics, None);
    let without = predict(&tree, &[("NCCL_IB_DATA_DIRECT", "0")]);
    assert_eq!(without.pairs.last().unwrap().gdr, Some(false));
}

#[test]
fn rccl_pairs_by_address_on_gfx94_alone() {
    let nearest = |id| {
        let mut tree = Tree::default();
        for number in 1..=8 {
            let gpu =
                tree.add_pci(&format!("pci0{number}00:00/0{number}00:00:00.0"), id, "120000", 0);
            tree.bind(&gpu, "amdgpu");
            let nic = format!("pci0{number}01:00/0{number}01:00:00.0");
            tree.add_nic(&nic, 0, &format!("mlx5_{number}"), "link_layer=InfiniBand");
        }
        let mut pairs = predict(&tree, &[]).pairs.into_iter();
        pairs.find(|pair| pair.to == "mlx5_1").unwrap().rewritten
    };
    assert_eq!(nearest("1002:74b5"), Some(nccl::PathType::Pxb));
    assert_eq!(nearest("1002:75a0"), Some(nccl::PathType::Phb));
}

#[test]
fn no_devices_is_said_only_where_the_input_could_have_shown_one() {
    let counts = |machine: Machine| {
        let order = RuntimeOrder::of(&machine.topology().unwrap(), &machine.view().unwrap());
        [Vendor::Nvidia, Vendor::Amd].map(|vendor| order.devices(vendor).map(<[_]>::len))
    };
    assert_eq!(counts(workstation().machine().unwrap()), [Some(4), Some(0)]);
    assert_eq!(counts(Machine::open(V100_SAVED).unwrap())[1], None);

    let mut sandbox = Tree::default();
    sandbox.set("proc/cpuinfo", AMD_CPU).set("sys/devices/system/cpu/online", "0");
    let root = sandbox.unpacked();
    assert_eq!(counts(Machine::live_at(root.path()).unwrap()), [None, None]);

    sandbox.add_pci("pci0000:00/0000:00:00.0", "8086:2020", "060000", 0);
    assert_eq!(counts(sandbox.machine().unwrap()), [Some(0), Some(0)]);
    assert_eq!(counts(sandbox.clone().set("dev/nvidia0", "").machine().unwrap()), [None, Some(0)]);
    sandbox.set("sys/bus/platform/devices/17000000.gpu/uevent", "OF_COMPATIBLE_0=nvidia,ga10b");
    assert_eq!(counts(sandbox.machine().unwrap())[0], None);
}

#[test]
fn nccl_net_allows_only_the_network_that_it_names() {
    let root = server().unpacked();
    for (network, count) in [("Socket", 0), ("socket", 0), ("IB", 4), ("IBext_v8", 4)] {
        let prediction = live(root.path(), &[("NCCL_NET", network)], "nccl --json").json();
        assert_eq!(nics(&prediction).len(), count, "{network}");
        assert_eq!(prediction["notes"].to_string().contains("use sockets"), count == 0);
    }
    let run = live(root.path(), &[("NCCL_NET", "IB"), ("NCCL_IB_DISABLE", "1")], "nccl");
    assert!(run.err.contains("network IB not found"), "{run:?}");
}

#[test]
fn no_topology_file_changes_the_verdict_of_check() {
    let mut flat = Tree::default();
    flat.set("sys/devices/system/node/online", "0-1");
    for node in 0..2 {
        flat.set(format!("sys/devices/system/node/node{node}/cpulist"), node.to_string());
        let path = format!("pci0000:0{0}/0000:0{0}:00.0", node + 1);
        let gpu = flat.add_pci(&path, "10de:26b9", "030200", -1);
        flat.bind(&gpu, "nvidia");
    }
    for mut tree in [server(), flat] {
        let other = TOPOLOGY.replace("0x030200\">", "0x030200\" vendor=\"0x1002\">");
        tree.set("opt/own.xml", TOPOLOGY).set("opt/cut.xml", &TOPOLOGY[..200]);
        tree.set("opt/other.xml", other.replace("numaid=\"0\"", "numaid=\"7\""));
        tree.set("opt/far.xml", TOPOLOGY.replace("0000:", "0009:"));
        let root = tree.unpacked();
        let verdict = |run: Run| (run.code, run.out.split([':', ' ']).next().map(String::from));
        let plain = verdict(live(root.path(), &[], "check"));
        for name in ["own", "cut", "other", "far", "missing"] {
            let path = format!("/opt/{name}.xml");
            let run = live(root.path(), &[("NCCL_TOPO_FILE", &path)], "check");
            assert_eq!(verdict(run), plain, "{name}");
        }
    }
}
