//! What the rules about device files share: why a file cannot be opened, and what mends that.

use std::collections::BTreeSet;

use super::Fix;
use crate::model::{DeviceAccess, Enclosure, GroupId, Permission, join};

/// What a user namespace shows for a group that it does not map.
const UNMAPPED_GROUP: GroupId = GroupId::new(65534);

/// Files that a job needs and cannot open.
#[derive(Default)]
pub(super) struct Barred {
    pub missing: Vec<String>,
    pub denied: Vec<String>,
    /// The groups that may open those that are denied.
    pub groups: BTreeSet<GroupId>,
}

impl Barred {
    pub fn among(paths: &[String], devices: &DeviceAccess) -> Self {
        let mut barred = Self::default();
        for path in paths {
            match devices.files.get(path) {
                Some(Permission::Granted) => {}
                None => barred.missing.push(path.clone()),
                Some(Permission::Denied) => barred.denied.push(path.clone()),
                Some(Permission::NeedsGroup(group)) => {
                    barred.denied.push(path.clone());
                    barred.groups.insert(*group);
                }
            }
        }
        barred
    }

    pub fn is_empty(&self) -> bool {
        self.missing.is_empty() && self.denied.is_empty()
    }

    /// As `/dev/kfd may not be opened without group 109`.
    pub fn cause(&self) -> String {
        let mut causes = Vec::new();
        if !self.missing.is_empty() {
            let verb = if self.missing.len() == 1 { "is" } else { "are" };
            causes.push(format!("{} {verb} missing", some_of(&self.missing)));
        }
        if !self.denied.is_empty() {
            let mut cause = format!("{} may not be opened", some_of(&self.denied));
            if !self.groups.is_empty() {
                cause += &format!(" without group {}", join(&self.groups, " and "));
            }
            causes.push(cause);
        }
        causes.join(", and ")
    }

    /// Joins the groups where only those are lacking. Otherwise it is `to_be_given` the files.
    pub fn fix(&self, to_be_given: Fix) -> Fix {
        if !self.missing.is_empty() || self.groups.is_empty() {
            return to_be_given;
        }
        let list = join(&self.groups, ",");
        let flags = join(self.groups.iter().map(|group| format!("--group-add {group}")), " ");
        let fix = Fix::shell(format!("sudo usermod -aG {list} \"$(id -un)\"  # then log in again"))
            .run_flags(&flags)
            .under(
                Enclosure::Kubernetes,
                format!("securityContext: {{supplementalGroups: [{list}]}}"),
            )
            .under(Enclosure::Service, format!("SupplementaryGroups={}", join(&self.groups, " ")));
        if !self.groups.contains(&UNMAPPED_GROUP) {
            return fix;
        }
        let on_host = format!(
            "sudo usermod -aG \"$(stat -c %g {})\" \"$(id -un)\"  # on the host; then log in again",
            self.denied[0]
        );
        Fix::shell(on_host).under(Enclosure::Podman, "podman run --group-add keep-groups")
    }

    /// For a plain shell: opens the files that are denied to every user, or else runs `to_make` them.
    pub fn in_shell(&self, to_make: &str) -> Fix {
        if !self.missing.is_empty() {
            return Fix::shell(to_make);
        }
        Fix::shell(format!("sudo chmod a+rw {}", self.denied.join(" ")))
    }
}

fn some_of(paths: &[String]) -> String {
    match paths {
        [first, second, _, _, ..] => format!("{first}, {second} and {} more", paths.len() - 2),
        _ => paths.join(", "),
    }
}
