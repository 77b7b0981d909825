//! Allocation, `exec`, runtime indices and Kubernetes labels.

use gputopo::{Machine, View, plan};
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
    let gpus: Vec<_> = topology.all_gpus().collect();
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
        "SLURM_LOCALID=3 SLURM_STEP_TASKS_PER_NODE=8(x2),4 SLURM_NODEID=2",
        "SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4",
        "MPI_LOCALRANKID=3 MPI_LOCALNRANKS=4",
        "MV2_COMM_WORLD_LOCAL_RANK=3 MV2_COMM_WORLD_LOCAL_SIZE=4",
        "PALS_LOCAL_RANKID=3 PALS_LOCAL_SIZE=4",
        "SLURM_LOCALID=0 FLUX_TASK_LOCAL_ID=3 FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=2",
    ] {
        assert_eq!(
            exec("", launcher, "echo $GPUTOPO_CPUS $HIP_VISIBLE_DEVICES").ok(),
            format!("{own} 0\n"),
            "{launcher}"
        );
    }
    assert_eq!(
        exec("", "MPI_LOCALRANKID=0 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", "echo $HIP_VISIBLE_DEVICES")
            .ok(),
        "0,1\n"
    );
    assert_eq!(
        exec(
            "--rank 0 --mask none",
            "OMP_NUM_THREADS=3",
            "echo $HIP_VISIBLE_DEVICES$OMP_NUM_THREADS $OMP_PLACES"
        )
        .ok(),
        "3 cores\n"
    );
    assert_eq!(exec("--rank 0", "", "exit 7").code, 7);
    exec("", "", "echo started").refused("--rank");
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
