//! The one rule for what changes while a machine runs: counters, clocks, throttling and processes.
//!
//! The latest reading stands. Where the times cannot tell, the worst does, and of equals the last
//! one given. The machine's own files state no time, and are given last.

use crate::evidence::Account;
use crate::model::{Basis, Text, WallClock};

/// What one source read of one GPU.
#[derive(Debug)]
pub(in crate::join) struct Sample<'a, T> {
    pub value: &'a T,
    pub basis: Basis,
    time: Option<WallClock>,
    /// The time in the source's own words.
    pub timestamp: Option<&'a Text>,
    /// Whether any of its values has been taken.
    is_used: bool,
}

impl<'a, T> Sample<'a, T> {
    pub fn observed(value: &'a T) -> Self {
        Self { value, basis: Basis::Observed, time: None, timestamp: None, is_used: false }
    }

    pub fn saved(account: &'a Account, value: &'a T) -> Self {
        let timestamp = account.import.as_ref().and_then(|import| import.timestamp.as_ref());
        Self { value, basis: Basis::Imported, time: account.time, timestamp, is_used: false }
    }
}

pub(super) fn is_later(time: Option<WallClock>, than: Option<WallClock>) -> bool {
    time.zip(than).is_some_and(|(time, than)| time > than)
}

/// In the order given.
pub(in crate::join) struct Samples<'a, T>(Vec<Sample<'a, T>>);

impl<T> Default for Samples<'_, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'a, T> Samples<'a, T> {
    pub fn push(&mut self, sample: Sample<'a, T>) {
        self.0.push(sample);
    }

    /// Of the samples that state something, the one that stands. `badness` ranks the worst highest.
    pub fn latest_where<Rank: Ord>(
        &mut self,
        states: impl Fn(&T) -> bool,
        badness: impl Fn(&T) -> Rank,
    ) -> Option<&'a T> {
        let last = self
            .0
            .iter()
            .filter(|sample| states(sample.value))
            .filter_map(|sample| sample.time)
            .max();
        let current =
            self.0.iter_mut().filter(|sample| states(sample.value) && !is_later(last, sample.time));
        let sample = current.max_by_key(|sample| badness(sample.value))?;
        sample.is_used = true;
        Some(sample.value)
    }

    /// The value of `field` that stands.
    pub fn latest<V: Clone, Rank: Ord>(
        &mut self,
        field: impl Fn(&T) -> &Option<V>,
        badness: impl Fn(&V) -> Rank,
    ) -> Option<V> {
        let value = self.latest_where(
            |value| field(value).is_some(),
            |value| field(value).as_ref().map(&badness),
        )?;
        field(value).clone()
    }

    /// The same, for a field of which no value is worse than another.
    pub fn last<V: Clone>(&mut self, field: impl Fn(&T) -> &Option<V>) -> Option<V> {
        self.latest(field, |_| ())
    }

    pub fn all(&self) -> impl Iterator<Item = &Sample<'a, T>> {
        self.0.iter()
    }

    /// Those that a value has been taken from.
    pub fn used(&self) -> impl Iterator<Item = &Sample<'a, T>> {
        self.all().filter(|sample| sample.is_used)
    }
}
