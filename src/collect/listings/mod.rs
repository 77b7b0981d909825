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
        let mut saved = Self::default();
        #[cfg(feature = "listings")]
        recognise::add(&mut saved, text)?;
        #[cfg(not(feature = "listings"))]
        saved.add_nvidia_smi(&paste::clean(text).map_err(damaged)?)?;
        if let Some(first) = saved.accounts.iter().find_map(|account| account.import.as_ref()) {
            let mut input = match saved.bundle {
                Some(_) => Input::read("bug-report"),
                None => Input::read(first.kind),
            };
            for reason in saved.accounts.iter().filter_map(|account| account.partial.as_ref()) {
                input.mark_partial(reason);
            }
            saved.inputs.insert(0, input);
        }
        Ok(saved)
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

    /// All of nvidia-smi's output, parsed.
    #[cfg(feature = "archive")]
    pub fn parsed_outputs(&self) -> Vec<Output> {
        let mut outputs = self.outputs.clone();
        for listing in self.listings.iter().filter(|listing| listing.kind == ImportKind::Query) {
            outputs.extend(nvidia_smi_outputs(&listing.text).unwrap_or_default());
        }
        outputs
    }

    pub fn add_output(&mut self, output: Output) {
        self.accounts.push(nvidia_smi::account(&output));
        self.outputs.push(output);
    }

    /// Adds a listing of a known kind, as one section of many: a fault costs it alone.
    pub fn add_section(&mut self, kind: ImportKind, text: &str) {
        let added = paste::clean(text).map_err(damaged).and_then(|text| match kind {
            ImportKind::Query => self.add_nvidia_smi(&text),
            #[cfg(feature = "listings")]
            _ => recognise::add_listing(self, kind, &text),
            #[cfg(not(feature = "listings"))]
            _ => Err(Error::incomplete("it needs the `listings` feature")),
        });
        if let Err(error) = added {
            self.inputs.push(Input::unread(error).of_kind(kind));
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
        limits::IMPORTS.check(self.accounts.len())
    }

    pub fn accounts(&self) -> Vec<Account> {
        let mut accounts = self.accounts.clone();
        // A capture stores the two sorts apart, and must give the same answers.
        accounts.sort_by_key(|account| account.name == nvidia_smi::NAME);
        if let Some(first) = accounts.first_mut() {
            first.warnings.extend(self.all_warnings());
        }
        accounts
    }
}
