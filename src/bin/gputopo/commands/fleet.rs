use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gputopo::compare::{self, Group};
use gputopo::export::report::{Fleet, Unreadable};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, BOLD, count, paint};

/// Of the largest group, only this many members are named.
const NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Snapshots, or folders that hold them at any depth
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.refuse_source()?;
        let mut unreadable = Vec::new();
        let mut paths: Vec<_> =
            self.paths.iter().flat_map(|root| snapshots(root, &mut unreadable)).collect();
        paths.sort_unstable();
        paths.dedup();
        if paths.is_empty() && unreadable.is_empty() {
            return Err("there is no snapshot in the folders given".into());
        }

        let (fleet, progress) = (
            Mutex::new(compare::Fleet::default()),
            indicatif::ProgressBar::new(paths.len() as u64),
        );
        let add = |path: &PathBuf| {
            let topology = session.snapshot(path).map_err(|error| Unreadable::new(path, &*error));
            progress.inc(1);
            topology
                .map(|topology| {
                    fleet
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .add(path.to_string_lossy(), &topology)
                })
                .err()
        };
        unreadable.par_extend(paths.par_iter().filter_map(add));
        progress.finish_and_clear();

        let fleet = Fleet::of(fleet.into_inner()?, unreadable);
        session.answer(&fleet, render)?;
        Ok(match (fleet.groups.len(), fleet.unreadable.len()) {
            (0, _) => Status::CouldNotTell,
            (1, 0) => Status::Answered,
            _ => Status::Findings,
        })
    }
}

/// The files below `root`, and the folders that are unpacked snapshots. Dot files are left alone.
fn snapshots(root: &Path, unreadable: &mut Vec<Unreadable>) -> Vec<PathBuf> {
    let mut walk =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(
            |entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."),
        );
    let mut found = Vec::new();
    while let Some(entry) = walk.next() {
        match entry {
            Err(error) => unreadable.push(Unreadable::new(
                error.path().unwrap_or(root),
                error.io_error().map_or(&error as &dyn std::fmt::Display, |cause| cause),
            )),
            Ok(entry) if entry.file_type().is_dir() => {
                if gputopo::Machine::is_snapshot_directory(entry.path()) {
                    walk.skip_current_dir();
                    found.push(entry.into_path());
                } else if entry.depth() > 0
                    && entry.path().read_dir().is_ok_and(|mut entries| entries.next().is_none())
                {
                    // A node whose capture failed leaves one.
                    unreadable.push(Unreadable::new(entry.path(), "the folder is empty"));
                }
            }
            // A pipe is read only where it was named: one that is merely found may never be written.
            Ok(entry) if entry.file_type().is_file() || entry.depth() == 0 => {
                found.push(entry.into_path())
            }
            Ok(entry) => unreadable.push(Unreadable::new(entry.path(), &"it is no regular file")),
        }
    }
    found
}

fn render(fleet: &Fleet) -> String {
    let nodes = fleet.groups.iter().map(|group| group.members.len()).sum();
    let summary = format!(
        "{} in {}, {} unreadable\n",
        count(nodes, "node"),
        count(fleet.groups.len(), "group"),
        fleet.unreadable.len()
    );
    let group = |(at, group): (usize, &Group)| {
        let shown = if at == 0 { NAMED } else { usize::MAX };
        let more = group
            .members
            .len()
            .checked_sub(shown)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more"));
        let members = text::join(group.members.iter().take(shown).cloned().chain(more), ", ");
        let title =
            paint(BOLD, format_args!("Group {}, {}", at + 1, count(group.members.len(), "node")));
        format!(
            "{title}: {members}\n{}",
            text::lines(group.differences.iter().map(|difference| format!("  {difference}")))
        )
    };
    let unreadable = text::lines(
        fleet
            .unreadable
            .iter()
            .map(|fault| format!("unreadable: {}: {}", fault.path, fault.message)),
    );
    text::paragraphs(
        [summary].into_iter().chain(fleet.groups.iter().enumerate().map(group)).chain([unreadable]),
    )
}
