//! The saved output of one machine, and how much of each input was understood.

use std::fmt::Display;
use std::sync::Arc;

use super::format::{Format, Spot};
use super::{FORMATS, HostOutput, Hosts, paste};
use crate::evidence::{Account, Bundle, device_numbers};
use crate::model::{Error, Import, ImportKind, Input, Warning, limits};

/// Text in which a format was found, as it was given.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "archive"), allow(dead_code))]
pub(crate) struct Listing {
    pub format: &'static dyn Format,
    pub text: Arc<str>,
}

/// Saved output, both as a capture keeps it and as the join takes it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Saved {
    /// In the order given.
    pub listings: Vec<Listing>,
    /// The bug report or sosreport that the first of them came in.
    pub bundle: Option<Bundle>,
    /// How much of each file and section was understood.
    pub inputs: Vec<Input>,
    /// What a later release stored, and this one had to leave out.
    pub warnings: Vec<Warning>,
    /// What is of a named host, which may or may not be the machine in question.
    pub hosts: Hosts,
    accounts: Vec<Account>,
}

/// The format that a bundle's section or a stored listing is in.
fn format_of(kind: ImportKind) -> Result<&'static dyn Format, Error> {
    let format = FORMATS.iter().copied().find(|format| format.kind() == kind);
    format.ok_or_else(|| Error::incomplete("it needs the `listings` feature"))
}

impl Saved {
    /// Returns false, and adds nothing, where `text` holds no output in that format.
    pub(super) fn add(&mut self, format: &'static dyn Format, text: &str) -> Result<bool, Error> {
        let text = format.without_cut_line(text);
        let accounts = format.read(&text)?;
        if accounts.is_empty() {
            return Ok(false);
        }
        self.listings.push(Listing { format, text: text.into() });
        for mut account in accounts {
            account.import.get_or_insert(Import { kind: format.kind(), timestamp: None });
            self.accounts.push(account);
        }
        Ok(true)
    }

    /// Adds one listing of many: a fault costs it alone.
    pub fn add_or_leave_out(&mut self, format: &'static dyn Format, text: &str) {
        if let Err(error) = self.add(format, text) {
            self.leave_out(format.kind(), error);
        }
    }

    /// Adds a listing that a capture stored.
    pub fn add_stored(&mut self, kind: ImportKind, text: &str) {
        match (format_of(kind), paste::clean(text)) {
            (Ok(format), Ok(text)) => self.add_or_leave_out(format, &text),
            (Err(error), _) => self.leave_out(kind, error),
            (_, Err(error)) => self.leave_out(kind, error),
        }
    }

    /// Enters all that it holds as one input, which is partial if any part is.
    pub(super) fn accounted(mut self) -> Self {
        let Some(first) = self.accounts.iter().find_map(|account| account.import.as_ref()) else {
            return self;
        };
        let mut input = Input::read(first.kind);
        for reason in self.accounts.iter().filter_map(|account| account.partial.as_ref()) {
            input.mark_partial(reason);
        }
        self.inputs.insert(0, input);
        self
    }

    /// One section of a sosreport, where what it should hold is known.
    pub(super) fn of_section(kind: ImportKind, text: &str) -> Self {
        match paste::clean(text) {
            Ok(text) => Self::of_clean_section(kind, &text),
            Err(error) => {
                let mut saved = Self::default();
                saved.leave_out(kind, error);
                saved
            }
        }
    }

    pub(super) fn of_clean_section(kind: ImportKind, text: &str) -> Self {
        let mut saved = Self::default();
        // Any text reads as a log without faults, so it must first be shown to be one.
        let rules_out = |spot: &Spot| matches!(spot, Spot::Log(log) if !(log.is_in)(text));
        let added = format_of(kind).and_then(|format| {
            Ok(!format.spots().iter().any(rules_out) && saved.add(format, text)?)
        });
        match added {
            Ok(true) => {}
            Ok(false) => saved.leave_out_unless_blank(kind, text),
            Err(error) => saved.leave_out(kind, error),
        }
        saved.accounted()
    }

    /// A command that printed nothing below its own name has nothing to hide.
    fn leave_out_unless_blank(&mut self, kind: ImportKind, text: &str) {
        let is_command = |line: &str| {
            let program = crate::source::file_name(line.split(' ').next().unwrap_or_default());
            FORMATS.iter().any(|format| format.program() == Some(program))
        };
        if !text.lines().all(|line| line.trim().is_empty() || is_command(line)) {
            self.leave_out(kind, "it is not understood");
        }
    }

    /// Notes a section that was there, and was not read.
    pub(super) fn leave_out(&mut self, kind: ImportKind, reason: impl Display) {
        let input = Input::unread(reason).of_kind(kind);
        let is_harmless = format_of(kind).is_ok_and(|format| !format.can_show_faults());
        self.inputs.push(if is_harmless { input.harmless() } else { input });
    }

    /// Names its inputs as the file `name`, or as members of the folder or archive of that name.
    pub fn named(mut self, name: &str) -> Self {
        for input in &mut self.inputs {
            input.place_in(name);
        }
        for host in self.hosts.values_mut() {
            host.saved = std::mem::take(&mut host.saved).named(name);
        }
        self
    }

    /// What a capture must remember of its inputs: those that were not read whole.
    #[cfg(feature = "archive")]
    pub fn stored_inputs(&self, redact: bool) -> Vec<Input> {
        let mut stored = Vec::new();
        for input in self.inputs.iter().filter(|input| input.warning().is_some()) {
            stored.push(if redact { input.clone().redacted() } else { input.clone() });
        }
        stored
    }

    /// What was left out, as the commands that do not judge health say it.
    pub fn all_warnings(&self) -> Vec<Warning> {
        self.warnings.iter().cloned().chain(self.inputs.iter().filter_map(Input::warning)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.accounts.is_empty() && self.hosts.is_empty()
    }

    /// Whether any of it came in a bug report or a sosreport.
    pub fn has_bundle(&self) -> bool {
        self.accounts.iter().any(|account| account.bundle.is_some())
    }

    /// How many bytes of text it holds.
    pub fn retained(&self) -> usize {
        let own = self.listings.iter().map(|listing| listing.text.len());
        own.chain(self.hosts.values().map(HostOutput::retained)).sum()
    }

    /// Marks all that it holds so far as of one machine.
    pub fn bundled(mut self) -> Self {
        self.bundle = Some(Bundle::Own);
        for account in &mut self.accounts {
            account.bundle = Some(Bundle::Own);
        }
        self
    }

    /// Marks any bundle that it holds as one given beside the machine.
    pub fn beside_machine(mut self) -> Self {
        self.bundle = self.bundle.and(Some(Bundle::Added));
        for account in &mut self.accounts {
            account.bundle = account.bundle.and(Some(Bundle::Added));
        }
        for host in self.hosts.values_mut() {
            host.saved = std::mem::take(&mut host.saved).beside_machine();
        }
        self
    }

    /// The bundle that the machine's files came in.
    pub fn bundle_of_files(&self) -> Option<Bundle> {
        self.bundle.filter(|bundle| *bundle == Bundle::Own)
    }

    pub(super) fn add_host(&mut self, name: &str, output: HostOutput) -> Result<(), Error> {
        self.hosts.entry(name.into()).or_default().append(output)?;
        limits::TASKS.check(self.hosts.len())
    }

    pub fn append(&mut self, mut other: Self) -> Result<(), Error> {
        if self.is_empty() {
            self.bundle = self.bundle.or(other.bundle);
        }
        self.listings.append(&mut other.listings);
        self.inputs.append(&mut other.inputs);
        self.warnings.append(&mut other.warnings);
        self.accounts.append(&mut other.accounts);
        for (name, output) in other.hosts {
            self.add_host(&name, output)?;
        }
        limits::RETAINED.check(self.retained())?;
        limits::IMPORTS.check(self.accounts.len())
    }

    pub fn accounts(&self) -> Vec<Account> {
        let mut accounts = self.accounts.clone();
        device_numbers::resolve(&mut accounts);
        if let Some(first) = accounts.first_mut() {
            first.warnings.extend(self.all_warnings());
        }
        accounts
    }
}
