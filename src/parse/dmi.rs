//! What firmware says that a machine is: the texts of DMI, which is also called SMBIOS.

use crate::model::{PciAddress, Text};

/// What boards are shipped with in place of a value, in lower case.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "to be filled by o.e.m.", "to be filled by oem", "default string", "system product name",
    "system manufacturer", "system version", "system name", "not specified", "not applicable",
    "not available", "not present", "o.e.m.", "oem", "n/a", "na", "none", "null", "unknown", "invalid",
    "empty", "undefined", "tbd", "type1productconfigid", "all series", "0123456789", "123456789",
    "1234567890", "<bad index>", "(null)",
];

/// A file of `/sys/class/dmi/id`, or any other text that a maker fills in. `None` where it was
/// left blank, or as the firmware's author shipped it.
///
/// ```
/// use gputopo::parse::dmi;
///
/// assert_eq!(dmi::stated(b"PowerEdge XE9680\n").as_deref(), Some("PowerEdge XE9680"));
/// assert_eq!(dmi::stated(b"To Be Filled By O.E.M.\n"), None);
/// ```
pub fn stated(input: &(impl AsRef<[u8]> + ?Sized)) -> Option<Text> {
    let text = super::trimmed(input.as_ref());
    // An EEPROM that was never written holds one byte throughout.
    let is_blank = text.chars().all(|c| !c.is_alphanumeric() || matches!(c, '0' | 'x' | 'X'));
    let is_filler = FILLERS.iter().any(|filler| text.eq_ignore_ascii_case(filler));
    (!is_blank && !is_filler).then(|| Text::name(&text))
}

/// What the firmware calls a machine, and its main board.
#[derive(Default)]
pub(crate) struct Model {
    pub vendor: Option<Text>,
    pub product: Option<Text>,
    pub board_vendor: Option<Text>,
    pub board: Option<Text>,
}

impl Model {
    /// A machine that its owner built has only its board's name.
    pub fn or_board(self) -> Self {
        if self.product.is_some() || self.board.is_none() {
            return self;
        }
        Self { vendor: self.board_vendor.or(self.vendor), product: self.board, ..Self::default() }
    }
}

/// An entry of the firmware's table of slots.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SystemSlot {
    /// What is printed on the board.
    pub name: Text,
    /// The card, or with some firmware the port above it.
    pub address: PciAddress,
}

/// The `raw` file of `/sys/firmware/dmi/entries/9-N`. `None` unless it has a name and an address.
///
/// ```
/// let raw = b"\x09\x11\0\0\x01\0\0\0\0\0\0\0\0\0\0\x3b\x08PCIe Slot 5\0\0";
/// let slot = gputopo::parse::dmi::system_slot(raw).unwrap();
/// assert_eq!((&*slot.name, slot.address), ("PCIe Slot 5", "0000:3b:01.0".parse()?));
/// # Ok::<(), gputopo::ParseError>(())
/// ```
pub fn system_slot(input: &(impl AsRef<[u8]> + ?Sized)) -> Option<SystemSlot> {
    const SYSTEM_SLOT: u8 = 9;
    let bytes = input.as_ref();
    let (fields, strings) = bytes.split_at_checked(usize::from(*bytes.get(1)?))?;
    let &[SYSTEM_SLOT, _, _, _, name, .., low, high, bus, place] = fields.get(..0x11)? else {
        return None;
    };
    // Strings count from 1, and each ends in a NUL.
    let name = strings.split_inclusive(|byte| *byte == 0).nth(usize::from(name).checked_sub(1)?)?;
    let segment = u16::from_le_bytes([low, high]);
    let address = PciAddress::new(segment.into(), bus, place >> 3, place & 7)?;
    Some(SystemSlot { name: stated(name.strip_suffix(&[0])?)?, address })
        .filter(|_| segment != u16::MAX)
}
