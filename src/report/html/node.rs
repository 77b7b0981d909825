//! The parts of a page that are about one machine. `id_prefix` tells it from the page's others.

use maud::{Markup, html};

use crate::analysis::check::{DeviceLabel, Digest, Finding, Issue, Severity};
use crate::export::svg;
use crate::model::Topology;
use crate::report::inventory::{self, Column};
use crate::report::{FaultyPart, SummaryLine};

pub(super) fn summary(lines: &[SummaryLine]) -> Markup {
    html! { dl { @for line in lines { dt { (line.subject) } dd { (line.text) } } } }
}

/// With its `topology`, each finding links to its devices in the picture.
pub(super) fn issues(
    findings: &[Finding],
    digest: &Digest,
    topology: Option<&Topology>,
    id_prefix: &str,
) -> Markup {
    let faults = findings.iter().filter(|finding| finding.severity != Severity::Info);
    let parts = topology.map(|topology| FaultyPart::all(topology, faults)).unwrap_or_default();
    let link = |device: &DeviceLabel| {
        let id = svg::id(id_prefix, device, topology?)?;
        Some(html! { " " a href={ "#" (id) } { (device) } })
    };
    let issue = |Issue { lead, related, remedy }: &Issue| {
        let is_a_fault = lead.severity != Severity::Info;
        let links: Vec<_> = lead.devices.iter().filter_map(link).collect();
        html! {
            li class=(lead.severity) {
                b { (lead.severity) " " (lead.id) ":" } " " (lead.message)
                @if !related.is_empty() { ul { @for also in related { li { (also.message) } } } }
                p { b { "To do: " } (super::prose(remedy)) }
                @for part in parts.iter().filter(|part| is_a_fault && lead.devices.contains(&part.device)) {
                    p.dim { "Part: " (part) }
                }
                @if !links.is_empty() { p.dim { "In the picture:" @for link in links { (link) } } }
            }
        }
    };
    html! {
        @if !findings.is_empty() {
            h2 { "Findings" }
            ul.issues { @for own in &digest.issues { (issue(own)) } }
        }
        @if let Some(history) = &digest.history {
            p { b { "History: " } (history.message) }
            @if let Some(remedy) = &history.remedy { p { b { "To do: " } (super::prose(remedy)) } }
        }
    }
}

/// The picture, the matrix and the inventory.
pub(super) fn wiring(topology: &Topology, findings: &[Finding], id_prefix: &str) -> Markup {
    let devices: Vec<_> = topology.devices().collect();
    let is_known =
        |column: &&Column| devices.iter().any(|device| (column.value)(*device).is_some());
    let columns: Vec<_> = inventory::OF_DEVICE.iter().filter(is_known).collect();
    html! {
        @if !devices.is_empty() {
            h2 { "Wiring" }
            div.wide { (svg::embedded(topology, findings, id_prefix)) }
            (super::heat::map(topology))
            h2 { "Inventory" }
            div.wide { table.parts {
                tr { @for column in &columns { th { (column.title) } } }
                @for device in &devices {
                    tr { @for column in &columns { td { ((column.value)(*device).unwrap_or_default()) } } }
                }
            } }
        }
    }
}
