use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gputopo::input::Host;
use gputopo::report::{Fleet, Standard, Survey, Unreadable};
use gputopo::{Machine, check};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::Failure;
use crate::output::Status;
use crate::session::{Session, with_health};
use crate::text::{self, BOLD, count, paint};

/// Of a group's differences, only this many are shown. `--json` has all.
const SHOWN: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// Snapshots, the output of several hosts, or folders that hold them at any depth
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit by health alone, so that a node which is only unlike its kind passes
    #[arg(long)]
    check: bool,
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

        let mut survey = Survey::default();
        unreadable.into_iter().for_each(|node| survey.add_unreadable(node));
        let survey = Mutex::new(survey);
        let lock = || survey.lock().unwrap_or_else(PoisonError::into_inner);
        let options = check::Options::default();
        let progress = indicatif::ProgressBar::new(paths.len() as u64);
        paths.par_iter().for_each(|path| {
            progress.inc(1);
            for Node { path, machine } in nodes(session, path) {
                match machine.and_then(|machine| with_health(&machine, &path)) {
                    Ok((topology, health)) => {
                        let report = check::check(&topology, &health, &options);
                        lock().add(&path, &topology, report);
                    }
                    Err(error) => lock().add_unreadable(Unreadable::new(&path, &*error)),
                }
            }
        });
        progress.finish_and_clear();

        let fleet = Fleet::of(survey.into_inner()?);
        session.answer(&fleet, render)?;
        let standard = if self.check { Standard::Healthy } else { Standard::HealthyAndUniform };
        Ok(fleet.outcome(standard).into())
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
            // A pipe is read only where it was named: one that is merely found may never be written.
            Ok(entry) if entry.file_type().is_file() || entry.depth() == 0 => {
                found.push(entry.into_path())
            }
            Ok(entry) => unreadable.push(Unreadable::new(entry.path(), "it is no regular file")),
        }
    }
    found
}

/// The nodes that fail one check, and what the first of them says.
struct Fault<'f> {
    paths: Vec<&'f String>,
    message: &'f str,
}

/// Each fault once, worst first.
fn faults(fleet: &Fleet, names: &crate::hostlist::Names) -> String {
    let mut faults = BTreeMap::new();
    for node in &fleet.unhealthy {
        for finding in &node.findings {
            let first = Fault { paths: Vec::new(), message: &finding.message };
            faults.entry((finding.severity, finding.id)).or_insert(first).paths.push(&node.path);
        }
    }
    let mut lines = String::new();
    for ((severity, id), Fault { mut paths, message }) in faults {
        paths.dedup();
        lines += &format!("  {severity} {id}: {}\n", names.fold(paths.iter().copied()));
        lines += &format!("    {}: {message}\n", names.fold([paths[0]]));
    }
    lines
}

fn render(fleet: &Fleet) -> String {
    let paths = fleet.groups.iter().flat_map(|group| &group.members);
    let names = crate::hostlist::Names::of(paths.clone().map(String::as_str));
    let mut summary = format!(
        "{} in {}, {} unreadable, {} unhealthy\n",
        count(paths.count(), "node"),
        count(fleet.groups.len(), "group"),
        fleet.unreadable.len(),
        fleet.unhealthy.len()
    );
    let mut odd = String::new();
    for kind in fleet.groups.chunk_by(|a, b| a.model == b.model) {
        let members = kind.iter().flat_map(|group| &group.members);
        summary += &format!(
            "  {}, {}: {}\n",
            kind[0].model,
            count(members.clone().count(), "node"),
            names.fold(members)
        );
        for group in &kind[1..] {
            odd += &format!("  {} ({})\n", names.fold(&group.members), group.model);
            odd += &text::lines(
                group.differences.iter().take(SHOWN).map(|difference| format!("    {difference}")),
            );
            if group.differences.len() > SHOWN {
                odd += &format!("    and {} more\n", group.differences.len() - SHOWN);
            }
        }
    }
    let versions = text::lines(fleet.versions.iter().map(|few| {
        format!(
            "  {} {}, where most have {}: {}",
            few.component,
            few.version,
            few.usual,
            names.fold(&few.members)
        )
    }));
    let section = |title, body: String| {
        if body.is_empty() { body } else { format!("{}\n{body}", paint(BOLD, title)) }
    };
    let unreadable = text::lines(
        fleet
            .unreadable
            .iter()
            .map(|fault| format!("unreadable: {}: {}", fault.path, fault.message)),
    );
    let mut not_checked = String::new();
    for node in &fleet.inconclusive {
        not_checked += &format!("  {}: {}\n", names.fold([&node.path]), node.message);
    }
    for gap in &fleet.not_checked {
        not_checked += &format!("  {}: {}\n", gap.area.name(), names.fold(&gap.members));
    }
    text::paragraphs([
        summary,
        section("Unhealthy", faults(fleet, &names)),
        section("Unlike their kind", odd),
        section("Unusual versions", versions),
        section("Not checked", not_checked),
        unreadable,
    ])
}
