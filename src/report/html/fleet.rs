//! A fleet on one page.

use std::collections::BTreeMap;
use std::path::Path;

use maud::{Markup, html};

use super::{node, page, verdict};
use crate::analysis::check::{Digest, Severity};
use crate::model::Topology;
use crate::report::{Changes, Fleet, NodeFindings, NodeNames, Standard, Unhealthy, summary};

/// Past this many nodes, a tile has no room for its name.
const MOST_NAMED: usize = 600;
/// Once the faulty nodes' reports have taken this many bytes, the rest have only their findings.
const ROOM_FOR_REPORTS: usize = 3_700_000;

/// How a node's tile looks. Each differs by its sign as well as its colour.
#[derive(Clone, Copy)]
enum Tile {
    /// With its place among the unhealthy nodes.
    Faulty(Severity, usize),
    /// It has counted errors, and none since its earlier capture.
    NoWorse,
    Odd,
    Unknown,
}

impl Fleet {
    /// One page that shows every node, and opens to each faulty one's report. `reopen` gives the
    /// topology, with [`Detail::Full`](crate::Detail::Full), of the node that was visited at a path.
    pub fn html(
        &self,
        standard: Standard,
        mut reopen: impl FnMut(&Path) -> Option<Topology>,
    ) -> String {
        let names = self.names();
        let mut room = ROOM_FOR_REPORTS;
        let mut reports = Vec::new();
        for (number, node) in self.unhealthy.iter().enumerate() {
            let topology = if room > 0 { reopen(&node.source) } else { None };
            let report = report(node, number, topology.as_ref(), names);
            room = room.saturating_sub(report.0.len());
            reports.push(report);
        }
        let body = html! {
            (verdict(self.outcome(standard), &self.headline()))
            @if let Some(changes) = &self.changes { p { (changes.headline()) } }
            h2 { "Nodes" }
            p.nodes.named {
                i { "no fault found" } i.e { "! error" } i.w { "▲ warning" }
                i.o { "≠ unlike its kind" } i.u { "? unknown" }
                @if self.changes.is_some() { i.o { "= earlier errors" } }
            }
            (self.tiles(names))
            @if let Some(changes) = &self.changes { (since(changes, names)) }
            @if !reports.is_empty() { h2 { "Unhealthy" } @for report in &reports { (report) } }
            (list("Unlike their kind", self.only_odd().map(|(group, members)| {
                format!("{}: {}", names.fold(members), crate::model::join(group.differences.iter().take(6), "; "))
            })))
            (list("Unusual versions", self.versions.iter().map(|few| {
                format!("{} {}, where most have {}: {}", few.component, few.version, few.usual, names.fold(&few.members))
            })))
            (list("Captures", self.notes_on_captures().into_iter()))
            (list("Not checked", self.gaps().into_iter()))
            (list("Unreadable", self.unreadable.iter().map(|it| format!("{}: {}", it.path, it.message))))
        };
        page("GPU fleet", &body)
    }

    fn tiles(&self, names: NodeNames) -> Markup {
        let mut tiles = BTreeMap::new();
        let no_worse = self.changes.iter().flat_map(|changes| &changes.unchanged);
        tiles.extend(no_worse.map(|node| (&node.path, Tile::NoWorse)));
        tiles.extend(self.inconclusive.iter().map(|node| (&node.path, Tile::Unknown)));
        tiles.extend(
            self.odd_groups().flat_map(|group| &group.members).map(|path| (path, Tile::Odd)),
        );
        for (number, node) in self.unhealthy.iter().enumerate() {
            let worst = node.findings.first().map_or(Severity::Error, |finding| finding.severity);
            tiles.insert(&node.path, Tile::Faulty(worst, number));
        }
        let is_named = self.node_count() <= MOST_NAMED;
        let tile = |path: &String| {
            let name = names.name(path);
            let (title, shown) = if is_named { (None, name) } else { (Some(name), "") };
            let gap = if is_named { " " } else { "" };
            html! {
                @match tiles.get(path) {
                    None => i title=[title] { (shown) },
                    Some(Tile::NoWorse) => i.o title=[title] { "=" (gap) (shown) },
                    Some(Tile::Odd) => i.o title=[title] { "≠" (gap) (shown) },
                    Some(Tile::Unknown) => i.u title=[title] { "?" (gap) (shown) },
                    Some(Tile::Faulty(Severity::Error, number)) => a.e href={ "#n" (number) } title=[title] { "!" (gap) (shown) },
                    Some(Tile::Faulty(_, number)) => a.w href={ "#n" (number) } title=[title] { "▲" (gap) (shown) },
                }
            }
        };
        html! {
            @for kind in self.groups.chunk_by(|a, b| a.model == b.model) {
                @let members = std::collections::BTreeSet::from_iter(kind.iter().flat_map(|group| &group.members));
                p { b { (kind[0].model) } ", " (summary::counted(members.len(), "node")) }
                div.nodes.named[is_named] { @for path in members { (tile(path)) } }
            }
        }
    }
}

/// A link into a closed `details` opens it, with no script.
fn report(
    node: &Unhealthy,
    number: usize,
    topology: Option<&Topology>,
    names: NodeNames,
) -> Markup {
    let mut findings = node.findings.clone();
    if let Some(topology) = topology {
        findings.iter_mut().for_each(|finding| finding.label_on(topology));
    }
    let digest = Digest::of(&findings);
    let prefix = format!("n{number}");
    html! {
        details {
            summary {
                b { (names.name(&node.path)) }
                @for issue in digest.faults() { " " b class=(issue.lead.severity) { (issue.lead.id) ":" } " " (issue.lead.message) "." }
            }
            div id=(prefix) {
                @if let Some(topology) = topology { (node::summary(&summary::of(topology))) }
                (node::issues(&findings, &digest, topology, &prefix))
                @if let Some(topology) = topology { (node::wiring(topology, &findings, &prefix)) }
            }
        }
    }
}

fn list(title: &str, items: impl Iterator<Item = String>) -> Markup {
    let items = Vec::from_iter(items);
    html! { @if !items.is_empty() { h2 { (title) } ul { @for item in items { li { (item) } } } } }
}

fn since(changes: &Changes, names: NodeNames) -> Markup {
    let told = |title, nodes: &[NodeFindings]| {
        list(
            title,
            nodes.iter().map(|node| {
                let digest = Digest::of(&node.findings);
                let faults = digest.issues.iter().map(|issue| &issue.lead.message);
                format!("{}: {}", names.name(&node.path), crate::model::join(faults, "; "))
            }),
        )
    };
    html! {
        (told("New", &changes.new))
        (told("Mended, and no longer found", &changes.mended))
        (list("Stopped reporting", (!changes.silent.is_empty()).then(|| changes.silent_names.clone()).into_iter()))
        (list("Replaced", changes.replaced.iter().map(|node| {
            format!("{}: {}", names.name(&node.path), crate::model::join(&node.differences, "; "))
        })))
        (told("Grown, within bounds", &changes.grown))
        (told("No worse", &changes.unchanged))
        (told("No longer checked", &changes.unchecked))
    }
}
