use std::collections::BTreeMap;

use gputopo::nccl::{self, Pair, Prediction};
use gputopo::{Detail, GpuLabel, Health, Topology};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, known};

#[derive(clap::Args)]
pub struct Args {
    /// A job's output under NCCL_DEBUG=INFO, and any snapshot or saved output of its machine
    #[arg(value_name = "FILE")]
    files: Vec<std::path::PathBuf>,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.add_files(self.files);
        let logs = session.machine()?.nccl_logs();
        if logs.is_empty() { predict(session) } else { super::nccl_log::run(session, logs) }
    }
}

fn predict(session: &mut Session) -> Result<Status, Failure> {
    let topology = session.topology(Detail::Links)?;
    let (view, health) = (session.view()?, session.machine()?.isolation(&topology)?);
    let prediction = nccl::predict(&topology, &view, &health);
    session.warn(&prediction.warnings);
    session.answer(&prediction, |prediction| {
        if prediction.gpus.is_empty() {
            "No GPU that NCCL or RCCL can use.\n".to_owned() + &text::lines(&prediction.notes)
        } else {
            render(prediction)
        }
    })
}

/// A route depends on no error counter, so no device is asked for any.
pub fn acs_and_iommu(session: &mut Session, topology: &Topology) -> Result<Health, Failure> {
    Ok(session.machine()?.clone().poll(false).health(topology)?)
}

/// `PHB, P2P off: PHB is past the P2P level, PXB`.
pub fn describe(pair: &Pair) -> String {
    match &pair.reason {
        Some(reason) => format!("{}: {reason}", outcome(pair)),
        None => outcome(pair),
    }
}

/// `PHB, P2P off`.
fn outcome(pair: &Pair) -> String {
    let kind = match (pair.rewritten, pair.pci) {
        (None, Some(pci)) => format!("unknown ({pci} by PCIe)"),
        (kind, _) => known(kind),
    };
    let what = if pair.is_to_gpu { "P2P" } else { "GPUDirect RDMA" };
    let state = known(pair.p2p.or(pair.gdr).map(|is_on| if is_on { "on" } else { "off" }));
    format!("{kind}, {what} {state}")
}

/// The devices that one GPU reaches in the same way.
struct Row<'p> {
    gpu: GpuLabel,
    ends: String,
    /// One of their pairs.
    route: Option<&'p Pair>,
}

fn rows<'p>(gpu: GpuLabel, pairs: impl Iterator<Item = &'p Pair>) -> Vec<Row<'p>> {
    let mut alike = BTreeMap::<String, Vec<&Pair>>::new();
    for pair in pairs {
        alike.entry(describe(pair)).or_default().push(pair);
    }
    let row = |pairs: Vec<&'p Pair>| Row {
        gpu,
        ends: text::join(pairs.iter().map(|pair| &pair.to), ","),
        route: Some(pairs[0]),
    };
    alike.into_values().map(row).collect()
}

/// Where the reasons would make it too wide, they are numbered and follow it.
fn table(ends: &str, rows: &[Row<'_>]) -> String {
    let with_routes = |route: &mut dyn FnMut(&Pair) -> String| {
        let cells = rows.iter().map(|row| {
            [row.gpu.to_string(), row.ends.clone(), row.route.map(&mut *route).unwrap_or_default()]
        });
        text::table(["GPU", ends, "Route"], cells)
    };
    let whole = with_routes(&mut describe);
    if whole.lines().all(|line| text::width(line) <= text::WIDTH) {
        return whole;
    }
    let mut reasons = Vec::new();
    let mut short = with_routes(&mut |pair| {
        let Some(reason) = &pair.reason else { return outcome(pair) };
        let position = reasons.iter().position(|known| known == reason).unwrap_or_else(|| {
            reasons.push(reason.clone());
            reasons.len() - 1
        });
        format!("{} [{}]", outcome(pair), position + 1)
    });
    for (number, reason) in (1..).zip(reasons) {
        short += &format!("[{number}] {reason}\n");
    }
    short
}

fn render(prediction: &Prediction) -> String {
    let (mut nics, mut peers) = (Vec::new(), Vec::new());
    for gpu in &prediction.gpus {
        let label = gpu.label.to_string();
        let pairs = prediction.pairs.iter().filter(|pair| pair.from == label);
        peers.extend(rows(gpu.label, pairs.clone().filter(|pair| pair.is_to_gpu)));
        match &gpu.nics {
            Some(own) if !own.is_empty() => {
                nics.extend(rows(gpu.label, pairs.filter(|pair| own.contains(&pair.to))))
            }
            own => nics.push(Row {
                gpu: gpu.label,
                ends: known(own.as_ref().map(|_| "none")),
                route: None,
            }),
        }
    }
    text::paragraphs([
        format!("As {} would see it:\n", prediction.library),
        table("NICs", &nics),
        table("Peers", &peers),
        text::lines(&prediction.notes),
    ])
}
