//! Checks of a device against its peers: on this node, or on a healthy one.

use super::cause::Cause;
use super::{Ask, CheckId, DeviceLabel, Finding, Rules, Severity, Statement, Subject, Tally};
use crate::analysis::compare::{Baseline, Loss, LossKind, PartKind};
use crate::analysis::links::same_model;
use crate::analysis::part::Part;
use crate::model::{Device, Gpu, GpuState, Topology};

const AGAINST: &str = "against the baseline,";
const AGAINST_MOST: &str = "against most of its kind,";
const SINCE: &str = "since the earlier capture,";
const RESEAT: &str =
    "unless that is meant, read the kernel log, and reseat the device or its cable";
const MEND: &str = "mend it, or take a new baseline if the change was meant";
const MAKE_ROOM: &str =
    "enable above-4G decoding and resizable BAR in the firmware, and read dmesg";

/// Another value that at least as many of `all` have as have `own`. Of two, the commoner.
pub(super) fn outnumbering<'a, T: Ord>(own: &T, all: &'a [T]) -> Option<&'a T> {
    let mut counts = std::collections::BTreeMap::<&T, usize>::new();
    for value in all {
        *counts.entry(value).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map(|(usual, _)| usual)
        .filter(|usual| *usual != own)
}

pub(super) fn baseline(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(baseline) = &machine.options.baseline else { return against_earlier(machine, tally) };
    tally.pass();
    for gpu in machine.driven_gpus() {
        if machine.condition(gpu).is_some_and(|condition| condition.has_ecc_on == Some(false))
            && gpu.id().is_some_and(|id| machine.options.models_with_ecc.contains(&id))
        {
            let off = Statement::about(gpu).after(AGAINST, AGAINST).has().words("ECC off");
            tally.state(Severity::Error, off.of_condition("ecc"), MEND);
        }
    }
    for loss in baseline.losses(machine.topology) {
        tally.state(Severity::Error, statement(AGAINST, &loss), MEND);
    }
}

fn against_earlier(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(earlier) = &machine.options.earlier else { return };
    // What an input that was cut short lacks, the node may well have.
    if machine.options.rules >= Rules::THIRD && machine.inputs_are_whole() {
        for loss in earlier.shape.wear(machine.topology) {
            tally.state(Severity::Error, statement(SINCE, &loss), RESEAT);
        }
    }
}

fn statement(against: &str, loss: &Loss) -> Statement {
    let told =
        Statement::plain(format!("{against} {}", loss.difference)).at(loss.difference.address);
    match loss.kind {
        LossKind::Missing(PartKind::Gpu) => {
            told.of_condition("missing").caused_by(Cause::MissingGpus)
        }
        LossKind::Missing(PartKind::Nic) => {
            told.of_condition("missing").caused_by(Cause::MissingNics)
        }
        LossKind::Missing(PartKind::Other) => told.of_condition("missing"),
        LossKind::Degraded(name) => told.of_condition(name),
        LossKind::Unlike => told,
    }
}

impl Finding {
    /// That a node of a fleet has `loss`, beside most of its kind.
    pub(in crate::analysis) fn against_majority(loss: &Loss, part: Part) -> Self {
        let mut finding = Self::of_fleet(statement(AGAINST_MOST, loss), RESEAT);
        finding.set_part(part);
        finding
    }

    /// That a node of a fleet has ECC off, and most of its kind have it on.
    pub(crate) fn without_ecc() -> Self {
        let off = Statement::plain(format!("{AGAINST_MOST} it has ECC off")).of_condition("ecc");
        Self::of_fleet(off, "unless that is meant, turn ECC on and reset the GPUs")
    }

    /// The findings of such a kind that are over, since `later` has what `earlier` lacked.
    pub(crate) fn regained(earlier: &Topology, later: &Topology) -> Vec<Self> {
        let gains = Baseline::of(later).wear(earlier);
        gains.iter().map(|gain| Self::against_majority(gain, Part::default())).collect()
    }

    fn of_fleet(statement: Statement, remedy: &str) -> Self {
        Self::new(CheckId::Baseline, Severity::Error, Rules::THIRD, statement, remedy.into())
    }

    /// Gives it the label that its device has on `topology`.
    pub(crate) fn label_on(&mut self, topology: &Topology) {
        let device = self.address.map(|address| DeviceLabel::at(address, topology));
        self.device = self.device.take().or(device);
    }
}

pub(super) fn gpu_unusable(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.topology.gpus().filter(|gpu| !gpu.is_integrated()) {
        let ready = same_model(gpu).filter(|peer| peer.state() == Some(GpuState::Ready)).count();
        match gpu.state() {
            Some(GpuState::Ready) => tally.pass(),
            Some(GpuState::Passthrough) if ready > 0 => {
                let held = Statement::about(gpu)
                    .is()
                    .words("held for virtual machines, and")
                    .value(ready)
                    .either("of its", "of their")
                    .words("peers are ready for jobs");
                tally.state(
                    Severity::Warning,
                    held,
                    "unless a guest needs it, bind it to its compute driver again",
                );
            }
            Some(GpuState::Hidden) => tally.ask(
                gpu.label(),
                "its driver does not list it to this process",
                Ask::OutsideContainer,
            ),
            None => tally.skip(gpu.label(), "the driver's own list is missing"),
            Some(_) => {}
        }
    }
}

pub(super) fn bar_size(machine: &Subject<'_>, tally: &mut Tally) {
    let largest = |gpu: Gpu<'_>| {
        gpu.function()
            .filter(|_| gpu.state() != Some(GpuState::Lost))?
            .bars()?
            .iter()
            .map(|bar| bar.size)
            .max()
    };
    for gpu in machine.topology.gpus() {
        if gpu.address().is_some_and(|address| machine.health.unassigned_bars.contains(&address))
            && gpu.state() != Some(GpuState::Lost)
        {
            let bar =
                Statement::about(gpu).after("a BAR of", "a BAR of each of").words("has no address");
            let severity = if gpu.is_integrated() { Severity::Info } else { Severity::Error };
            tally.state(severity, bar.of_condition("unassigned"), MAKE_ROOM);
            continue;
        }
        let sizes: Vec<_> = same_model(gpu).filter_map(largest).collect();
        let Some((own, best)) = largest(gpu).zip(sizes.iter().max()).filter(|_| sizes.len() > 1)
        else {
            continue;
        };
        if own == *best {
            tally.pass();
            continue;
        }
        let small = Statement::about(gpu)
            .after("the largest BAR of", "the largest BARs of")
            .is()
            .value(own.rounded())
            .and_its_peers()
            .words("have")
            .value(best.rounded());
        tally.state(Severity::Warning, small.of_condition("small"), MAKE_ROOM);
    }
}

pub(super) fn version_mismatch(machine: &Subject<'_>, tally: &mut Tally) {
    let mut compare = |device: Device<'_>, what: &str, own: Option<&str>, all: Vec<&str>| {
        let Some(own) = own.filter(|_| all.len() > 1) else { return };
        match outnumbering(&own, &all) {
            Some(usual) => tally.state(
                Severity::Warning,
                Statement::about(device)
                    .has()
                    .words(what)
                    .value(own)
                    .and_its_peers()
                    .words("have")
                    .value(usual),
                "flash one version on all, unless the boards are from different makers",
            ),
            None => tally.pass(),
        }
    };
    for gpu in machine.topology.gpus() {
        compare(gpu.into(), "VBIOS", gpu.vbios(), same_model(gpu).filter_map(Gpu::vbios).collect());
    }
    for nic in machine.topology.nics().filter(|nic| nic.board_id().is_some()) {
        let alike = machine.topology.nics().filter(|other| other.board_id() == nic.board_id());
        compare(
            nic.into(),
            "firmware",
            nic.firmware(),
            alike.filter_map(|other| other.firmware()).collect(),
        );
    }
}
