//! `provenance`: how each fact of a device is known, or why it is not.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::later::{Losses, Word};
use crate::model::{Basis, Fact, Field, ParseError, Unknown};

#[derive(Debug, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
enum Origin {
    Known(Basis),
    Unknown(Unknown),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(basis) => basis.fmt(f),
            Self::Unknown(reason) => reason.fmt(f),
        }
    }
}

impl FromStr for Origin {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.parse().map(Self::Known).or_else(|_| text.parse().map(Self::Unknown))
    }
}

/// For each field of one device, its basis or the reason that it is unknown. A field that was not
/// collected is left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Provenance(
    #[cfg_attr(test, schemars(with = "BTreeMap<String, Origin>"))]
    BTreeMap<Word<Field>, Word<Origin>>,
);

impl Provenance {
    pub fn of(basis: impl Fn(Field) -> Result<Basis, Unknown>) -> Self {
        let mut origins = BTreeMap::new();
        for field in Field::ALL {
            let origin = match basis(*field) {
                Ok(basis) => Origin::Known(basis),
                Err(Unknown::NotCollected) => continue,
                Err(reason) => Origin::Unknown(reason),
            };
            origins.insert(Word::Known(*field), Word::Known(origin));
        }
        Self(origins)
    }

    /// `unstated` is the basis of a value that has no entry.
    pub(super) fn load(self, unstated: Basis, losses: &mut Losses) -> Origins {
        for (field, origin) in &self.0 {
            losses.word::<Field>("provenance key", field.clone());
            losses.word::<Origin>("provenance", origin.clone());
        }
        Origins { stored: self, unstated }
    }
}

/// Turns a device's stored values back into facts.
pub(crate) struct Origins {
    stored: Provenance,
    unstated: Basis,
}

impl Origins {
    pub fn fact<T>(&self, field: Field, value: Option<T>) -> Fact<T> {
        let is_ever_inferred =
            matches!(field, Field::Integrated | Field::ExpectedPartitions | Field::State);
        match (value, self.stored.0.get(&Word::Known(field))) {
            (Some(value), Some(Word::Known(Origin::Known(basis)))) => Fact::Known(value, *basis),
            (Some(value), None) if !is_ever_inferred => Fact::Known(value, self.unstated),
            // With no word that this release knows, claim the least.
            (Some(value), _) => Fact::Known(value, Basis::Inferred),
            (None, Some(Word::Known(Origin::Unknown(reason)))) => Fact::Unknown(*reason),
            (None, Some(_)) => Fact::Unknown(Unknown::Unreadable),
            (None, None) => Fact::default(),
        }
    }
}
