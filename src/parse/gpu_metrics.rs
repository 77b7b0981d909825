//! amdgpu's binary `gpu_metrics`. Offsets are those of the structs in `kgd_pp_interface.h`.

use nom::Parser;
use nom::bytes::complete::take;
use nom::number::complete::{le_u8, le_u16, le_u32, le_u64};

use crate::model::ThrottleKind::{self, Other, PowerLimit, Thermal};
use crate::model::{Megahertz, Millicelsius, Milliwatts, ParseError, ThrottleReason};

/// One sample of a GPU's firmware. What a revision or a chip lacks is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuMetrics {
    /// The graphics clock.
    pub graphics: Option<Megahertz>,
    /// The memory clock.
    pub memory: Option<Megahertz>,
    /// A recent mean, which is all that some APUs give.
    pub average_graphics: Option<Megahertz>,
    /// That of the edge, or else of the hotspot or an APU's GPU.
    pub temperature: Option<Millicelsius>,
    /// The hottest sensor. Discrete cards state it beside the edge's.
    pub hotspot: Option<Millicelsius>,
    /// The power of the whole socket.
    pub power: Option<Milliwatts>,
    /// What holds the clocks down.
    pub throttle: Throttle,
}

/// How a sample states throttling. [`reasons`](Self::reasons) reads each form.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Throttle {
    /// It does not.
    #[default]
    Unknown,
    /// `indep_throttle_status`, whose bits mean the same on every chip.
    Bits(u64),
    /// `throttle_status`, whose bits are each chip's own.
    ChipBits(u64),
    /// Running totals of time spent throttled, which take two samples to read.
    Residency {
        /// A count that grows with time.
        clock: Option<u64>,
        /// The total of each reason.
        totals: Vec<(ThrottleReason, u64)>,
    },
}

const MI300_LIMITS: [(ThrottleKind, &str); 5] = [
    (Thermal, "processor hot signal"),
    (PowerLimit, "package power limit"),
    (Thermal, "socket temperature"),
    (Thermal, "voltage regulator temperature"),
    (Thermal, "memory temperature"),
];
const APU_LIMITS: [(ThrottleKind, &str); 7] = [
    (Thermal, "processor hot signal"),
    (PowerLimit, "sustained power limit"),
    (PowerLimit, "fast package power limit"),
    (PowerLimit, "slow package power limit"),
    (Thermal, "CPU core temperature"),
    (Thermal, "GPU temperature"),
    (Thermal, "SoC temperature"),
];

/// Fields by offset. All ones at a field's width means "not available".
struct Table<'a>(&'a [u8]);

impl Table<'_> {
    fn get(&self, at: usize, width: usize) -> Option<u64> {
        let bytes =
            self.0.get(at..at + width).filter(|bytes| bytes.iter().any(|byte| *byte != 0xff))?;
        Some(bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)))
    }

    fn clock(&self, at: usize) -> Option<Megahertz> {
        self.get(at, 2).map(|mhz| Megahertz(mhz as u32))
    }

    /// A sensor that is not fitted reads 0.
    fn scaled(&self, at: usize, width: usize, scale: u64) -> Option<u32> {
        self.get(at, width).filter(|value| *value != 0)?.checked_mul(scale)?.try_into().ok()
    }

    fn temperature(&self, at: usize, scale: u64) -> Option<Millicelsius> {
        Some(Millicelsius(self.scaled(at, 2, scale)?.try_into().ok()?))
    }

    fn watts(&self, at: usize) -> Option<Milliwatts> {
        self.scaled(at, 2, 1000).map(Milliwatts)
    }

    fn bits(&self, independent: usize, chip: usize) -> Throttle {
        let chip = || self.get(chip, 4).map(Throttle::ChipBits);
        self.get(independent, 8).map(Throttle::Bits).or_else(chip).unwrap_or_default()
    }

    fn residency(&self, clock: Option<u64>, at: usize, names: &[(ThrottleKind, &str)]) -> Throttle {
        let totals = names.iter().enumerate().filter_map(|(i, (kind, name))| {
            Some((ThrottleReason::new(*kind, name), self.get(at + 4 * i, 4)?))
        });
        Throttle::Residency { clock, totals: totals.collect() }
    }
}

/// Revisions 1.0 to 1.9, 2.0 to 2.4, and 3.0.
///
/// ```
/// use gputopo::parse::gpu_metrics::gpu_metrics;
///
/// let mut table = [0xff; 120];
/// table[..4].copy_from_slice(&[120, 0, 1, 3]);
/// table[54..56].copy_from_slice(&1700u16.to_le_bytes());
/// assert_eq!(gpu_metrics(&table)?.graphics.map(|clock| clock.get()), Some(1700));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the revision is unknown, or the size is not that revision's.
pub fn gpu_metrics(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<GpuMetrics, ParseError> {
    let bytes = input.as_ref();
    let header: nom::IResult<_, _> = (le_u16, le_u8, le_u8).parse(bytes);
    let (_, (size, format, content)) =
        header.map_err(|_| ParseError::new("expected a gpu_metrics header"))?;
    let size = usize::from(size);
    let expected = match (format, content) {
        (1, 0..=8) => [80, 96, 104, 120, 288, 360, 1664, 2208, 3872][usize::from(content)],
        (1, 9) => return self_describing(bytes),
        (2, 0..=4) => [120, 120, 128, 152, 168][usize::from(content)],
        (3, 0) => 264,
        _ => {
            return Err(ParseError::new(format_args!(
                "gpu_metrics revision {format}.{content} is not known"
            )));
        }
    };
    let wrong_size = || {
        ParseError::new(format_args!(
            "gpu_metrics {format}.{content} has {expected} bytes, not {}",
            size.min(bytes.len())
        ))
    };
    let table = Table(bytes.get(..size).filter(|_| size == expected).ok_or_else(wrong_size)?);
    Ok(match (format, content) {
        (1, 0..=3) => discrete(&table, content),
        (1, _) => mi300(&table, content),
        (2, _) => apu(&table, content),
        _ => strix(&table),
    })
}

fn discrete(table: &Table<'_>, content: u8) -> GpuMetrics {
    let (edge, power) = if content == 0 { (16, 34) } else { (4, 22) };
    GpuMetrics {
        graphics: table.clock(54),
        average_graphics: table.clock(40),
        memory: table.clock(58),
        temperature: table.temperature(edge, 1000).or(table.temperature(edge + 2, 1000)),
        hotspot: table.temperature(edge + 2, 1000),
        power: table.watts(power),
        throttle: table.bits(112, 68),
    }
}

fn mi300(table: &Table<'_>, content: u8) -> GpuMetrics {
    // Linux 6.12 writes a constant 0 to `throttle_status`, so only a set bit proves anything.
    let status = |at| {
        table.get(at, 4).filter(|bits| *bits != 0).map_or(Throttle::Unknown, Throttle::ChipBits)
    };
    let residency = |at| table.residency(table.get(at, 4), at + 4, &MI300_LIMITS);
    let (graphics, throttle) = match content {
        4 => (240, status(40)),
        5 => (312, status(104)),
        6 => (264, residency(32)),
        _ => (296, residency(40)),
    };
    GpuMetrics {
        graphics: table.clock(graphics),
        average_graphics: None,
        memory: table.clock(graphics + 40),
        temperature: table.temperature(4, 1000),
        hotspot: None,
        power: table.watts(10),
        throttle,
    }
}

/// Socket power is left to hwmon: by firmware, these revisions give it in W or in mW.
fn apu(table: &Table<'_>, content: u8) -> GpuMetrics {
    let (temperature, average, current, status) =
        if content == 0 { (16, 68, 80, 112) } else { (4, 64, 76, 108) };
    GpuMetrics {
        graphics: table.clock(current),
        average_graphics: table.clock(average),
        memory: table.clock(current + 4),
        temperature: table.temperature(temperature, 10),
        hotspot: None,
        power: None,
        throttle: table.bits(120, status),
    }
}

fn strix(table: &Table<'_>) -> GpuMetrics {
    GpuMetrics {
        graphics: table.clock(174),
        average_graphics: None,
        memory: table.clock(186),
        temperature: table.temperature(4, 10),
        hotspot: None,
        power: table.scaled(112, 4, 1).map(Milliwatts),
        throttle: table.residency(table.get(104, 8), 228, &APU_LIMITS),
    }
}

/// Revision 1.9: a count, then packed records of a descriptor and its values.
fn self_describing(bytes: &[u8]) -> Result<GpuMetrics, ParseError> {
    let cut_off =
        |_: nom::Err<nom::error::Error<&[u8]>>| ParseError::new("gpu_metrics 1.9 is cut off");
    let (mut rest, (_, count)) = (le_u32, le_u32).parse(bytes).map_err(cut_off)?;
    let mut metrics = GpuMetrics::default();
    let (mut clock, mut totals) = (None, Vec::new());
    for _ in 0..count {
        let (after, descriptor) = le_u64(rest).map_err(cut_off)?;
        let (length, id, kind) = (
            descriptor as usize & 0x3ff,
            descriptor as usize >> 10 & 0x3ff,
            descriptor >> 20 & 0xf,
        );
        if kind > 7 {
            break;
        }
        let width = 1 << (kind / 2);
        let (after, values) = take(length * width).parse(after).map_err(cut_off)?;
        rest = after;
        let values = Table(values);
        let megahertz = || values.get(0, width)?.try_into().ok().map(Megahertz);
        match id {
            0 => {
                metrics.temperature =
                    values.scaled(0, width, 1000).and_then(|t| t.try_into().ok()).map(Millicelsius)
            }
            3 => metrics.power = values.scaled(0, width, 1000).map(Milliwatts),
            9 => clock = values.get(0, width),
            10..=14 => {
                let (kind, name) = MI300_LIMITS[id - 10];
                totals.extend(
                    values.get(0, width).map(|total| (ThrottleReason::new(kind, name), total)),
                )
            }
            33 => metrics.graphics = megahertz(),
            37 => metrics.memory = megahertz(),
            _ => {}
        }
    }
    Ok(GpuMetrics { throttle: Throttle::Residency { clock, totals }, ..metrics })
}

impl GpuMetrics {
    /// For the chips whose firmware sets the hotspot's bit at any temperature.
    pub(crate) fn clear_hotspot_bit_if_cool(&mut self) {
        const HOTSPOT: u64 = 1 << 36;
        // These cards begin to throttle at 110 °C.
        const HOT: Millicelsius = Millicelsius(100_000);
        if let Throttle::Bits(bits) = &mut self.throttle
            && self.hotspot.is_some_and(|hotspot| hotspot < HOT)
        {
            *bits &= !HOTSPOT;
        }
    }
}

impl Throttle {
    /// Whether [`reasons`](Self::reasons) needs a later sample.
    pub fn needs_two_samples(&self) -> bool {
        matches!(self, Self::Residency { .. })
    }

    /// The active reasons, or `None` if the samples cannot tell. `later` is a second sample.
    pub fn reasons(&self, later: Option<&Self>) -> Option<Vec<ThrottleReason>> {
        match (self, later) {
            (Self::Bits(bits), _) => {
                let mut reasons: Vec<_> =
                    (0..64).filter(|bit| bits >> bit & 1 == 1).map(reason).collect();
                reasons.dedup();
                Some(reasons)
            }
            (Self::ChipBits(0), _) => Some(Vec::new()),
            (Self::ChipBits(bits), _) => {
                Some(vec![ThrottleReason::new(Other, format!("chip-specific status {bits:#x}"))])
            }
            (
                Self::Residency { clock, totals },
                Some(Self::Residency { clock: later_clock, totals: later }),
            ) => {
                // The totals can wrap, so any change counts. With no time between samples, none does.
                let comparable = (*clock)? != (*later_clock)?
                    && !totals.is_empty()
                    && totals.len() == later.len();
                let grown = totals.iter().zip(later).filter(|(before, after)| before != after);
                comparable.then(|| grown.map(|(before, _)| before.0.clone()).collect())
            }
            _ => None,
        }
    }
}

fn reason(bit: u32) -> ThrottleReason {
    let (kind, words) = match bit {
        0..=3 => (PowerLimit, "package power limit"),
        4 => (PowerLimit, "sustained power limit"),
        5 => (PowerLimit, "fast package power limit"),
        6 | 7 => (PowerLimit, "slow package power limit"),
        16..=20 => (PowerLimit, "sustained current limit"),
        21..=23 => (PowerLimit, "peak current limit"),
        32 => (Thermal, "GPU temperature"),
        33 => (Thermal, "CPU core temperature"),
        34 => (Thermal, "memory temperature"),
        35 => (Thermal, "edge temperature"),
        36 => (Thermal, "hotspot temperature"),
        37 => (Thermal, "SoC temperature"),
        38..=41 | 44 | 45 => (Thermal, "voltage regulator temperature"),
        42 | 43 => (Thermal, "coolant temperature"),
        46 | 47 => (Thermal, "processor hot signal"),
        56 => (PowerLimit, "platform power management"),
        57 => (Other, "reliability limit"),
        _ => return ThrottleReason::new(Other, format!("status bit {bit}")),
    };
    ThrottleReason::new(kind, words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blob(format: u8, content: u8, size: u16, fields: &[(usize, &[u8])]) -> Vec<u8> {
        let mut bytes = vec![0xff; size.into()];
        bytes[..4].copy_from_slice(&[size as u8, (size >> 8) as u8, format, content]);
        for (at, value) in fields {
            bytes[*at..at + value.len()].copy_from_slice(value);
        }
        bytes
    }

    #[test]
    fn each_revision_has_its_fields_where_the_kernel_header_puts_them() {
        let layouts = std::fs::read_to_string("testdata/gpu-metrics-offsets.txt").unwrap();
        assert_eq!(layouts.lines().count(), 12);
        for line in layouts.lines() {
            let [format, _, content, ..] = *line.as_bytes() else { panic!("{line}") };
            let (format, content) = (format - b'0', content - b'0');
            let offset = |names: &[&str]| -> usize {
                let value = |name| {
                    line.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
                };
                names.iter().find_map(value).unwrap().parse().unwrap()
            };
            let mut fields = vec![
                (offset(&["current_gfxclk", "average_gfxclk_frequency"]), &[0x34, 0x08][..]),
                (offset(&["current_uclk", "average_uclk_frequency"]), &[0x84, 0x03]),
                (offset(&["temperature_edge", "temperature_hotspot", "temperature_gfx"]), &[50, 0]),
            ];
            if format == 1 {
                fields.push((offset(&["average_socket_power", "curr_socket_power"]), &[150, 0]));
            }
            let bytes = blob(format, content, offset(&["size"]) as u16, &fields);
            let metrics = gpu_metrics(&bytes).unwrap();
            assert_eq!(metrics.graphics, Some(Megahertz(2100)), "{line}");
            assert_eq!(metrics.memory, Some(Megahertz(900)), "{line}");
            // APUs count in hundredths of a degree.
            assert_eq!(
                metrics.temperature,
                Some(Millicelsius(if format == 1 { 50_000 } else { 500 })),
                "{line}"
            );
            assert_eq!(metrics.power, (format == 1).then_some(Milliwatts(150_000)), "{line}");
            assert_eq!(metrics.throttle.reasons(None), None);
            assert!(gpu_metrics(&bytes[..bytes.len() - 1]).is_err());
        }
    }

    #[test]
    fn residency_takes_two_samples_and_survives_a_wrap() {
        let sample = |clock: u32, power: u32| {
            let fields =
                [(40, &clock.to_le_bytes()[..]), (44, &[0; 4]), (48, &power.to_le_bytes())];
            gpu_metrics(&blob(1, 7, 2208, &fields)).unwrap().throttle
        };
        let first = sample(100, u32::MAX - 1);
        assert_eq!(
            first.reasons(Some(&sample(200, 3))),
            Some(vec![ThrottleReason::new(PowerLimit, "package power limit")])
        );
        assert_eq!(first.reasons(Some(&sample(200, u32::MAX - 1))), Some(vec![]));
        assert_eq!(first.reasons(Some(&first)), None);
    }

    #[test]
    fn records_are_packed_and_unknown_ids_are_skipped() {
        let mut bytes = vec![0, 0, 1, 9, 3, 0, 0, 0];
        for (id, kind, values) in
            [(999u64, 0u64, &[7u8][..]), (33, 2, &[0x34, 0x08, 0, 0]), (3, 2, &[150, 0])]
        {
            bytes.extend(
                ((values.len() as u64 >> (kind / 2)) | id << 10 | kind << 20).to_le_bytes(),
            );
            bytes.extend(values);
        }
        let metrics = gpu_metrics(&bytes).unwrap();
        assert_eq!(
            (metrics.graphics, metrics.power),
            (Some(Megahertz(2100)), Some(Milliwatts(150_000)))
        );
    }
}
