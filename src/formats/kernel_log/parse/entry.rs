//! A line that matters, and the means to find one.

use super::line::device_word;
use crate::model::{EventKind, LogDriver, PciAddress, Stamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    Fault(EventKind),
    Boot,
    /// The uptime fell back to that of a boot. Lines that are out of order do the same.
    UptimeFell,
    /// The clock and the uptime went opposite ways from one line to the next. By the way that the
    /// log runs, that is a boot or a clock that was set back.
    Crossing {
        clock_fell: bool,
    },
    DriverLoaded,
    DeviceStarted,
    DeviceReset,
    /// One queue of an AMD GPU was reset, and the rest left alone.
    QueueReset,
    /// NVIDIA's recovery action went back to None.
    Recovered {
        by_reset: bool,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub sign: Sign,
    pub driver: LogDriver,
    pub address: Option<PciAddress>,
    /// The line, rebuilt from the words that were recognised, so that it names no host or process.
    /// It reads as the same entry again.
    pub text: String,
    pub stamp: Stamp,
    /// It is 0 for a line that only announces a fault which another line states.
    pub count: u64,
}

/// What makes two entries repeats.
pub(super) type Key = (Sign, Option<PciAddress>);

impl Entry {
    pub fn new(sign: Sign, driver: LogDriver, address: Option<PciAddress>, text: String) -> Self {
        Self { sign, driver, address, text, stamp: Stamp::default(), count: 1 }
    }

    pub fn boot(sign: Sign, stamp: Stamp) -> Self {
        Self { stamp, ..Self::new(sign, LogDriver::Other, None, "-- Reboot --".into()) }
    }

    /// A line in the kernel's usual form: the driver, the device, and `words`.
    pub fn of_device(
        sign: Sign,
        driver: LogDriver,
        address: Option<PciAddress>,
        words: &str,
    ) -> Self {
        let name = DRIVERS.iter().find(|(_, own)| *own == driver).map_or("pci", |(name, _)| name);
        let text = match address {
            Some(address) => format!("{name} {address}: {words}"),
            None => format!("{name} {words}"),
        };
        Self::new(sign, driver, address, text)
    }

    pub fn key(&self) -> Key {
        (self.sign, self.address)
    }
}

const DRIVERS: [(&str, LogDriver); 4] = [
    ("nvidia", LogDriver::Nvidia),
    ("amdgpu", LogDriver::Amdgpu),
    ("mlx5_core", LogDriver::Mlx5),
    ("nvme", LogDriver::Nvme),
];

/// The first device that `message` names in the usual form, and the driver before it.
pub(super) fn reporter(message: &str) -> Option<(LogDriver, PciAddress)> {
    let mut before = "";
    for word in message.split_ascii_whitespace() {
        if let Some(address) = device_word(word) {
            let known = DRIVERS.iter().find(|(name, _)| before.ends_with(name));
            return Some((known.map_or(LogDriver::Other, |(_, driver)| *driver), address));
        }
        before = word;
    }
    None
}

/// The part of `message` that fits `pattern`, in which `*` stands for a short name or number.
/// A pattern starts with plain text.
pub(super) fn find<'a>(message: &'a str, pattern: &str) -> Option<&'a str> {
    const LONGEST_WORD: usize = 24;
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let mut literals = pattern.split('*');
    let first = literals.next()?;
    message.match_indices(first).find_map(|(start, _)| {
        let mut rest = &message[start + first.len()..];
        for literal in literals.clone() {
            let word = rest.bytes().take(LONGEST_WORD).take_while(is_in_word).count();
            rest = rest[word..].strip_prefix(literal).filter(|_| word > 0)?;
        }
        Some(&message[start..message.len() - rest.len()])
    })
}

/// The first row whose pattern is in `message`, and the words that fit it.
pub(super) fn look_up<'a, T: Copy>(message: &'a str, rows: &[(&str, T)]) -> Option<(T, &'a str)> {
    rows.iter().find_map(|(pattern, value)| Some((*value, find(message, pattern)?)))
}
