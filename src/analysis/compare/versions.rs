//! Driver and firmware versions. Healthy nodes can differ in these, so they are no part of a shape.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Difference;
use crate::model::{Topology, join};

/// The versions on one node, by what they are of.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Versions(BTreeMap<String, String>);

/// Nodes with a version that most of their kind do not have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Minority {
    /// Their kind of machine, as in [`Group::model`](super::Group::model).
    pub model: String,
    /// What it is the version of, such as `VBIOS`.
    pub component: String,
    /// Their version, or several where one node has several.
    pub version: String,
    /// The commonest version.
    pub usual: String,
    /// Their names, sorted.
    pub members: Vec<String>,
}

impl Versions {
    pub fn of(topology: &Topology) -> Self {
        topology.assert_detail(crate::Detail::Links);
        let mut found = BTreeMap::<String, BTreeSet<&str>>::new();
        let mut add =
            |component: String, version| found.entry(component).or_default().extend(version);
        add("NVIDIA driver".into(), topology.nvidia_driver());
        for gpu in topology.gpus() {
            add("VBIOS".into(), gpu.vbios());
        }
        for nic in topology.nics() {
            add(format!("{} firmware", nic.board_id().unwrap_or("NIC")), nic.firmware());
        }
        found.retain(|_, versions| !versions.is_empty());
        Self(
            found
                .into_iter()
                .map(|(component, versions)| (component, join(versions, " and ")))
                .collect(),
        )
    }

    pub fn changes_to(&self, after: &Self) -> Vec<Difference> {
        let mut changes = Vec::new();
        for (component, old) in &self.0 {
            if let Some(new) = after.0.get(component).filter(|new| *new != old) {
                changes.push(Difference {
                    address: None,
                    message: format!("{component}: {old} → {new}"),
                });
            }
        }
        changes
    }
}

pub(super) fn minorities<'a>(
    model: &str,
    nodes: impl Iterator<Item = (&'a Versions, &'a Vec<String>)>,
) -> Vec<Minority> {
    let mut components = BTreeMap::<&str, BTreeMap<&str, Vec<String>>>::new();
    for (versions, names) in nodes {
        for (component, version) in &versions.0 {
            components
                .entry(component)
                .or_default()
                .entry(version)
                .or_default()
                .extend_from_slice(names);
        }
    }
    let mut minorities = Vec::new();
    for (component, versions) in components {
        let mut versions = Vec::from_iter(versions);
        versions.sort_by_key(|(version, members)| Reverse((members.len(), *version)));
        let usual = versions[0].0;
        for (version, mut members) in versions.into_iter().skip(1) {
            members.sort_unstable();
            minorities.push(Minority {
                model: model.into(),
                component: component.into(),
                version: version.into(),
                usual: usual.into(),
                members,
            });
        }
    }
    minorities
}
