use std::collections::BTreeSet;

use super::CheckId;
use crate::analysis::compare::{Baseline, may_be_same_node};
use crate::analysis::links::same_model;
use crate::analysis::part::Parts;
use crate::model::{Error, ErrorKind, GpuLabel, Health, ParseError, PciAddress, PciId, Topology};

/// A set of checks. Each release that adds checks adds a set, which a site can pin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rules(u32);

impl Rules {
    /// The first release's checks.
    pub const FIRST: Self = Self(1);
    /// Adds NVLink, memory, throttling, kernel logs, NIC errors and more.
    pub const SECOND: Self = Self(2);
    /// Adds the driver's failures, a board's missing GPUs, MIG, power caps, modes and more.
    pub const THIRD: Self = Self(3);
    /// The last set that this release knows, and the default.
    pub const LATEST: Self = Self::THIRD;
}

impl Default for Rules {
    fn default() -> Self {
        Self::LATEST
    }
}

impl std::fmt::Display for Rules {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A number, or `latest`.
impl std::str::FromStr for Rules {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let rules = if text == "latest" { Some(Self::LATEST) } else { text.parse().ok().map(Self) };
        rules.filter(|rules| (Self::FIRST..=Self::LATEST).contains(rules)).ok_or_else(|| {
            ParseError::new(format_args!("expected 1 to {}, or latest", Self::LATEST))
        })
    }
}

/// An earlier reading of the same node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Earlier {
    pub health: Health,
    /// Labels shift when a GPU goes, and addresses do not.
    pub labels: std::collections::BTreeMap<PciAddress, GpuLabel>,
    pub parts: Parts,
    pub shape: Baseline,
}

/// Which checks run, and how harshly.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub(in crate::analysis) strict: bool,
    pub(super) rules: Rules,
    pub(in crate::analysis) ignored: BTreeSet<CheckId>,
    pub(in crate::analysis) required: BTreeSet<CheckId>,
    pub(super) gpus: Option<usize>,
    pub(super) nics: Option<usize>,
    pub(super) ports: Option<usize>,
    pub(super) baseline: Option<Baseline>,
    pub(super) baseline_parts: Option<Parts>,
    /// The models that have ECC on throughout the baseline.
    pub(super) models_with_ecc: Vec<PciId>,
    pub(super) earlier: Option<Earlier>,
}

impl Options {
    /// Why a check of the set `rules` is not to run, if it is not.
    pub(super) fn why_left_out(&self, id: CheckId, rules: Rules) -> Option<String> {
        if self.ignored.contains(&id) {
            return Some("it is ignored too".into());
        }
        // Whoever gives a standard wants the node held to it, whatever set is pinned.
        let is_asked_for = id == CheckId::Baseline && self.baseline.is_some()
            || id == CheckId::PortCount && self.ports.is_some();
        (rules > self.rules && !is_asked_for)
            .then(|| format!("it is in rule set {rules}, and set {} is pinned", self.rules))
    }

    /// Makes warnings of the findings that are often normal.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Pins a set of checks. Later ones are not run, and are listed as such.
    #[must_use]
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Drops a check.
    #[must_use]
    pub fn ignore(mut self, id: CheckId) -> Self {
        self.ignored.insert(id);
        self
    }

    /// Makes the outcome [`Inconclusive`](super::Outcome::Inconclusive) unless a check runs in full.
    #[must_use]
    pub fn require(mut self, id: CheckId) -> Self {
        self.required.insert(id);
        self
    }

    /// How many GPUs there should be.
    #[must_use]
    pub fn expect_gpus(self, count: usize) -> Self {
        Self { gpus: Some(count), ..self }
    }

    /// How many RDMA and Slingshot NICs there should be on PCI.
    #[must_use]
    pub fn expect_nics(self, count: usize) -> Self {
        Self { nics: Some(count), ..self }
    }

    /// The fewest RDMA ports that should be active.
    #[must_use]
    pub fn expect_ports(self, count: usize) -> Self {
        Self { ports: Some(count), ..self }
    }

    /// A healthy node of the same model. What it has and this one lacks is a finding, and so is ECC
    /// that is on there and off here.
    ///
    /// # Panics
    /// If `health` is not [that node's](Health::is_of).
    #[must_use]
    #[track_caller]
    pub fn baseline(self, healthy: &Topology, health: &Health) -> Self {
        health.assert_of(healthy);
        let has_ecc =
            |label| health.gpus.get(&label).is_some_and(|gpu| gpu.has_ecc_on == Some(true));
        let models_with_ecc = healthy
            .gpus()
            .filter(|gpu| same_model(*gpu).all(|peer| has_ecc(peer.label())))
            .filter_map(|gpu| gpu.id())
            .collect();
        let baseline_parts = Some(Parts::of(healthy));
        Self { baseline: Some(Baseline::of(healthy)), baseline_parts, models_with_ecc, ..self }
    }

    /// An `earlier` reading of `node`, with its `health` then, so that counters are judged by their
    /// growth. Under rule set 3, a device, port or link that it had and `node` lacks is a finding.
    ///
    /// # Errors
    /// [`Mismatch`](ErrorKind::Mismatch) if the two have different host names, or no GPU in common;
    /// or if `health` is not [that of](Health::is_of) `earlier`.
    pub fn since(self, earlier: &Topology, health: Health, node: &Topology) -> Result<Self, Error> {
        if !health.is_of(earlier) {
            return Err(Error::new(ErrorKind::Mismatch, "the health is not the earlier reading's"));
        }
        if !may_be_same_node(earlier, node) {
            return Err(Error::new(ErrorKind::Mismatch, "the earlier reading is of another node"));
        }
        let labels = earlier.gpus().filter_map(|gpu| Some((gpu.address()?, gpu.label()))).collect();
        let (parts, shape) = (Parts::of(earlier), Baseline::of(earlier));
        Ok(Self { earlier: Some(Earlier { health, labels, parts, shape }), ..self })
    }
}
