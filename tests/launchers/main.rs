//! `exec` under a real OpenMP runtime and a real Slurm, beside the same programs without it.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

use std::path::Path;
use std::process::Command;

use common::{BIN, Run, Tree};
use gputopo::Machine;
use gputopo::cpu::CpuId;

/// A folder that holds `threads`, built from `threads.c`, and `machine`, which has two of this
/// process's CPUs and four GPUs beside both.
struct Bench {
    dir: tempfile::TempDir,
    cpus: [CpuId; 2],
}

impl Bench {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut gcc = Command::new("gcc");
        gcc.args(["-fopenmp", "-pthread", "tests/launchers/threads.c", "-o"]);
        Run::of(gcc.arg(dir.path().join("threads")), &[]).ok();

        let allowed: Vec<_> = Machine::live().view().unwrap().cpus().unwrap().iter().collect();
        let cpus = [allowed[0], allowed[1]];
        let list = format!("{},{}", cpus[0], cpus[1]);
        let mut tree = Tree::default();
        tree.set("sys/devices/system/cpu/online", &list);
        for cpu in cpus {
            tree.set_all(
                &format!("sys/devices/system/cpu/cpu{cpu}/topology"),
                &format!("physical_package_id=0; thread_siblings_list={cpu}"),
            );
        }
        for bus in 0..4 {
            let path = format!("pci0000:0{bus}/0000:0{bus}:00.0");
            let gpu = tree.add_pci(&path, "10de:20b0", "0x030200", 0);
            tree.bind(&gpu, "nvidia").set(format!("{gpu}/local_cpulist"), &list);
        }
        tree.write(&dir.path().join("machine"));
        Self { dir, cpus }
    }

    /// Runs `program` on the two CPUs. `$EXEC` is `gputopo exec` for the made-up machine.
    fn run(&self, program: &[&str]) -> Run {
        let mut command = Command::new("taskset");
        command.arg("-c").arg(format!("{},{}", self.cpus[0], self.cpus[1])).args(program);
        command.current_dir(&self.dir).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        command.env("EXEC", format!("{BIN} exec --root {}/machine", self.dir.path().display()));
        Run::of(&mut command, &[])
    }

    fn shell(&self, line: &str) -> String {
        self.run(&["sh", "-c", line]).ok()
    }

    fn in_slurm(&self, script: &str) -> Run {
        let cluster = Path::new("tests/launchers/cluster.sh").canonicalize().unwrap();
        let unshare =
            "timeout -s KILL 300 unshare --net --uts --pid --mount-proc --kill-child bash";
        let mut program: Vec<_> = unshare.split(' ').collect();
        program.extend([cluster.to_str().unwrap(), script]);
        self.run(&program)
    }
}

const ON_BOTH_CPUS: &str = "main=2 thread=2 worker=2 team=2\n";

#[test]
#[ignore = "needs gcc and two CPUs"]
fn threads_and_workers_keep_every_cpu_under_libgomp() {
    let bench = Bench::new();
    assert_eq!(bench.shell("./threads"), ON_BOTH_CPUS);
    assert_eq!(bench.shell("$EXEC --ranks 1 -- ./threads"), ON_BOTH_CPUS);
    assert_eq!(bench.shell("$EXEC --rank 0 --gpus 1 -- ./threads"), ON_BOTH_CPUS);
    // The program does show the fault, where it is there.
    assert_eq!(bench.shell("OMP_PLACES=threads ./threads"), "main=1 thread=1 worker=1 team=2\n");
}

#[test]
#[ignore = "needs gcc, two CPUs and mount namespaces"]
fn the_team_keeps_within_a_cgroups_quota() {
    // In this namespace alone, plain files stand in for each hierarchy's own.
    let script = "for root in $(findmnt -nl -t cgroup,cgroup2 -o TARGET); do
            mount -t tmpfs quota $root
            echo '150000 100000' >$root/cpu.max
            echo 150000 >$root/cpu.cfs_quota_us
            echo 100000 >$root/cpu.cfs_period_us
        done
        $EXEC --ranks 1 -- ./threads
        OMP_NUM_THREADS=2 $EXEC --ranks 1 -- ./threads";
    let output = Bench::new().run(&["unshare", "--mount", "sh", "-ec", script]).ok();
    assert_eq!(output, format!("main=2 thread=2 worker=2 team=1\n{ON_BOTH_CPUS}"));
}

#[test]
#[ignore = "needs root, gcc, CPUs 0 and 1, iproute2, munge, slurmctld, slurmd and slurm-client"]
fn srun_sbatch_and_salloc_place_ranks_as_planned() {
    let bench = Bench::new();
    let script = r#"
        echo 'echo GPUs $CUDA_VISIBLE_DEVICES CPUs $(grep Cpus_allowed_list /proc/self/status | cut -f2)' >report
        echo '$EXEC -- sh report' >interactive
        try() { echo "== $1"; shift; "$@" 2>&1 | grep -v -e '^srun:' -e 'PCI layout' | sort; }
        batch() { sbatch --quiet --wait -n2 --gres=gpu:4 -o out --wrap "$1"; cat out; }
        srun="srun --gres=gpu:4 --cpu-bind=none"

        try "without exec" $srun -n1 -c2 ./threads
        try "with exec" $srun -n1 -c2 $EXEC -- ./threads
        try "one task" $srun -n1 -c2 $EXEC -- sh report
        try "two tasks" $srun -n2 $EXEC --strict -- sh report
        try "part of the node" $srun -n2 --overcommit $EXEC -- sh report
        try "bound" $srun -n2 --cpu-bind=cores $EXEC -- sh report
        try "masked" srun -n2 --gpus-per-task=2 --cpu-bind=none $EXEC -- sh report
        try "batch script" batch '$EXEC -- sh report; $EXEC --ranks 1 -- sh report'
        try "small step" batch 'srun -n1 -c1 --exact --cpu-bind=none $EXEC -- sh report'
        try "interactive" salloc --quiet -n2 --gres=gpu:4
    "#;
    let output = bench.in_slurm(script).ok();
    // Each line of the section must begin as its line of `expected` does.
    let shows = |name: &str, expected: &[&str]| {
        let section = output.split("== ").find_map(|text| text.strip_prefix(&format!("{name}\n")));
        let lines: Vec<_> = section.unwrap_or_default().split_inclusive('\n').collect();
        let agree = lines.iter().zip(expected).all(|(line, start)| line.starts_with(start));
        assert!(agree && lines.len() == expected.len(), "{name}:\n{output}");
    };
    let everything = "GPUs 0,1,2,3 CPUs 0-1\n";
    let [first, second] = ["GPUs 0,1 CPUs 0\n", "GPUs 2,3 CPUs 1\n"];
    let no_rank = "error: no launcher states";
    shows("without exec", &[ON_BOTH_CPUS]);
    shows("with exec", &[ON_BOTH_CPUS]);
    shows("one task", &[everything]);
    shows("two tasks", &[first, second]);
    // Slurm confines the whole step to one CPU, which is no binding of each rank.
    shows("part of the node", &[first, "GPUs 2,3 CPUs 0\n", "warning: the ranks on"]);
    shows("bound", &[first, second, "warning: the launcher has already bound"]);
    shows(
        "masked",
        &["GPUs 0,1 CPUs 0-1\n", "GPUs 2,3 CPUs 0-1\n", "warning: the launcher has already given"],
    );
    shows("batch script", &[everything, no_rank]);
    shows("small step", &["GPUs 0,1,2,3 CPUs 0\n"]);
    shows("interactive", &[no_rank]);
}
