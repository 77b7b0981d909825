//! A few lines in each format that has no file in `testdata/listings/`.

use serde_json::{Value, json};

use crate::common::{each, run_on};

const TREE: &str = r"-+-[0000:00]-+-00.0  Intel Corporation Device [8086:09a2]
 |           \-02.0-[01-04]----00.0-[02-04]--+-00.0-[03]----00.0  NVIDIA Corporation GA100 [A100 SXM4 40GB] [10de:20b0]
 |                                           \-01.0-[04]----00.0  NVIDIA Corporation GA100 [A100 SXM4 40GB] [10de:20b0]
 \-[0000:80]---02.0-[81]----00.0  NVIDIA Corporation GA100 [A100 SXM4 40GB] [10de:20b0]
";

const NUMACTL: &str = "available: 2 nodes (0-1)
node 0 cpus: 0 1 2 3
node 0 size: 64000 MB
node 0 free: 100 MB
node 1 cpus: 4 5 6 7
node 1 size: 64000 MB
node 1 free: 100 MB
node distances:
node   0   1
  0:  10  21
  1:  21  10
";

const IBSTAT: &str = "CA 'mlx5_3'
\tCA type: MT4123
\tNumber of ports: 1
\tFirmware version: 20.31.1014
\tNode GUID: 0x0000000000000001
\tPort 1:
\t\tState: Down
\t\tPhysical state: Polling
\t\tRate: 200
\t\tLink layer: InfiniBand
";

const QUERY_XML: &str = r#"<?xml version="1.0" ?>
<nvidia_smi_log>
    <driver_version>550.54.15</driver_version>
    <attached_gpus>1</attached_gpus>
    <gpu id="00000000:3B:00.0">
        <product_name>NVIDIA A100-SXM4-40GB</product_name>
        <pci><pci_device_id>20B010DE</pci_device_id><pci_bus_id>00000000:3B:00.0</pci_bus_id></pci>
        <fb_memory_usage><total>40960 MiB</total></fb_memory_usage>
        <remapped_rows><remapped_row_failure>Yes</remapped_row_failure></remapped_rows>
    </gpu>
</nvidia_smi_log>
"#;

const ROCMINFO: &str = "HSA Agents
*******
Agent 1
*******
  Name:                    AMD EPYC
  Device Type:             CPU
  BDFID:                   0
*******
Agent 2
*******
  Name:                    gfx942
  Marketing Name:          AMD Instinct MI300X
  Device Type:             GPU
  Chip ID:                 29857(0x74a1)
  BDFID:                   9728
  Compute Unit:            304
  Wavefront Size:          64(0x40)
*** Done ***
";

fn answer(input: &str, args: &str) -> Value {
    run_on(input.as_bytes(), &format!("{args} --json")).json()
}

fn beside_lspci(input: &str) -> Value {
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, input).unwrap();
    let lspci = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    answer(&lspci, &format!("list --with {}", saved.path().display()))
}

#[test]
fn lspcis_tree_gives_addresses_and_switches() {
    let addresses = each(&answer(TREE, "list")["gpus"], "/address");
    assert_eq!(addresses, json!(["0000:03:00.0", "0000:04:00.0", "0000:81:00.0"]));
    // It shows no NUMA node, so two root buses may be NODE or SYS apart.
    assert_eq!(each(&answer(TREE, "matrix")["cells"][0], "/pci"), json!(["X", "PIX", null]));
}

#[test]
fn numactl_gives_the_cpus_of_a_gpus_node() {
    assert_eq!(beside_lspci(NUMACTL)["gpus"][0]["cpus"], "0-3");
}

#[test]
fn ibstat_gives_ports_and_no_address() {
    let nics = beside_lspci(IBSTAT)["nics"].take();
    let named = nics.as_array().unwrap().iter().find(|nic| nic["label"] == "mlx5_3").unwrap();
    assert_eq!(named["address"], Value::Null);
    assert_eq!(each(&named["ports"], "/state"), json!(["down"]));
}

#[test]
fn nvidia_smis_xml_gives_identity_and_health() {
    let gpu = answer(QUERY_XML, "list")["gpus"][0].take();
    assert_eq!([&gpu["address"], &gpu["arch"]], ["0000:3b:00.0", "sm_80"]);
    assert_eq!(
        each(&answer(QUERY_XML, "check --rules 2")["findings"], "/id"),
        json!(["memory-errors"])
    );
}

#[test]
fn rocminfo_gives_the_gpus_among_its_agents() {
    let gpus = answer(ROCMINFO, "list")["gpus"].take();
    assert_eq!(each(&gpus, "/arch"), json!(["gfx942"]));
    assert_eq!(gpus[0]["compute_units"], 304);
}

#[test]
fn rocm_smis_json_gives_addresses_and_nodes() {
    let cards = json!({
        "card0": { "Device ID": "0x738c", "PCI Bus": "0000:83:00.0", "(Topology) Numa Affinity": "1" },
        "card1": { "Device ID": "0x738c", "PCI Bus": "0000:03:00.0", "(Topology) Numa Affinity": "0" },
        "system": { "(Topology) Link type between DRM devices 0 and 1": "XGMI" },
    });
    let gpus = answer(&cards.to_string(), "list")["gpus"].take();
    assert_eq!(each(&gpus, "/address"), json!(["0000:03:00.0", "0000:83:00.0"]));
    assert_eq!(each(&gpus, "/numa_node"), json!([0, 1]));
    assert_eq!(each(&gpus, "/arch"), json!(["gfx908", "gfx908"]));
}

#[test]
fn what_follows_lspci_changes_nothing_about_whether_it_is_cut() {
    let verbose = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    let wrapped = verbose.replace("\tNUMA node: 0\n", "\tNUMA node: 0\nand the rest of it\n");
    let up_to = |text: &'_ str, mark| text[..text.rfind(mark).unwrap()].to_owned();
    for (text, is_cut) in [
        (verbose.clone(), false),
        (wrapped, false),
        (TREE.into(), false),
        (up_to(&verbose, "\t\tLnkSta"), true),
        (up_to(&verbose, "\tControl"), true),
        (up_to(TREE, " \\-[0000:80]"), true),
    ] {
        for after in ["", "me@node1:~$ \n", "$ uname\n  Linux\n", "Is this sound?\n\nThanks\n"] {
            let text = format!("{text}{after}");
            let machine = gputopo::Machine::from_reader(text.as_bytes()).unwrap();
            let captured = crate::common::tree::capture(&machine, Default::default());
            for input in [text.as_bytes(), &captured] {
                let inputs = &run_on(input, "check --json").json()["inputs"];
                assert_eq!(inputs.to_string().contains("partial"), is_cut, "{text}{inputs}");
            }
        }
    }
}

#[test]
fn a_remark_after_one_of_rocminfos_values_costs_nothing() {
    let text = "Agent 2\n  Name:  gfx90a  <- ours\n  Device Type:  GPU  # the first\n  \
                BDFID:  9728 I think\n";
    let gpus = &run_on(text.as_bytes(), "list --json").json()["gpus"];
    assert_eq!(each(gpus, "/address"), json!(["0000:26:00.0"]));
    assert_eq!(each(gpus, "/arch"), json!(["gfx90a"]));
}

#[test]
fn words_after_lspcis_ids_cost_nothing() {
    let text = "c1:00.0 Processing accelerators [1200]: Device [1002:74a1] is the slow one\n";
    assert_eq!(each(&answer(text, "list")["gpus"], "/arch"), json!(["gfx942"]));
}
