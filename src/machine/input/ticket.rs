//! The files that someone sent about one machine, as one input in which each is accounted for.

use super::{Base, Opened};
use crate::formats::Saved;
use crate::model::{Error, ErrorKind, Input, Reason, limits};
use crate::source::file_name;

#[derive(Default)]
pub(super) struct Ticket {
    base: Base,
    /// What came with the base.
    own: Saved,
    others: Saved,
    /// Why the first file of a known kind could not be read.
    refusal: Option<Error>,
}

/// What file managers leave in a folder.
pub(super) fn is_litter(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with("._") || [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
}

impl Ticket {
    /// A ticket whose machine is a tree among its files.
    pub fn around(machine: Opened) -> Self {
        Self { base: machine.base, own: machine.saved, ..Self::default() }
    }

    pub fn add(&mut self, name: &str, opened: Result<Opened, Error>) -> Result<(), Error> {
        let Opened { base, saved } = match opened {
            Ok(opened) if !opened.is_blank() => opened,
            Ok(_) => {
                self.note(name, Input::unread("it is empty").harmless());
                return Ok(());
            }
            Err(error) => {
                self.add_unread(name, error);
                return Ok(());
            }
        };
        let saved = saved.named(name);
        if matches!(base, Base::None) {
            // A second bug report may be another machine's.
            let has_bundle = self.others.has_bundle();
            return self.others.append(if has_bundle { saved.beside_machine() } else { saved });
        }
        if !matches!(self.base, Base::None) {
            return Err(Error::new(
                ErrorKind::NoMachine,
                "holds several snapshots; name one of them, or use `gputopo fleet`",
            ));
        }
        (self.base, self.own) = (base, saved);
        Ok(())
    }

    /// Adds a file that lies beside a tree's `sys`. Tools that take snapshots leave notes there.
    pub fn add_from_root(
        &mut self,
        name: &str,
        opened: Result<Opened, Error>,
    ) -> Result<(), Error> {
        match opened {
            Ok(Opened { base: Base::None, .. }) => return self.add(name, opened),
            Ok(_) => self.note(name, Input::unread("it is a second snapshot").harmless()),
            Err(error) if error.kind() == ErrorKind::Damaged || error.is(Reason::LongLog) => {
                self.add_unread(name, error);
            }
            Err(error) => self.note(name, Input::unread(error).harmless()),
        }
        Ok(())
    }

    pub fn add_litter(&mut self, name: &str) {
        self.note(name, Input::unread("it is a file manager's own").harmless());
    }

    pub fn add_unread(&mut self, name: &str, error: Error) {
        if error.is_unrecognised() {
            return self.note(name, Input::unread("it is in no format that gputopo reads"));
        }
        self.note(name, Input::refused(&error));
        self.refusal.get_or_insert(error.context(name));
    }

    /// Says that there were too many files to look at them all.
    pub fn add_overflow(&mut self) {
        let limit = limits::LOOSE_FILES;
        self.others.inputs.push(Input::unread(format_args!("its other files are {limit}")));
        self.refusal = Some(limit.error().context("holds no machine's tree"));
    }

    fn note(&mut self, name: &str, mut input: Input) {
        input.place_in(name);
        self.others.inputs.push(input);
    }

    /// `nothing` is the error where no file is of any known kind.
    pub fn finish(self, nothing: Error) -> Result<Opened, Error> {
        let Self { base, mut own, others, refusal } = self;
        if !matches!(base, Base::None) {
            own.append(others.beside_machine())?;
            return Ok(Opened { base, saved: own });
        }
        if others.is_empty() {
            return Err(refusal.unwrap_or(nothing));
        }
        Ok(Opened { base, saved: others })
    }
}
