//! The PCI core's messages for a device that does not answer, from `pci/pci.c` in Linux.

use super::entry::{Entry, Sign, find, reporter};
use crate::model::EventKind;

pub(super) const WORDS: [&str; 2] = [" inaccessible", "; giving up"];

const MESSAGES: [&str; 4] = [
    "Unable to change power state from * to *, device inaccessible",
    "can't change power state from * to * (config space inaccessible)",
    "not ready * after *; giving up",
    "not ready * after * *; giving up",
];

pub(super) fn read(message: &str) -> Option<Entry> {
    let words = MESSAGES.iter().find_map(|pattern| find(message, pattern))?;
    let (driver, address) = reporter(message)?;
    Some(Entry::of_device(Sign::Fault(EventKind::Inaccessible), driver, Some(address), words))
}
