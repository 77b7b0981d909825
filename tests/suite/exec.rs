//! `exec`: which rank it takes itself for, what it binds, and what it sets.

use gputopo::Machine;

use crate::common::{Run, Tree, command, run};

fn exec(flags: &str, variables: &str, script: &str) -> Run {
    let mut command = command(&format!("exec --from example:mi250 {flags} -- sh -c"));
    command.arg(script).envs(variables.split_whitespace().filter_map(|pair| pair.split_once('=')));
    Run::of(&mut command, &[])
}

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

#[test]
fn slurm_states_a_rank_only_in_a_step() {
    for step in ["", "SLURM_STEP_ID=4294967290", "SLURM_STEP_ID=-5", "SLURM_STEPID=4294967291"] {
        let script = format!("SLURM_LOCALID=0 SLURM_TASKS_PER_NODE=8 {step}");
        exec("", &script, "echo started").refused("--ranks 1");
        assert_eq!(exec("--ranks 1", &script, "echo $GPUTOPO_CPUS").ok(), "0-63\n");
    }
}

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

#[test]
fn exec_keeps_within_what_the_user_chose_for_the_network() {
    let script = "echo $UCX_NET_DEVICES $NCCL_IB_HCA";
    let under = |variables| exec("--rank 0 --gpus 2", variables, script).ok();
    assert_eq!(under(""), "mlx5_0:1 =mlx5_0:1\n");
    assert_eq!(under("UCX_NET_DEVICES=eth0"), "eth0 =mlx5_0:1\n");
    assert_eq!(under("UCX_TLS=tcp,sm"), "=mlx5_0:1\n");
    assert_eq!(under("NCCL_IB_HCA=mlx5_1"), "mlx5_1:1 =mlx5_1:1\n");
}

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
