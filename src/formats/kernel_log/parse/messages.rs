//! Handing each of the kernel's messages to the parser of its driver.

use super::entry::{Entry, Sign};
use super::{aer, amdgpu, line, mlx5, nvidia, pci};
use crate::model::Stamp;

const AER_WORDS: [&str; 5] = ["AER", "PCIe Bus Error", "aer_", "[Hardware Error]", "DPC: "];

/// It holds the start of a message that takes several lines.
#[derive(Default)]
pub(super) struct Messages {
    paragraph: nvidia::Paragraph,
    reports: aer::Reports,
}

/// The kernel's first line, or the journal's mark between two boots.
pub(super) fn is_boot(message: &str) -> bool {
    if let Some((before, version)) = message.split_once("Linux version ") {
        // After a colon, it is another program's line.
        return version.starts_with(|c: char| c.is_ascii_digit())
            && !line::is_of_program(before)
            && (before.is_empty() || before.ends_with("] ") || before.ends_with('>'));
    }
    message.ends_with(" --") && (message.contains("-- Boot ") || message.contains("-- Reboot"))
}

impl Messages {
    pub fn read(&mut self, message: &str, stamp: Stamp, mut add: impl FnMut(Entry)) {
        let is_nvidia = message.contains("NVRM: ") || message.contains("SXid (");
        let entry = if is_boot(message) {
            Some(Entry::boot(Sign::Boot, stamp))
        } else if is_nvidia {
            nvidia::read(message)
        } else if pci::WORDS.iter().any(|word| message.contains(word)) {
            pci::read(message)
        } else if message.contains("amdgpu") {
            amdgpu::read(message)
        } else if message.contains("mlx5_core") {
            mlx5::read(message)
        } else if message.contains("nvidia") {
            nvidia::failed_probe(message).or_else(|| nvidia::unnumbered(message))
        } else {
            None
        };
        if let Some(entry) = entry {
            // What is held came first.
            self.finish().for_each(&mut add);
            add(Entry { stamp, ..entry });
        } else if is_nvidia {
            self.paragraph.read(message, stamp).into_iter().for_each(add);
        } else if AER_WORDS.iter().any(|word| message.contains(word)) {
            self.reports.read(message, stamp).into_iter().for_each(add);
        }
    }

    pub fn finish(&mut self) -> impl Iterator<Item = Entry> + use<> {
        self.paragraph.finish().into_iter().chain(self.reports.finish())
    }
}
