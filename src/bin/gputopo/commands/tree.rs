use gputopo::Detail;
use gputopo::report::{Node, NodeKind, Tree};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, BOLD, DIM, GREEN, join, paint};

#[derive(clap::Args)]
pub struct Args {
    /// Show every PCI function and every bridge
    #[arg(long)]
    all: bool,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let tree = Tree::of(&session.any_topology(Detail::Full)?, self.all);
        session.answer(&tree, |tree| {
            let mut drawing = String::new();
            draw(&tree.root, "", "", &mut drawing);
            text::paragraphs([drawing, text::lines(&tree.notes)])
        })
    }
}

fn draw(node: &Node, branch: &str, indent: &str, out: &mut String) {
    *out += &format!("{branch}{}\n", describe(node));
    for (at, child) in node.children.iter().enumerate() {
        let (branch, more) =
            if at + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(child, &format!("{indent}{branch}"), &format!("{indent}{more}"), out);
    }
}

fn describe(node: &Node) -> String {
    let label = match node.kind {
        NodeKind::Gpu => paint(GREEN.bold(), &node.label),
        NodeKind::Nic | NodeKind::NumaNode => paint(BOLD, &node.label),
        NodeKind::HostBridge => format!("host bridge {}", node.label),
        _ => node.label.clone(),
    };
    let parts = [
        Some(label),
        node.address.map(|address| address.to_string()),
        node.model.clone(),
        node.cpus.as_ref().map(|cpus| {
            if cpus.is_empty() {
                "no CPUs".into()
            } else {
                format!("CPUs {}", text::cpus(Some(cpus)))
            }
        }),
        node.memory_bytes.map(gputopo::units::Bytes::rounded),
        node.link.map(|link| paint(DIM, format_args!("({link})"))),
    ];
    join(parts.into_iter().flatten(), "  ")
}
