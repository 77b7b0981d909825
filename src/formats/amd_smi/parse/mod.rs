//! Every layout of amd-smi is read into the same fields, named as its JSON names them.

mod blocks;
mod json;
mod keys;
mod monitor;
mod table;

use crate::formats::paste::{is_elision, without_remark};
use crate::model::{ParseError, limits};
pub(super) use keys::{Key, Pages};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Field {
    /// The tool's number for a GPU, or for a partition of one.
    pub device: u16,
    pub key: Key,
    /// The heading just above it, and its own name. Both are in lower case.
    pub section: String,
    pub name: String,
    pub value: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shortfall {
    Elided,
    CutOff,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Output {
    pub fields: Vec<Field>,
    pub shortfall: Option<Shortfall>,
}

impl Output {
    /// Returns the key, or `None` for a field that is not read.
    fn add(&mut self, device: u16, section: &str, name: &str, value: &str) -> Option<Key> {
        let (mut section, name) = (section.to_ascii_lowercase(), name.to_ascii_lowercase());
        let key = Key::of(&section, &name)?;
        // Only a heading that the key depends on is known to be the tool's own word.
        if Key::of("", &name) == Some(key) {
            section.clear();
        }
        let value = without_remark(value).lines().next().unwrap_or_default().trim();
        // A blank value would read as a heading once it is stored.
        let value = if value.is_empty() { "N/A".into() } else { format!("{value:.128}") };
        if limits::ENTRIES.allows(self.fields.len()) {
            self.fields.push(Field { device, key, section, name, value });
        } else {
            self.shortfall = Some(Shortfall::CutOff);
        }
        Some(key)
    }
}

/// It has no fields where `text` is something else.
pub(super) fn parse(text: &str) -> Result<Output, ParseError> {
    let mut output = Output::default();
    if text.contains("GPU") {
        blocks::read(&mut output, text);
        table::read(&mut output, text);
        monitor::read(&mut output, text);
        if !output.fields.is_empty() && text.lines().any(is_elision) {
            output.shortfall = Some(Shortfall::Elided);
        }
    }
    json::read(&mut output, text)?;
    Ok(output)
}
