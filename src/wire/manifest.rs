//! `gputopo-manifest.json`: snapshot format 1.
//!
//! `docs/snapshots.md` describes each key. Unknown keys and sections are ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::frozen;
use super::later::{Losses, Word};
use crate::formats::Saved;
use crate::model::{Error, ErrorKind, ImportKind, Input, Unknown, limits};
use crate::source::{Fault, MANIFEST, Reader};

const FORMAT: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    format: u64,
    generator: String,
    /// It was taken from a running machine, so a file that is missing was missing there.
    pub live: bool,
    pub redacted: bool,
    /// It was made from saved output, and has none of the machine's files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub listings_only: bool,
    /// Its saved output came in one bug report or sosreport.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bundle: bool,
    pub sections: Sections,
    /// What could not be read, by link-free path.
    pub faults: BTreeMap<String, Fault>,
    /// The inputs of the capture that were not read whole.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
}

/// A section that is missing was not collected, which says nothing of the machine.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sections {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<Section>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<Section>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Section>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub telemetry: Option<Section>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<Section>,
    #[serde(skip_serializing)]
    imports: Option<Imports>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<StoredListing>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Section {
    pub collected_at_unix: u64,
    /// The view's GPU-visibility variables.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
}

/// The records that earlier releases stored in place of nvidia-smi's text.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Imports {
    outputs: Vec<serde_json::Value>,
}

/// One tool's output, as its format cuts it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredListing {
    pub kind: Word<ImportKind>,
    pub text: String,
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            format: FORMAT,
            generator: concat!("gputopo ", env!("CARGO_PKG_VERSION")).into(),
            live: false,
            redacted: false,
            listings_only: false,
            bundle: false,
            sections: Sections::default(),
            faults: BTreeMap::new(),
            inputs: Vec::new(),
        }
    }
}

impl Manifest {
    #[cfg(feature = "archive")]
    pub fn of_listings() -> Self {
        Self { listings_only: true, ..Self::default() }
    }

    pub fn saved(&self) -> Saved {
        let mut saved = Saved::default();
        let mut losses = Losses::default();
        for listing in self.sections.listings.iter().take(limits::IMPORTS.max as usize) {
            let Some(kind) = losses.word("listing kind", listing.kind.clone()) else { continue };
            match frozen::format_of(&listing.text) {
                Some(format) => saved.add_or_leave_out(format, &listing.text),
                None => saved.add_stored(kind, &listing.text),
            }
        }
        if let Some(imports) = &self.sections.imports {
            frozen::add_outputs(&mut saved, &imports.outputs, &mut losses);
        }
        // A capture of a capture lists what reading it has just shown again.
        saved.inputs.retain(|found| {
            !self.inputs.iter().any(|own| (&own.kind, &own.reason) == (&found.kind, &found.reason))
        });
        saved.inputs.extend(self.inputs.iter().cloned());
        saved.warnings.extend(losses.into_warnings());
        if self.bundle { saved.bundled() } else { saved }
    }

    /// `None` for a snapshot that some other tool made.
    ///
    /// One that cannot be read is an error: without it a hidden device would pass for a missing one.
    pub fn read(reader: &Reader<'_>) -> Result<Option<Self>, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Damaged,
                format!("{MANIFEST} is damaged: {:.120}", cause.to_string()),
            )
        };
        let text = match reader.dir("/").parse(MANIFEST, |text| Ok(text.to_owned())) {
            Ok(text) => text,
            Err(Unknown::Absent) => return Ok(None),
            Err(reason) => return Err(damaged(&reason)),
        };
        let Version { format } = serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        if format != FORMAT {
            let message = format!(
                "this is snapshot format {format}, and this release reads format {FORMAT}; \
                 upgrade gputopo"
            );
            return Err(Error::new(ErrorKind::NewerFormat, message));
        }
        serde_json::from_str(&text).map(Some).map_err(|error| damaged(&error))
    }
}
