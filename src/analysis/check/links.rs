//! Checks of the width and speed of each PCIe link above a GPU or a NIC.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::subject::NOT_IN_TREE;
use super::{Severity, Statement, Subject, Tally};
use crate::analysis::links::{may_have_narrowed_at_idle, same_model};
use crate::catalog;
use crate::model::{Device, Gpu, Hop, Lanes, PciAddress, PcieLink};

/// From this load on, a GPU has no reason to save power on its link.
const BUSY_PERCENT: u8 = 50;
const RESEAT: &str = "reseat the card, riser or cable, and check the firmware's PCIe settings";
const UNDER_LOAD: &str = "an idle GPU slows its link to save power; check again under load";

/// One physical link, with the first device found below it.
struct Uplink<'t> {
    hop: Hop,
    device: Device<'t>,
    is_slot: bool,
}

impl Uplink<'_> {
    fn runs_at(&self, now: impl Display, best: impl Display) -> Statement {
        let link = if self.is_slot {
            slot_of(self.device)
        } else {
            let switch = self.hop.device;
            Statement::about_bridge(switch, self.device)
                .after(
                    format!("the uplink of switch {switch}, above"),
                    "the uplinks of the switches above",
                )
                .either(",", "")
        };
        link.either("runs at", "run at").value(now).words(", and both ends allow").value(best)
    }

    fn is_busy(&self, machine: &Subject<'_>) -> bool {
        let health = self.address().and_then(|address| machine.health.function_at(address));
        health.and_then(|health| health.busy_percent) >= Some(BUSY_PERCENT)
    }

    fn address(&self) -> Option<PciAddress> {
        if self.is_slot { self.device.address() } else { Some(self.hop.device) }
    }
}

fn slot_of(device: Device<'_>) -> Statement {
    Statement::about(device).after("the slot of", "the slots of")
}

/// Whether its peers show that the slot of `gpu` is wired for more lanes than it has.
fn is_narrower_than_wired(machine: &Subject<'_>, gpu: Gpu<'_>) -> bool {
    let width = |gpu| machine.condition(gpu)?.slot?.0.width;
    let Some(own) = width(gpu) else { return false };
    let wider = same_model(gpu).filter(|peer| width(*peer) > Some(own)).count();
    // A board wires all of its GPUs alike. Cards may sit in x4 or x8 slots, or on a miner's risers.
    match catalog::board_nvlinks(gpu.id(), gpu.model()) {
        Some(_) => wider > 0,
        None => !gpu.is_consumer() && own < Lanes(4) && wider * 2 > same_model(gpu).count(),
    }
}

/// Without a PCI tree, the driver's report still has the slot.
fn stated_slot(machine: &Subject<'_>, device: Device<'_>) -> Option<Vec<Hop>> {
    let gpu = device.as_gpu()?;
    let (link, best) = machine.condition(gpu)?.slot?;
    // The report's widest link is the card's, and says nothing of a slot that is wired narrower.
    let is_allowed = best.width == link.width || is_narrower_than_wired(machine, gpu);
    let max_link = Some(PcieLink { width: best.width.filter(|_| is_allowed), ..best });
    Some(vec![Hop { device: device.address()?, port: None, link: Some(link), max_link }])
}

/// The links on which `part` is below what both ends allow, each with its value and that maximum.
fn shortfalls<'t, T: Ord>(
    machine: &'t Subject<'t>,
    tally: &mut Tally,
    part: fn(PcieLink) -> Option<T>,
) -> Vec<(Uplink<'t>, T, T)> {
    let mut seen = BTreeSet::new();
    let mut short = Vec::new();
    for device in
        machine.endpoints().filter(|device| device.as_gpu().is_none_or(|gpu| !gpu.is_integrated()))
    {
        let Some(hops) = device.uplinks().or_else(|| stated_slot(machine, device)) else {
            tally.skip(device.label(), NOT_IN_TREE);
            continue;
        };
        let is_lost = device.address().is_some_and(|address| machine.why_lost(address).is_some());
        for (at, hop) in hops
            .into_iter()
            .enumerate()
            .filter(|(_, hop)| seen.insert(hop.port.unwrap_or(hop.device)))
        {
            let subject = || if at == 0 { device.label() } else { hop.device.to_string() };
            match hop.link.and_then(part).zip(hop.max_link.and_then(part)) {
                _ if at == 0 && is_lost => tally.skip(subject(), "unresponsive"),
                None if device
                    .as_function()
                    .is_some_and(|function| function.asleep() == Some(true)) =>
                {
                    tally.skip(subject(), "asleep")
                }
                None => {
                    tally.skip(subject(), "the link's state, or the maximum of one end, is unknown")
                }
                Some((now, best)) if now < best => {
                    short.push((Uplink { hop, device, is_slot: at == 0 }, now, best))
                }
                Some(_) => tally.pass(),
            }
        }
    }
    short
}

pub(super) fn link_width(machine: &Subject<'_>, tally: &mut Tally) {
    for (link, now, best) in shortfalls(machine, tally, |link| link.width) {
        // A GPU whose memory is a NUMA node moves its data over NVLink or C2C instead.
        let unused =
            link.is_slot && link.device.as_gpu().is_some_and(|gpu| gpu.memory_node().is_some());
        let narrow = link.runs_at(format!("x{}", now.0), format!("x{}", best.0));
        let is_idle = link.is_slot
            && !link.is_busy(machine)
            && may_have_narrowed_at_idle(link.device, &link.hop);
        let severity = if unused || is_idle { Severity::Info } else { Severity::Warning };
        tally.state(severity, narrow, if is_idle { UNDER_LOAD } else { RESEAT });
    }
}

pub(super) fn link_speed(machine: &Subject<'_>, tally: &mut Tally) {
    let slow_under_load = slow_by_driver(machine, tally);
    for (link, now, best) in shortfalls(machine, tally, |link| link.speed) {
        if link.is_slot && slow_under_load.contains(&link.device.address()) {
            continue;
        }
        let may_be_idle = link.is_slot && link.device.is_gpu() && !link.is_busy(machine);
        let (severity, remedy) =
            if may_be_idle { (Severity::Info, UNDER_LOAD) } else { (Severity::Warning, RESEAT) };
        tally.state(severity, link.runs_at(now.name(), best.name()), remedy);
    }
}

/// The GPUs that their driver reports as busy and slow at one moment. The files may have been read
/// at another, so its load is never set beside their speed.
fn slow_by_driver(machine: &Subject<'_>, tally: &mut Tally) -> Vec<Option<PciAddress>> {
    /// The driver gives load as a share of time at the present clocks, which on a desktop can be
    /// high while the card is all but idle.
    const CONSUMER_BUSY_PERCENT: u8 = 90;
    let mut slow = Vec::new();
    for gpu in machine.driven_gpus() {
        let Some(condition) = machine.condition(gpu) else { continue };
        let Some(((link, best), load)) = condition.slot.zip(condition.busy_percent) else {
            continue;
        };
        let busy = if gpu.is_consumer() { CONSUMER_BUSY_PERCENT } else { BUSY_PERCENT };
        // The tree knows of a slot that allows less than the card.
        let allowed = Device::from(gpu).uplinks().and_then(|hops| hops.first()?.max_link?.speed);
        let best = best.speed.map(|best| allowed.map_or(best, |allowed| allowed.min(best)));
        if let Some((now, best)) = link.speed.zip(best)
            && now < best
            && load >= busy
        {
            let under_load = slot_of(gpu.into())
                .either("runs at", "run at")
                .value(now.name())
                .words("under")
                .value(format!("{load}%"))
                .words("load, and both ends allow")
                .value(best.name());
            tally.state(Severity::Warning, under_load, RESEAT);
            slow.push(gpu.address());
        }
    }
    slow
}
