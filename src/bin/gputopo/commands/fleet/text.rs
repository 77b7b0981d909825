//! A fleet as text. Each node's faults are in one place.

use std::collections::HashMap;

use gputopo::check::{CheckId, Digest, Finding, Folded, Issue};
use gputopo::compare::Group;
use gputopo::report::{Changes, Fleet, NodeFindings, NodeNames, Unhealthy};

use crate::commands::check::severity;
use crate::text::{self, BOLD, count, paint};

/// Of a node's faults and differences, only this many are shown. `--json` has all.
const SHOWN: usize = 8;

/// Lines about one node.
struct Entry<'f> {
    path: &'f String,
    lines: Vec<String>,
}

pub fn render(fleet: &Fleet) -> String {
    let names = fleet.names();
    let new: HashMap<_, _> = fleet
        .changes
        .iter()
        .flat_map(|changes| &changes.new)
        .map(|it| (&it.path, &it.findings))
        .collect();
    let (worse, as_before): (Vec<&Unhealthy>, Vec<_>) =
        fleet.unhealthy.iter().partition(|node| new.contains_key(&node.path));
    let groups: HashMap<_, _> = fleet
        .odd_groups()
        .flat_map(|group| group.members.iter().map(move |path| (path, group)))
        .collect();
    let entries = |nodes: &[&Unhealthy]| {
        let entry = |node: &&Unhealthy| {
            faults(node, new.get(&node.path).map(|it| &it[..]), groups.get(&node.path).copied())
        };
        let lines: Vec<_> = nodes.iter().map(entry).collect();
        folded(
            nodes.iter().zip(lines).map(|(node, lines)| Entry { path: &node.path, lines }),
            names,
        )
    };
    let mut blocks = Vec::new();
    if let Some(changes) = &fleet.changes {
        blocks.extend([changes.headline() + "\n", section("New", entries(&worse))]);
        blocks.extend(since(changes, names));
    }
    let versions = fleet.versions.iter().map(|few| {
        let members = names.fold(&few.members);
        format!("{} {}, where most have {}: {members}", few.component, few.version, few.usual)
    });
    let unreadable =
        fleet.unreadable.iter().map(|it| format!("unreadable: {}: {}", it.path, it.message));
    blocks.extend([
        kinds(fleet, names),
        section(
            if fleet.changes.is_some() { "Still unhealthy" } else { "Unhealthy" },
            entries(&as_before),
        ),
        section("Unlike their kind", odd(fleet, names)),
        section("Unusual versions", indented(versions)),
        section("Captures", indented(fleet.notes_on_captures())),
        section("Not checked", indented(fleet.gaps())),
        text::lines(unreadable),
    ]);
    text::paragraphs(blocks)
}

fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{}\n{body}", paint(BOLD, title)) }
}

fn indented(lines: impl IntoIterator<Item = String>) -> String {
    text::lines(lines.into_iter().map(|line| format!("  {line}")))
}

fn kinds(fleet: &Fleet, names: NodeNames) -> String {
    let kind = |groups: &[Group]| {
        let members = groups.iter().flat_map(|group| &group.members);
        format!(
            "{}, {}: {}",
            groups[0].model,
            count(members.clone().count(), "node"),
            names.fold(members)
        )
    };
    fleet.headline() + "\n" + &indented(fleet.groups.chunk_by(|a, b| a.model == b.model).map(kind))
}

/// Nodes that have the same lines share them, in the place of the first.
fn folded<'f>(entries: impl Iterator<Item = Entry<'f>>, names: NodeNames) -> String {
    let mut places = HashMap::new();
    let mut blocks: Vec<(Vec<&String>, String)> = Vec::new();
    for Entry { path, mut lines } in entries {
        if lines.len() > SHOWN + 1 {
            let more = lines.drain(SHOWN..).count();
            lines.push(format!("and {more} more"));
        }
        let body = text::lines(lines.iter().map(|line| format!("    {line}")));
        let place = *places.entry(body.clone()).or_insert(blocks.len());
        if place == blocks.len() {
            blocks.push((Vec::new(), body));
        }
        blocks[place].0.push(path);
    }
    blocks.into_iter().map(|(paths, body)| format!("  {}\n{body}", names.fold(paths))).collect()
}

/// What only follows from a fault is left out, unless it is of another device.
fn issues(findings: &[Finding]) -> Vec<String> {
    let address = |folded: &Folded| findings[folded.findings[0]].address;
    let mut lines = Vec::new();
    for Issue { lead, related, .. } in &Digest::of(findings).issues {
        let is_another =
            |also: &&Folded| also.id == CheckId::Baseline && address(also) != address(lead);
        for Folded { severity: rank, id, message, .. } in
            [lead].into_iter().chain(related.iter().filter(is_another))
        {
            lines.push(format!("{} {id}: {message}", severity(*rank)));
        }
    }
    lines
}

/// With them come the node's differences from its kind, but for those that a fault has told.
fn faults(node: &Unhealthy, new: Option<&[Finding]>, group: Option<&Group>) -> Vec<String> {
    let mut lines = issues(new.unwrap_or(&node.findings));
    if let Some(new) = new {
        let old: Vec<_> = node.findings.iter().filter(|it| !new.contains(it)).cloned().collect();
        lines.extend(issues(&old).into_iter().map(|line| format!("as before, {line}")));
    }
    for difference in group.iter().flat_map(|group| &group.differences) {
        if !node.findings.iter().any(|fault| fault.address == difference.address) {
            lines.push(format!("unlike its kind: {difference}"));
        }
    }
    lines
}

fn odd(fleet: &Fleet, names: NodeNames) -> String {
    let entries = fleet.only_odd().flat_map(|(group, members)| {
        let lines = || group.differences.iter().map(ToString::to_string).collect();
        members.into_iter().map(move |path| Entry { path, lines: lines() })
    });
    folded(entries, names)
}

fn since(changes: &Changes, names: NodeNames) -> [String; 6] {
    let told = |title, nodes: &[NodeFindings]| {
        let entries =
            nodes.iter().map(|node| Entry { path: &node.path, lines: issues(&node.findings) });
        section(title, folded(entries, names))
    };
    let replaced = changes.replaced.iter().map(|node| Entry {
        path: &node.path,
        lines: node.differences.iter().map(ToString::to_string).collect(),
    });
    let silent = (!changes.silent.is_empty()).then(|| changes.silent_names.clone());
    [
        told("Mended, and no longer found", &changes.mended),
        section("Stopped reporting", indented(silent)),
        section("Replaced", folded(replaced, names)),
        told("Grown, within bounds", &changes.grown),
        told("No worse", &changes.unchanged),
        told("No longer checked", &changes.unchecked),
    ]
}
