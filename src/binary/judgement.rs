//! One verdict for the files of a wheel or a folder.

use super::{Binary, pytorch};
use crate::doctor::{self, Program};
use crate::model::{Software, join};
use crate::target::{self, Cause, CauseKind, Targets, Verdict};

/// Whether a file, a wheel or a folder runs, and the part that each of its files has in that.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement {
    /// That of the files which decide.
    pub verdict: Verdict,
    /// One entry for each file, in the order given.
    pub files: Vec<FileVerdict>,
}

/// One file of a [`Judgement`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileVerdict {
    /// Whether it counts.
    pub standing: Standing,
    /// As from [`Binary::judge`], but none for a file that is for another vendor's GPUs.
    pub verdict: Option<Verdict>,
}

/// Whether a file counts towards a [`Judgement`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// If it fails, the whole does.
    Decides,
    /// Another file is loaded in its place.
    Alternative,
    /// Only some jobs use it, or only some GPUs, as with flash attention.
    Optional,
}

/// Judges what [`open`](super::open) or [`read`](super::read) gave, as one build.
/// `docs/builds.md` says which files decide.
///
/// ```
/// use gputopo::{Machine, View, binary, target};
///
/// let targets = target::targets(&Machine::example("v100")?.topology()?, &View::default())?;
/// let files = binary::open("testdata/binaries")?;
/// assert_eq!(binary::judge(&files, &targets).verdict.runs, Some(false));
/// # Ok::<(), gputopo::Error>(())
/// ```
pub fn judge(files: &[Binary], targets: &Targets) -> Judgement {
    let is_ours = |file: &Binary| targets.gpus.iter().any(|gpu| file.is_for(gpu.arch.vendor()));
    let has_ours = files.iter().any(is_ours);
    let verdicts: Vec<_> = files.iter().map(|file| file.judge(targets)).collect();
    let mut running = Vec::new();
    for (file, verdict) in files.iter().zip(&verdicts) {
        if verdict.as_ref().is_some_and(|verdict| verdict.runs == Some(true)) {
            running.push(file);
        }
    }
    let torches: Vec<_> = files.iter().filter(|file| file.is_pytorch()).collect();
    let has_our_torch = torches.iter().any(|file| is_ours(file));

    let mut judged = Vec::new();
    for (file, verdict) in files.iter().zip(verdicts) {
        let has_rival = if file.is_pytorch() { has_our_torch } else { has_ours };
        if has_rival && !is_ours(file) && !file.containers.is_empty() && !file.has_code_elsewhere {
            judged.push(FileVerdict { standing: Standing::Alternative, verdict: None });
            continue;
        }
        let failure = verdict.as_ref().filter(|verdict| verdict.runs != Some(true));
        let is_replaced_by = |other: &&Binary| {
            other.stands_in_for(file)
                && (failure.is_some() || !file.is_data_file && other.cuda() < file.cuda())
        };
        let standing = if file.is_pytorch() || torches.iter().any(|torch| needs(torch, file)) {
            Standing::Decides
        } else if verdict.is_some() && running.iter().any(is_replaced_by) {
            Standing::Alternative
        } else if !torches.is_empty()
            || failure.is_some_and(|failure| is_specialised(file, failure, &running, targets))
        {
            Standing::Optional
        } else {
            Standing::Decides
        };
        judged.push(FileVerdict { standing, verdict });
    }
    Judgement { verdict: conclude(files, &judged, targets), files: judged }
}

impl doctor::Options {
    /// A build that the job runs, as [`open`](super::open) gave its files. Each one is judged.
    ///
    /// ```
    /// let files = gputopo::binary::open("testdata/binaries")?;
    /// let options = gputopo::doctor::Options::default().binary(files);
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    #[must_use]
    pub fn binary(self, files: Vec<Binary>) -> Self {
        self.program(files)
    }
}

impl Program for Vec<Binary> {
    fn judge(&self, targets: &Targets, _: Option<&Software>) -> Verdict {
        judge(self, targets).verdict
    }

    fn is_pytorch(&self) -> bool {
        self.iter().any(Binary::is_pytorch)
    }
}

/// One environment can hold CUDA 12's libraries beside CUDA 13's.
fn needs(torch: &Binary, file: &Binary) -> bool {
    let major = |file: &Binary| file.cuda().map(|cuda| cuda.major);
    pytorch::is_needed(file.name()) && (file.unread.is_some() || major(file) == major(torch))
}

/// Whether `file` holds kernels that its package keeps for other GPUs, and does not launch here.
fn is_specialised(
    file: &Binary,
    failure: &Verdict,
    running: &[&Binary],
    targets: &Targets,
) -> bool {
    let Some(build) = file.build() else { return false };
    if build.is_for_single_chips() {
        return !running.is_empty();
    }
    let is_wider = |other: &&Binary| other.build().is_some_and(|own| own.is_wider_than(&build));
    let is_failing = |gpu: &&target::Target| {
        failure.gpus.iter().any(|own| own.label == gpu.label && own.runs != Some(true))
    };
    running.iter().any(is_wider)
        && targets.gpus.iter().filter(is_failing).all(|gpu| build.may_leave_out(gpu.runs_as))
}

fn conclude(files: &[Binary], judged: &[FileVerdict], targets: &Targets) -> Verdict {
    let mut verdicts = Vec::new();
    let (mut failing, mut unread) = (Vec::new(), Vec::new());
    for (file, FileVerdict { standing, verdict }) in files.iter().zip(judged) {
        match standing {
            Standing::Decides => {
                verdicts.push(named(file, verdict.clone().unwrap_or_else(|| doubt(file, targets))));
            }
            Standing::Optional if file.unread.is_some() => unread.push(file.name()),
            Standing::Optional if verdict.as_ref().is_some_and(|own| own.runs == Some(false)) => {
                failing.push(file.name());
            }
            Standing::Optional | Standing::Alternative => {}
        }
    }
    // Of each kind of cause the first is kept, which should be a sure one.
    verdicts.sort_by_key(|verdict| verdict.runs != Some(false));
    let whole = verdicts.into_iter().reduce(Verdict::and);
    let mut whole = whole.unwrap_or_else(|| doubt(&Binary::default(), targets));
    for gpu in whole.gpus.iter_mut().filter(|gpu| gpu.runs == Some(true)) {
        if !failing.is_empty() {
            let names = first_few(&failing);
            gpu.notes.push(format!("what uses {names} will not run here; most jobs do without"));
        }
        if !unread.is_empty() {
            gpu.notes.push(format!("{} could not be read", first_few(&unread)));
        }
    }
    whole
}

/// `verdict`, with causes that say which member they are about.
fn named(file: &Binary, mut verdict: Verdict) -> Verdict {
    let Some(member) = file.member() else { return verdict };
    for gpu in &mut verdict.gpus {
        for cause in &mut gpu.causes {
            cause.message = format!("{member}: {}", cause.message);
        }
        // Nearly every library has a count of its fatbins to give.
        if !file.is_pytorch() {
            gpu.notes.retain(|note| !note.contains("fatbins"));
        }
    }
    verdict
}

/// The verdict on a file that [`Binary::judge`] has none for.
fn doubt(file: &Binary, targets: &Targets) -> Verdict {
    let (message, remedy) = if let Some(cause) = file.unread() {
        (format!("it was not read: {cause}"), "install it again, or give its own path")
    } else if file.has_code_elsewhere {
        ("its GPU code is kept in other files (.kpack)".into(), "give its targets as a list")
    } else if file.containers.is_empty() {
        let message = "no GPU code was found; it may compile its kernels when it runs, or load \
                       them from other files";
        (message.into(), "give the folder that holds its libraries")
    } else {
        ("it has targets that gputopo does not know".into(), "upgrade gputopo")
    };
    targets.doubt(Cause { kind: CauseKind::Unread, message, remedy: remedy.into() })
}

fn first_few(names: &[&str]) -> String {
    const NAMED: usize = 3;
    let first = join(names.iter().take(NAMED), ", ");
    match names.len().saturating_sub(NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
