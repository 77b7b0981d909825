//! Clocks, power and throttling.

use std::cmp::Reverse;

use super::SavedReadings;
use super::health::faults_among;
use super::latest::Samples;
use super::possible::keep_possible;
use crate::evidence::Readings;
use crate::model::{Clock, GpuTelemetry, Telemetry, Topology, join};

impl SavedReadings {
    /// `observed` is what the machine's own files show.
    pub fn telemetry(&self, topology: &Topology, observed: Telemetry) -> Telemetry {
        let mut gpus: Vec<_> = observed.gpus.into_iter().map(|gpu| self.of_gpu(gpu)).collect();
        for (readings, gpu) in gpus.iter_mut().zip(topology.gpus()) {
            keep_possible(readings, gpu);
        }
        Telemetry { gpus, warnings: observed.warnings }
    }

    fn of_gpu(&self, observed: GpuTelemetry) -> GpuTelemetry {
        let GpuTelemetry {
            label,
            address,
            pstate,
            graphics,
            memory,
            power,
            power_cap,
            busy,
            memory_busy,
            memory_used,
            memory_reserved,
            fan,
            fan_speed,
            power_cap_min,
            power_cap_max,
            power_cap_default,
            compute_mode,
            temperature,
            throttle,
            asleep,
            basis: _,
            timestamp: _,
        } = observed;
        let own = Readings {
            pstate,
            graphics,
            memory,
            power,
            power_cap,
            busy,
            memory_busy,
            memory_used,
            memory_reserved,
            fan,
            fan_speed,
            power_cap_min,
            power_cap_max,
            power_cap_default,
            compute_mode,
            temperature,
            throttle,
        };
        let mut samples = self.samples(label, |report| report.readings.as_ref(), Some(&own));
        GpuTelemetry {
            label,
            address,
            asleep,
            pstate: samples.last(|readings| &readings.pstate),
            graphics: clock(&mut samples, |readings| &readings.graphics),
            memory: clock(&mut samples, |readings| &readings.memory),
            power: samples.last(|readings| &readings.power),
            power_cap: samples.latest(|readings| &readings.power_cap, |cap| Reverse(*cap)),
            busy: samples.last(|readings| &readings.busy),
            memory_busy: samples.last(|readings| &readings.memory_busy),
            memory_used: samples.last(|readings| &readings.memory_used),
            memory_reserved: samples.last(|readings| &readings.memory_reserved),
            fan: samples.last(|readings| &readings.fan),
            fan_speed: samples.last(|readings| &readings.fan_speed),
            power_cap_min: samples.last(|readings| &readings.power_cap_min),
            power_cap_max: samples.last(|readings| &readings.power_cap_max),
            power_cap_default: samples.last(|readings| &readings.power_cap_default),
            compute_mode: samples.last(|readings| &readings.compute_mode),
            temperature: samples.last(|readings| &readings.temperature),
            throttle: samples
                .latest(|readings| &readings.throttle, |reasons| faults_among(reasons)),
            basis: samples.used().map(|sample| sample.basis).max(),
            timestamp: timestamps(&samples),
        }
    }
}

fn clock(samples: &mut Samples<'_, Readings>, of: fn(&Readings) -> &Clock) -> Clock {
    Clock {
        current: samples.last(|readings| &of(readings).current),
        max: samples.last(|readings| &of(readings).max),
        default: samples.last(|readings| &of(readings).default),
        application: samples.last(|readings| &of(readings).application),
        supported: samples.last(|readings| &of(readings).supported),
        supported_complete: samples.last(|readings| &of(readings).supported_complete),
    }
}

fn timestamps(samples: &Samples<'_, Readings>) -> Option<String> {
    let mut timestamps = Vec::new();
    for timestamp in samples.used().filter_map(|sample| sample.timestamp) {
        if !timestamps.contains(&timestamp) {
            timestamps.push(timestamp);
        }
    }
    (!timestamps.is_empty()).then(|| join(timestamps, "; "))
}
