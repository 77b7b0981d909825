//! The lines in which NVIDIA's driver says which GPU is at an address.

use std::collections::BTreeMap;

use super::nvidia::first_address;
use crate::model::{LoggedPart, PciAddress, Text, WallClock, limits};
use crate::parse::dmi;
use crate::redact::LOGGED_SERIAL;

#[derive(Default)]
pub(super) struct Parts {
    named: BTreeMap<PciAddress, Named>,
    previous: Previous,
}

#[derive(Default)]
struct Named {
    part: LoggedPart,
    clock: Option<WallClock>,
}

/// The driver's last line. That of a board's serial has no address, and follows the one that has.
#[derive(Clone, Copy, Default, PartialEq)]
enum Previous {
    #[default]
    Other,
    Gpu(PciAddress),
    /// Two GPUs failed at once, and their lines are mixed.
    SeveralGpus,
}

impl Parts {
    /// A card may have been swapped while the machine was off.
    pub fn note_boot(&mut self, clock: Option<WallClock>) {
        self.named.retain(|_, named| clock < named.clock);
    }

    pub fn read(&mut self, message: &str, clock: Option<WallClock>) {
        let Some((_, text)) = message.split_once("NVRM: ") else { return };
        let previous = std::mem::take(&mut self.previous);
        if let Some(rest) = text.strip_prefix("GPU at ")
            && let uuid @ Some(_) = rest.rsplit(' ').next().and_then(|uuid| uuid.parse().ok())
        {
            let Some(named) = first_address(rest).and_then(|address| {
                let is_alone = previous == Previous::Other;
                self.previous =
                    if is_alone { Previous::Gpu(address) } else { Previous::SeveralGpus };
                self.at(address)
            }) else {
                return;
            };
            if clock < named.clock {
                // The log runs backwards, and this may be a GPU that has been replaced.
                self.previous = Previous::Other;
            } else if named.part.uuid != uuid {
                let serial = named.part.serial.take().filter(|_| named.part.uuid.is_none());
                *named = Named { part: LoggedPart { uuid, serial }, clock };
            }
        } else if let Some(value) = text.strip_prefix("GPU Board Serial Number:") {
            if let Previous::Gpu(address) = previous {
                self.set_serial(address, value, clock);
            }
        } else if let Some((start, value)) = text.split_once(LOGGED_SERIAL)
            && let Some((address, value)) = first_address(start).zip(value.strip_suffix('.'))
        {
            self.set_serial(address, value, clock);
        }
    }

    fn at(&mut self, address: PciAddress) -> Option<&mut Named> {
        limits::GPUS.allows(self.named.len()).then(|| self.named.entry(address).or_default())
    }

    fn set_serial(&mut self, address: PciAddress, value: &str, clock: Option<WallClock>) {
        if let Some(named) = self.at(address).filter(|named| clock >= named.clock) {
            named.part.serial = serial(value).or(named.part.serial.take());
        }
    }

    /// The text ends in `line`, with no line end. NVIDIA's serials have 13 digits.
    pub fn forget_cut_serial(&mut self, line: &str) {
        let is_cut = |serial: &mut Text| serial.len() < 13 && line.ends_with(&**serial);
        self.named.values_mut().for_each(|named| _ = named.part.serial.take_if(is_cut));
    }

    /// In the driver's own words, which read as the same again.
    pub fn lines(&self) -> String {
        let mut text = String::new();
        for (address, Named { part, .. }) in &self.named {
            text.extend(part.uuid.map(|uuid| format!("NVRM: GPU at PCI:{address}: {uuid}\n")));
            if let Some(serial) = &part.serial {
                text += &format!("NVRM: GPU {address}: {LOGGED_SERIAL}{serial}.\n");
            }
        }
        text
    }

    pub fn finish(self) -> BTreeMap<PciAddress, LoggedPart> {
        self.named.into_iter().map(|(address, named)| (address, named.part)).collect()
    }
}

fn serial(value: &str) -> Option<Text> {
    let word = value.split_whitespace().next()?;
    dmi::stated(word).filter(|_| word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
}
