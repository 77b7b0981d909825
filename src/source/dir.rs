//! The handle that discovery reads through.

use std::fmt::Display;
use std::str::FromStr;

use super::allow::Access;
use super::reader::device_of;
use super::{DirEntry, Entry, Fault, Kind, Reader, file_name};
use crate::model::{ParseError, PciAddress, Reading, Unknown, Warning, WarningKind};

/// A resolved directory, or the reason that there is none, which its files then share.
#[derive(Clone)]
pub(crate) struct Dir<'r> {
    reader: &'r Reader<'r>,
    path: Reading<String>,
    /// Failures that are ordinary here, and so raise no warning.
    expected: &'static [Unknown],
}

impl<'r> Dir<'r> {
    pub(super) fn root(reader: &'r Reader<'r>) -> Self {
        Self { reader, path: Ok(String::new()), expected: &[] }
    }

    pub fn path(&self) -> Reading<&str> {
        self.path.as_deref().map_err(|reason| *reason)
    }

    pub fn exists(&self) -> bool {
        self.path.is_ok()
    }

    /// The PCI function that it is, or is below.
    pub fn pci_address(&self) -> Option<PciAddress> {
        device_of(self.path().ok()?)
    }

    pub fn dir(&self, relative: &str) -> Self {
        let found = self.resolve(relative);
        let path = found.and_then(
            |(path, kind)| if kind == Kind::Dir { Ok(path) } else { Err(Unknown::Absent) },
        );
        Self { path, ..*self }
    }

    /// This directory if it exists, else `other`.
    pub fn or(self, other: impl FnOnce() -> Self) -> Self {
        if self.path == Err(Unknown::Absent) { other() } else { self }
    }

    pub fn expecting(&self, expected: &'static [Unknown]) -> Self {
        Self { expected, ..self.clone() }
    }

    /// The same directory, or one whose every file is unknown for `reason`.
    pub fn unless(&self, skip: bool, reason: Unknown) -> Self {
        if skip { Self { path: Err(reason), ..*self } } else { self.clone() }
    }

    /// Lists it once, which is cheaper than looking up several files in it.
    pub fn prefetch(&self) {
        if let Ok(path) = self.path()
            && !self.reader.is_in_memory()
        {
            drop(self.reader.list(path));
        }
    }

    /// The entries that `accept` knows, with their names, sorted by what it made of them.
    pub fn entries<T: Ord>(&self, accept: impl Fn(&str) -> Option<T>) -> Reading<Vec<(T, String)>> {
        let dir = self.path()?;
        let listing = self.reader.list(dir).map_err(|fault| self.report(dir, fault))?;
        let mut found = Vec::new();
        for DirEntry { name, kind } in listing.iter() {
            if let Some(key) = accept(name) {
                if self.reader.is_recording() {
                    self.reader.record_presence(&self.child(name), *kind);
                }
                found.push((key, name.clone()));
            }
        }
        found.sort();
        found.dedup_by(|a, b| a.0 == b.0);
        Ok(found)
    }

    /// The entries named `prefix` and a number, in numeric order.
    pub fn numbered<T: FromStr + Ord>(&self, prefix: &str) -> Reading<Vec<(T, String)>> {
        let digits = |name: &str| name.bytes().all(|byte| byte.is_ascii_digit());
        self.entries(|name| name.strip_prefix(prefix).filter(|rest| digits(rest))?.parse().ok())
    }

    /// The names of all entries.
    pub fn names(&self) -> Reading<Vec<String>> {
        let visible = |name: &str| (!name.starts_with('.')).then(|| name.to_owned());
        Ok(self.entries(visible)?.into_iter().map(|(name, _)| name).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.entry(name).inspect(|(path, kind)| self.reader.record_presence(path, *kind)).is_ok()
    }

    pub fn may_open(&self, name: &str) -> bool {
        self.path().is_ok_and(|dir| self.reader.may_open(&format!("{dir}/{name}")))
    }

    /// The text of the link `name`. Its target need not exist.
    pub fn link(&self, name: &str) -> Reading<String> {
        match self.entry(name)? {
            (path, Kind::Link) => {
                self.reader.link(&path).map_err(|fault| self.report(&path, fault))
            }
            (path, kind) => {
                // An archive made with links followed: it was there, and its target is lost.
                self.reader.record_presence(&path, kind);
                Err(Unknown::Malformed)
            }
        }
    }

    /// The name and target of each link whose target is `wanted`. A capture keeps no others.
    pub fn links_to(&self, wanted: impl Fn(&str) -> bool) -> Reading<Vec<(String, String)>> {
        let dir = self.path()?;
        let listing = self.reader.list(dir).map_err(|fault| self.report(dir, fault))?;
        let mut found = Vec::new();
        for DirEntry { name, .. } in listing.iter().filter(|entry| entry.kind == Kind::Link) {
            let path = self.child(name);
            match self.reader.peek_link(&path) {
                Ok(target) if wanted(&target) => {
                    self.reader.record(&path, || Entry::Link(target.clone()));
                    found.push((name.clone(), target));
                }
                Err(fault) if fault.unknown() == Unknown::Denied => {
                    return Err(self.report(dir, self.reader.record_fault(dir, fault)));
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// The last part of the target of the link `name`.
    pub fn link_name(&self, name: &str) -> Reading<String> {
        self.link(name).map(|target| file_name(target.trim_end_matches('/')).to_owned())
    }

    /// A binary file, parsed.
    pub fn decode<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&[u8]) -> Result<T, ParseError>,
    ) -> Reading<T> {
        let (path, kind) = self.resolve_file(name)?;
        let bytes =
            self.reader.read(&path, kind).map_err(|fault| self.report(&self.child(name), fault))?;
        parse(&bytes).map_err(|error| self.malformed(name, error))
    }

    /// A text file, trimmed and parsed.
    pub fn parse<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Reading<T> {
        self.decode(name, |bytes| {
            parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim())
        })
    }

    /// A text file that holds one value.
    pub fn value<T: FromStr<Err = ParseError>>(&self, name: &str) -> Reading<T> {
        self.parse(name, str::parse)
    }

    /// The file `name` as it is now. Live, that is a new read, which a capture keeps as `saved_as`.
    pub fn sample_again<T>(
        &self,
        name: &str,
        saved_as: &str,
        parse: impl FnOnce(&[u8]) -> Result<T, ParseError>,
    ) -> Reading<T> {
        if !self.reader.is_live() {
            return self.decode(saved_as, parse);
        }
        let bytes = self.reread(name)?;
        self.reader.record(&format!("{}/{saved_as}", self.path()?), || Entry::File(bytes.clone()));
        parse(&bytes).map_err(|error| self.malformed(name, error))
    }

    /// The bytes of `name`, even if a capture has read them before.
    pub fn reread(&self, name: &str) -> Reading<Vec<u8>> {
        let (path, kind) = self.resolve_file(name)?;
        self.reader.read_afresh(&path, kind).map_err(|fault| self.report(&path, fault))
    }

    /// Drops all that the scan has learned below this directory, to read it again.
    pub fn forget(&self) {
        if let Ok(path) = self.path() {
            self.reader.forget(path);
        }
    }

    /// Warns that the entry `name` is garbled.
    pub fn malformed(&self, name: &str, message: impl Display) -> Unknown {
        if !self.expected.contains(&Unknown::Malformed) {
            self.warn(WarningKind::Malformed, name, message);
        }
        Unknown::Malformed
    }

    pub fn warn(&self, kind: WarningKind, name: &str, message: impl Display) {
        let path = self.child(name);
        self.reader.warn(Warning::new(kind, message).at(&path).about(device_of(&path)));
    }

    fn child(&self, relative: &str) -> String {
        [self.path().unwrap_or_default(), "/", relative.trim_start_matches('/')].concat()
    }

    fn entry(&self, name: &str) -> Reading<(String, Kind)> {
        let path = [self.path()?, "/", name].concat();
        let kind = self.reader.kind(&path).map_err(|fault| self.report(&path, fault))?;
        Ok((path, kind))
    }

    fn resolve_file(&self, name: &str) -> Reading<(String, Kind)> {
        debug_assert!(
            self.path.is_err() || Access::of(&self.child(name)).is_some(),
            "{name} is not on the allow-list"
        );
        self.resolve(name)
    }

    fn resolve(&self, relative: &str) -> Reading<(String, Kind)> {
        let dir = self.path()?;
        self.reader
            .resolve(dir, relative)
            .map_err(|fault| self.report(&self.child(relative), fault))
    }

    fn report(&self, path: &str, fault: Fault) -> Unknown {
        if let Some(kind) = fault.warning_kind()
            && (kind == WarningKind::Limit || !self.expected.contains(&fault.unknown()))
        {
            self.reader.warn(Warning::new(kind, fault).at(path).about(device_of(path)));
        }
        fault.unknown()
    }
}
