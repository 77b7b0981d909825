//! The keys of `nvidia-smi -q` that say which part a GPU is, and where.

use crate::model::{ModuleId, Pod, PodKind, RackPlace, Text};
use crate::parse::dmi;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Identity {
    pub serial: Option<Text>,
    pub part_number: Option<Text>,
    /// A card states one too, which means nothing.
    pub module_id: Option<ModuleId>,
    rack_place: RackPlace,
    cluster: Option<Text>,
    clique: Option<u32>,
}

impl Identity {
    pub fn read(&mut self, key: &str, value: &str) {
        // An error, such as `GPU is lost`, can stand in place of any value.
        let text = || dmi::stated(value).filter(|text| !text.contains([' ', '!', '?']));
        let rack = &mut self.rack_place;
        match key {
            "Serial Number" => self.serial = text(),
            "Board Part Number" => self.part_number = text(),
            "Module ID" | "Module Id" => self.module_id = value.parse().ok(),
            "Chassis Serial Number" | "RACK Serial Number" => rack.chassis_serial = text(),
            "Slot Number" | "Chassis Physical Slot Number" => rack.slot = value.parse().ok(),
            "Tray Index" | "Compute Slot Index" => rack.tray = value.parse().ok(),
            "Host ID" | "Node Index" => rack.host = value.parse().ok(),
            "ClusterUUID" => self.cluster = text(),
            "CliqueId" => self.clique = value.parse().ok(),
            _ => {}
        }
    }

    pub fn rack_place(&self) -> Option<RackPlace> {
        self.rack_place.slot.or(self.rack_place.tray).map(|_| self.rack_place.clone())
    }

    /// A board that is linked to no other has a cluster of zeros.
    pub fn pod(&self) -> Option<Pod> {
        Some(Pod { kind: PodKind::Nvlink, id: self.cluster.clone()?, partition: self.clique })
    }
}
