//! `gputopo-manifest.json`: snapshot format 1.
//!
//! `docs/snapshots.md` describes each key. Unknown keys and sections are ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::later::Losses;
use super::later::Word;
use crate::collect::listings::Saved;
use crate::model::{Error, ErrorKind, ImportKind, Input, Unknown, Warning, limits};
use crate::parse::smi::Output;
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
    /// What a later release wrote, and this one had to leave out.
    #[serde(skip)]
    pub losses: Vec<Warning>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imports: Option<Section>,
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
    /// The imports' saved output, parsed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<StoredOutput>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredOutput {
    Known(Output),
    /// Of a kind, or with a value, that only a later release knows.
    Later(serde_json::Value),
}

/// The output of a tool other than nvidia-smi, cut to what is understood.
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
            losses: Vec::new(),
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
        let listings = &self.sections.listings;
        let listings = &listings[..listings.len().min(limits::IMPORTS.max as usize)];
        // Records were stored by an earlier release, so nvidia-smi's text is the later reading.
        let is_text =
            |listing: &StoredListing| matches!(listing.kind, Word::Known(ImportKind::Query));
        let (earlier, later) =
            listings.split_at(listings.iter().position(is_text).unwrap_or(listings.len()));
        let mut add = |saved: &mut Saved, listings: &[StoredListing]| {
            for listing in listings {
                if let Some(kind) = losses.word("listing kind", listing.kind.clone()) {
                    saved.add_section(kind, &listing.text);
                }
            }
        };
        add(&mut saved, earlier);
        for stored in self.sections.imports.iter().flat_map(|section| &section.outputs) {
            if let StoredOutput::Known(output) = stored {
                saved.add_output(output.clone());
            }
        }
        add(&mut saved, later);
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
        let mut manifest: Self = serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        let mut losses = Losses::default();
        for stored in manifest.sections.imports.iter().flat_map(|section| &section.outputs) {
            if let StoredOutput::Later(value) = stored {
                let kind = value.as_object().and_then(|object| object.keys().next());
                losses
                    .note(format!("the saved output \"{:.40}\"", kind.map_or("", String::as_str)));
            }
        }
        manifest.losses = losses.into_warnings();
        Ok(Some(manifest))
    }
}
