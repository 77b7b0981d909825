//! Pages that stand alone: they have no script, and fetch nothing.

mod fleet;
mod heat;
mod node;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Ticket;
use crate::analysis::check::Outcome;
use crate::model::Topology;

fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                meta name="viewport" content="width=device-width, initial-scale=1";
                // Without it a browser asks the server for an icon.
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(crate::export::svg::STYLE)) (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                (body)
                p { small { "Written by gputopo " (env!("CARGO_PKG_VERSION")) "." } }
            }
        }
    };
    page.into_string() + "\n"
}

/// `words`, with each command that is in backticks as code.
fn prose(words: &str) -> Markup {
    html! {
        @for (position, piece) in words.split('`').enumerate() {
            @if position % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

fn verdict(outcome: Outcome, reason: &str) -> Markup {
    let word = match outcome {
        Outcome::Healthy => "OK",
        Outcome::Faulty => "FAIL",
        Outcome::Inconclusive => "UNKNOWN",
    };
    html! { p class={ "verdict " (outcome) } { b { (word) } " " (reason) } }
}

impl Ticket {
    /// One page: the verdict, the findings, the picture, the matrix and the inventory. `topology` is
    /// the one that it was made of.
    pub fn html(&self, topology: &Topology) -> String {
        let unread = self.unread();
        let body = html! {
            (verdict(self.check.outcome, &self.check.summary))
            (node::summary(&self.machine))
            (node::issues(&self.check.findings, &self.digest, Some(topology), ""))
            h2 { "What this rests on" }
            p { (self.coverage()) }
            @if !unread.is_empty() || !self.next.is_empty() {
                ul {
                    @for input in &unread { li { (input) } }
                    @for step in &self.next { li { b { "Next: " } (prose(step)) } }
                }
            }
            (node::wiring(topology, &self.check.findings, ""))
        };
        let name = self.host.name.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
        page(&format!("GPU report{name}"), &body)
    }
}
