//! Which box or line of the picture each fault belongs to.

use std::collections::BTreeMap;

use crate::analysis::check::{CheckId, DeviceLabel, Finding, Severity};
use crate::model::{Device, PciAddress, Role, Topology, join};

/// The faults of one box or line.
pub(super) struct Mark {
    pub severity: Severity,
    names: Vec<String>,
}

impl Mark {
    pub fn of(finding: &Finding) -> Self {
        Self { severity: finding.severity, names: vec![finding.name()] }
    }

    pub fn names(&self) -> String {
        join(&self.names, ", ")
    }
}

#[derive(Default)]
pub(super) struct Marks<'f> {
    /// GPUs, NICs and switches.
    pub boxes: BTreeMap<DeviceLabel, Mark>,
    /// PCIe links, by the box below each.
    pub links: BTreeMap<DeviceLabel, Mark>,
    /// The worst fault of the NVSwitches, which share one bar.
    pub nvswitches: Option<Severity>,
    /// The faults of devices that the machine no longer shows.
    pub gone: BTreeMap<PciAddress, &'f Finding>,
}

impl<'f> Marks<'f> {
    pub fn of(topology: &Topology, findings: &'f [Finding]) -> Self {
        let mut marks = Self::default();
        for finding in findings.iter().filter(|finding| finding.severity != Severity::Info) {
            let role = finding.address.and_then(|address| topology.function(address)?.role());
            if finding.id == CheckId::NvswitchCount || role == Some(Role::Nvswitch) {
                marks.nvswitches.get_or_insert(finding.severity);
            }
            let Some(label) = &finding.device else { continue };
            let is_of_link = matches!(finding.id, CheckId::LinkWidth | CheckId::LinkSpeed);
            match *label {
                DeviceLabel::Function(address) if topology.function(address).is_none() => {
                    marks.gone.entry(address).or_insert(finding);
                }
                DeviceLabel::Function(address) if !is_of_link => match below(address, topology) {
                    Some(below) => add(&mut marks.links, below, finding),
                    None => add(&mut marks.boxes, label.clone(), finding),
                },
                _ => add(&mut marks.boxes, label.clone(), finding),
            }
            if is_of_link {
                add(&mut marks.links, label.clone(), finding);
            }
        }
        marks
    }
}

/// Findings come worst first.
fn add(marks: &mut BTreeMap<DeviceLabel, Mark>, label: DeviceLabel, finding: &Finding) {
    let mark = marks.entry(label).or_insert_with(|| Mark::of(finding));
    let name = finding.name();
    if !mark.names.contains(&name) {
        mark.names.push(name);
    }
}

/// The box that hangs from `port`, which has none of its own.
fn below(port: PciAddress, topology: &Topology) -> Option<DeviceLabel> {
    let of_device = |device: Device<'_>| {
        let hops = device.uplinks()?;
        match hops.iter().position(|hop| hop.port == Some(port)) {
            Some(0) => Some(device.into()),
            Some(above) => Some(DeviceLabel::Function(hops[above].device)),
            // It may be inside the GPU's package.
            None => {
                let function = device.as_function()?;
                let inner = &function.bridges()[function.outer_bridges().len()..];
                inner.contains(&port).then(|| device.into())
            }
        }
    };
    topology.devices().find_map(of_device)
}
