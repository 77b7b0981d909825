//! The CPU time that a process's cgroups allow, which no affinity mask shows.

use procfs_core::process::MountInfo;

use super::Process;
use crate::model::{Ceiling, Millicpus, Unknown};
use crate::source::Dir;

/// The tightest quota in view. `None` where the process's own group is not in view.
pub(super) fn read(process: &Process<'_>) -> Option<Ceiling<Millicpus>> {
    let mut quotas = Vec::new();
    for mount in &process.mounts {
        let Some(mut below) = own_group(process, mount) else { continue };
        let top = process.root.dir(mount.mount_point.to_str()?);
        if !top.dir(below).exists() {
            continue;
        }
        loop {
            quotas.push(of_group(&top.dir(below), mount)?);
            let Some((parent, _)) = below.rsplit_once('/') else { break };
            below = parent;
        }
    }
    quotas.into_iter().min()
}

/// The path of this process's group below `mount`, if that hierarchy can limit CPU time.
fn own_group<'p>(process: &'p Process<'_>, mount: &MountInfo) -> Option<&'p str> {
    let group = process.cgroups.iter().find(|group| match mount.fs_type.as_str() {
        "cgroup2" => group.hierarchy == 0,
        "cgroup" => {
            mount.super_options.contains_key("cpu")
                && group.controllers.iter().any(|name| name == "cpu")
        }
        _ => false,
    })?;
    // A container often has only its own part of the hierarchy mounted.
    let below = group.pathname.strip_prefix(mount.root.trim_end_matches('/'))?;
    let is_inside = below.is_empty() || below.starts_with('/') && !below.starts_with("/..");
    is_inside.then_some(below)
}

fn of_group(group: &Dir<'_>, mount: &MountInfo) -> Option<Ceiling<Millicpus>> {
    let text = |name| group.parse(name, |text| Ok(text.to_owned()));
    let both = match mount.fs_type.as_str() {
        "cgroup2" => text("cpu.max"),
        _ => text("cpu.cfs_quota_us")
            .and_then(|quota| Ok(format!("{quota} {}", text("cpu.cfs_period_us")?))),
    };
    // The top group has no such file, nor has one without the controller.
    if both == Err(Unknown::Absent) {
        return Some(Ceiling::Unlimited);
    }
    match both.ok()?.split_once(' ')? {
        ("max" | "-1", _) => Some(Ceiling::Unlimited),
        (quota, period) => {
            let thousandfold = quota.parse::<u64>().ok()?.checked_mul(1000)?;
            Some(Ceiling::At(Millicpus::new(thousandfold.checked_div(period.parse().ok()?)?)))
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Files, Machine};

    /// `mount` is a line of mountinfo from its fourth field on.
    fn quota(groups: &str, mount: &str, values: &[(&str, &str)]) -> Option<u64> {
        let mut files = Files::new();
        files.dir("sys/devices/system").file("proc/self/cgroup", groups);
        files.file("proc/self/mountinfo", format!("37 36 0:33 {mount}"));
        for (name, text) in values {
            files.file(&format!("sys/fs/{name}"), text);
        }
        Machine::from_files(files).unwrap().cpu_quota().unwrap().map(|quota| quota.get())
    }

    #[test]
    fn the_tightest_ancestor_binds() {
        let mount = "/ /sys/fs/cgroup rw - cgroup2 cgroup2 rw";
        let files = [
            ("cpu.max", "100000 100000"),
            ("cgroup/pod/cpu.max", "765000 100000"),
            ("cgroup/pod/job/cpu.max", "1600000 100000"),
            ("cgroup/pod/job/task/cpu.max", "max 100000"),
            ("cgroup/free/cpu.max", "max 100000"),
        ];
        assert_eq!(quota("0::/pod/job/task\n", mount, &files), Some(7650));
        assert_eq!(quota("0::/free\n", mount, &files), None);
        assert_eq!(quota("0::/..\n", mount, &files), None);
    }

    #[test]
    fn version_1_is_read_where_a_container_mounts_its_own_group() {
        let groups = "3:cpuset:/\n1:cpu,cpuacct:/docker/a/inner\n0::/\n";
        let files = [
            ("cgroup/cpu.cfs_quota_us", "150000"),
            ("cgroup/cpu.cfs_period_us", "50000"),
            ("cgroup/inner/cpu.cfs_quota_us", "-1"),
            ("cgroup/inner/cpu.cfs_period_us", "100000"),
        ];
        let below = |root, controllers| {
            let mount = format!("{root} /sys/fs/cgroup rw - cgroup cgroup rw,{controllers}");
            quota(groups, &mount, &files)
        };
        assert_eq!(below("/docker/a", "cpu,cpuacct"), Some(3000));
        assert_eq!(below("/docker/b", "cpu,cpuacct"), None);
        assert_eq!(below("/docker/a", "cpuset"), None);
    }
}
