//! Config space, conditions and logged faults.

use std::cmp::Reverse;

use super::latest::Samples;
use super::{SavedReadings, coverage, possible};
use crate::evidence::Account;
use crate::model::{
    GpuHealth, Health, Input, Owner, Recovery, Telemetry, ThrottleReason, Topology,
};

impl SavedReadings {
    /// `health` and `telemetry` are what the machine's own files show.
    pub fn health(
        &self,
        topology: &Topology,
        mut health: Health,
        telemetry: Option<Telemetry>,
    ) -> Health {
        for gpu in telemetry.into_iter().flat_map(|telemetry| telemetry.gpus) {
            if gpu.throttle.is_some() || gpu.power_cap.is_some() {
                let own = health.gpus.entry(gpu.label).or_default();
                (own.throttle, own.power_limit) = (gpu.throttle, gpu.power_cap);
            }
        }
        for gpu in topology.gpus() {
            let mut samples = self.samples(
                gpu.label(),
                |report| report.health.as_ref(),
                health.gpus.get(&gpu.label()),
            );
            if samples.all().next().is_some() {
                let merged = merge(&mut samples);
                health.gpus.insert(gpu.label(), merged);
            }
        }
        for output in &self.outputs {
            add_config_space(&mut health, topology, &output.account);
            if let Some(reason) = &output.shortfall {
                mark_partial(&mut health.inputs, &output.account, reason);
            }
            health.tool_failures.extend_from_slice(&output.account.tool_failures);
        }
        let printed = self.accounts().filter_map(|account| account.time).max();
        let printed = printed
            .filter(|_| !health.is_live)
            .map(|time| crate::model::UnixTime(time.0.as_secs()));
        health.saved_at = health.saved_at.or(printed);
        health.owner = Some(Owner::of(topology));
        health.unlisted.clone_from(&self.unlisted);
        health.has_asked_tool = coverage::has_asked_tool(self.accounts());
        let saved_logs = self.accounts().flat_map(|account| &account.log);
        health.log = crate::join::log::merged(health.log.iter().chain(saved_logs));
        health
    }
}

fn add_config_space(health: &mut Health, topology: &Topology, account: &Account) {
    for report in &account.functions {
        let address = report.record.address;
        health.unassigned_bars.extend(report.has_unassigned_bar.then_some(address));
        let Some(theirs) = report.config.filter(|_| topology.function(address).is_some()) else {
            continue;
        };
        let ours = &mut health.functions.entry(address).or_default().config;
        // Without root, only the first bytes of the file can be read.
        let is_enough = ours
            .is_ok_and(|ours| !ours.responds || ours.acs_redirects.is_some() || !theirs.responds);
        if !is_enough {
            *ours = Ok(theirs);
        }
    }
}

/// Marks the input that `account` came from. An account does not know its file, so where several
/// could be it, it is listed by itself.
fn mark_partial(inputs: &mut Vec<Input>, account: &Account, reason: &str) {
    let Some(import) = &account.import else { return };
    let kind = import.kind.to_string();
    let mut fitting: Vec<_> =
        inputs.iter_mut().filter(|input| input.kind() == Some(&kind)).collect();
    if let [only] = &mut fitting[..] {
        return only.mark_partial(reason);
    }
    let mut input = Input::read(kind);
    input.mark_partial(reason);
    inputs.push(input);
}

pub(super) fn faults_among(reasons: &[ThrottleReason]) -> usize {
    reasons.iter().filter(|reason| reason.is_fault()).count()
}

fn uncorrectable_errors(samples: &mut Samples<'_, GpuHealth>) -> Option<u64> {
    let latest = samples.latest(|health| &health.uncorrectable_errors, u64::clone);
    let latest_whole = samples.latest_where(
        |health| health.uncorrectable_errors.is_some() && !health.counts_only_a_part,
        |health| health.uncorrectable_errors,
    );
    latest.max(latest_whole.and_then(|health| health.uncorrectable_errors))
}

/// Each repair stands until a later output speaks of that same repair.
fn repairs(
    samples: &mut Samples<'_, GpuHealth>,
    list: fn(&GpuHealth) -> Option<&[&'static str]>,
) -> Option<Vec<&'static str>> {
    let lists: Vec<_> = samples.all().filter_map(|sample| list(sample.value)).collect();
    let mut standing = Vec::new();
    for repair in lists.iter().copied().flatten() {
        let has_it = |health: &GpuHealth| list(health).is_some_and(|own| own.contains(repair));
        let states_it = |health: &GpuHealth| {
            list(health).is_some() && !health.unstated_repairs.contains(repair)
        };
        if !standing.contains(repair) && samples.latest_where(states_it, has_it).is_some_and(has_it)
        {
            standing.push(*repair);
        }
    }
    (!lists.is_empty()).then_some(standing)
}

fn merge(samples: &mut Samples<'_, GpuHealth>) -> GpuHealth {
    // A link's speed means something only beside the load of the same moment.
    let of_slot = samples.latest_where(
        |health| health.slot.is_some(),
        |health| {
            let (link, best) = health.slot?;
            Some((Reverse(link.width), health.busy_percent.filter(|_| link.speed < best.speed)))
        },
    );
    GpuHealth {
        uncorrectable_errors: uncorrectable_errors(samples),
        correctable_errors: samples.latest(|health| &health.correctable_errors, u64::clone),
        counts_only_a_part: false,
        deferred_errors: samples.latest(|health| &health.deferred_errors, u64::clone),
        retired_pages: samples.latest(|health| &health.retired_pages, u64::clone),
        remapped_rows: samples.latest(|health| &health.remapped_rows, u64::clone),
        link_failures: samples.latest(|health| &health.link_failures, u64::clone),
        link_retries: samples.latest(|health| &health.link_retries, u64::clone),
        failed_repairs: repairs(samples, |health| health.failed_repairs.as_deref()),
        pending_repairs: repairs(samples, |health| health.pending_repairs.as_deref()),
        unstated_repairs: Vec::new(),
        // Of two requests, the longer asks for more, as `Drain and Reset` does.
        recovery: samples.latest(
            |health| &health.recovery,
            |recovery| match recovery {
                Recovery::NotNeeded => None,
                Recovery::Needed(action) => Some(action.len()),
            },
        ),
        sensors: samples.latest(|health| &health.sensors, Clone::clone),
        fabric: samples.latest(
            |health| &health.fabric,
            |fabric| (&*fabric.state != "Not Supported", !fabric.is_sound()),
        ),
        throttle: samples.latest(|health| &health.throttle, |reasons| faults_among(reasons)),
        has_ecc_on: samples.latest(|health| &health.has_ecc_on, |is_on| !*is_on),
        power_limit: samples
            .latest(|health| &health.power_limit, |cap| Reverse(*cap))
            .filter(possible::is_power),
        slot: of_slot.and_then(|health| health.slot),
        busy_percent: of_slot.map_or_else(
            || samples.last(|health| &health.busy_percent),
            |health| health.busy_percent,
        ),
        omits_links: samples.all().any(|sample| sample.value.omits_links),
    }
}
