//! A PCI function's text attributes.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{hex_digit1, space1};
use nom::combinator::{map_opt, opt};
use nom::sequence::{preceded, terminated};

use super::{decimal, field, integer, trimmed, whole};
use crate::model::{
    Bar, Bytes, ClassCode, DeviceId, Lanes, MegatransfersPerSecond, NumaId, ParseError, PciAddress,
    Text, VendorId, hex, limits,
};

/// `current_link_speed` or `max_link_speed`: `8.0 GT/s PCIe`, or `8 GT/s` before Linux 5.7.
/// `None` where the kernel says that it is unknown.
///
/// ```
/// use gputopo::parse::pci::link_speed;
///
/// assert_eq!(link_speed(b"8.0 GT/s PCIe\n")?.map(|speed| speed.get()), Some(8000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no speed.
pub fn link_speed(
    input: &(impl AsRef<[u8]> + ?Sized),
) -> Result<Option<MegatransfersPerSecond>, ParseError> {
    let text = &*trimmed(input.as_ref());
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

/// `current_link_width` or `max_link_width`. `None` for 0 and 255, which mean unknown, and for 63,
/// which is a register of all ones.
///
/// ```
/// use gputopo::parse::pci::link_width;
///
/// assert_eq!(link_width(b"16\n")?.map(|lanes| lanes.get()), Some(16));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no number up to 255.
pub fn link_width(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Option<Lanes>, ParseError> {
    let text = &*trimmed(input.as_ref());
    integer::<u8>(text).map(|lanes| (1..=32).contains(&lanes).then_some(Lanes(lanes)))
}

/// Whether `current_link_width` comes from a register of all ones, as on a device that is lost.
///
/// ```
/// use gputopo::parse::pci::is_all_ones_width;
///
/// assert!(is_all_ones_width(b"63\n")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no number up to 255.
pub fn is_all_ones_width(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<bool, ParseError> {
    let text = &*trimmed(input.as_ref());
    Ok(integer::<u8>(text)? == 63)
}

/// `numa_node`. `None` for −1.
///
/// ```
/// use gputopo::parse::pci::numa_node;
///
/// assert_eq!(numa_node(b"-1\n")?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no number, or is past the limit on NUMA nodes.
pub fn numa_node(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Option<NumaId>, ParseError> {
    let text = &*trimmed(input.as_ref());
    match integer::<i64>(text)? {
        -1 => Ok(None),
        ..0 => Err(ParseError::expected("a NUMA node", text)),
        node if limits::NUMA_ID.allows(node) => Ok(Some(NumaId(node as u32))),
        node => Err(ParseError::new(format_args!("{node} is {}", limits::NUMA_ID))),
    }
}

/// Whether `power/runtime_status` says that the device sleeps.
///
/// ```
/// use gputopo::parse::pci::asleep;
///
/// assert!(asleep(b"suspended\n")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is none of the kernel's words.
pub fn asleep(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<bool, ParseError> {
    let text = &*trimmed(input.as_ref());
    match text {
        "suspended" | "suspending" => Ok(true),
        "active" | "resuming" | "unsupported" | "error" => Ok(false),
        _ => Err(ParseError::expected("a runtime status", text)),
    }
}

/// The BARs in use, from the first six lines of `resource`: start, end and flags.
///
/// ```
/// use gputopo::parse::pci::bars;
///
/// assert_eq!(bars(b"0xf0000000 0xf0ffffff 0x40200\n")?.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is empty, or a line is not three hex numbers.
pub fn bars(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Vec<Bar>, ParseError> {
    let text = &*trimmed(input.as_ref());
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
///
/// ```
/// use gputopo::parse::pci::aer_total;
///
/// assert_eq!(aer_total(b"RxErr 2\nTOTAL_ERR_COR 2\n")?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has no total.
pub fn aer_total(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<u64, ParseError> {
    let text = &*trimmed(input.as_ref());
    let total = text
        .lines()
        .find(|line| line.starts_with("TOTAL_ERR_"))
        .and_then(|line| line.split_whitespace().nth(1));
    integer(total.ok_or_else(|| ParseError::expected("a TOTAL_ERR line", text))?)
}

/// What `uevent` repeats of a function's identity.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uevent {
    /// `PCI_SLOT_NAME`.
    pub address: Option<PciAddress>,
    /// `PCI_CLASS`.
    pub class: Option<ClassCode>,
    /// The first half of `PCI_ID`.
    pub vendor: Option<VendorId>,
    /// The second half of `PCI_ID`.
    pub device: Option<DeviceId>,
    /// `DRIVER`, which is missing while none is bound.
    pub driver: Option<Text>,
}

/// A function's `uevent`. A key that is missing or garbled is `None`.
///
/// ```
/// use gputopo::parse::pci::uevent;
///
/// assert_eq!(uevent(b"DRIVER=amdgpu\n").driver.as_deref(), Some("amdgpu"));
/// ```
pub fn uevent(input: &(impl AsRef<[u8]> + ?Sized)) -> Uevent {
    let text = &*trimmed(input.as_ref());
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
