//! The stored forms: dumps and manifests. They convert to and from the model, which is therefore
//! free to change.
//!
//! A key here is kept for good. A new one needs a default, so that older files still load.

pub(crate) mod dump;
mod frozen;
pub(crate) mod later;
pub(crate) mod manifest;
pub(crate) mod provenance;
mod values;

use serde::{Deserialize, Serialize};

use crate::model::{Error, ErrorKind};

const SCHEMA: u32 = 1;

/// The version of the document. A later one is refused before any other key is judged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Schema;

impl TryFrom<u32> for Schema {
    type Error = Error;

    fn try_from(version: u32) -> Result<Self, Error> {
        if version == SCHEMA {
            return Ok(Self);
        }
        let message = format!("dump schema {version} is not schema {SCHEMA}; upgrade gputopo");
        Err(Error::new(ErrorKind::NewerFormat, message))
    }
}

impl From<Schema> for u32 {
    fn from(_: Schema) -> Self {
        SCHEMA
    }
}
