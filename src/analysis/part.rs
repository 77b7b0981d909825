//! Which part a device is, and where: what a technician needs, and what tells a new part from an old.

use std::collections::BTreeMap;

use super::compare::is_same_host;
use crate::model::{Device, Gpu, Guid, LoggedPart, Nic, PciAddress, Position, Topology, Uuid};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Part {
    pub position: Option<Position>,
    pub serial: Option<String>,
    pub part_number: Option<String>,
    pub uuid: Option<Uuid>,
    pub guid: Option<Guid>,
}

impl Part {
    pub fn of(device: Device<'_>) -> Self {
        Self {
            position: device.position(),
            serial: device.serial().map(String::from),
            part_number: device.part_number().map(String::from),
            uuid: device.as_gpu().and_then(Gpu::uuid),
            guid: device.as_nic().and_then(Nic::guid),
        }
    }

    /// What is unknown of it, taken from another reading of its position. The two may be different
    /// parts, and only the position then carries over.
    pub fn or(self, other: &Self) -> Self {
        let position = self.position.clone().or(other.position.clone());
        if self.unlike(other).is_some() {
            return Self { position, ..self };
        }
        Self {
            position,
            serial: self.serial.or(other.serial.clone()),
            part_number: self.part_number.or(other.part_number.clone()),
            uuid: self.uuid.or(other.uuid),
            guid: self.guid.or(other.guid),
        }
    }

    /// Only its position, which is the same on every machine of a model.
    pub fn emptied(&self) -> Self {
        Self { position: self.position.clone(), ..Self::default() }
    }

    /// Each number that both have, as its name and their two values.
    fn numbers(&self, other: &Self) -> Vec<Change> {
        fn pair<T: ToString>(name: &'static str, a: &Option<T>, b: &Option<T>) -> Option<Change> {
            Some(Change { name, from: a.as_ref()?.to_string(), to: b.as_ref()?.to_string() })
        }
        let pairs = [
            pair("serial", &self.serial, &other.serial),
            pair("UUID", &self.uuid, &other.uuid),
            pair("GUID", &self.guid, &other.guid),
        ];
        pairs.into_iter().flatten().collect()
    }

    /// The number that shows `other` to be another part, if one does.
    pub fn unlike(&self, other: &Self) -> Option<Change> {
        self.numbers(other).into_iter().find(|pair| pair.from != pair.to)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.unlike(other).is_none() && !self.numbers(other).is_empty()
    }
}

impl From<&LoggedPart> for Part {
    fn from(logged: &LoggedPart) -> Self {
        Self {
            uuid: logged.uuid,
            serial: logged.serial.as_deref().map(String::from),
            ..Self::default()
        }
    }
}

pub(super) struct Change {
    pub name: &'static str,
    pub from: String,
    pub to: String,
}

impl Change {
    /// Each redacted capture numbers its parts afresh.
    pub fn is_of_stand_ins(&self) -> bool {
        is_a_stand_in(&self.from) && is_a_stand_in(&self.to)
    }

    pub fn has_a_stand_in(&self) -> bool {
        is_a_stand_in(&self.from) || is_a_stand_in(&self.to)
    }
}

fn is_a_stand_in(value: &str) -> bool {
    const STARTS: [&str; 4] =
        ["redacted-", "GPU-00000000-0000-", "GPU-000000000000", "0x000000000000"];
    STARTS.iter().any(|start| value.starts_with(start))
}

/// The parts of one reading of a machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Parts {
    host: Option<String>,
    pub by_address: BTreeMap<PciAddress, Part>,
}

impl Parts {
    pub fn of(topology: &Topology) -> Self {
        let parts = topology.devices().filter_map(|it| Some((it.address()?, Part::of(it))));
        Self { host: topology.host_name().map(String::from), by_address: parts.collect() }
    }

    /// The address of `part`, if it is here.
    pub fn address_of(&self, part: &Part) -> Option<PciAddress> {
        self.by_address.iter().find(|(_, own)| own.is_same_as(part)).map(|(address, _)| *address)
    }

    /// The part that a finding at `address` is about, of those that were here before `now`. Buses
    /// can be numbered anew when a card goes, so the one that had the address may be sound.
    pub fn earlier_at(&self, address: PciAddress, now: &Self) -> Option<&Part> {
        let part = self.by_address.get(&address)?;
        let is_gone =
            |part: &&Part| !part.numbers(part).is_empty() && now.address_of(part).is_none();
        let has_moved = self.host.as_deref() != Some("redacted")
            && !now.by_address.get(&address).is_some_and(|own| own.is_same_as(part))
            && now.address_of(part).is_some_and(|other| !other.shares_bus_with(address));
        if !has_moved {
            return Some(part);
        }
        match Vec::from_iter(self.by_address.values().filter(is_gone))[..] {
            [only] if !now.by_address.contains_key(&address) => Some(only),
            _ => None,
        }
    }

    /// Whether the two are shown to be of one machine: by its name, or else by a part that stayed.
    pub fn are_of_same_node(&self, other: &Self) -> bool {
        let has_stayed = |(address, part): (&PciAddress, &Part)| {
            other.by_address.get(address).is_some_and(|theirs| part.is_same_as(theirs))
        };
        match self.host.as_deref().zip(other.host.as_deref()) {
            Some((ours, theirs)) if !is_same_host(ours, theirs) || ours == "redacted" => false,
            Some((name, _)) if is_own_name(name) => true,
            _ => self.by_address.iter().any(has_stayed),
        }
    }
}

/// False for the names that many machines have at once.
pub(crate) fn is_own_name(host: &str) -> bool {
    !matches!(host, "redacted" | "localhost" | "localhost.localdomain" | "(none)")
}
