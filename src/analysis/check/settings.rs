//! Settings that make one GPU unlike its peers. A job runs at the pace of its slowest rank.

use super::peers::outnumbering;
use super::{Severity, Statement, Subject, Tally};
use crate::analysis::links::same_model;
use crate::model::{Gpu, Milliwatts};

/// A cap below this share of the usual one costs enough to be noticed.
const LOWEST_PERCENT: u64 = 90;

pub(super) fn power_cap(machine: &Subject<'_>, tally: &mut Tally) {
    // The second die of a card has no cap of its own, and reads 0.
    let cap = |gpu| machine.condition(gpu)?.power_limit.filter(|cap| cap.get() > 0);
    let watts = |cap: Milliwatts| format!("{} W", cap.get() / 1000);
    // The makers of consumer cards each set a cap of their own.
    for gpu in machine.driven_gpus().filter(|gpu| !gpu.is_consumer()) {
        let caps: Vec<_> = same_model(gpu).filter_map(cap).collect();
        if caps.len() < 2 {
            continue;
        }
        let Some(own) = cap(gpu) else {
            if machine.condition(gpu).is_none() || gpu.asleep() == Some(true) {
                tally.skip(gpu.label(), "its cap is not in view");
            }
            continue;
        };
        match outnumbering(&own, &caps) {
            Some(&usual)
                if u64::from(own.get()) * 100 < u64::from(usual.get()) * LOWEST_PERCENT =>
            {
                let capped = Statement::about(gpu)
                    .has()
                    .words("a power cap of")
                    .value(watts(own))
                    .and_its_peers()
                    .value(watts(usual));
                let remedy = "unless it was meant, restore the cap, and find what lowered it";
                tally.state(Severity::Warning, capped, remedy);
            }
            _ => tally.pass(),
        }
    }
}

pub(super) fn mode_mismatch(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus() {
        // In a tie the greater value counts as usual, so ECC that is off is the fault.
        let ecc = |gpu| Some(if machine.condition(gpu)?.has_ecc_on? { "on" } else { "off" });
        compare(tally, gpu, "ECC", "ecc", ecc);
        compare(
            tally,
            gpu,
            "compute partition mode",
            "compute-partition",
            Gpu::compute_partition_mode,
        );
        compare(
            tally,
            gpu,
            "memory partition mode",
            "memory-partition",
            Gpu::memory_partition_mode,
        );
    }
}

fn compare<'t>(
    tally: &mut Tally,
    gpu: Gpu<'t>,
    setting: &str,
    kind: &'static str,
    mode: impl Fn(Gpu<'t>) -> Option<&'t str>,
) {
    let modes: Vec<_> = same_model(gpu).filter_map(&mode).collect();
    if modes.len() < 2 {
        return;
    }
    let Some(own) = mode(gpu) else {
        return tally.skip(gpu.label(), "its mode is not in view");
    };
    match outnumbering(&own, &modes) {
        Some(usual) => tally.state(
            Severity::Warning,
            Statement::about(gpu)
                .has()
                .words(setting)
                .value(own)
                .and_its_peers()
                .value(usual)
                .of_condition(kind),
            "unless it was meant, set one mode on all",
        ),
        None => tally.pass(),
    }
}
