//! What `exec` makes of the variables that launchers and users have already set.

use gputopo::plan::{self, LocalRank, Mask};
use gputopo::{RuntimeOrder, View};
use serde_json::json;

use crate::common::{Tree, each};

fn pairs(variables: &str) -> impl Iterator<Item = (&str, &str)> {
    variables.split_whitespace().filter_map(|pair| pair.split_once('='))
}

/// The value of `name` in a rank that `exec` starts on a live machine.
#[cfg(target_os = "linux")]
fn in_rank(machine: &str, variables: &str, name: &str) -> String {
    let root = Tree::testdata(machine).unpacked();
    let mut exec = crate::common::command("exec --mask-by-index --root");
    exec.arg(root.path()).args(["--", "/usr/bin/printenv", name]).envs(pairs(variables));
    crate::common::Run::of(&mut exec, &[]).ok().trim_end().into()
}

#[cfg(target_os = "linux")]
#[test]
fn a_rank_keeps_the_gpus_that_slurm_gave_it() {
    let step = "SLURM_STEP_ID=0 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=2";
    for (request, mask, own) in [
        ("SLURM_GPUS_PER_TASK=2", "2,3", "2,3"),
        ("SLURM_GPUS_PER_TASK=v100:2", "2,3", "2,3"),
        ("SLURM_TRES_PER_TASK=cpu=4,gres/gpu=2", "2,3", "2,3"),
        ("SLURM_TRES_BIND=gres/gpu:per_task:2", "2,3", "2,3"),
        ("SLURM_GPU_BIND=closest", "2,3", "2,3"),
        // These masks are the whole step's.
        ("SLURM_GPUS_PER_TASK=2", "0,1,2,3", "2,3"),
        ("SLURM_GPU_BIND=none", "2,3", "3"),
        ("SLURM_TRES_BIND=gres/gpu:per_task:1 SLURMD_TRES_BIND=gres/gpu:none", "2,3", "3"),
    ] {
        let variables = format!("{step} {request} CUDA_VISIBLE_DEVICES={mask}");
        assert_eq!(in_rank("v100", &variables, "CUDA_VISIBLE_DEVICES"), own, "{variables}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn torchrun_keeps_the_order_of_the_users_mask() {
    let variables = "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 CUDA_VISIBLE_DEVICES=3,0,2";
    assert_eq!(in_rank("v100", variables, "CUDA_VISIBLE_DEVICES"), "3,0,2");
    let mut tree = Tree::testdata("v100");
    tree.set_variable("CUDA_VISIBLE_DEVICES", "3,0,2");
    let plan = tree.json("plan --ranks 2 --mask job");
    assert_eq!(each(&plan["ranks"], "/gpu"), json!(["GPU3", "GPU0"]));
}

#[cfg(target_os = "linux")]
#[test]
fn opencls_mask_follows_hips() {
    let variables = "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2 ROCR_VISIBLE_DEVICES=4,5 \
                     GPU_DEVICE_ORDINAL=4,5";
    assert_eq!(in_rank("mi250", variables, "GPU_DEVICE_ORDINAL"), "1");
    assert_eq!(in_rank("mi250", variables, "HIP_VISIBLE_DEVICES"), "1");
}

#[test]
fn a_rank_that_sees_every_gpu_sits_beside_the_one_that_its_number_picks() {
    for name in ["v100", "mi210", "mi250"] {
        let topology = Tree::testdata(name).topology();
        let gpu_count = topology.gpus().count();
        for mask in [Mask::Job, Mask::None] {
            for count in [2, 3, gpu_count, gpu_count + 1, 2 * gpu_count] {
                let options = plan::Options::default().ranks(count).mask(mask);
                let ranks = plan::plan(&topology, &View::default(), &options).unwrap().ranks;
                for (number, rank) in ranks.iter().enumerate() {
                    let set = |view: View, (name, value)| view.with_variable(name, value);
                    let view = rank.env().unwrap().fold(View::default(), set);
                    let gpu = topology.gpus().find(|gpu| [gpu.label()] == rank.gpus[..]);
                    let order = RuntimeOrder::of(&topology, &view);
                    let index = order.indices(gpu.unwrap()).unwrap()[0].get() as usize;
                    assert_eq!(index, number % gpu_count, "{name} {mask} {count}");
                }
            }
        }
    }
}

#[test]
fn a_local_rank_with_no_count_yields_to_any_launcher() {
    let detect = |variables: &str| {
        let value = |name: &str| Some(pairs(variables).find(|pair| pair.0 == name)?.1.to_owned());
        LocalRank::detect(value).map(|own| (own.rank, own.count, own.mask))
    };
    let mpi = "OMPI_COMM_WORLD_LOCAL_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4";
    for (variables, expected) in [
        ("LOCAL_RANK=0", (3, Some(4), Mask::Rank)),
        ("LOCAL_RANK=-1", (3, Some(4), Mask::Rank)),
        ("LOCAL_RANK=-1 LOCAL_WORLD_SIZE=2", (3, Some(4), Mask::Rank)),
        ("LOCAL_RANK=3 WORLD_SIZE=8", (3, Some(4), Mask::Job)),
        ("LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", (1, Some(2), Mask::Job)),
        ("LOCAL_RANK=1 LOCAL_SIZE=2", (1, Some(2), Mask::Job)),
    ] {
        assert_eq!(detect(&format!("{mpi} {variables}")), Some(expected), "{variables}");
    }
    assert_eq!(detect("LOCAL_RANK=2 SLURM_LOCALID=0"), Some((2, None, Mask::Job)));
    assert_eq!(detect("LOCAL_RANK=-1"), None);
}

#[test]
fn the_users_rails_and_planes_stay_in_nccls_list() {
    for (list, expected) in [
        ("=mlx5_0:1:0:0,mlx5_1:1:1:0", "=mlx5_0:1:0:0,mlx5_1:1:1:0"),
        ("mlx5_1:::2,mlx5::7", "=mlx5_0:1:7,mlx5_1:1::2"),
        ("^mlx5_0:1:3:3", "=mlx5_1:1"),
    ] {
        let mut tree = Tree::testdata("v100");
        tree.set_variable("NCCL_IB_HCA", list);
        let env = &tree.json("plan --ranks 1 --env")["env"];
        assert_eq!(env["NCCL_IB_HCA"], expected);
        assert!(env["UCX_NET_DEVICES"].as_str().unwrap().ends_with("mlx5_1:1"), "{env}");
    }
}
