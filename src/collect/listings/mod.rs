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
mod nccl;
mod nvidia_smi;
#[cfg(feature = "listings")]
mod recognise;
#[cfg(feature = "listings")]
mod rocm;

use std::sync::Arc;

use super::{Account, Bundle};
use crate::model::{Error, ErrorKind, ImportKind, ParseError, Warning, limits};
use crate::parse::paste;
use crate::parse::smi::{self, Output};

/// The text of one command's output, other than nvidia-smi's.
#[derive(Debug, Clone)]
#[cfg_attr(not(all(feature = "archive", feature = "listings")), allow(dead_code))]
pub(crate) struct Listing {
    pub kind: ImportKind,
    pub text: Arc<str>,
}

/// Saved output, both as a capture keeps it and as the join takes it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Saved {
    pub outputs: Vec<Output>,
    pub listings: Vec<Listing>,
    /// The bug report or sosreport that the first of them came in.
    pub bundle: Option<Bundle>,
    /// The sections that had to be left out.
    pub warnings: Vec<Warning>,
    accounts: Vec<Account>,
}

fn damaged(error: ParseError) -> Error {
    Error::new(ErrorKind::Damaged, error.to_string()).caused_by(error)
}

impl Saved {
    /// Every output in `text`, told apart by content. It is empty where `text` is something else.
    pub fn read(text: &str) -> Result<Self, Error> {
        let mut saved = Self::default();
        #[cfg(feature = "listings")]
        recognise::add(&mut saved, text)?;
        #[cfg(not(feature = "listings"))]
        saved.add_nvidia_smi(&paste::clean(text).map_err(damaged)?)?;
        Ok(saved)
    }

    fn add_nvidia_smi(&mut self, text: &str) -> Result<(), Error> {
        for output in smi::outputs(text).map_err(damaged)? {
            self.add_output(output);
        }
        Ok(())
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
            self.warnings
                .push(Warning::incomplete(format!("the saved {kind} output is left out: {error}")));
        }
    }

    /// Adds the files of one folder. Those that are no saved output are passed over.
    pub fn add_loose(&mut self, other: Result<Self, Error>) -> Result<(), Error> {
        match other {
            Ok(other) => return self.append(other),
            Err(error) if error.kind() == ErrorKind::UnknownFormat => {}
            Err(error) => {
                self.warnings.push(Warning::incomplete(format!("one file is left out: {error}")))
            }
        }
        Ok(())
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
        self.warnings.append(&mut other.warnings);
        self.accounts.append(&mut other.accounts);
        limits::IMPORTS.check(self.accounts.len())
    }

    pub fn accounts(&self) -> Vec<Account> {
        let mut accounts = self.accounts.clone();
        // A capture stores the two sorts apart, and must give the same answers.
        accounts.sort_by_key(|account| account.name == nvidia_smi::NAME);
        if let Some(first) = accounts.first_mut() {
            first.warnings.extend(self.warnings.iter().cloned());
        }
        accounts
    }
}
