//! Clocks, power and throttling from amdgpu's files.

use std::time::Duration;

use super::{Settings, is_asleep};
use crate::model::{
    AnyGpu, Basis, Clock, GpuTelemetry, Megahertz, Millicelsius, Milliwatts, Telemetry, Topology,
    Unknown, Vendor,
};
use crate::parse::dpm::{ClockTable, clock_table};
use crate::parse::gpu_metrics::{GpuMetrics, Throttle, gpu_metrics};
use crate::parse::{self, or_blank};
use crate::source::{Dir, Reader};

/// The time between the two samples that throttle counters need.
const INTERVAL: Duration = Duration::from_millis(200);

/// A GPU whose throttle counters have been sampled once.
struct FirstSample<'r> {
    position: usize,
    dir: Dir<'r>,
    throttle: Throttle,
}

pub(crate) fn read(reader: &Reader<'_>, settings: Settings, topology: &Topology) -> Telemetry {
    let mut gpus = Vec::new();
    let mut pending = Vec::new();
    for gpu in topology.all_gpus() {
        let Some(path) = gpu.sysfs_path().filter(|_| gpu.vendor() == Vendor::Amd) else {
            gpus.push(GpuTelemetry::unknown(gpu));
            continue;
        };
        let dir = reader.dir(path);
        let asleep = is_asleep(&dir);
        let awake = settings.gate(&dir, asleep.ok());
        // A chip that lacks a reading still has the file, and fails the read.
        let dir = awake.expecting(&[Unknown::Unreadable]);
        let mut metrics = dir.decode("gpu_metrics", gpu_metrics).unwrap_or_default();
        if gpu.arch().is_some_and(|arch| arch.processor().has_false_hotspot_bit) {
            metrics.clear_hotspot_bit_if_cool();
        }
        // Throttling is all that a health check needs.
        let sensors = dir.unless(settings.detail < crate::Detail::Full, Unknown::NotCollected);
        gpus.push(GpuTelemetry { asleep: asleep.ok(), ..readings(gpu, &sensors, &metrics) });
        if metrics.throttle.needs_two_samples() {
            pending.push(FirstSample {
                position: gpu.label().position(),
                dir,
                throttle: metrics.throttle,
            });
        }
    }
    if !pending.is_empty() && reader.is_live() {
        std::thread::sleep(INTERVAL);
    }
    for FirstSample { position, dir, throttle } in pending {
        let later = dir.sample_again("gpu_metrics", "gpu_metrics.second", gpu_metrics).ok();
        gpus[position].throttle = throttle.reasons(later.as_ref().map(|metrics| &metrics.throttle));
    }
    Telemetry { gpus, warnings: reader.take_warnings() }
}

fn readings(gpu: AnyGpu<'_>, dir: &Dir<'_>, metrics: &GpuMetrics) -> GpuTelemetry {
    let monitors = dir.dir("hwmon");
    let first = monitors.numbered::<u32>("hwmon").ok().and_then(|found| found.into_iter().next());
    let hwmon = first
        .map_or_else(|| monitors.unless(true, Unknown::Absent), |(_, name)| monitors.dir(&name));
    let sensor = |name, divisor: i64| {
        Some(hwmon.parse(name, or_blank(parse::integer::<i64>)).ok()?? / divisor)
    };
    let frequency = |name| sensor(name, 1_000_000)?.try_into().ok().map(Megahertz);
    // An MI250's second die reports 0: the first reports for both.
    let power =
        |name| sensor(name, 1000).filter(|power| *power > 0)?.try_into().ok().map(Milliwatts);
    let temperature = |name| sensor(name, 1)?.try_into().ok().map(Millicelsius);
    let table = |name| dir.parse(name, clock_table).unwrap_or_default();

    let unknown = GpuTelemetry::unknown(gpu);
    let graphics =
        metrics.graphics.or_else(|| frequency("freq1_input")).or(metrics.average_graphics);
    let found = GpuTelemetry {
        pstate: dir
            .parse("power_dpm_force_performance_level", parse::word)
            .ok()
            .filter(|level| &**level != "unknown")
            .map(|level| level.to_string()),
        graphics: clock(graphics, table("pp_dpm_sclk"), true),
        memory: clock(
            metrics.memory.or_else(|| frequency("freq2_input")),
            table("pp_dpm_mclk"),
            false,
        ),
        power: metrics.power.or_else(|| power("power1_average")).or_else(|| power("power1_input")),
        power_cap: power("power1_cap"),
        temperature: metrics
            .temperature
            .or_else(|| temperature("temp1_input"))
            .or_else(|| temperature("temp2_input")),
        throttle: metrics.throttle.reasons(None),
        ..unknown.clone()
    };
    GpuTelemetry { basis: (found != unknown).then_some(Basis::Observed), ..found }
}

/// A shader clock can be continuous. Its table then holds the two ends, and maybe the live clock.
fn clock(measured: Option<Megahertz>, table: ClockTable, may_be_range: bool) -> Clock {
    let mut levels = table.levels;
    if may_be_range && table.middle_may_be_live {
        levels.remove(1);
    }
    let is_range = may_be_range && levels.len() <= 2;
    let max = levels.iter().max().copied().filter(|_| levels.last().is_some_and(|last| last.0 > 0));
    levels.retain(|level| level.0 > 0);
    levels.sort_unstable();
    levels.dedup();
    let supported = Some(levels).filter(|levels| !levels.is_empty());
    Clock {
        current: measured.or(table.starred),
        max,
        supported_complete: supported.as_ref().map(|_| !is_range && max.is_some()),
        supported,
        ..Clock::default()
    }
}
