use std::collections::BTreeMap;

use super::statement::Past;
use super::{Ask, FaultKind, Options, Severity, Statement, Tally};
use crate::analysis::part::Part;
use crate::catalog::Monitor;
use crate::model::{
    ConfigSpace, Device, Gpu, GpuHealth, GpuState, Health, PciAddress, Reading, Topology, Unknown,
    WarningKind,
};

pub(super) const NOT_IN_TREE: &str = "not in the PCI tree";

fn is_driven(gpu: Gpu<'_>) -> bool {
    gpu.may_be_usable() || gpu.state() == Some(GpuState::Hidden)
}

/// Skips a GPU of whose condition nothing was said, with what would bring that into view.
pub(super) fn ask_driver(tally: &mut Tally, gpu: Gpu<'_>) {
    const NOT_IN_VIEW: &str = "the driver's report is not in view";
    match gpu.vendor().row().monitor {
        _ if !is_driven(gpu) => tally.skip(gpu.label(), "no driver here runs it"),
        Some(Monitor::NvidiaSmi) => tally.ask(gpu.label(), NOT_IN_VIEW, Ask::NvidiaSmi),
        Some(Monitor::AmdgpuFiles) if gpu.sysfs_path().is_none() => {
            tally.ask(gpu.label(), NOT_IN_VIEW, Ask::AmdSmi)
        }
        Some(Monitor::AmdgpuFiles) => tally.ask(gpu.label(), NOT_IN_VIEW, Ask::Poll),
        None => tally.skip(gpu.label(), "gputopo does not read its vendor's report"),
    }
}

/// What every check works from.
pub(super) struct Subject<'a> {
    pub topology: &'a Topology,
    pub health: &'a Health,
    pub options: &'a Options,
}

/// The sign that a function does not answer.
#[derive(Clone, Copy)]
pub(super) enum Loss {
    Blocked,
    AllOnes,
    Reported,
}

/// A counter now, and in an earlier capture if that has it.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub total: u64,
    pub earlier: Option<u64>,
}

impl Counter {
    /// A counter that fell has been reset, so all of it is new.
    pub fn growth(self) -> Option<u64> {
        self.earlier.map(|earlier| self.total.checked_sub(earlier).unwrap_or(self.total))
    }

    /// Reports a count above 0, after `has_counted`. `of_total` applies where its growth is unknown.
    pub fn judge(
        self,
        tally: &mut Tally,
        has_counted: Statement,
        [of_total, of_growth]: [Severity; 2],
        remedy: &str,
    ) {
        const UNCHANGED: &str = "as in the earlier capture";
        match self.growth() {
            _ if self.total == 0 => tally.pass(),
            // What would fail the node without an earlier capture is still worth a line.
            Some(0) if of_total != Severity::Info => {
                let old = has_counted.value(self.total).words(format!(", {UNCHANGED}"));
                let past = Past { when: UNCHANGED, needs_follow_up: false };
                tally.state(Severity::Info, old.in_the_past(past), remedy);
            }
            Some(0) => tally.pass(),
            Some(growth) => {
                let grown = has_counted.value(growth).words("since the earlier capture");
                tally.state(of_growth, grown, remedy);
            }
            None => tally.state(of_total, has_counted.value(self.total), remedy),
        }
    }
}

/// The start of what [`Counter::judge`] reports. `name` is the counter's, and `what` its words.
pub(super) fn has_counted<'t>(
    device: impl Into<Device<'t>>,
    name: &'static str,
    what: &str,
) -> Statement {
    let start = Statement::about(device).has().words(format!("counted {what}:"));
    start.of_kind(FaultKind::Counter(name))
}

impl Subject<'_> {
    /// The GPUs that jobs are meant to run on, whatever state they are in.
    pub fn discrete_gpus(&self) -> impl Iterator<Item = Gpu<'_>> {
        self.topology.gpus().filter(|gpu| !gpu.is_integrated())
    }

    /// Those of them whose driver runs them, though perhaps for another process.
    pub fn driven_gpus(&self) -> impl Iterator<Item = Gpu<'_>> {
        self.discrete_gpus().filter(|gpu| is_driven(*gpu))
    }

    /// Whether every input was understood, as far as it could hold a fault.
    pub fn inputs_are_whole(&self) -> bool {
        !self.health.inputs.iter().any(|input| input.may_hide_faults())
    }

    pub fn condition(&self, gpu: Gpu<'_>) -> Option<&GpuHealth> {
        self.health.gpus.get(&gpu.label())
    }

    /// Whether it has done so since the earlier capture, which starts the counts again.
    pub fn has_restarted(&self) -> bool {
        self.options.earlier.as_ref().is_some_and(|it| it.health.is_of_another_boot(self.health))
    }

    pub fn counter(&self, gpu: Gpu<'_>, pick: fn(&GpuHealth) -> Option<u64>) -> Option<Counter> {
        let earlier = self.options.earlier.as_ref().and_then(|earlier| {
            let before = gpu.address().and_then(|address| earlier.parts.by_address.get(&address));
            // A new part's counts are all its own.
            if before.is_some_and(|before| {
                before.unlike(&Part::of(gpu.into())).is_some_and(|it| !it.is_of_stand_ins())
            }) {
                return None;
            }
            let label = gpu
                .address()
                .map_or(Some(gpu.label()), |address| earlier.labels.get(&address).copied())?;
            let count = pick(earlier.health.gpus.get(&label)?)?;
            Some(if self.has_restarted() { 0 } else { count })
        });
        Some(Counter { total: pick(self.condition(gpu)?)?, earlier })
    }

    /// The GPUs, and the NICs that are hardware.
    pub fn endpoints(&self) -> impl Iterator<Item = Device<'_>> {
        self.topology.devices().filter(|device| device.is_gpu() || device.address().is_some())
    }

    pub fn config(&self, address: PciAddress) -> Reading<ConfigSpace> {
        self.health
            .functions
            .get(&address)
            .map_or(Err(Unknown::NotCollected), |health| health.config)
    }

    /// The sign that the function at `address` does not answer, if there is one.
    pub fn why_lost(&self, address: PciAddress) -> Option<Loss> {
        let mut warnings = self.topology.warnings().iter().chain(self.health.warnings());
        if warnings.any(|warning| {
            warning.kind() == WarningKind::TimedOut && warning.device() == Some(address)
        }) {
            return Some(Loss::Blocked);
        }
        if self.config(address).is_ok_and(|config| !config.responds) {
            return Some(Loss::AllOnes);
        }
        (self.topology.gpu(address)?.state()? == GpuState::Lost).then_some(Loss::Reported)
    }

    /// Each endpoint and each bridge above one, once, with the start of a statement about it.
    pub fn functions(&self, tally: &mut Tally) -> BTreeMap<PciAddress, Statement> {
        let mut functions = BTreeMap::new();
        for device in self.endpoints() {
            let Some(function) = device.as_function() else {
                match device.address().filter(|address| self.why_lost(*address).is_some()) {
                    Some(address) => _ = functions.insert(address, Statement::about(device)),
                    None => tally.skip(device.label(), NOT_IN_TREE),
                }
                continue;
            };
            functions.insert(function.address(), Statement::about(device));
            for bridge in function.bridges() {
                functions.entry(*bridge).or_insert_with(|| {
                    Statement::about_bridge(*bridge, device)
                        .after(format!("bridge {bridge} above"), "bridges above")
                });
            }
        }
        functions
    }
}
