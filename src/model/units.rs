//! Quantities. Each prints with its unit, and serialises as a bare number.

use std::fmt;

use super::ParseError;

number! {
    /// An amount of memory.
    pub Bytes(u64), "B"
}
number! {
    /// A raw signalling rate in one direction, in decimal megabytes a second.
    pub MegabytesPerSecond(u32), "MB/s"
}
number! {
    /// A network port's rate.
    pub MegabitsPerSecond(u32), "Mb/s"
}
number! {
    /// A PCIe lane's rate: 16000 is Gen4.
    pub MegatransfersPerSecond(u32), "MT/s"
}
number! {
    /// The width of a PCIe link.
    pub Lanes(u8), "lanes"
}
number! {
    /// A moment, in seconds since 1970.
    pub UnixTime(u64)
}
number! {
    /// A clock frequency.
    pub Megahertz(u32), "MHz"
}
number! {
    /// Electrical power.
    pub Milliwatts(u32), "mW"
}
number! {
    /// A temperature, in thousandths of a degree Celsius.
    pub Millicelsius(i32), "m°C"
}
number! {
    /// A share of a whole, in hundredths.
    pub Percent(u8), "%"
}
number! {
    /// A fan's speed.
    pub RevolutionsPerMinute(u32), "RPM"
}
number! {
    /// KFD's cost of a link; lower is closer. One xGMI hop is 15.
    pub Weight(u32)
}

impl From<MegabitsPerSecond> for MegabytesPerSecond {
    /// So that a port's rate compares with a route's. It rounds down.
    fn from(rate: MegabitsPerSecond) -> Self {
        Self(rate.0 / 8)
    }
}

impl Bytes {
    /// For people: `64 GiB`, `15.5 GiB`, `512 MiB`.
    pub fn rounded(self) -> String {
        let (shift, unit) = match self.0 {
            ..0x400 => return self.to_string(),
            0x400..0x10_0000 => (10, "KiB"),
            0x10_0000..0x4000_0000 => (20, "MiB"),
            _ => (30, "GiB"),
        };
        let number = format!("{:.1}", self.0 as f64 / f64::from(1 << shift));
        format!("{} {unit}", number.trim_end_matches(".0"))
    }
}

impl Percent {
    /// `part` of `whole`, to the nearest. `None` where it is more than all, or there is no whole.
    pub(crate) fn of(part: u32, whole: u32) -> Option<Self> {
        let (part, whole) = (u64::from(part), u64::from(whole));
        (whole > 0 && part <= whole).then(|| Self(((part * 100 + whole / 2) / whole) as u8))
    }

    /// A load, with or without its sign. Firmware gives a figure past 100 where it has none.
    pub(crate) fn load(text: &str) -> Option<Self> {
        text.parse().ok().filter(|load: &Self| load.0 <= 100)
    }
}

impl MegatransfersPerSecond {
    /// The PCIe generation that runs at this rate.
    pub fn generation(self) -> Option<u8> {
        (1..=7).find(|generation| Self::of_generation(*generation) == Some(self))
    }

    pub(crate) fn of_generation(generation: u8) -> Option<Self> {
        let rates = [2500, 5000, 8000, 16_000, 32_000, 64_000, 128_000];
        rates.get(usize::from(generation).checked_sub(1)?).copied().map(Self)
    }

    /// `Gen4`, or the rate itself where it has no generation.
    pub(crate) fn name(self) -> String {
        self.generation().map_or_else(|| self.to_string(), |generation| format!("Gen{generation}"))
    }
}

/// The speed and width of a PCIe link. It prints as `Gen4 x16`, with `?` for an unknown part.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct PcieLink {
    /// The rate of each lane.
    pub speed: Option<MegatransfersPerSecond>,
    /// The number of lanes.
    pub width: Option<Lanes>,
}

impl PcieLink {
    /// The rate after line encoding and before packet overhead.
    pub fn bandwidth(self) -> Option<MegabytesPerSecond> {
        let speed = u64::from(self.speed?.0);
        let (payload, symbol) = match speed {
            ..8000 => (8, 10),
            8000..64_000 => (128, 130),
            _ => (1, 1),
        };
        let rate = speed * u64::from(self.width?.0) * payload / symbol / 8;
        rate.try_into().ok().map(MegabytesPerSecond)
    }

    pub(crate) fn is_gen1(self) -> bool {
        self.speed.and_then(MegatransfersPerSecond::generation) == Some(1)
    }

    pub(crate) fn known(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }

    /// The lower of each part. Unless `both_needed`, a part that only one side states is kept.
    pub(crate) fn lower(self, other: Self, both_needed: bool) -> Self {
        fn lower<T: Ord>(a: Option<T>, b: Option<T>, both_needed: bool) -> Option<T> {
            match (a, b) {
                (Some(a), Some(b)) => Some(a.min(b)),
                (a, b) => a.or(b).filter(|_| !both_needed),
            }
        }
        Self {
            speed: lower(self.speed, other.speed, both_needed),
            width: lower(self.width, other.width, both_needed),
        }
    }
}

impl fmt::Display for PcieLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let speed = self.speed.map_or_else(|| "Gen?".into(), MegatransfersPerSecond::name);
        let width = self.width.map_or_else(|| "?".into(), |width| width.0.to_string());
        f.pad(&format!("{speed} x{width}"))
    }
}

/// Reads `25.781` as 25781, without the rounding that floats bring.
pub(crate) fn thousandths(text: &str) -> Result<u32, ParseError> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let numeric =
        !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit());
    let value = format!("{whole}{fraction:0<3.3}").parse().ok().filter(|_| numeric);
    value.ok_or_else(|| ParseError::expected("a decimal number", text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bandwidth_matches_the_pcie_specification() {
        for (speed, expected) in [(2500, 4000), (8000, 15_753), (32_000, 63_015), (64_000, 128_000)]
        {
            let link =
                PcieLink { speed: Some(MegatransfersPerSecond(speed)), width: Some(Lanes(16)) };
            assert_eq!(link.bandwidth(), Some(MegabytesPerSecond(expected)));
        }
    }

    #[test]
    fn decimals_are_exact() {
        assert_eq!(thousandths("25.781"), Ok(25_781));
        assert_eq!(thousandths("2.5"), Ok(2500));
        assert_eq!(thousandths("8"), Ok(8000));
        for bad in ["", ".", "-1", "1e3", "1.2.3", "99999999999"] {
            assert!(thousandths(bad).is_err(), "{bad}");
        }
    }
}
