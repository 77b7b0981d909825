//! Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::quoted;
use crate::model::{Device, join};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Metric {
    /// Less the prefix.
    name: &'static str,
    help: &'static str,
}

impl Metric {
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help }
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Labels(Vec<String>);

impl Labels {
    pub fn with(mut self, key: &str, value: Option<impl Display>) -> Self {
        self.0.extend(value.map(|value| format!("{key}={}", quoted(&value.to_string()))));
        self
    }

    pub fn of(device: Device<'_>) -> Self {
        Self::default().with("device", Some(device.label())).with("address", device.address())
    }
}

#[derive(Default)]
pub(super) struct Samples(BTreeMap<Metric, String>);

impl Samples {
    /// An unknown value is left out.
    pub fn add(&mut self, metric: Metric, labels: &Labels, value: Option<impl Into<u64>>) {
        let Some(value) = value else { return };
        let labels = match &labels.0[..] {
            [] => String::new(),
            pairs => format!("{{{}}}", join(pairs, ",")),
        };
        *self.0.entry(metric).or_default() +=
            &format!("gputopo_{}{labels} {}\n", metric.name, value.into());
    }

    /// `kind` is `gauge` or `counter`.
    pub fn text(self, kind: &str) -> String {
        let family = |(Metric { name, help }, lines): (Metric, String)| {
            format!("# HELP gputopo_{name} {help}\n# TYPE gputopo_{name} {kind}\n{lines}")
        };
        self.0.into_iter().map(family).collect()
    }
}
