//! The readings in saved output. They are placed on their GPUs once, and each question then adds
//! what the machine's own files show at that moment.

mod coverage;
mod health;
pub(super) mod latest;
mod possible;
mod processes;
mod telemetry;

use std::collections::BTreeMap;

use super::identify::Numbering;
use crate::evidence::{Account, GpuReport};
use crate::model::{Basis, DeviceFiles, GpuLabel, Topology, Unlisted};
use latest::{Sample, Samples};

/// One saved output, and which of the machine's GPUs each of its own is.
#[derive(Debug)]
struct Placed {
    account: Account,
    labels: Vec<Option<GpuLabel>>,
    /// Why it is partial, where only the machine shows that it is.
    shortfall: Option<String>,
}

#[derive(Debug)]
pub(crate) struct SavedReadings {
    /// In the order given.
    outputs: Vec<Placed>,
    unlisted: BTreeMap<GpuLabel, Unlisted>,
}

impl SavedReadings {
    pub fn of(topology: &Topology, mut accounts: Vec<Account>, files: &DeviceFiles) -> Self {
        accounts.retain(|account| account.basis != Basis::Observed);
        let all: Vec<_> = accounts.iter().collect();
        let gpus = &topology.records().gpus;
        let numbering = Numbering::new(gpus, &all, files);
        let mut places = Vec::new();
        for account in &all {
            // The part of a report that fits no GPU has had its warning, and places nothing.
            let labels = numbering.labels(gpus, account).unwrap_or_default();
            let shortfall =
                coverage::shortfall(account, &labels, &numbering.order(gpus, account), gpus, &all);
            places.push((labels, shortfall));
        }
        let mut unlisted = BTreeMap::new();
        for gpu in topology.gpus() {
            unlisted.extend(coverage::why_unlisted(gpu, &all, files).map(|why| (gpu.label(), why)));
        }
        let outputs = accounts.into_iter().zip(places);
        let outputs =
            outputs.map(|(account, (labels, shortfall))| Placed { account, labels, shortfall });
        Self { outputs: outputs.collect(), unlisted }
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> + Clone {
        self.outputs.iter().map(|output| &output.account)
    }

    /// Each output's report on `gpu`.
    fn reports(&self, gpu: GpuLabel) -> impl Iterator<Item = (&Account, &GpuReport)> {
        self.outputs.iter().flat_map(move |Placed { account, labels, .. }| {
            let own =
                account.gpus.iter().zip(labels).filter(move |(_, label)| **label == Some(gpu));
            own.map(move |(report, _)| (account, report))
        })
    }

    /// What the outputs read of `gpu`, and then the machine's own files.
    fn samples<'a, T>(
        &'a self,
        gpu: GpuLabel,
        part: fn(&GpuReport) -> Option<&T>,
        observed: Option<&'a T>,
    ) -> Samples<'a, T> {
        let mut samples = Samples::default();
        for (account, report) in self.reports(gpu) {
            if let Some(value) = part(report) {
                samples.push(Sample::saved(account, value));
            }
        }
        if let Some(value) = observed {
            samples.push(Sample::observed(value));
        }
        samples
    }
}
