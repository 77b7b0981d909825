//! What a machine is, and which part is in which position.

use std::fmt;

use super::{
    Device, Gpu, Guid, ModuleId, Nic, PciAddress, Pod, Position, RackPlace, Slot, Topology,
};

/// What a machine is: its name, its maker and model, and its GPU driver.
///
/// It prints those that are known, as `n1: Acme G8, BIOS 2.1, nvidia driver 570.86.15`.
///
/// ```
/// let topology = gputopo::Machine::example("v100")?.topology()?;
/// assert_eq!(topology.host().driver(), topology.nvidia_driver());
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct HostIdentity<'t> {
    topology: &'t Topology,
}

impl<'t> HostIdentity<'t> {
    /// Its host name.
    pub fn name(self) -> Option<&'t str> {
        self.topology.host_name()
    }

    /// Who makes it. This and the next two need [`Detail::Identity`](crate::Detail::Identity).
    pub fn vendor(self) -> Option<&'t str> {
        self.topology.records.host.vendor.text()
    }

    /// Its model.
    pub fn product(self) -> Option<&'t str> {
        self.topology.records.host.product.text()
    }

    /// The version of its firmware.
    pub fn bios(self) -> Option<&'t str> {
        self.topology.records.host.bios.text()
    }

    /// The version of its GPU driver: NVIDIA's where that is loaded, and else amdgpu's.
    pub fn driver(self) -> Option<&'t str> {
        self.topology.nvidia_driver().or(self.topology.amdgpu_driver())
    }

    /// The kernel module that has that version: `nvidia` or `amdgpu`.
    pub fn driver_name(self) -> Option<&'static str> {
        let nvidia = self.topology.nvidia_driver().map(|_| "nvidia");
        nvidia.or(self.topology.amdgpu_driver().map(|_| "amdgpu"))
    }

    /// Its maker and model together, without the maker twice.
    pub fn model(self) -> Option<String> {
        match (self.vendor(), self.product()) {
            (Some(vendor), Some(product)) if !product.starts_with(vendor) => {
                Some(format!("{vendor} {product}"))
            }
            (vendor, product) => product.or(vendor).map(String::from),
        }
    }
}

impl fmt::Display for HostIdentity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let driver = self.driver_name().zip(self.driver());
        let facts = [
            self.model(),
            self.bios().map(|version| format!("BIOS {version}")),
            driver.map(|(name, version)| format!("{name} driver {version}")),
        ];
        let facts = super::join(facts.into_iter().flatten(), ", ");
        match self.name() {
            Some(name) if facts.is_empty() => f.pad(name),
            Some(name) => f.pad(&format!("{name}: {facts}")),
            None => f.pad(&facts),
        }
    }
}

impl fmt::Debug for HostIdentity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostIdentity").field(&self.to_string()).finish()
    }
}

impl Topology {
    /// What the machine is.
    pub fn host(&self) -> HostIdentity<'_> {
        HostIdentity { topology: self }
    }

    /// The slot that a device at `address` was in, where none answers there any more.
    pub(crate) fn empty_slot(&self, address: PciAddress) -> Option<&Slot> {
        let mut slots = self.records.empty_slots.iter();
        slots.find(|empty| empty.address == address.with_function(0)).map(|empty| &empty.slot)
    }
}

/// The machine's files give these only with [`Detail::Identity`](crate::Detail::Identity).
impl<'t> Gpu<'t> {
    /// Where a technician finds it: its module's socket, or else its slot. It is never guessed.
    pub fn position(self) -> Option<Position> {
        Position::of(self.module_id(), self.physical_slot())
    }

    /// The slot that it is in. A guest's slots are made up, so its GPUs have none.
    pub fn physical_slot(self) -> Option<&'t Slot> {
        self.record().physical_slot.get()
    }

    /// Its socket, if it is an SXM or OAM module. The numbers do not follow the addresses.
    pub fn module_id(self) -> Option<ModuleId> {
        self.record().module_id.value()
    }

    /// The serial number of its board, which a maker asks for before replacing it.
    ///
    /// ```
    /// let saved = "GPU[0] : Serial Number: 692251001124\nGPU[0] : PCI Bus: 0000:05:00.0\n";
    /// let topology = gputopo::Machine::from_reader(saved.as_bytes())?.topology()?;
    /// assert_eq!(topology.gpus().next().unwrap().serial(), Some("692251001124"));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn serial(self) -> Option<&'t str> {
        self.record().serial.text()
    }

    /// The maker's part number of its board.
    pub fn part_number(self) -> Option<&'t str> {
        self.record().part_number.text()
    }

    /// Where its tray is in a rack. Only saved `nvidia-smi -q` output says.
    pub fn rack_place(self) -> Option<&'t RackPlace> {
        self.record().rack_place.get()
    }

    /// The NVLink clique or UALink pod that it shares with other machines' GPUs.
    pub fn pod(self) -> Option<&'t Pod> {
        self.record().pod.get()
    }
}

/// The machine's files give these only with [`Detail::Identity`](crate::Detail::Identity).
impl<'t> Nic<'t> {
    /// Where a technician finds it. It is never guessed.
    pub fn position(self) -> Option<Position> {
        Position::of(None, self.physical_slot())
    }

    /// The slot that its card is in. A guest's slots are made up, so its NICs have none.
    pub fn physical_slot(self) -> Option<&'t Slot> {
        self.record.physical_slot.get()
    }

    /// The serial number of its card. It is in the card's vital product data, which only saved
    /// `lspci -vv` output shows: reading it goes to the device.
    pub fn serial(self) -> Option<&'t str> {
        self.record.serial.text()
    }

    /// The maker's part number of its card, from the same place.
    pub fn part_number(self) -> Option<&'t str> {
        self.record.part_number.text()
    }

    /// Its node GUID.
    pub fn guid(self) -> Option<Guid> {
        self.record.guid.value()
    }
}

impl<'t> Device<'t> {
    /// That of [the GPU](Gpu::position) or [the NIC](Nic::position) that it is.
    pub fn position(self) -> Option<Position> {
        Position::of(self.as_gpu().and_then(Gpu::module_id), self.physical_slot())
    }

    /// That of [the GPU](Gpu::physical_slot) or [the NIC](Nic::physical_slot) that it is.
    pub fn physical_slot(self) -> Option<&'t Slot> {
        self.as_gpu().and_then(Gpu::physical_slot).or_else(|| self.as_nic()?.physical_slot())
    }

    /// That of [the GPU](Gpu::serial) or [the NIC](Nic::serial) that it is.
    pub fn serial(self) -> Option<&'t str> {
        self.as_gpu().and_then(Gpu::serial).or_else(|| self.as_nic()?.serial())
    }

    /// That of [the GPU](Gpu::part_number) or [the NIC](Nic::part_number) that it is.
    pub fn part_number(self) -> Option<&'t str> {
        self.as_gpu().and_then(Gpu::part_number).or_else(|| self.as_nic()?.part_number())
    }
}
