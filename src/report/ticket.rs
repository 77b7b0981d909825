//! The answer to a support ticket.

use std::collections::BTreeMap;
use std::fmt;

use super::summary::{self, SummaryLine};
use super::{GpuEntry, HostEntry, List, NicEntry, documents};
use crate::analysis::check::{self, DeviceLabel, Digest, Finding};
use crate::model::{Device, ImportKind, InputStatus, PciAddress, Topology, Uuid, View, join};

documents! {
    /// `gputopo report`. It has all the keys of `check`.
    pub struct Ticket {
        /// What the checks found.
        #[serde(flatten)]
        pub check: check::Report,
        /// The same findings, with each fault once.
        #[serde(flatten)]
        pub digest: Digest,
        /// What the machine is.
        pub host: HostEntry,
        /// The same with its devices, in a few lines.
        pub machine: Vec<SummaryLine>,
        /// Its GPUs, as in `list`.
        pub gpus: Vec<GpuEntry>,
        /// Its NICs, as in `list`.
        pub nics: Vec<NicEntry>,
        /// The GPUs and NICs that have a fault, worst first.
        pub parts: Vec<FaultyPart>,
        /// What would show more, in sentences.
        pub next: Vec<String>,
    }

    /// A device that has a fault. It prints all that is known of which part it is.
    pub struct FaultyPart {
        /// Its label, or for one that is gone its address.
        #[cfg_attr(test, schemars(with = "String"))]
        pub device: DeviceLabel,
        /// Its address.
        pub address: Option<PciAddress>,
        /// Its product name.
        pub model: Option<String>,
        /// Where a technician finds it.
        pub position: Option<String>,
        /// The serial number of its board.
        pub serial: Option<String>,
        /// The maker's part number of its board.
        pub part_number: Option<String>,
        /// Its UUID, if it is a GPU.
        pub uuid: Option<Uuid>,
    }
}

impl Ticket {
    /// `check` is the report of `topology`, which needs [`Detail::Full`](crate::Detail::Full).
    ///
    /// ```
    /// use gputopo::{Machine, check, report::Ticket};
    ///
    /// let machine = Machine::example("mi250")?;
    /// let topology = machine.topology()?;
    /// let found = check::check(&topology, &machine.health(&topology)?, &Default::default());
    /// let ticket = Ticket::of(&topology, &machine.view()?, found);
    /// assert!(ticket.machine[1].text.starts_with("8 × AMD Instinct MI250"));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn of(topology: &Topology, view: &View, check: check::Report) -> Self {
        topology.assert_detail(crate::Detail::Full);
        let List { host, gpus, nics, .. } = List::of(topology, view);
        let parts = FaultyPart::all(topology, check.faults());
        Self {
            digest: Digest::of(&check.findings),
            host,
            machine: summary::of(topology),
            gpus,
            nics,
            next: next(topology, &check, &parts),
            parts,
            check,
        }
    }

    /// Which areas of health the verdict rests on, and which it does not.
    pub fn coverage(&self) -> String {
        let names = |areas: &[check::Area]| join(areas.iter().map(|area| area.name()), ", ");
        let lists = [
            ("Checked", &self.check.covered),
            ("Not checked, or only in part", &self.check.not_covered),
        ];
        let told = lists.into_iter().filter(|(_, areas)| !areas.is_empty());
        join(told.map(|(title, areas)| format!("{title}: {}.", names(areas))), " ")
    }

    /// The inputs that were not read whole, each with why.
    pub fn unread(&self) -> Vec<String> {
        let inputs = self.check.inputs.iter().filter(|input| input.status() != InputStatus::Read);
        inputs.map(ToString::to_string).collect()
    }
}

impl FaultyPart {
    pub(super) fn all<'f>(
        topology: &Topology,
        faults: impl Iterator<Item = &'f Finding>,
    ) -> Vec<Self> {
        let mut parts: Vec<Self> = Vec::new();
        for finding in faults {
            let Some(label) = &finding.device else { continue };
            let device = topology.devices().find(|device| DeviceLabel::from(*device) == *label);
            let is_bridge = device.is_none()
                && finding.address.is_some_and(|it| topology.function(it).is_some());
            if is_bridge || parts.iter().any(|part| part.device == *label) {
                continue;
            }
            parts.push(Self {
                device: label.clone(),
                address: finding.address,
                model: device.and_then(Device::model).map(String::from),
                position: finding.position.as_ref().map(ToString::to_string),
                serial: finding.serial.clone(),
                part_number: finding.part_number.clone(),
                uuid: finding.uuid,
            });
        }
        parts
    }
}

impl fmt::Display for FaultyPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.device.to_string();
        let facts = [
            self.position.clone(),
            self.model.clone(),
            self.address.map(|address| address.to_string()).filter(|address| *address != label),
            self.serial.as_ref().map(|serial| format!("serial {serial}")),
            self.part_number.as_ref().map(|number| format!("part number {number}")),
            self.uuid.map(|uuid| uuid.to_string()),
        ];
        f.pad(&join([label].into_iter().chain(facts.into_iter().flatten()), ", "))
    }
}

fn next(topology: &Topology, check: &check::Report, parts: &[FaultyPart]) -> Vec<String> {
    let mut by_remedy = BTreeMap::<&str, Vec<_>>::new();
    for gap in &check.not_checked {
        if let Some(remedy) = &gap.remedy {
            by_remedy.entry(remedy).or_default().push(gap.id);
        }
    }
    let mut next = Vec::new();
    for (remedy, ids) in by_remedy {
        let more = ids
            .len()
            .checked_sub(3)
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"));
        next.push(format!(
            "{remedy} (for {}{})",
            join(ids.iter().take(3), ", "),
            more.unwrap_or_default()
        ));
    }
    let lacks_bus = check.not_covered.contains(&check::Area::PcieLinks);
    if lacks_bus && topology.is_only_saved_output() && !topology.has_import(ImportKind::Lspci) {
        next.push("ask the sender for `sudo lspci -nnvvv` (for PCIe links, and slots)".into());
    }
    let is_unplaced = |part: &FaultyPart| part.position.is_none();
    if parts.iter().any(is_unplaced)
        && topology.gpus().len() > 1
        && topology.virtual_machine() != Some(true)
        && topology.is_only_saved_output()
        && !topology.has_import(ImportKind::Dmidecode)
    {
        next.push("ask the sender for `sudo dmidecode -t slot`, which may name the slot".into());
    }
    if topology.has_import(ImportKind::NcclLog) {
        next.push("`gputopo doctor` on NCCL's log says why the job failed or was slow".into());
    }
    if next.is_empty() && check.doubt.is_some() && topology.is_only_saved_output() {
        next.push("ask the sender for `sudo gputopo capture`".into());
    }
    next
}
