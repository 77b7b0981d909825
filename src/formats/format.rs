//! What each format must say of itself.

// Most formats need the `listings` feature, and only captures are cut and redacted.
#![cfg_attr(not(all(feature = "archive", feature = "listings")), allow(dead_code))]

use std::borrow::Cow;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use crate::evidence::{Account, Coverage, IfNoGpu};
use crate::model::{Basis, Error, ImportKind, Warning};
use crate::redact::Redactor;

/// One kind of saved output. Each `text` has been [cleaned](super::paste::clean), and may hold
/// prose, prompts and other tools' output too.
///
/// [`cut`](Self::cut) and [`redact`](Self::redact) have no default, and a capture stores nothing
/// but what they return.
pub(crate) trait Format: Debug + Sync + RefUnwindSafe {
    /// What a capture stores it as, and what its accounts are of unless they say otherwise.
    fn kind(&self) -> ImportKind;

    /// Where to look for it.
    fn spots(&self) -> &'static [Spot];

    /// What `text` says, with [`Account::partial`] set where it is not whole. It is empty where
    /// `text` is something else.
    fn read(&self, text: &str) -> Result<Vec<Account>, Error>;

    /// The tool's own words, which must read as `text` does. Nothing of any process is kept
    /// unless `processes` is set.
    fn cut(&self, text: &str, processes: bool) -> String;

    /// Text that has been cut, with a stand-in for each identity, and without any unknown field.
    fn redact(&self, text: &str, redactor: &mut Redactor) -> String;

    /// `text` without a last line that is cut short, which a capture would store as a whole one.
    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.into()
    }

    /// Refuses `texts`, which are blocks of one ticket, where they are plainly of several machines.
    fn require_one_machine(&self, _texts: &[&str]) -> Result<(), Error> {
        Ok(())
    }

    /// What to say when [`cut`](Self::cut) leaves out a whole output for being all processes.
    fn warning_without_processes(&self, _text: &str) -> Option<Warning> {
        None
    }

    /// Whether it takes root to make `text`, which has been cut.
    fn is_privileged(&self, _text: &str) -> bool {
        false
    }

    /// False where it shows only how a machine is laid out, so that to lose it hides no fault.
    fn can_show_faults(&self) -> bool {
        true
    }

    /// Whether its output in `text` has tables that another [`Spot::GpuTables`] would misread.
    fn has_gpu_tables(&self, _text: &str) -> bool {
        true
    }

    /// The program's name, which a bundle may print above its output.
    fn program(&self) -> Option<&'static str> {
        None
    }
}

/// Where a format is found in what people send.
pub(crate) enum Spot {
    /// Anywhere in plain text.
    Text,
    /// The same, for tools whose tables are all headed `GPU0 GPU1`. Only the first of these
    /// formats that [has such tables](Format::has_gpu_tables) in a text is read.
    GpuTables,
    /// In an XML document with this root element.
    Xml(&'static str),
    /// In lines that lie among any others, and may be too many to hold.
    Log(Log),
    /// The same, where the lines name their hosts, whatever a launcher has put before them.
    JobLog(JobLog),
    /// In a report whose sections are in other formats, and which may be too long to hold.
    Bundle(Bundle),
}

pub(crate) struct Log {
    /// Whether a text, or a part of one, holds such a log.
    pub is_in: fn(&str) -> bool,
    pub digest: fn() -> Box<dyn LogDigest>,
}

/// Takes a log line by line, and keeps a bounded text that reads as the whole does.
pub(crate) trait LogDigest {
    fn push(&mut self, line: &str);
    fn finish(self: Box<Self>) -> String;
}

pub(crate) struct JobLog {
    /// Whether a text, or a part of one, may hold such a log.
    pub is_in: fn(&str) -> bool,
    pub digest: fn() -> Box<dyn JobDigest>,
}

/// Takes a job's output line by line, and keeps a bounded text for each host.
pub(crate) trait JobDigest {
    /// `line` has its end, unless it is cut off. `sender` is a launcher's label for it. Returns
    /// false for a line that may be another tool's.
    fn push(&mut self, line: &str, sender: Option<&str>) -> bool;
    fn finish(self: Box<Self>) -> Vec<HostLog>;
}

pub(crate) struct HostLog {
    /// It is empty where the lines have lost the name.
    pub host: String,
    /// The labels of its lines, such as the tasks of `srun -l`.
    pub senders: std::collections::BTreeSet<String>,
    pub text: String,
    /// Why that is not all that the host printed.
    pub partial: Option<String>,
}

pub(crate) struct Bundle {
    /// Its kind among the inputs.
    pub kind: &'static str,
    /// What messages call it.
    pub name: &'static str,
    /// Whether one begins near the start of a text.
    pub begins_in: fn(&str) -> bool,
    pub splitter: fn() -> Box<dyn Splitter>,
}

/// Takes a bundle line by line, and keeps the sections that can be read.
pub(crate) trait Splitter {
    /// Returns false for a line that is no part of the bundle.
    fn push(&mut self, line: &str) -> Result<bool, Error>;
    /// Whether its last line has been seen.
    fn has_ended(&self) -> bool;
    fn finish(self: Box<Self>) -> Result<Vec<Section>, Error>;
}

/// One part of a bundle.
#[derive(PartialEq)]
pub(crate) struct Section {
    /// The [kind](Format::kind) of the format that it should be in.
    pub kind: ImportKind,
    pub text: String,
}

/// An account that cannot show a GPU.
pub(super) fn beside_gpus(name: &'static str) -> Account {
    let warning = Warning::incomplete(format!(
        "{name} cannot show GPUs; ask for `sudo lspci -nnvvv` or `gputopo capture`"
    ));
    Account {
        if_no_gpu: IfNoGpu::CannotShow(warning),
        ..Account::new(Basis::Imported, Coverage::Addressed, name)
    }
}
