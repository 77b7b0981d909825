use std::collections::BTreeMap;

use gputopo::nccl::{self, Pair, Prediction};
use gputopo::{Detail, GpuLabel};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, known};

pub fn run(session: &mut Session) -> Result<Status, Failure> {
    let prediction = nccl::predict(&session.topology(Detail::Full)?, &session.view()?);
    session.warn(&prediction.warnings);
    session.answer(&prediction, |prediction| {
        if prediction.gpus.is_empty() {
            "No GPU that NCCL or RCCL can use.\n".into()
        } else {
            render(prediction)
        }
    })
}

fn is_to_gpu(pair: &Pair) -> bool {
    pair.to.parse::<GpuLabel>().is_ok()
}

/// `PHB, P2P off: PHB is past the P2P level, PXB`.
pub fn describe(pair: &Pair) -> String {
    let kind = pair
        .rewritten
        .map_or_else(|| format!("unknown ({} by PCIe)", known(pair.pci)), |kind| kind.to_string());
    let what = if is_to_gpu(pair) { "P2P" } else { "GPUDirect RDMA" };
    let state = known(pair.p2p.or(pair.gdr).map(|is_on| if is_on { "on" } else { "off" }));
    format!(
        "{kind}, {what} {state}{}",
        text::join(pair.reason.iter().map(|reason| format!(": {reason}")), "")
    )
}

fn render(prediction: &Prediction) -> String {
    let (mut nics, mut peers) = (Vec::new(), Vec::new());
    for gpu in &prediction.gpus {
        let label = gpu.label.to_string();
        let mut routes = BTreeMap::<_, Vec<_>>::new();
        for pair in prediction.pairs.iter().filter(|pair| pair.from == label) {
            if is_to_gpu(pair) || gpu.nics.as_ref().is_some_and(|nics| nics.contains(&pair.to)) {
                routes.entry((is_to_gpu(pair), describe(pair))).or_default().push(&pair.to);
            }
        }
        if gpu.nics.as_ref().is_none_or(Vec::is_empty) {
            nics.push([label.clone(), known(gpu.nics.as_ref().map(|_| "none")), String::new()]);
        }
        for ((is_gpu, route), ends) in routes {
            if is_gpu { &mut peers } else { &mut nics }.push([
                label.clone(),
                text::join(ends, ","),
                route,
            ]);
        }
    }
    text::paragraphs([
        format!("As {} would see it:\n", prediction.library),
        text::table(["GPU", "NICs", "Route"], nics),
        text::table(["GPU", "Peers", "Route"], peers),
        text::lines(&prediction.notes),
    ])
}
