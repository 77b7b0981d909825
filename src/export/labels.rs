//! A local feature file for Kubernetes' Node Feature Discovery.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::check::{Outcome, Report};
use crate::model::{LinkKind, Topology};

const PREFIX: &str = "gputopo.feature.node.kubernetes.io";

/// At most 63 of `A-Za-z0-9-_.`, with a letter or a digit at each end.
fn word(text: impl Display) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '-' };
    let word: String = text.to_string().chars().map(allowed).take(63).collect();
    word.trim_matches(['-', '_', '.']).into()
}

fn label(name: impl Display, value: Option<impl Display>) -> String {
    value.map(|value| format!("{PREFIX}/{}={}\n", word(name), word(value))).unwrap_or_default()
}

/// The compiler target, the fabric and the distance from GPUs to NICs. Unknown values are left out.
pub fn labels(topology: &Topology) -> String {
    topology.assert_detail(crate::Detail::Links);
    let has_card = topology.gpus().any(|gpu| !gpu.is_integrated());
    let gpus: Vec<_> = topology
        .gpus()
        .filter(|gpu| gpu.may_be_usable() && gpu.is_integrated() != has_card)
        .collect();
    let mut out = label("gpu.count", Some(gpus.len()));
    let targets: BTreeSet<_> = gpus.iter().map(|gpu| gpu.arch()).collect();
    if targets.len() == 1 {
        out += &label("gpu.target", targets.first().copied().flatten());
    }
    for target in targets.into_iter().flatten() {
        out += &label(format_args!("gpu.target.{target}"), Some(true));
    }

    let mut kinds = BTreeSet::new();
    for (position, from) in gpus.iter().enumerate() {
        kinds.extend(
            gpus[..position]
                .iter()
                .map(|to| topology.route(*from, *to).link().map(|link| link.kind)),
        );
    }
    let fabric = kinds.iter().flatten().find(|kind| **kind != LinkKind::None);
    let is_known = !kinds.is_empty() && !kinds.contains(&None);
    out += &label("fabric", fabric.or(is_known.then_some(&LinkKind::None)));
    out += &label("fabric.all-pairs", (is_known && fabric.is_some()).then_some(kinds.len() == 1));

    // A pod can get any GPU, so the worst of them counts.
    let nearest: Option<Vec<_>> =
        gpus.iter().map(|gpu| topology.route(*gpu, *gpu.nearest_nics()?.first()?).pci()).collect();
    out + &label(
        "nic.distance",
        nearest
            .filter(|_| !topology.layout_is_hidden())
            .and_then(|classes| classes.into_iter().max()),
    )
}

/// A scheduler trusts `healthy`, so finding no fault is not enough to earn it.
pub(super) fn health_word(report: &Report) -> String {
    match report.outcome {
        Outcome::Healthy if !report.covers_gpus() => "partly-checked".into(),
        outcome => outcome.to_string(),
    }
}

/// Labels for `report`, which lapse at `expiry`, an RFC 3339 time. They must end the file.
pub fn health_labels(report: &Report, expiry: impl Display) -> String {
    let mut out = format!("# +expiry-time={}\n", crate::model::Text::new(expiry.to_string()));
    out += &label("health", Some(health_word(report)));
    let failing: BTreeSet<_> = report.faults().map(|finding| finding.id).collect();
    out.extend(failing.into_iter().map(|id| label(format_args!("health.{id}"), Some("failed"))));
    out
}
