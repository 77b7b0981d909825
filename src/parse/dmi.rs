//! What firmware says that a machine is: the texts of DMI, which is also called SMBIOS.

use crate::model::Text;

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
