//! A made-up machine as the `/` of a real process, with real mounts, limits, users and cgroups.
#![allow(dead_code)] // each case uses a part

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputopo::testing::Server;
use serde_json::Value;

use crate::common::{BIN, Run, entries, shell};

/// It starts sound: a user who is not root, with every device file, libibverbs, a large `/dev/shm`
/// and the right to lock memory. The device files are plain files, so that none leads to a driver.
pub struct Sandbox {
    root: tempfile::TempDir,
    /// Shell lines that root runs in the new mount namespace, in the sandbox's `/`.
    steps: Vec<String>,
    variables: Vec<String>,
    /// The user's supplementary groups, as `44,109`.
    pub groups: &'static str,
    /// Whether it has `CAP_IPC_LOCK`. Not every machine lets a test raise the limit itself.
    pub may_lock_memory: bool,
    /// A command that starts the process, such as `taskset -c 0`.
    pub launcher: String,
}

impl Sandbox {
    pub fn of(server: &Server) -> Self {
        let root = tempfile::tempdir().unwrap();
        server.write(root.path()).unwrap();
        std::fs::set_permissions(&root, std::fs::Permissions::from_mode(0o755)).unwrap();
        let sandbox = Self {
            root,
            steps: Vec::new(),
            variables: Vec::new(),
            groups: "65534",
            may_lock_memory: true,
            launcher: String::new(),
        };
        sandbox.change(&format!(
            "mkdir -p dev/shm real/proc sys/fs/cgroup proc; ln -s /real/proc/self proc/self; \
             touch gputopo; cp --parents $(ldd {BIN} | grep -o '/[^ ]*') .; \
             chmod -R a+rX .; find dev -type f -exec chmod 666 {{}} +"
        ));
        sandbox.write("usr/lib64/libibverbs.so.1", "");
        sandbox.write("usr/lib64/libibverbs/libmlx5-rdmav34.so", "");
        sandbox.write("etc/libibverbs.d/mlx5.driver", "driver mlx5\n");
        sandbox.write("sys/module/nvidia_peermem/version", "550.54.15\n");
        sandbox
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// `path` is from the sandbox's `/`, without its first slash.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Changes its files now, with a shell line whose paths are relative to the sandbox's `/`.
    #[track_caller]
    pub fn change(&self, line: &str) {
        shell(&format!("set -e; cd {}; {line}", self.path().display())).ok();
    }

    /// Adds a line that runs before each later start, for a mount, a limit or a cgroup.
    pub fn before(&mut self, line: &str) -> &mut Self {
        self.steps.push(line.into());
        self
    }

    /// Of two values, the later stands.
    pub fn export(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.push(format!("{name}={value}"));
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.retain(|variable| !variable.starts_with(&format!("{name}=")));
        self
    }

    pub fn in_docker(self) -> Self {
        self.write(".dockerenv", "");
        self
    }

    fn command(&self, args: &str) -> Command {
        let capabilities =
            if self.may_lock_memory { "+sys_chroot,+ipc_lock" } else { "+sys_chroot" };
        let script = format!(
            "set -e; PATH=/usr/sbin:/usr/bin:/sbin:/bin; cd {root}
             mount --bind {BIN} gputopo
             mount --rbind /proc real/proc
             mount --rbind /sys/fs/cgroup sys/fs/cgroup
             mount -t tmpfs -o size=16G tmpfs dev/shm
             {steps}
             exec {launcher} setpriv --reuid 65534 --regid 65534 --groups {groups} \
                 --inh-caps {capabilities} --ambient-caps {capabilities} \
                 env -i \"$@\" \"$(command -v chroot)\" . /gputopo {args}",
            root = self.path().display(),
            steps = self.steps.join("\n"),
            launcher = self.launcher,
            groups = self.groups,
        );
        let mut command = Command::new("unshare");
        command.args(["--mount", "--propagation", "private", "bash", "-c", &script, "bash"]);
        command.args(&self.variables);
        command
    }

    /// Runs gputopo inside, with `args` as a shell takes them.
    pub fn run(&self, args: &str) -> Run {
        Run::of(&mut self.command(args), &[])
    }

    pub fn capture(&self, flags: &str) -> Vec<u8> {
        let output = self.command(&format!("capture -o - {flags}")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// `doctor` finds the fault `id` and no other, and says the same of a capture.
    #[track_caller]
    pub fn finds(&self, flags: &str, id: &str) -> Found {
        let run = self.run(&format!("doctor --json {flags}"));
        assert_eq!((run.faults(), run.code), (vec![id.to_owned()], 1), "{run:?}");
        let report = run.json();
        let saved = crate::common::run_on(&self.capture(""), &format!("doctor --json {flags}"));
        assert_eq!(saved.json()["findings"], report["findings"], "a capture answers otherwise");
        let text =
            |key: &str| entries(&report, "findings", id)[0][key].as_str().unwrap().to_owned();
        Found { message: text("message"), remedy: text("remedy") }
    }

    /// `doctor` exits 0, and the rule `id` has passed.
    #[track_caller]
    pub fn passes(&self, flags: &str, id: &str) {
        let run = self.run(&format!("doctor --json {flags}"));
        let has_passed = run.json()["passed"].as_array().unwrap().contains(&Value::from(id));
        assert!(run.code == 0 && has_passed, "{run:?}");
    }
}

#[derive(Debug)]
pub struct Found {
    pub message: String,
    pub remedy: String,
}

/// A cgroup below this process's own, which is removed when it is dropped.
pub struct CpuGroup(PathBuf);

impl CpuGroup {
    /// `None` where no group with the CPU controller can be made.
    pub fn new(name: &str) -> Option<Self> {
        for line in std::fs::read_to_string("/proc/self/cgroup").unwrap().lines() {
            let [_, controllers, own] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
                continue;
            };
            if !controllers.is_empty() && !controllers.split(',').any(|name| name == "cpu") {
                continue;
            }
            let id = std::process::id();
            let path =
                PathBuf::from(format!("/sys/fs/cgroup/{controllers}{own}/gputopo-{name}-{id}"));
            if std::fs::create_dir(&path).is_ok() {
                let group = Self(path);
                if ["cpu.max", "cpu.cfs_quota_us"].iter().any(|file| group.0.join(file).exists()) {
                    return Some(group);
                }
            }
        }
        None
    }

    /// In microseconds of each 100,000.
    pub fn allow(&self, quota: u32) {
        let file = if self.0.join("cpu.max").exists() { "cpu.max" } else { "cpu.cfs_quota_us" };
        std::fs::write(self.0.join(file), quota.to_string()).unwrap();
    }

    /// The shell line that enters it.
    pub fn entry(&self) -> String {
        format!("echo $$ >{}/cgroup.procs", self.0.display())
    }
}

impl Drop for CpuGroup {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}
