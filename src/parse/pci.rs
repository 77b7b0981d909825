//! A PCI function's text attributes.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{hex_digit1, space1};
use nom::combinator::{map_opt, opt};
use nom::sequence::{preceded, terminated};

use super::{decimal, field, integer, whole};
use crate::model::{
    Bar, Bytes, ClassCode, DeviceId, Lanes, MegatransfersPerSecond, NumaId, ParseError, PciAddress,
    Text, VendorId, hex, limits,
};

/// `8.0 GT/s PCIe`, or `8 GT/s` before Linux 5.7.
pub(crate) fn link_speed(text: &str) -> Result<Option<MegatransfersPerSecond>, ParseError> {
    if text.starts_with("Unknown") {
        return Ok(None);
    }
    let speed = whole(
        "a speed such as 8.0 GT/s",
        text,
        terminated(decimal, (space1, tag("GT/s"), opt((space1, tag("PCIe"))))),
    )?;
    Ok((speed != 0).then_some(MegatransfersPerSecond(speed)))
}

/// 0 and 255 mean unknown, and 63 is a register of all ones.
pub(crate) fn link_width(text: &str) -> Result<Option<Lanes>, ParseError> {
    integer::<u8>(text).map(|lanes| (1..=32).contains(&lanes).then_some(Lanes(lanes)))
}

/// Whether a width is that of a register of all ones.
pub(crate) fn is_all_ones_width(text: &str) -> Result<bool, ParseError> {
    Ok(integer::<u8>(text)? == 63)
}

/// `None` for −1.
pub(crate) fn numa_node(text: &str) -> Result<Option<NumaId>, ParseError> {
    match integer::<i64>(text)? {
        -1 => Ok(None),
        ..0 => Err(ParseError::expected("a NUMA node", text)),
        node if limits::NUMA_ID.allows(node) => Ok(Some(NumaId(node as u32))),
        node => Err(ParseError::new(format_args!("{node} is {}", limits::NUMA_ID))),
    }
}

/// Whether `power/runtime_status` says that the device sleeps.
pub(crate) fn asleep(text: &str) -> Result<bool, ParseError> {
    match text {
        "suspended" | "suspending" => Ok(true),
        "active" | "resuming" | "unsupported" | "error" => Ok(false),
        _ => Err(ParseError::expected("a runtime status", text)),
    }
}

/// The first six lines of `resource`: start, end and flags.
pub(crate) fn bars(text: &str) -> Result<Vec<Bar>, ParseError> {
    const FORMAT: &str = "three hex numbers";
    if text.is_empty() {
        return Err(ParseError::expected(FORMAT, text));
    }
    let mut bars = Vec::new();
    for (index, line) in (0..6).zip(text.lines()) {
        let number = || map_opt(preceded(tag("0x"), hex_digit1), hex::<u64>);
        let (start, end) = whole(
            FORMAT,
            line.trim(),
            (number(), space1, number(), space1, number()).map(|n| (n.0, n.2)),
        )?;
        if end > start {
            bars.push(Bar { index, size: Bytes((end - start).saturating_add(1)) });
        }
    }
    Ok(bars)
}

/// The total of an `aer_dev_*` file.
pub(crate) fn aer_total(text: &str) -> Result<u64, ParseError> {
    let total = text
        .lines()
        .find(|line| line.starts_with("TOTAL_ERR_"))
        .and_then(|line| line.split_whitespace().nth(1));
    integer(total.ok_or_else(|| ParseError::expected("a TOTAL_ERR line", text))?)
}

/// What `uevent` repeats of a function's identity.
#[derive(Debug, Default)]
pub(crate) struct Uevent {
    pub address: Option<PciAddress>,
    pub class: Option<ClassCode>,
    pub vendor: Option<VendorId>,
    pub device: Option<DeviceId>,
    pub driver: Option<Text>,
}

pub(crate) fn uevent(text: &str) -> Uevent {
    let get = |key| field(text, '=', key);
    let (vendor, device) = get("PCI_ID").and_then(|ids| ids.split_once(':')).unzip();
    Uevent {
        address: get("PCI_SLOT_NAME").and_then(PciAddress::from_dir_name),
        class: get("PCI_CLASS").and_then(hex).filter(|class| *class < 1 << 24).map(ClassCode),
        vendor: vendor.and_then(|id| id.parse().ok()),
        device: device.and_then(|id| id.parse().ok()),
        driver: get("DRIVER").map(Text::name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_a_speed_parse() {
        for text in ["8 GT/s", "8.0 GT/s PCIe"] {
            assert_eq!(link_speed(text), Ok(Some(MegatransfersPerSecond(8000))));
        }
        assert_eq!(link_speed("Unknown speed"), Ok(None));
        assert!(link_speed("8").is_err());
        assert_eq!(
            ["16", "63", "255", "0"].map(|w| link_width(w).unwrap()),
            [Some(Lanes(16)), None, None, None]
        );
    }

    #[test]
    fn a_64_bit_bar_leaves_the_next_line_empty() {
        let text = "0x00000000f0000000 0x00000000f0ffffff 0x0000000000040200\n0x0 0x0 \
                    0x0\n0x0000002000000000 0x00000027ffffffff 0x000000000014220c";
        let sizes: Vec<_> = bars(text).unwrap().iter().map(|bar| (bar.index, bar.size.0)).collect();
        assert_eq!(sizes, [(0, 16 << 20), (2, 32 << 30)]);
    }
}
