//! Load, memory in use, clocks, power and throttling from amdgpu's files.

use std::time::Duration;

use super::{Settings, is_asleep};
use crate::catalog::Monitor;
use crate::model::{
    Basis, Bytes, Clock, Detail, Gpu, GpuTelemetry, Megahertz, Millicelsius, Milliwatts, Percent,
    RevolutionsPerMinute, Telemetry, Topology, Unknown,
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
    for gpu in topology.gpus() {
        let Some(path) =
            gpu.sysfs_path().filter(|_| gpu.vendor().has_monitor(Monitor::AmdgpuFiles))
        else {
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
        let found = if settings.detail == Detail::Full {
            readings(gpu, &dir, &metrics)
        } else {
            for_health(gpu, &dir, &metrics)
        };
        gpus.push(GpuTelemetry { asleep: asleep.ok(), ..found });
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

/// A GPU's hwmon directory, whose files have the units of the kernel's hwmon interface.
struct Hwmon<'r>(Dir<'r>);

impl<'r> Hwmon<'r> {
    fn of(device: &Dir<'r>) -> Self {
        let folder = device.dir("hwmon");
        match folder.numbered::<u32>("hwmon").unwrap_or_default().first() {
            Some((_, name)) => Self(folder.dir(name)),
            None => Self(folder.unless(true, Unknown::Absent)),
        }
    }

    fn number(&self, name: &str) -> Option<i64> {
        let number = self.0.parse(name, or_blank(parse::integer)).ok().flatten();
        // A register that does not answer reads as all ones.
        number.filter(|number| *number != i64::from(u32::MAX))
    }

    fn frequency(&self, name: &str) -> Option<Megahertz> {
        let hertz = self.number(name)?;
        (hertz / 1_000_000).try_into().ok().map(Megahertz)
    }

    fn power(&self, name: &str) -> Option<Milliwatts> {
        // An MI250's second die reports 0: the first reports for both.
        self.milliwatts(name).filter(|power| power.0 > 0)
    }

    fn milliwatts(&self, name: &str) -> Option<Milliwatts> {
        let microwatts = self.number(name)?;
        (microwatts / 1000).try_into().ok().map(Milliwatts)
    }

    fn fan_duty(&self) -> Option<Percent> {
        const FULL_DUTY: u32 = 255;
        Percent::of(self.number("pwm1")?.try_into().ok()?, FULL_DUTY)
    }

    fn fan_speed(&self) -> Option<RevolutionsPerMinute> {
        self.number("fan1_input")?.try_into().ok().map(RevolutionsPerMinute)
    }

    fn temperature(&self, name: &str) -> Option<Millicelsius> {
        self.number(name)?.try_into().ok().map(Millicelsius)
    }
}

/// Throttling and the power cap are all that a health check needs.
fn for_health(gpu: Gpu<'_>, dir: &Dir<'_>, metrics: &GpuMetrics) -> GpuTelemetry {
    GpuTelemetry {
        power_cap: Hwmon::of(dir).power("power1_cap"),
        throttle: metrics.throttle.reasons(None),
        ..GpuTelemetry::unknown(gpu)
    }
}

/// hwmon is read only for what `gpu_metrics` lacks, since each file queries the device.
fn readings(gpu: Gpu<'_>, dir: &Dir<'_>, metrics: &GpuMetrics) -> GpuTelemetry {
    let hwmon = Hwmon::of(dir);
    let unknown = GpuTelemetry::unknown(gpu);
    let mut found = unknown.clone();

    let graphics =
        metrics.graphics.or_else(|| hwmon.frequency("freq1_input")).or(metrics.average_graphics);
    if let Ok(level) = dir.parse("power_dpm_force_performance_level", parse::word)
        && &*level != "unknown"
    {
        found.pstate = Some(level.to_string());
    }
    found.graphics =
        clock(graphics, dir.parse("pp_dpm_sclk", clock_table).unwrap_or_default(), true);
    let memory = metrics.memory.or_else(|| hwmon.frequency("freq2_input"));
    found.memory = clock(memory, dir.parse("pp_dpm_mclk", clock_table).unwrap_or_default(), false);
    found.power = metrics
        .power
        .or_else(|| hwmon.power("power1_average"))
        .or_else(|| hwmon.power("power1_input"));
    found.power_cap = hwmon.power("power1_cap");
    found.power_cap_default = hwmon.power("power1_cap_default");
    found.power_cap_max = hwmon.power("power1_cap_max");
    // Beside a real maximum, 0 is a real minimum.
    found.power_cap_min = found.power_cap_max.and_then(|_| hwmon.milliwatts("power1_cap_min"));
    found.fan = hwmon.fan_duty();
    found.fan_speed = hwmon.fan_speed();
    found.busy = load(dir, "gpu_busy_percent");
    found.memory_busy = load(dir, "mem_busy_percent");
    found.memory_used = memory_used(gpu, dir);
    found.temperature = metrics
        .temperature
        .or_else(|| hwmon.temperature("temp1_input"))
        .or_else(|| hwmon.temperature("temp2_input"));
    found.throttle = metrics.throttle.reasons(None);
    GpuTelemetry { basis: (found != unknown).then_some(Basis::Observed), ..found }
}

/// The driver scales these files to percent, which it does not do for `gpu_metrics`.
fn load(dir: &Dir<'_>, name: &str) -> Option<Percent> {
    dir.parse(name, |text| Ok(Percent::load(text))).ok().flatten()
}

fn memory_used(gpu: Gpu<'_>, dir: &Dir<'_>) -> Option<Bytes> {
    let dedicated = dir.value::<Bytes>("mem_info_vram_used");
    if !gpu.is_integrated() {
        return dedicated.ok();
    }
    // An APU computes in system memory. Its carve-out is small, or there is none.
    let mapped = dir.value::<Bytes>("mem_info_gtt_used").ok()?;
    match dedicated {
        Ok(dedicated) => mapped.0.checked_add(dedicated.0).map(Bytes),
        Err(Unknown::Absent) => Some(mapped),
        Err(_) => None,
    }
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
