//! PCIe errors, from `pci/pcie/aer.c` and `dpc.c`, and from `efi/cper.c` where firmware handles
//! them first.

use super::entry::{Entry, Sign, find, look_up, reporter};
use super::line::address;
use crate::model::{AerSeverity, EventKind, LogDriver, PciAddress, Stamp, hex};

/// Kernels before 6.8 say "Corrected" and "Uncorrected".
const SEVERITIES: [(&str, AerSeverity); 3] = [
    ("(Non-Fatal)", AerSeverity::NonFatal),
    ("(Fatal)", AerSeverity::Fatal),
    ("Correct", AerSeverity::Correctable),
];

const FIRMWARE_SEVERITIES: [(&str, AerSeverity); 3] = [
    (": corrected", AerSeverity::Correctable),
    (": recoverable", AerSeverity::NonFatal),
    (": fatal", AerSeverity::Fatal),
];

/// A firmware-first report takes several lines.
#[derive(Default)]
pub(super) struct Reports {
    /// From the head of the firmware's record.
    severity: Option<AerSeverity>,
    /// The device of a record whose head has not come, as in a log that runs backwards.
    device: Option<PciAddress>,
    status: Option<Status>,
}

/// An `aer_status` line. Its error is a corrected one unless `aer_uncor_severity` follows.
struct Status {
    corrected: Entry,
    unmasked: u32,
}

fn entry(severity: AerSeverity, (driver, device): (LogDriver, PciAddress)) -> Entry {
    let words = match severity {
        AerSeverity::Correctable => "PCIe Bus Error: severity=Correctable",
        AerSeverity::NonFatal => "PCIe Bus Error: severity=Uncorrectable (Non-Fatal)",
        AerSeverity::Fatal => "PCIe Bus Error: severity=Uncorrectable (Fatal)",
    };
    Entry::of_device(Sign::Fault(EventKind::Aer(severity)), driver, Some(device), words)
}

/// The device's own report usually follows, and is the one that is counted.
fn announcement(severity: AerSeverity, device: PciAddress) -> Entry {
    Entry { count: 0, ..entry(severity, (LogDriver::Other, device)) }
}

fn register(message: &str, name: &str) -> Option<u32> {
    hex(message.split_once(name)?.1.strip_prefix(": 0x")?.get(..8)?)
}

impl Reports {
    pub fn read(&mut self, message: &str, stamp: Stamp) -> Option<Entry> {
        if let Some((_, stated)) = message.split_once("PCIe Bus Error: severity=") {
            // Where the line is cut, only `Corr` would show that the error was harmless.
            let severity = look_up(stated, &SEVERITIES).map_or(AerSeverity::NonFatal, |row| row.0);
            return Some(Entry { stamp, ..entry(severity, reporter(message)?) });
        }
        if let Some(status) = register(message, "aer_status") {
            let corrected = Entry { stamp, ..entry(AerSeverity::Correctable, reporter(message)?) };
            let unmasked = status & !register(message, "aer_mask").unwrap_or(0);
            return self.status.replace(Status { corrected, unmasked }).map(|old| old.corrected);
        }
        let entry = self.of_firmware(message).or_else(|| self.of_port(message))?;
        Some(Entry { stamp, ..entry })
    }

    fn of_firmware(&mut self, message: &str) -> Option<Entry> {
        let (_, record) = message.split_once("[Hardware Error]:")?;
        if record.contains("event severity") || find(record, "Error *, type").is_some() {
            self.severity = look_up(record, &FIRMWARE_SEVERITIES).map(|row| row.0);
        } else {
            let named = record.trim_start().strip_prefix("device_id: ")?;
            self.device = address(named.split(' ').next()?);
        }
        self.severity.and(self.device)?;
        Some(announcement(self.severity.take()?, self.device.take()?))
    }

    fn of_port(&mut self, message: &str) -> Option<Entry> {
        let port = reporter(message)?;
        if let Some(fatal) = register(message, "aer_uncor_severity") {
            let status = self.status.take_if(|status| status.corrected.address == Some(port.1));
            let is_fatal = status.is_some_and(|status| status.unmasked & fatal != 0);
            return Some(entry(
                if is_fatal { AerSeverity::Fatal } else { AerSeverity::NonFatal },
                port,
            ));
        }
        if message.contains("DPC: containment event") {
            // The port has taken its link down, whatever the error was.
            return Some(entry(AerSeverity::Fatal, port));
        }
        let (stated, source) = message
            .split_once(" error received: ")
            .or_else(|| message.split_once(" error message received from "))?;
        let (severity, _) = look_up(stated, &SEVERITIES)?;
        Some(announcement(severity, address(source.split(' ').next()?)?))
    }

    pub fn finish(&mut self) -> Option<Entry> {
        self.status.take().map(|status| status.corrected)
    }
}
