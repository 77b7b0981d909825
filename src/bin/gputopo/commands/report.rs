use std::path::PathBuf;

use gputopo::Detail;
use gputopo::check::{DeviceLabel, Issue, Outcome, Severity};
use gputopo::report::{Ticket, wrapped};

use super::check::{self, Flags};
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, BOLD, count, paint};
use crate::{Failure, files};

/// Faults are told until they have taken this many lines, so that all fits one screen.
const LINES_OF_FAULTS: usize = 16;
/// The parts of a fault that has more are not listed.
const MOST_PARTS: usize = 2;
const WIDTH: usize = 118;

#[derive(clap::Args)]
pub struct Args {
    /// Snapshots, tickets or saved output of one machine, to report on in place of this one
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also write a page with the picture, the matrix and the inventory; - is standard output
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.add_files(self.files);
        let page = self.html.map(|path| files::Page::new(path, session)).transpose()?;
        let topology = session.any_topology(Detail::Full)?;
        let found = self.flags.check(session, &topology)?;
        let ticket = Ticket::of(&topology, &session.view()?, found);
        let status = ticket.check.outcome.into();
        if let Some(page) = page {
            page.write(&ticket.html(&topology), session)?;
            if page.is_standard_output() {
                return Ok(status);
            }
        }
        session.answer(&ticket, render)?;
        Ok(status)
    }
}

/// `words` after `start`, with its later lines indented as far.
fn hanging(start: &str, words: &str) -> String {
    let indent = text::width(start);
    let lines = wrapped(words, WIDTH - indent);
    format!("{start}{}\n", text::join(lines, &format!("\n{:indent$}", "")))
}

fn render(ticket: &Ticket) -> String {
    let heading =
        |title: &str| format!("{} ", paint(BOLD, format_args!("{:8}", format!("{title}:"))));
    let machine = ticket.machine.iter().map(|line| hanging(&heading(line.subject), &line.text));
    let mut rest = String::new();
    let notes = ticket.digest.issues.iter().filter(|issue| issue.lead.severity == Severity::Info);
    let notes: Vec<_> = notes.map(|issue| &issue.lead.message).collect();
    if let Some(first) = notes.first() {
        let more =
            (notes.len() > 1).then(|| format!(" (and {} more, often normal)", notes.len() - 1));
        rest += &hanging(&heading("Note"), &format!("{first}{}", more.unwrap_or_default()));
    }
    if let Some(history) = &ticket.digest.history {
        rest += &format!("{}{}\n", heading("History"), text::cut(&history.message, WIDTH - 9));
        rest.extend(history.remedy.iter().map(|remedy| hanging(&heading("To do"), remedy)));
    }
    let coverage = ticket.coverage();
    // An OK has said as much in its first line.
    if ticket.check.outcome != Outcome::Healthy && !coverage.is_empty() {
        rest += &hanging(&heading("Scope"), &coverage);
    }
    rest.extend(ticket.unread().iter().take(3).map(|input| hanging(&heading("Input"), input)));
    rest.extend(ticket.next.iter().map(|step| hanging(&heading("Next"), step)));
    text::paragraphs([headline(ticket), machine.collect(), faults(ticket), rest])
}

fn headline(ticket: &Ticket) -> String {
    let start = format!("{}: ", check::verdict(ticket.check.outcome));
    match ticket.digest.faults().count() {
        0 => hanging(&start, &ticket.check.summary),
        faults => {
            let host = ticket.host.name.as_ref().map(|name| format!(" on {name}"));
            format!("{start}{}{}\n", count(faults, "fault"), host.unwrap_or_default())
        }
    }
}

fn faults(ticket: &Ticket) -> String {
    let faults: Vec<_> = ticket.digest.faults().collect();
    let (mut told, mut first_alike) = (String::new(), 1);
    for (number, issue) in (1..).zip(&faults) {
        let lead = &issue.lead;
        let start = format!("{number}. {} ", check::severity(lead.severity));
        told += &hanging(&start, &format!("{}: {}", lead.id, lead.message));
        told += &details(issue, ticket);
        let rest = &faults[number..];
        let is_full = told.lines().count() >= LINES_OF_FAULTS && rest.len() > 1;
        if is_full || !rest.first().is_some_and(|next| issue.shares_remedy_with(next)) {
            let of = if first_alike < number {
                format!("for {first_alike}-{number}, ")
            } else {
                "".into()
            };
            told += &hanging("   To do: ", &(of + &issue.remedy));
            first_alike = number + 1;
        }
        if is_full {
            return told + &hanging("", &untold(rest));
        }
    }
    told
}

fn untold(issues: &[&Issue]) -> String {
    let ids = std::collections::BTreeSet::from_iter(issues.iter().map(|issue| issue.lead.id));
    let devices = DeviceLabel::fold(issues.iter().flat_map(|issue| &issue.lead.devices));
    let of =
        if devices.is_empty() { devices } else { format!(", of {}", text::cut(&devices, WIDTH)) };
    format!("And {} more, which `gputopo check` lists: {}{of}", issues.len(), text::join(ids, ", "))
}

fn details(issue: &Issue, ticket: &Ticket) -> String {
    let findings = &ticket.check.findings;
    let mut lines = String::new();
    let related = issue.related_in_brief(findings);
    if !related.is_empty() {
        let places = issue.related.iter().flat_map(|also| &also.findings);
        let last = places.filter_map(|at| findings[*at].time.as_ref()).max();
        let time = last.map(|time| format!("; last {time}")).unwrap_or_default();
        lines += &format!("   Also:  {}{time}\n", text::cut(&related, WIDTH - 10 - time.len()));
    }
    if issue.lead.devices.len() <= MOST_PARTS {
        for part in ticket.parts.iter().filter(|part| issue.lead.devices.contains(&part.device)) {
            lines += &hanging("   Part:  ", &part.to_string());
        }
    }
    lines
}
