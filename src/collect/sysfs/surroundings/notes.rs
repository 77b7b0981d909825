//! What a capture keeps of a process: one `key=value` line for each thing that was found out.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use crate::model::Text;
use crate::source::Reader;

const FOLDER: &str = "/gputopo-process";
const FILE: &str = "notes";

#[derive(Default)]
pub(super) struct Notes {
    saved: BTreeMap<String, String>,
    kept: BTreeMap<String, String>,
}

impl Notes {
    /// A snapshot's notes. A live machine has none.
    pub fn of(reader: &Reader<'_>) -> Self {
        let mut notes = Self::default();
        if reader.is_live() {
            return notes;
        }
        let text = reader.as_process(|own| own.dir(FOLDER).parse(FILE, |text| Ok(text.to_owned())));
        for (key, value) in text.unwrap_or_default().lines().filter_map(|line| line.split_once('='))
        {
            notes.saved.insert(key.into(), Text::new(value).to_string());
        }
        notes
    }

    /// What the snapshot has noted under `key`, or else what has just been `found`. A capture
    /// keeps it, so it must name no user, host or job. A key is part of the snapshot format.
    pub fn recall<T: Display + FromStr>(&mut self, key: &str, found: Option<T>) -> Option<T> {
        let value = match self.saved.get(key) {
            Some(text) => text.parse().ok()?,
            None => found?,
        };
        self.kept.insert(key.into(), Text::new(value.to_string()).to_string());
        Some(value)
    }

    /// The same for a list, whose items hold no comma.
    pub fn recall_list<T: Display + FromStr>(
        &mut self,
        key: &str,
        found: Option<Vec<T>>,
    ) -> Option<Vec<T>> {
        let text = self.recall(key, found.map(|items| crate::model::join(items, ",")))?;
        let items = text.split(',').filter(|item| !item.is_empty());
        Some(items.filter_map(|item| item.parse().ok()).collect())
    }

    pub fn keep(self, reader: &Reader<'_>) {
        if !self.kept.is_empty() {
            let lines =
                || self.kept.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
            reader.keep(&format!("{FOLDER}/{FILE}"), lines);
        }
    }
}
