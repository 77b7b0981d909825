//! Collectors for other tools' saved output.

#[cfg(feature = "listings")]
mod host;
#[cfg(feature = "listings")]
mod hwloc;
#[cfg(feature = "listings")]
mod kernel_log;
#[cfg(feature = "listings")]
mod lspci;
#[cfg(feature = "listings")]
pub(super) mod nccl;
mod nvidia_smi;
#[cfg(feature = "listings")]
mod recognise;
#[cfg(feature = "listings")]
mod rocm;
#[cfg(feature = "listings")]
mod stream;

use std::fmt::Display;
use std::sync::Arc;

use super::{Account, Bundle};
use crate::model::{Error, ErrorKind, ImportKind, Input, ParseError, Warning, limits};
use crate::parse::paste;
use crate::parse::smi::{self, Output};

/// Text that holds one tool's output. All of nvidia-smi's, XML included, is of kind `Query`.
#[derive(Debug, Clone)]
#[cfg_attr(not(all(feature = "archive", feature = "listings")), allow(dead_code))]
pub(crate) struct Listing {
    pub kind: ImportKind,
    pub text: Arc<str>,
}

/// Saved output, both as a capture keeps it and as the join takes it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Saved {
    /// nvidia-smi's output, as earlier releases stored it in captures.
    pub outputs: Vec<Output>,
    /// In the order given.
    pub listings: Vec<Listing>,
    /// The bug report or sosreport that the first of them came in.
    pub bundle: Option<Bundle>,
    /// How much of each file and section was understood.
    pub inputs: Vec<Input>,
    /// What a later release stored, and this one had to leave out.
    pub warnings: Vec<Warning>,
    accounts: Vec<Account>,
}

fn damaged(error: ParseError) -> Error {
    Error::new(ErrorKind::Damaged, error.to_string()).caused_by(error)
}

fn nvidia_smi_outputs(text: &str) -> Result<Vec<Output>, ParseError> {
    #[cfg(feature = "listings")]
    if let Some(("nvidia_smi_log", root)) = crate::parse::listings::xml::root(text) {
        return crate::parse::listings::smi_xml::parse(root);
    }
    smi::outputs(text)
}

impl Saved {
    /// Every output in `text`, told apart by content. It is empty where `text` is something else.
    pub fn read(text: &str) -> Result<Self, Error> {
        let text = paste::clean(text).map_err(damaged)?;
        let mut saved = Self::default();
        #[cfg(feature = "listings")]
        {
            if crate::parse::listings::bug_report::is_report(&text) {
                return stream::read(std::iter::once(Ok(text)));
            }
            recognise::add(&mut saved, &text)?;
        }
        #[cfg(not(feature = "listings"))]
        saved.add_nvidia_smi(&text)?;
        Ok(saved.accounted())
    }

    /// Whether text that holds `block` is a log or a bug report, for [`read_blocks`](Self::read_blocks).
    #[cfg(feature = "listings")]
    pub fn is_streamed(block: &str) -> bool {
        stream::is_streamed(block)
    }

    /// As [`read`](Self::read), for text that is too long to hold. Each block ends with a line.
    #[cfg(feature = "listings")]
    pub fn read_blocks(blocks: impl Iterator<Item = Result<String, Error>>) -> Result<Self, Error> {
        stream::read(blocks)
    }

    /// Enters all that it holds as one input, which is partial if any part is.
    fn accounted(mut self) -> Self {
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
    pub fn of_section(kind: ImportKind, text: &str) -> Self {
        match paste::clean(text) {
            Ok(text) => Self::of_clean_section(kind, &text),
            Err(error) => {
                let mut saved = Self::default();
                saved.leave_out(kind, error);
                saved
            }
        }
    }

    fn of_clean_section(kind: ImportKind, text: &str) -> Self {
        let mut saved = Self::default();
        #[cfg(feature = "listings")]
        if kind == ImportKind::KernelLog && !recognise::has_log(text) {
            saved.leave_out_unless_blank(kind, text);
            return saved;
        }
        match saved.add_of_kind(kind, text) {
            Err(error) => saved.leave_out(kind, error),
            Ok(()) if saved.is_empty() => saved.leave_out_unless_blank(kind, text),
            Ok(()) => {}
        }
        saved.accounted()
    }

    /// A command that printed nothing below its own name has nothing to hide.
    fn leave_out_unless_blank(&mut self, kind: ImportKind, text: &str) {
        let is_command = |line: &str| {
            let program = crate::source::file_name(line.split(' ').next().unwrap_or_default());
            ["lspci", "nvidia-smi", "numactl", "ibstat"].contains(&program)
        };
        if !text.lines().all(|line| line.trim().is_empty() || is_command(line)) {
            self.leave_out(kind, "it is not understood");
        }
    }

    /// Notes a section that was there, and was not read.
    pub fn leave_out(&mut self, kind: ImportKind, reason: impl Display) {
        let input = Input::unread(reason).of_kind(kind);
        // These show how a machine is laid out, and not how it fares.
        let is_layout = matches!(kind, ImportKind::Hwloc | ImportKind::Nccl | ImportKind::Numactl);
        self.inputs.push(if is_layout { input.harmless() } else { input });
    }

    /// Adds nothing where `text` holds no output of nvidia-smi.
    fn add_nvidia_smi(&mut self, text: &str) -> Result<(), Error> {
        let outputs = nvidia_smi_outputs(text).map_err(damaged)?;
        if !outputs.is_empty() {
            self.listings.push(Listing { kind: ImportKind::Query, text: text.into() });
            self.accounts.extend(outputs.iter().map(nvidia_smi::account));
        }
        Ok(())
    }

    pub fn add_output(&mut self, output: Output) {
        let account = nvidia_smi::account(&output);
        // The releases that stored records kept no list of inputs.
        if let Some(reason) = &account.partial {
            let mut input = Input::read(output.kind());
            input.mark_partial(reason);
            self.inputs.push(input);
        }
        self.accounts.push(account);
        self.outputs.push(output);
    }

    /// Adds a listing that a capture stored, as one of many: a fault costs it alone.
    pub fn add_section(&mut self, kind: ImportKind, text: &str) {
        let cleaned = paste::clean(text).map_err(damaged);
        if let Err(error) = cleaned.and_then(|text| self.add_of_kind(kind, &text)) {
            self.leave_out(kind, error);
        }
    }

    fn add_of_kind(&mut self, kind: ImportKind, text: &str) -> Result<(), Error> {
        match kind {
            ImportKind::Query => self.add_nvidia_smi(text),
            #[cfg(feature = "listings")]
            _ => recognise::add_listing(self, kind, text),
            #[cfg(not(feature = "listings"))]
            _ => Err(Error::incomplete("it needs the `listings` feature")),
        }
    }

    /// Names its inputs as the file `name`, or as members of the folder or archive of that name.
    pub fn named(mut self, name: &str) -> Self {
        for input in &mut self.inputs {
            input.place_in(name);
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
        self.accounts.is_empty()
    }

    /// Whether any of it came in a bug report or a sosreport.
    pub fn has_bundle(&self) -> bool {
        self.accounts.iter().any(|account| account.bundle.is_some())
    }

    /// How many bytes of text it holds.
    pub fn retained(&self) -> usize {
        self.listings.iter().map(|listing| listing.text.len()).sum()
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
        self
    }

    /// The bundle that the machine's files came in.
    pub fn bundle_of_files(&self) -> Option<Bundle> {
        self.bundle.filter(|bundle| *bundle == Bundle::Own)
    }

    pub fn append(&mut self, mut other: Self) -> Result<(), Error> {
        if self.is_empty() {
            self.bundle = self.bundle.or(other.bundle);
        }
        self.outputs.append(&mut other.outputs);
        self.listings.append(&mut other.listings);
        self.inputs.append(&mut other.inputs);
        self.warnings.append(&mut other.warnings);
        self.accounts.append(&mut other.accounts);
        limits::RETAINED.check(self.retained())?;
        limits::IMPORTS.check(self.accounts.len())
    }

    pub fn accounts(&self) -> Vec<Account> {
        let mut accounts = self.accounts.clone();
        if let Some(first) = accounts.first_mut() {
            first.warnings.extend(self.all_warnings());
        }
        accounts
    }
}
