//! Finding a fleet's snapshots, and reading them in parallel.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gputopo::Machine;
use gputopo::input::Host;
use gputopo::report::{Survey, Unreadable, Visit};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::Failure;
use crate::session::{Session, with_health};

pub struct Gatherer<'s> {
    session: &'s Session,
    wants_inventory: bool,
    /// The nodes that cannot be opened again by their paths: those of a pipe, and of a file that
    /// has several.
    kept: Mutex<HashMap<PathBuf, Machine>>,
}

/// A snapshot, and the argument that it was found below.
struct Found<'p> {
    path: PathBuf,
    root: &'p Path,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'s> Gatherer<'s> {
    pub fn new(session: &'s Session, wants_inventory: bool) -> Self {
        Self { session, wants_inventory, kept: Mutex::default() }
    }

    /// With nothing to compare with, every fault would seem new.
    pub fn earlier(&self, root: PathBuf) -> Result<Survey, Failure> {
        let named = format!("--since {}", root.display());
        let survey =
            self.survey(&[root], Survey::default()).map_err(|error| format!("{named}: {error}"))?;
        if survey.is_empty() {
            return Err(format!("{named}: no snapshot there can be read").into());
        }
        Ok(survey)
    }

    pub fn survey(&self, roots: &[PathBuf], mut survey: Survey) -> Result<Survey, Failure> {
        let mut unreadable = Vec::new();
        let mut found = Vec::new();
        for root in roots {
            found.extend(
                snapshots(root, &mut unreadable).into_iter().map(|path| Found { path, root }),
            );
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut seen = HashSet::new();
        found.retain(move |it| {
            seen.insert(std::path::absolute(&it.path).unwrap_or(it.path.clone()))
        });
        if found.is_empty() && unreadable.is_empty() {
            return Err("there is no snapshot in the folders given".into());
        }
        unreadable.into_iter().for_each(|node| survey.add_unreadable(node));
        let survey = Mutex::new(survey);
        let progress = indicatif::ProgressBar::new(found.len() as u64);
        found.par_iter().for_each(|Found { path, root }| {
            progress.inc(1);
            for Node { path, machine } in nodes(self.session, path) {
                if let Err(error) =
                    machine.and_then(|machine| self.visit(root, &path, machine, &survey))
                {
                    lock(&survey).add_unreadable(Unreadable::new(&path, &*error));
                }
            }
        });
        progress.finish_and_clear();
        Ok(survey.into_inner()?)
    }

    fn visit(
        &self,
        root: &Path,
        path: &Path,
        machine: Machine,
        survey: &Mutex<Survey>,
    ) -> Result<(), Failure> {
        let (topology, health) = with_health(&machine, path)?;
        let mut visit = Visit::of(root, path, &topology, &health);
        if self.wants_inventory {
            visit = visit.with_inventory(&topology);
        }
        // Reading it again takes less memory than keeping every node's counters would.
        let earlier = lock(survey).to_compare(&visit).map(PathBuf::from);
        if let Some(earlier) = earlier {
            let (before, its_health) = with_health(&self.reopen(&earlier)?, &earlier)?;
            visit = visit.since(&topology, &health, &before, its_health);
        }
        lock(survey).add(visit, &topology);
        if !path.is_file() && !path.is_dir() {
            lock(&self.kept).insert(path.into(), machine);
        }
        Ok(())
    }

    pub fn reopen(&self, path: &Path) -> Result<Machine, Failure> {
        let kept = lock(&self.kept).get(path).cloned();
        kept.map_or_else(|| self.session.open(Some(path)), Ok)
    }
}

struct Node {
    path: PathBuf,
    machine: Result<Machine, Failure>,
}

/// The machine at `path`. The hosts of a file that has several are named as if it were their folder.
fn nodes(session: &Session, path: &Path) -> Vec<Node> {
    let machine = session.open(Some(path));
    let hosts = machine.as_ref().map(Machine::hosts).unwrap_or_default();
    if hosts.is_empty() {
        return vec![Node { path: path.into(), machine }];
    }
    let node = |host: Host| Node {
        path: format!("{}/{}", path.display(), host.name).into(),
        machine: host.machine.map_err(Failure::from),
    };
    hosts.into_iter().map(node).collect()
}

/// The files below `root`, and the folders that are unpacked snapshots. Dot files and pages are
/// left alone.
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
                if Machine::is_snapshot_directory(entry.path()) {
                    walk.skip_current_dir();
                    found.push(entry.into_path());
                } else if entry.depth() > 0
                    && entry.path().read_dir().is_ok_and(|mut entries| entries.next().is_none())
                {
                    // A node whose capture failed leaves one.
                    unreadable.push(Unreadable::new(entry.path(), "the folder is empty"));
                }
            }
            Ok(entry) if entry.depth() > 0 && entry.path().extension() == Some("html".as_ref()) => {
            }
            // A pipe is read only where it was named: one that is merely found may never be written.
            Ok(entry) if entry.file_type().is_file() || entry.depth() == 0 => {
                found.push(entry.into_path())
            }
            Ok(entry) => unreadable.push(Unreadable::new(entry.path(), "it is no regular file")),
        }
    }
    found
}
