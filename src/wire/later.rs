//! Keys and values that a later release wrote. Each costs its own field, and gives a warning.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::{Text, Warning, limits};

/// A keyword of a set that can grow.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Word<T> {
    Known(T),
    Later(Text),
}

impl<T> From<T> for Word<T> {
    fn from(value: T) -> Self {
        Self::Known(value)
    }
}

impl<T: Display> Serialize for Word<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Known(value) => out.collect_str(value),
            Self::Later(text) => out.collect_str(text),
        }
    }
}

impl<'de, T: FromStr> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        Ok(text.parse().map_or_else(|_| Self::Later(Text::name(&text)), Self::Known))
    }
}

#[cfg(test)]
impl<T: schemars::JsonSchema> schemars::JsonSchema for Word<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        T::json_schema(generator)
    }
}

/// What had to be left out of one stored document.
#[derive(Default)]
pub(crate) struct Losses(BTreeSet<String>);

impl Losses {
    /// Reads a document, and notes each key that it has no field for.
    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &mut self,
        input: D,
    ) -> Result<T, D::Error> {
        serde_ignored::deserialize(input, |path| {
            if let serde_ignored::Path::Map { key, .. } = path {
                self.note(format!("the key \"{key:.40}\""));
            }
        })
    }

    pub fn note(&mut self, what: String) {
        if limits::WARNINGS.allows(self.0.len()) {
            self.0.insert(what);
        }
    }

    pub fn word<T>(&mut self, key: &str, word: impl Into<Option<Word<T>>>) -> Option<T> {
        match word.into()? {
            Word::Known(value) => Some(value),
            Word::Later(text) => {
                self.note(format!("the {key} \"{text:.40}\""));
                None
            }
        }
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        let warning = |what| {
            Warning::incomplete(format!(
                "{what} is not known to this release, and is left out; upgrade gputopo"
            ))
        };
        self.0.into_iter().map(warning).collect()
    }
}
