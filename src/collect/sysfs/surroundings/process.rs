//! The files and variables of the reading process, which several collectors draw on.

use std::collections::BTreeMap;

use procfs_core::process::MountInfo;
use procfs_core::{FromRead, ProcessCGroup, ProcessCGroups};

use crate::source::Reader;

pub(super) struct Process<'a> {
    /// Its own `/`. Nothing that is read here enters a capture.
    pub root: &'a Reader<'a>,
    pub mounts: Vec<MountInfo>,
    pub cgroups: Vec<ProcessCGroup>,
    /// The text of `/proc/self/limits`.
    pub limits: Option<String>,
    saved_variables: &'a BTreeMap<String, String>,
}

impl<'a> Process<'a> {
    pub fn read(root: &'a Reader<'a>, saved_variables: &'a BTreeMap<String, String>) -> Self {
        let own = root.dir("/proc/self");
        let text = |name| own.parse(name, |text| Ok(text.to_owned())).ok();
        let mounts = text("mountinfo").unwrap_or_default();
        let cgroups = ProcessCGroups::from_read(text("cgroup").unwrap_or_default().as_bytes());
        Self {
            root,
            mounts: mounts.lines().filter_map(|line| MountInfo::from_line(line).ok()).collect(),
            cgroups: cgroups.map(|groups| groups.0).unwrap_or_default(),
            limits: text("limits"),
            saved_variables,
        }
    }

    /// Whether the input shows a process at all, so that a file that it lacks was not there.
    pub fn is_in_view(&self) -> bool {
        self.root.is_live() || !self.mounts.is_empty() || self.limits.is_some()
    }

    /// `None` for one that is empty, too.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = if self.root.is_live() {
            std::env::var(name).ok()
        } else {
            self.saved_variables.get(name).cloned()
        };
        value.filter(|value| !value.is_empty())
    }

    /// Of several mounts at one place, the last hides the others.
    pub fn mount_at(&self, path: &str) -> Option<&MountInfo> {
        self.mounts.iter().rfind(|mount| mount.mount_point.as_os_str() == path)
    }
}
