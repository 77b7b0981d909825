//! The CPU time that this process's cgroups allow, which no affinity mask shows.

use std::path::{Path, PathBuf};

use procfs_core::process::MountInfo;
use procfs_core::{FromRead, ProcessCGroups};

/// How many CPUs' worth of time, rounded down, under the tightest quota in view.
pub fn whole_cpus() -> Option<usize> {
    let groups = ProcessCGroups::from_file("/proc/self/cgroup").ok()?;
    let mounts = std::fs::read("/proc/self/mountinfo").ok()?;
    tightest(&groups, &String::from_utf8_lossy(&mounts))
}

fn tightest(groups: &ProcessCGroups, mounts: &str) -> Option<usize> {
    let mut quotas = Vec::new();
    for mount in mounts.lines().filter_map(|line| MountInfo::from_line(line).ok()) {
        let Some(own) = own_folder(groups, &mount) else { continue };
        let folders = own.ancestors().take_while(|folder| folder.starts_with(&mount.mount_point));
        quotas.extend(folders.filter_map(|folder| match mount.fs_type.as_str() {
            "cgroup2" => version_2(folder),
            _ => version_1(folder),
        }));
    }
    quotas.into_iter().min()
}

/// This process's group in `mount`, if that is a hierarchy which can limit CPU time.
fn own_folder(groups: &ProcessCGroups, mount: &MountInfo) -> Option<PathBuf> {
    let group = groups.0.iter().find(|group| match mount.fs_type.as_str() {
        "cgroup2" => group.hierarchy == 0,
        "cgroup" => {
            mount.super_options.contains_key("cpu")
                && group.controllers.iter().any(|name| name == "cpu")
        }
        _ => false,
    })?;
    // A container often has only its own part of the hierarchy mounted.
    Some(mount.mount_point.join(Path::new(&group.pathname).strip_prefix(&mount.root).ok()?))
}

fn version_1(folder: &Path) -> Option<usize> {
    let read = |name| std::fs::read_to_string(folder.join(name)).ok();
    ratio(&read("cpu.cfs_quota_us")?, &read("cpu.cfs_period_us")?)
}

fn version_2(folder: &Path) -> Option<usize> {
    let text = std::fs::read_to_string(folder.join("cpu.max")).ok()?;
    let (quota, period) = text.split_once(' ')?;
    ratio(quota, period)
}

/// `None` for no quota, which is written `max` or `-1`.
fn ratio(quota: &str, period: &str) -> Option<usize> {
    quota.trim().parse::<usize>().ok()?.checked_div(period.trim().parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mount` is a line of mountinfo from its fourth field on, with `@` for the mount point.
    fn quota(groups: &str, mount: &str, files: &[(&str, &str)]) -> Option<usize> {
        let dir = tempfile::tempdir().unwrap();
        let mount_point = dir.path().join("cgroup");
        for (name, text) in files {
            let path = mount_point.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
        let mounts = format!("37 36 0:33 {}", mount.replace('@', mount_point.to_str().unwrap()));
        tightest(&ProcessCGroups::from_read(groups.as_bytes()).unwrap(), &mounts)
    }

    #[test]
    fn the_tightest_ancestor_binds() {
        let mount = "/ @ rw - cgroup2 cgroup2 rw";
        let files = [
            ("../cpu.max", "100000 100000"),
            ("pod/cpu.max", "765000 100000"),
            ("pod/job/cpu.max", "1600000 100000"),
            ("pod/job/task/cpu.max", "max 100000"),
            ("free/cpu.max", "max 100000"),
        ];
        assert_eq!(quota("0::/pod/job/task\n", mount, &files), Some(7));
        assert_eq!(quota("0::/free\n", mount, &files), None);
    }

    #[test]
    fn version_1_is_read_where_a_container_mounts_its_own_group() {
        let groups = "3:cpuset:/\n1:cpu,cpuacct:/docker/a/inner\n0::/\n";
        let files = [
            ("cpu.cfs_quota_us", "150000"),
            ("cpu.cfs_period_us", "50000"),
            ("inner/cpu.cfs_quota_us", "-1"),
            ("inner/cpu.cfs_period_us", "100000"),
        ];
        assert_eq!(quota(groups, "/docker/a @ rw - cgroup cgroup rw,cpu,cpuacct", &files), Some(3));
        assert_eq!(quota(groups, "/docker/b @ rw - cgroup cgroup rw,cpu,cpuacct", &files), None);
        assert_eq!(quota(groups, "/docker/a @ rw - cgroup cgroup rw,cpuset", &files), None);
    }
}
