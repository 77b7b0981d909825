//! Readings that no GPU can have. Firmware gives all ones where it has no value, and the tools
//! print that as a figure.

use std::ops::Range;

use crate::model::{Bytes, Clock, Gpu, GpuTelemetry, Megahertz, Milliwatts};

const ALL_ONES_16: u32 = u16::MAX as u32;

/// 32 ones in microwatts, however a tool has rounded them.
const ALL_ONES_MILLIWATTS: Range<u32> = 4_294_000..4_295_001;

const MOST_MILLIWATTS: u32 = 20_000_000;

/// It stops short of eight ones, 255 °C.
const MILLICELSIUS: Range<i32> = -200_000..250_000;

/// Just under 32 ones in MiB.
const MOST_MEMORY: Bytes = Bytes(1 << 50);

pub(super) fn is_power(power: &Milliwatts) -> bool {
    power.get() <= MOST_MILLIWATTS && !ALL_ONES_MILLIWATTS.contains(&power.get())
}

/// Makes each impossible reading of `gpu` unknown.
pub(super) fn keep_possible(readings: &mut GpuTelemetry, gpu: Gpu<'_>) {
    for power in [
        &mut readings.power,
        &mut readings.power_cap,
        &mut readings.power_cap_min,
        &mut readings.power_cap_max,
        &mut readings.power_cap_default,
    ] {
        *power = power.filter(is_power);
    }
    // There is no telling which end is wrong.
    if readings.power_cap_min.zip(readings.power_cap_max).is_some_and(|(min, max)| min > max) {
        (readings.power_cap_min, readings.power_cap_max) = (None, None);
    }
    let capacity = capacity(gpu).unwrap_or(MOST_MEMORY);
    readings.memory_used.take_if(|used| *used > capacity);
    readings.memory_reserved.take_if(|reserved| *reserved > capacity);
    readings.fan.take_if(|duty| duty.get() == u8::MAX);
    readings.fan_speed.take_if(|speed| speed.get() >= ALL_ONES_16);
    readings.temperature.take_if(|heat| !MILLICELSIUS.contains(&heat.get()));
    keep_possible_frequencies(&mut readings.graphics);
    keep_possible_frequencies(&mut readings.memory);
}

/// The most memory that it can have in use. An APU's includes what it maps of the system's.
fn capacity(gpu: Gpu<'_>) -> Option<Bytes> {
    let mut own = gpu.vram();
    if gpu.is_integrated() {
        let mapped = gpu.record().gtt.value()?;
        own = Some(Bytes(mapped.get().saturating_add(own.map_or(0, Bytes::get))));
    }
    own.max(gpu.memory()).filter(|capacity| capacity.get() > 0)
}

fn keep_possible_frequencies(clock: &mut Clock) {
    let is_impossible = |frequency: &Megahertz| frequency.get() >= ALL_ONES_16;
    for frequency in
        [&mut clock.current, &mut clock.max, &mut clock.default, &mut clock.application]
    {
        frequency.take_if(|frequency| is_impossible(frequency));
    }
    if clock.supported.iter().flatten().any(is_impossible) {
        (clock.supported, clock.supported_complete) = (None, None);
    }
}
