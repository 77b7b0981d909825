//! Naming the part that a finding is about.

use super::{DeviceLabel, FaultKind, Finding, Severity, Subject};
use crate::analysis::part::{Part, Parts};
use crate::model::{PciAddress, Position};

const OF_ANOTHER: &str = "; the log names another part than the one that has this address now";

pub(super) fn findings(findings: &mut [Finding], machine: &Subject<'_>) {
    let topology = machine.topology;
    for finding in findings {
        finding.label_on(topology);
        let part = match (finding.address, &finding.device) {
            (Some(address), _) => part_at(address, machine),
            (None, Some(DeviceLabel::Gpu(label))) => {
                topology.labelled(*label).map(|gpu| Part::of(gpu.into())).unwrap_or_default()
            }
            (None, _) => continue,
        };
        match other_logged_part(finding, &part, machine) {
            Some(logged) => {
                finding.statement = finding.statement.clone().words(OF_ANOTHER);
                finding.set_part(logged);
            }
            None => finding.set_part(part),
        }
    }
}

/// The GPU that the log names for an Xid, if `present` is not that one.
fn other_logged_part(finding: &Finding, present: &Part, machine: &Subject<'_>) -> Option<Part> {
    let Some(FaultKind::Xid(_)) = finding.kind else { return None };
    let logged = Part::from(machine.health.log.as_ref()?.parts.get(&finding.address?)?);
    present.unlike(&logged).filter(|change| !change.has_a_stand_in())?;
    let parts = Parts::of(machine.topology);
    let elsewhere = parts.address_of(&logged).map(|address| parts.by_address[&address].clone());
    Some(elsewhere.unwrap_or(logged))
}

/// A device that is gone can say nothing, so what was said of it earlier stands in.
fn part_at(address: PciAddress, machine: &Subject<'_>) -> Part {
    let Subject { topology, health, options } = machine;
    let device = topology.devices().find(|device| device.address() == Some(address));
    let mut part = device.map(Part::of).unwrap_or_default();
    part.position = part.position.or(topology.empty_slot(address).cloned().map(Position::Slot));
    if let Some(logged) = health.log.as_ref().and_then(|log| log.part_at(address, part.uuid)) {
        part = part.or(&logged.into());
    }
    let now = std::cell::LazyCell::new(|| Parts::of(topology));
    if let Some(earlier) =
        options.earlier.as_ref().and_then(|it| it.parts.earlier_at(address, &now))
    {
        part = part.or(earlier);
    }
    if let Some(parts) = &options.baseline_parts
        && let Some(healthy) = parts.earlier_at(address, &now)
    {
        let is_own = parts.are_of_same_node(&now);
        part = part.or(&if is_own { healthy.clone() } else { healthy.emptied() });
    }
    part
}

impl Finding {
    pub(in crate::analysis) fn set_part(&mut self, part: Part) {
        let serial = part.serial.as_ref().filter(|_| self.severity != Severity::Info);
        let position = part.position.as_ref().map(Position::to_string);
        self.statement
            .add_to_name(position.into_iter().chain(serial.map(|it| format!("serial {it}"))));
        self.message = self.statement.message();
        self.position = part.position;
        self.serial = part.serial;
        self.part_number = part.part_number;
        self.uuid = part.uuid;
    }
}
