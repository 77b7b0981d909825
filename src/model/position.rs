//! Where a part is in a machine, and where the machine's GPUs are in a rack.

use std::fmt;

use super::{PciAddress, Text};

keywords! {
    /// What names a [`Slot`]. The likeliest to match the print on the board sorts first.
    pub SlotSource {
        /// The firmware's table of slots, SMBIOS type 9.
        Smbios = "smbios",
        /// The kernel's list of slots, which `lspci -v` shows as `Physical Slot`.
        Kernel = "kernel",
        /// The number that the port above states, which `lspci -vv` shows as `Slot #`.
        Port = "port",
        /// The firmware's label for the device or its port, where that names a slot.
        Label = "label",
    }
}

/// A physical slot. It prints as its name, such as `5` or `PCIe Slot 5`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub(crate) name: Text,
    pub(crate) source: SlotSource,
}

impl Slot {
    pub(crate) fn new(name: &str, source: SlotSource) -> Self {
        Self { name: Text::name(name), source }
    }

    /// Its name, as its source has it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What names it.
    pub fn source(&self) -> SlotSource {
        self.source
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

/// A slot in which no device answers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct EmptySlot {
    /// What a card in it would have.
    pub address: PciAddress,
    pub slot: Slot,
}

number! {
    /// The socket of an SXM or OAM module on its baseboard, in its maker's numbering.
    pub ModuleId(u32)
}

/// Where a technician finds a part. It prints as `module 3` or `slot 5`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Position {
    /// On a baseboard.
    Module(ModuleId),
    /// In a slot.
    Slot(Slot),
}

impl Position {
    /// A module's number is its maker's own, so it goes before that of the port which leads to it.
    pub(crate) fn of(module: Option<ModuleId>, slot: Option<&Slot>) -> Option<Self> {
        module.map(Self::Module).or_else(|| slot.cloned().map(Self::Slot))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(id) => f.pad(&format!("module {id}")),
            Self::Slot(slot) if slot.name.to_ascii_lowercase().contains("slot") => slot.fmt(f),
            Self::Slot(slot) => f.pad(&format!("slot {slot}")),
        }
    }
}

/// Where a GPU's tray is in a rack such as a GB200 NVL72. It prints as `tray 3, chassis slot 13`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RackPlace {
    /// The serial number of the chassis.
    pub chassis_serial: Option<Text>,
    /// The slot of the chassis, counting those of switches.
    pub slot: Option<u32>,
    /// The tray, counting only those that compute.
    pub tray: Option<u32>,
    /// The host within the tray.
    pub host: Option<u32>,
}

impl fmt::Display for RackPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.tray.map(|tray| format!("tray {tray}")),
            self.slot.map(|slot| format!("chassis slot {slot}")),
            self.chassis_serial.as_ref().map(|serial| format!("chassis serial {serial}")),
        ];
        f.pad(&super::join(parts.into_iter().flatten(), ", "))
    }
}

/// The GPUs, of this machine and of others, that one GPU can reach over its fabric.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Pod {
    /// Its kind of fabric.
    pub kind: PodKind,
    /// The UUID of all that is wired together: NVLink's cluster, or UALink's physical pod.
    pub id: Text,
    /// The part of that which the GPU is in: NVLink's clique, or UALink's virtual pod.
    pub partition: Option<u32>,
}

keywords! {
    /// The fabric of a [`Pod`].
    pub PodKind {
        /// NVLink between machines.
        Nvlink = "nvlink",
        /// UALink, whether or not over Ethernet.
        Ualink = "ualink",
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, part) = match self.kind {
            PodKind::Nvlink => ("NVLink cluster", "clique"),
            PodKind::Ualink => ("UALink pod", "virtual pod"),
        };
        let partition = self.partition.map(|number| format!(", {part} {number}"));
        f.pad(&format!("{whole} {}{}", self.id, partition.unwrap_or_default()))
    }
}
