//! The health messages of NVIDIA's NICs, from `mlx5/core` in Linux.

use super::entry::{Entry, Sign, look_up, reporter};
use crate::model::{EventKind, LogDriver};

const FAILURE: Sign = Sign::Fault(EventKind::NicFailure);
const STRAIN: Sign = Sign::Fault(EventKind::NicStrain);

const MESSAGES: [(&str, Sign); 12] = [
    ("device's health compromised", FAILURE),
    ("Fatal error * detected", FAILURE),
    ("PCI slot is unavailable", FAILURE),
    ("unrecoverable hardware error", FAILURE),
    ("health recovery failed", FAILURE),
    ("health recovery flow aborted", FAILURE),
    ("probe with driver mlx5_core failed", FAILURE),
    ("mlx5_init_one failed", FAILURE),
    ("High temperature", STRAIN),
    ("insufficient power on the PCIe slot", STRAIN),
    ("health recovery succeeded", Sign::DeviceReset),
    ("firmware version: *", Sign::DeviceStarted),
];

pub(super) fn read(message: &str) -> Option<Entry> {
    let (sign, words) = look_up(message, &MESSAGES)?;
    let (_, address) = reporter(message)?;
    Some(Entry::of_device(sign, LogDriver::Mlx5, Some(address), words))
}
