use gputopo::gpu::FabricLink;
use gputopo::report::{GpuLinks, Links, PeerLink};
use gputopo::{Detail, LinkKind};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, RED, known, paint};

pub fn run(session: &mut Session) -> Result<Status, Failure> {
    let links = Links::of(&session.topology(Detail::Distances)?);
    session.answer(&links, |links| {
        let table = text::table(
            ["GPU", "Address", "Links", "Kind", "Peer", "State", "Rate of each", "Basis"],
            links.gpus.iter().flat_map(rows),
        );
        text::paragraphs([
            if table.is_empty() { session.no_gpus() } else { table },
            text::lines(links.gpus.iter().flat_map(peers)),
            text::lines(&links.notes),
        ])
    })
}

/// A run of links that are alike is one row, which names them by position.
fn rows(gpu: &GpuLinks) -> Vec<Vec<String>> {
    let row =
        |cells: Vec<String>| [vec![gpu.gpu.label.clone(), known(gpu.gpu.address)], cells].concat();
    let Some(links) = gpu.links.as_ref().filter(|links| !links.is_empty()) else {
        let mut cells = vec![String::new(); 6];
        cells[0] = known(gpu.links.as_ref().map(|_| "none"));
        return vec![row(cells)];
    };
    let mut next = 0;
    let describe = |run: &[FabricLink]| {
        let (first, link) = (next, run[0]);
        next += run.len();
        row(vec![
            if run.len() == 1 { first.to_string() } else { format!("{first}-{}", next - 1) },
            if link.kind == LinkKind::Xgmi { "xGMI" } else { "NVLink" }.into(),
            known(link.peer),
            known(
                link.active
                    .map(|active| if active { "active".into() } else { paint(RED, "inactive") }),
            ),
            known(link.rate.map(|rate| format!("{} GB/s", f64::from(rate.get()) / 1000.0))),
            link.basis.to_string(),
        ])
    };
    links.chunk_by(|a, b| a == b).map(describe).collect()
}

/// What is known of the GPUs at the far ends, where the single links do not say.
fn peers(gpu: &GpuLinks) -> Vec<String> {
    if gpu.links.iter().flatten().any(|link| link.peer.is_some()) {
        return Vec::new();
    }
    let line = |run: &[PeerLink]| {
        format!(
            "{} to {}: {} ({})",
            gpu.gpu.label,
            text::join(run.iter().map(|peer| &peer.gpu.label), ", "),
            run[0].link,
            run[0].link.basis
        )
    };
    gpu.peers.chunk_by(|a, b| a.link == b.link).map(line).collect()
}
