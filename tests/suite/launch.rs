//! Allocation, `exec`, runtime indices and Kubernetes labels.

use gputopo::{Detail, ErrorKind, Machine, View, plan};
use serde_json::json;

use crate::common::{Run, Tree, command, each, run};

fn exec(flags: &str, variables: &str, script: &str) -> Run {
    let mut command = command(&format!("exec --from example:mi250 {flags} -- sh -c"));
    command.arg(script).envs(variables.split_whitespace().filter_map(|pair| pair.split_once('=')));
    Run::of(&mut command, &[])
}

#[test]
fn the_choice_is_as_good_as_brute_force_for_every_free_set() {
    let topology = Machine::example("mi250").unwrap().topology().unwrap();
    let gpus: Vec<_> = topology.gpus().collect();
    let members = |set: u32| {
        gpus.iter()
            .copied()
            .enumerate()
            .filter(move |(bit, _)| set >> bit & 1 == 1)
            .map(|(_, gpu)| gpu)
    };
    // The worst pair sets a collective's pace: here, the one with the most hops.
    let worst = |set: u32| {
        members(set)
            .flat_map(|a| members(set).map(move |b| (a, b)))
            .filter_map(|(a, b)| topology.route(a, b).link()?.hops)
            .max()
    };
    for free in 1..256u32 {
        let required = members(free).next().unwrap().label();
        for count in 1..=free.count_ones() {
            let options = plan::Options::default()
                .gpus(count as usize)
                .among(members(free).map(|gpu| gpu.label()))
                .require_gpu(required.to_string());
            let chosen = plan::allocate(&topology, &View::default(), &options).unwrap();
            let set: u32 = (0..8)
                .filter(|bit| chosen.iter().any(|device| device.gpu == gpus[*bit].label()))
                .map(|bit| 1 << bit)
                .sum();
            let is_allowed = |set: &u32| {
                set & !free == 0
                    && set.count_ones() == count
                    && set & (1 << free.trailing_zeros()) != 0
            };
            assert!(is_allowed(&set));
            assert_eq!(
                worst(set),
                (1..256).filter(is_allowed).map(worst).min().unwrap(),
                "{free:08b} {count}"
            );
        }
    }
}

#[test]
fn a_single_gpu_comes_from_a_card_that_is_already_broken_up() {
    assert_eq!(
        run("plan --from example:mi250 --gpus 1 --exclude-gpu GPU4 --json").json()["ranks"][0]["gpu"],
        "GPU5"
    );
    run("plan --from example:mi250 --require-gpu GPU4 --exclude-gpu GPU4").refused("is required");
}

#[test]
fn ranks_share_gpus_and_take_only_the_cores_asked_for() {
    let ranks =
        &run("plan --from example:mi250 --gpu GPU0,GPU2 --ranks 4 --cores-per-rank 1 --json")
            .json()["ranks"];
    assert_eq!(each(ranks, "/gpu"), json!(["GPU0", "GPU0", "GPU2", "GPU2"]));
    assert_eq!(each(ranks, "/cpus"), json!(["12,44", "13,45", "8,40", "9,41"]));
}

#[cfg(target_os = "linux")]
#[test]
fn exec_takes_its_rank_from_the_innermost_launcher() {
    let own = run("plan --from example:mi250 --ranks 4 --json").json()["ranks"][3]["cpus"]
        .as_str()
        .unwrap()
        .to_owned();
    for launcher in [
        "SLURM_STEP_ID=0 SLURM_LOCALID=3 SLURM_STEP_TASKS_PER_NODE=8(x2),4 SLURM_NODEID=2",
        "SLURM_STEP_ID=1 SLURM_LOCALID=3 SLURM_TASKS_PER_NODE=8 SLURM_STEP_NUM_NODES=1 \
         SLURM_STEP_NUM_TASKS=4",
        "SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4",
        "MPI_LOCALRANKID=3 MPI_LOCALNRANKS=4",
        "MV2_COMM_WORLD_LOCAL_RANK=3 MV2_COMM_WORLD_LOCAL_SIZE=4",
        "PALS_LOCAL_RANKID=3 PALS_LOCAL_SIZE=4",
        "SLURM_LOCALID=0 FLUX_TASK_LOCAL_ID=3 FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=2",
    ] {
        assert_eq!(
            exec("", launcher, "echo $GPUTOPO_CPUS $HIP_VISIBLE_DEVICES").ok(),
            format!("{own} 6,7\n"),
            "{launcher}"
        );
    }
    assert_eq!(
        exec("", "MPI_LOCALRANKID=0 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", "echo $HIP_VISIBLE_DEVICES")
            .ok(),
        "0,1,2,3,4,5,6,7\n"
    );
    assert_eq!(
        exec(
            "--rank 0 --mask none",
            "OMP_NUM_THREADS=3",
            "echo $HIP_VISIBLE_DEVICES$OMP_NUM_THREADS $OMP_PLACES"
        )
        .ok(),
        "3\n"
    );
    assert_eq!(exec("--rank 0", "", "exit 7").code, 7);
    exec("", "", "echo started").refused("--rank");
}

#[cfg(target_os = "linux")]
#[test]
fn a_lone_rank_needs_no_launcher_and_keeps_every_gpu() {
    let script = "echo $HIP_VISIBLE_DEVICES $GPUTOPO_CPUS";
    let everything = "0,1,2,3,4,5,6,7 0-63\n";
    assert_eq!(exec("--ranks 1", "", script).ok(), everything);
    assert_eq!(exec("", "MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1", script).ok(), everything);
    // The launcher's one task is here a script that starts eight ranks.
    let by_hand = exec("--rank 0", "MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1", script);
    assert_eq!(by_hand.ok(), "0 12-13,44-45\n");

    let variables = run("plan --from example:mi250 --ranks 1 --env").ok();
    assert!(variables.contains("GPUTOPO_CPUS='0-63'"), "{variables}");
    assert_eq!(variables, run("plan --from example:mi250 --ranks 1 --rank 0 --env").ok());
}

#[cfg(target_os = "linux")]
#[test]
fn slurm_states_a_rank_only_in_a_step() {
    for step in ["", "SLURM_STEP_ID=4294967290", "SLURM_STEP_ID=-5", "SLURM_STEPID=4294967291"] {
        let script = format!("SLURM_LOCALID=0 SLURM_TASKS_PER_NODE=8 {step}");
        exec("", &script, "echo started").refused("--ranks 1");
        assert_eq!(exec("--ranks 1", &script, "echo $GPUTOPO_CPUS").ok(), "0-63\n");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn only_slurms_own_variables_show_its_binding() {
    let step = "SLURM_STEP_ID=0 SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=2";
    for (variables, is_bound) in [
        ("SLURM_CPU_BIND_LIST=", false),
        ("SLURM_CPU_BIND_LIST=0x0F", false),
        ("SLURM_CPU_BIND_LIST=0x0F,0x0F", false),
        ("SLURM_CPU_BIND_LIST=0x03,0x0C", true),
        ("SLURM_CPU_BIND_TYPE=rank_ldom", true),
        // Those masks set torchrun's agents apart, and not its ranks.
        ("SLURM_CPU_BIND_LIST=0x03,0x0C LOCAL_RANK=0 LOCAL_WORLD_SIZE=2", false),
    ] {
        let run = exec("", &format!("{step} {variables}"), "true");
        assert_eq!(run.err.contains("already bound"), is_bound, "{variables}: {run:?}");
    }
    let gpus = |binding| {
        exec("", &format!("{step} SLURMD_TRES_BIND={binding}"), "echo $HIP_VISIBLE_DEVICES").ok()
    };
    assert_eq!(gpus("gres/gpu:none"), "0,1,2,3\n");
    assert_eq!(gpus("gres/gpu:per_task:8"), "0,1,2,3,4,5,6,7\n");
}

#[cfg(target_os = "linux")]
#[test]
fn exec_says_when_the_kernel_grants_fewer_cpus() {
    let cpu = Machine::live().view().unwrap().cpus().unwrap().iter().next().unwrap();
    let mut tree = Tree::default();
    let gpu = tree.add_pci("pci0000:00/0000:00:01.0", "10de:20b0", "0x030200", 0);
    tree.bind(&gpu, "nvidia").set(format!("{gpu}/local_cpulist"), format!("{cpu},1023"));
    let exec = |flags: &str| {
        let root = tree.unpacked();
        run(&format!("exec --from {} --ranks 1 {flags} -- /usr/bin/env", root.path().display()))
    };
    let strict = exec("--strict");
    assert!(strict.err.contains(&format!("grants only {cpu}")), "{strict:?}");
    assert_eq!((strict.code, strict.out.as_str()), (2, ""));
    let lenient = exec("");
    assert!(lenient.err.contains("grants only"), "{lenient:?}");
    assert!(lenient.ok().contains("OMP_NUM_THREADS=1\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn exec_keeps_within_what_the_user_chose_for_the_network() {
    let script = "echo $UCX_NET_DEVICES $NCCL_IB_HCA";
    let under = |variables| exec("--rank 0 --gpus 2", variables, script).ok();
    assert_eq!(under(""), "mlx5_0:1 =mlx5_0:1\n");
    assert_eq!(under("UCX_NET_DEVICES=eth0"), "eth0 =mlx5_0:1\n");
    assert_eq!(under("UCX_TLS=tcp,sm"), "=mlx5_0:1\n");
    assert_eq!(under("NCCL_IB_HCA=mlx5_1"), "mlx5_1:1 =mlx5_1:1\n");
}

fn each_rank(tree: &Tree, flags: &str, key: &str) -> serde_json::Value {
    each(&tree.json(&format!("plan {flags}"))["ranks"], key)
}

#[test]
fn fewer_ranks_than_gpus_share_them_out() {
    let mut tree = Tree::testdata("v100");
    let halves = json!([["GPU0", "GPU1"], ["GPU2", "GPU3"]]);
    assert_eq!(each_rank(&tree, "--ranks 2", "/gpus"), halves);
    assert_eq!(each_rank(&tree, "--ranks 2", "/gpu"), json!(["GPU0", "GPU2"]));
    assert_eq!(
        each_rank(&tree, "--ranks 3", "/gpus"),
        json!([["GPU0", "GPU1"], ["GPU2"], ["GPU3"]])
    );
    assert_eq!(each_rank(&tree, "--ranks 1 --gpus 2", "/gpus"), json!([["GPU0", "GPU1"]]));
    assert_eq!(each_rank(&tree, "--ranks 1", "/numa_node"), json!([null]));
    assert_eq!(
        each_rank(&tree, "--ranks 1", "/nic_addresses"),
        each_rank(&tree, "--gpus 1", "/nic_addresses")
    );
    // Shares end where sockets do, whatever the mask's order and wherever the odd GPU is.
    assert_eq!(
        each_rank(&tree, "--ranks 2 --exclude-gpu GPU0", "/gpus"),
        json!([["GPU1"], ["GPU2", "GPU3"]])
    );
    tree.set_variable("CUDA_VISIBLE_DEVICES", "0,2,1,3");
    assert_eq!(each_rank(&tree, "--ranks 2", "/gpus"), halves);
}

#[test]
fn any_number_of_ranks_uses_every_gpu_and_nic_and_shares_no_core() {
    for name in ["mi250", "mi210"] {
        let topology = Tree::testdata(name).topology();
        for count in 1..8 {
            let options = plan::Options::default().ranks(count).strict(true);
            let ranks = plan::plan(&topology, &View::default(), &options).unwrap().ranks;
            let gpus = ranks.iter().flat_map(|rank| rank.gpus.iter().copied());
            assert!(gpus.eq(topology.gpus().map(|gpu| gpu.label())), "{name} {count}");
            let mut cpus: Vec<_> =
                ranks.iter().flat_map(|rank| rank.cpus.as_ref().unwrap().iter()).collect();
            cpus.sort();
            assert!(topology.cpus().unwrap().iter().eq(cpus), "{name} {count}");
            for nic in topology.nics() {
                assert!(ranks.iter().any(|rank| rank.nic_addresses.contains(&nic.address())));
            }
            for rank in ranks {
                let set = |view: View, (name, value)| view.with_variable(name, value);
                let view = rank.env().unwrap().fold(View::default(), set);
                let seen = plan::allocate(&topology, &view, &plan::Options::default()).unwrap();
                assert!(seen.iter().map(|device| device.gpu).eq(rank.gpus), "{name} {count}");
            }
        }
    }
}

#[test]
fn a_program_that_indexes_by_local_rank_finds_its_gpu_there_and_loses_none() {
    let tree = Tree::testdata("v100");
    let flags = "--ranks 2 --mask job --mask-by-index --exclude-gpu GPU1";
    assert_eq!(each_rank(&tree, flags, "/gpus"), json!([["GPU2"], ["GPU3"]]));
    assert_eq!(tree.json(&format!("plan {flags} --env"))["env"]["CUDA_VISIBLE_DEVICES"], "2,3,0");
}

#[test]
fn a_lone_rank_keeps_cudas_order_of_unlike_gpus() {
    let mut tree = Tree::testdata("v100");
    tree.set_pci("af:00.0", "device=0x20b0");
    assert!(!tree.run("plan --ranks 1 --env").ok().contains("CUDA_"));
    assert!(tree.run("plan --ranks 1 --gpus 2 --env").ok().contains("CUDA_VISIBLE_DEVICES"));
}

#[test]
fn no_rank_is_cramped_while_the_jobs_other_cores_idle() {
    let topology = Tree::testdata("mi210").topology();
    let cpus = |mask: &str, cpuset: &str| {
        let view = View::default()
            .with_variable("ROCR_VISIBLE_DEVICES", mask)
            .with_cpus(cpuset.parse().unwrap());
        let plan = plan::plan(&topology, &view, &plan::Options::default()).unwrap();
        plan.ranks.iter().map(|rank| rank.cpus.as_ref().unwrap().to_string()).collect::<Vec<_>>()
    };
    // ROCr's first four GPUs are beside CPUs 0-7, and the others beside 8-15.
    assert_eq!(cpus("0,1", "6-13"), ["6,8-10", "7,11-13"]);
    assert_eq!(cpus("0,4", "7-15"), ["7,15", "8-14"]);
    // With no cpuset, the cores beside other GPUs may be another job's.
    assert_eq!(cpus("0", "0-31"), ["0-7,16-23"]);
}

#[test]
fn a_nic_whose_device_file_is_missing_is_named() {
    let mut tree = Tree::testdata("mi210");
    tree.add_verbs(0, "mlx5_0", true).add_verbs(1, "mlx5_1", false);
    let partly = tree.run("plan --env");
    assert!(partly.err.contains("/dev/infiniband/uverbs1"), "{partly:?}");
    assert!(!partly.out.contains("mlx5_1"));
    let wholly = tree.run("plan --rank 0 --env --exclude-nic mlx5_0");
    assert!(wholly.err.contains("/dev/infiniband/uverbs1"), "{wholly:?}");
    assert!(!wholly.out.contains("mlx5"));
}

#[test]
fn a_gpu_in_mig_mode_with_no_instance_gets_no_rank() {
    let tree = Tree::testdata("v100");
    let saved = "==============NVSMI LOG==============\n\nGPU 00000000:3B:00.0\n    MIG Mode\n        \
                 Current : Enabled\n    MIG Device : None\n";
    let lone = tree.run_with(saved, "plan --ranks 1 --json");
    assert_eq!(lone.json()["ranks"][0]["gpus"], json!(["GPU0", "GPU2", "GPU3"]));
    assert!(lone.err.contains("GPU1 is in MIG mode"), "{}", lone.err);
    tree.run_with(saved, "plan --gpus 4").refused("MIG mode is on");
}

#[cfg(target_os = "linux")]
#[test]
fn exec_keeps_within_the_list_in_nccls_own_files() {
    let mut tree = Tree::testdata("v100");
    tree.set("etc/nccl.conf", "NCCL_IB_HCA=mlx5_0\n")
        .set("home/ann/.nccl.conf", "NCCL_IB_HCA=^mlx5_0\n")
        .set("home/bob/.nccl.conf", "NCCL_IB_HCA=mlx4\n");
    let root = tree.unpacked();
    let list = |home: &str| {
        let mut exec = command(&format!("exec --ranks 1 --root {}", root.path().display()));
        Run::of(exec.args(["--", "sh", "-c", "echo $NCCL_IB_HCA"]).env("HOME", home), &[]).ok()
    };
    assert_eq!(list("/root"), "=mlx5_0:1\n");
    assert_eq!(list("/home/ann"), "=mlx5_1:1\n");
    // The list allows no NIC, and nothing is set over it.
    assert_eq!(list("/home/bob"), "\n");
}

#[test]
fn a_topology_that_was_read_in_part_gives_no_plan() {
    let machine = Tree::testdata("v100").machine().unwrap();
    for detail in [Detail::Distances, Detail::Links] {
        let topology = machine.topology_with(detail).unwrap();
        let error = plan::plan(&topology, &View::default(), &plan::Options::default()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incomplete);
    }
}

#[test]
fn a_plan_keeps_within_the_sites_own_list() {
    let mut tree = Tree::testdata("v100");
    for number in 0..2 {
        let dir = tree.add_pci(
            &format!("pci0000:f{number}/0000:f{number}:00.0"),
            "15b3:101b",
            "0x020700",
            number,
        );
        tree.add_rdma(&dir, &format!("mlx5_{number}"));
    }
    tree.set_variable("NCCL_IB_HCA", "^mlx5_0");
    assert_eq!(tree.json("plan --env")["env"]["NCCL_IB_HCA"], "=mlx5_1:1");
}

#[test]
fn a_mask_reorders_and_hides_indices() {
    let mut tree = Tree::testdata("v100");
    tree.set_variable("CUDA_VISIBLE_DEVICES", "3,1");
    assert_eq!(each(&tree.json("list")["gpus"], "/runtime_indices"), json!([[], [1], [], [0]]));
}

#[test]
fn labels_say_what_is_known_and_health_expires() {
    let labels = run("export labels --from example:mi250").ok();
    let (lasting, health) = labels.split_once("# +expiry-time=2").unwrap();
    assert!(
        lasting.contains("/gpu.target=gfx90a\n")
            && lasting.contains("/fabric=xgmi\n")
            && health.ends_with("/health=partly-checked\n")
    );
    assert!(!run("export labels --from example:v100").ok().contains("/fabric="));
}
