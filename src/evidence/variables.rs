//! The variables of a job, as its saved output states them.

// The formats that state variables need the `listings` feature.
#![cfg_attr(not(feature = "listings"), allow(dead_code))]

use std::collections::BTreeMap;

use crate::catalog::is_gpu_variable;

/// It holds only those that the catalogue knows, since an environment also holds secrets.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Passes over a variable that is not known, or that has a value already.
    pub fn set(&mut self, name: &str, value: &str) {
        if is_gpu_variable(name) {
            self.0.entry(name.into()).or_insert_with(|| value.into());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
