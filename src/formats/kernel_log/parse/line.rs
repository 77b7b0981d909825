//! What dmesg, the journal, syslog and `/dev/kmsg` put around the kernel's message.

use std::time::Duration;

use super::{hosts, time};
use crate::model::{PciAddress, Stamp, WallClock};

/// Headers, with a pod's or a CI job's prefix before them, are no longer than this.
const LONGEST_HEADER: usize = 256;

/// How lines that every kernel prints start, for a log that has no stamps.
const KERNEL_WORDS: &[&str] = &[
    "Linux version ",
    "Command line: ",
    "BIOS-e820: ",
    "ACPI: ",
    "NVRM: ",
    "[drm",
    "amdgpu: ",
    "kfd kfd: ",
    "nvidia-nvswitch",
    "nvidia-modeset: ",
    "nvidia-uvm: ",
    "pci_bus ",
    "usb ",
    "usbcore: ",
    "scsi ",
    "nvme nvme",
    "EXT4-fs ",
    "XFS (",
    "audit: ",
    "IPv6: ",
    "NET: ",
    "x86/",
    "clocksource: ",
    "perf: ",
    "systemd[1]: ",
    "systemd-journald[",
    "overlayfs: ",
    "IPVS: ",
    "TCP: ",
    "nfs: ",
    "Lustre: ",
    "[UFW ",
    "device veth",
    "eth0: ",
    "hrtimer: ",
    "workqueue: ",
];

/// What shows that a line is the kernel's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    /// Syslog, the journal or `/dev/kmsg` says so.
    Tag,
    /// It has one of dmesg's stamps.
    Stamp,
    /// It reads like one.
    Wording,
}

pub(super) struct Line<'a> {
    pub stamp: Stamp,
    /// Its clock time came with a zone.
    pub is_in_utc: bool,
    pub proof: Option<Proof>,
    pub host: Option<&'a str>,
    /// It can still start with a prefix that is not known.
    pub message: &'a str,
}

impl<'a> Line<'a> {
    fn bare(message: &'a str) -> Self {
        Self { stamp: Stamp::default(), is_in_utc: false, proof: None, host: None, message }
    }

    /// `previous` is the last clock time, which supplies a missing year.
    pub fn read(text: &'a str, previous: Option<WallClock>) -> Self {
        let mut line = Self::bare(text);
        if line.take_record_header().is_none() {
            line.take_tag(previous);
            line.take_dmesg_stamp();
        }
        let header = &text[..text.len() - line.message.len()];
        line.is_in_utc = line.stamp.clock.is_some() && time::states_zone(header);
        line.message = line.message.trim();
        if line.proof.is_none() && has_kernel_wording(line.message) {
            line.proof = Some(Proof::Wording);
        }
        line
    }

    /// Whether it is a person's sentence that quotes a driver's words. One that names the device
    /// too reports a fault as well as the log would.
    pub fn is_mention(&self) -> bool {
        const DRIVERS: [&str; 6] = ["NVRM", "SXid", "amdgpu", "nvidia", "mlx5_core", "AER"];
        if self.proof.is_some() {
            return false;
        }
        let text = self.message;
        let driver = DRIVERS.iter().filter_map(|word| text.find(word)).min().unwrap_or(0);
        let lead = text[driver..].find(':').map_or(text, |colon| &text[..driver + colon]);
        let words = text.split(|c: char| !c.is_ascii_hexdigit() && c != ':' && c != '.');
        crate::formats::paste::is_prose(lead)
            && !words.into_iter().any(|word| address(word.trim_matches([':', '.'])).is_some())
    }

    /// `6,1234,5678901,-;`: the priority, sequence number, microseconds and flags of `/dev/kmsg`.
    fn take_record_header(&mut self) -> Option<()> {
        let (header, message) = self.message.split_once(';')?;
        let mut fields = header.rsplit(' ').next()?.split(',');
        let mut number = || fields.next()?.parse::<u64>().ok();
        let (_priority, _sequence, micros) = (number()?, number()?, number()?);
        fields.next().filter(|flags| ["-", "c", "+"].contains(flags))?;
        self.stamp.uptime = Some(Duration::from_micros(micros));
        (self.proof, self.message) = (Some(Proof::Tag), message);
        Some(())
    }

    fn take_tag(&mut self, previous: Option<WallClock>) -> Option<()> {
        let text = self.message;
        let (header, message) = match text.strip_prefix("kernel: ") {
            Some(message) => ("", message),
            // The second form is that of RFC 5424.
            None => text.split_once(" kernel: ").or_else(|| text.split_once(" kernel - - - "))?,
        };
        if header.len() > LONGEST_HEADER {
            return None;
        }
        let mut stamped = Self::bare(header);
        stamped.take_dmesg_stamp();
        let clock = time::of_header(stamped.message, previous);
        // Prose has the word too. A header has a time, or is only a host's name.
        let words = stamped.message.split_ascii_whitespace();
        let is_long = words.clone().count() > 1;
        if is_long && clock.is_none() {
            words.filter_map(time::time_of_day).next()?;
        }
        // People also write `Linux kernel: 6.8.0`. Without a time, the message must prove itself.
        let is_timed = is_long || clock.is_some() || stamped.proof.is_some();
        self.host = hosts::of_header(stamped.message);
        self.stamp = Stamp { clock: clock.or(stamped.stamp.clock), ..stamped.stamp };
        let is_proven = is_timed || message.starts_with('[') || has_kernel_wording(message);
        (self.proof, self.message) = (is_proven.then_some(Proof::Tag), message);
        Some(())
    }

    fn take_dmesg_stamp(&mut self) {
        // After a tag, only the message itself can follow.
        let longest_prefix = if self.proof.is_some() { 0 } else { LONGEST_HEADER };
        let stamped = bracketed_stamp(self.message, longest_prefix)
            .or_else(|| iso_stamp(self.message, longest_prefix));
        let Some((stamp, message)) = stamped else {
            // `dmesg -x -t` prints `kern  :info  : ` and no time.
            if let Some(rest) = self.message.strip_prefix("kern  :") {
                self.message = rest.split_once(": ").map_or(rest, |(_level, message)| message);
                self.proof = Some(Proof::Tag);
            }
            return;
        };
        self.stamp.uptime = stamp.uptime.or(self.stamp.uptime);
        self.stamp.clock = stamp.clock.or(self.stamp.clock);
        self.proof = self.proof.or(Some(Proof::Stamp));
        self.message = message;
    }
}

fn bracketed_stamp(text: &str, longest_prefix: usize) -> Option<(Stamp, &str)> {
    for (start, _) in text.match_indices('[').take(4) {
        let (inside, message) = text[start + 1..].split_once(']')?;
        if start > longest_prefix || is_of_program(&text[..start]) {
            return None;
        }
        // `dmesg -d` adds the time since the last line, in angle brackets.
        let (inside, delta) = inside.split_once('<').unwrap_or((inside, ""));
        let (inside, delta) = (inside.trim(), delta.trim_end_matches('>').trim());
        let stamp = Stamp { uptime: time::seconds(inside), clock: time::ctime(inside) };
        if stamp != Stamp::default() || is_unread_stamp(inside) || time::seconds(delta).is_some() {
            return Some((stamp, message));
        }
    }
    None
}

/// Whether `prefix` has a tag such as `qemu[123]: `. That program may be quoting another kernel.
pub(super) fn is_of_program(prefix: &str) -> bool {
    let tag = prefix.split_once("]: ").and_then(|(before, _)| before.rsplit_once('['));
    tag.is_some_and(|(_, pid)| pid.parse::<u32>().is_ok())
}

/// The `+0.000123` and `Dec29 06:25` of `dmesg -H`, or `dmesg -T` in another language.
fn is_unread_stamp(inside: &str) -> bool {
    if let Some(delta) = inside.strip_prefix('+') {
        return time::seconds(delta.trim()).is_some();
    }
    let mut words = inside.split_ascii_whitespace().rev();
    match (words.next(), words.next(), words.count()) {
        (Some(time), Some(day), 0) => {
            time.len() == 5 && time.find(':') == Some(2) && day.starts_with(char::is_alphabetic)
        }
        (Some(year), Some(time), 3) => {
            year.parse::<u16>().is_ok() && time::time_of_day(time).is_some()
        }
        _ => false,
    }
}

/// Only dmesg puts a comma before six places of a second.
fn iso_stamp(text: &str, longest_prefix: usize) -> Option<(Stamp, &str)> {
    let comma = text.find(',').filter(|comma| *comma < LONGEST_HEADER)?;
    text.as_bytes().get(comma + ",123456".len()).filter(|sign| b"+-".contains(sign))?;
    let start = text[..comma].rfind(' ').map_or(0, |space| space + 1);
    let (word, message) = text[start..].split_once(' ').filter(|_| start <= longest_prefix)?;
    Some((Stamp { clock: Some(time::iso(word)?), uptime: None }, message))
}

fn has_kernel_wording(message: &str) -> bool {
    KERNEL_WORDS.iter().any(|start| message.starts_with(start))
        || message.starts_with(|c: char| c.is_ascii_lowercase())
            && message.split(' ').nth(1).is_some_and(|word| device_word(word).is_some())
        || message.contains(": port ") && message.contains(") entered ")
}

/// A device as the kernel names it before a message: `0000:3b:00.0:`.
pub(super) fn device_word(word: &str) -> Option<PciAddress> {
    address(word.strip_suffix(':')?)
}

/// An address with its domain. The length tells one from a time of day.
pub(super) fn address(word: &str) -> Option<PciAddress> {
    word.find(':').filter(|colon| *colon >= "0000".len())?;
    word.parse().ok().filter(|_| word.matches(':').count() == 2)
}
