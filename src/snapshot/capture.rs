//! Taking a capture, and writing it as a `.tar.gz`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::SystemTime;

use flate2::Compression;
use tar::EntryType;

use crate::collect::Evidence;
use crate::collect::listings::Saved;
use crate::collect::sysfs::{self, Settings};
use crate::model::{Error, Warning};
use crate::parse::smi::Output;
use crate::parse::{config_space, status};
use crate::source::{Entry, MANIFEST, Reader, Redaction, Rule};
use crate::wire::manifest::{Manifest, Section, Sections, StoredOutput};

/// What [`Machine::capture`](crate::Machine::capture) keeps.
#[derive(Debug, Clone, Copy, Default)]
pub struct CaptureOptions {
    redact: bool,
    processes: bool,
}

impl CaptureOptions {
    /// Replaces host names, UUIDs, serials, GUIDs and process names, each by one stand-in.
    #[must_use]
    pub fn redact(self, redact: bool) -> Self {
        Self { redact, ..self }
    }

    /// Keeps the pid and name of each process that uses a GPU. Command lines are never kept.
    #[must_use]
    pub fn processes(self, processes: bool) -> Self {
        Self { processes, ..self }
    }
}

pub(crate) struct Capture {
    pub(super) entries: BTreeMap<String, Entry>,
    pub(super) manifest: Manifest,
    pub warnings: Vec<Warning>,
}

/// Runs every reader and keeps what they ask for. `earlier` is the source's own manifest.
pub(crate) fn record(
    reader: &Reader<'_>,
    settings: Settings,
    options: CaptureOptions,
    earlier: Option<&Manifest>,
    variables: &BTreeMap<String, String>,
    saved: &Saved,
) -> Result<Capture, Error> {
    let now = || {
        Some(Section {
            collected_at_unix: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
            ..Section::default()
        })
    };
    // A capture of a capture knows no more, and nothing newer, than the first did.
    let stamp = |pick: fn(&Sections) -> &Option<Section>| {
        earlier.map_or_else(now, |earlier| pick(&earlier.sections).clone())
    };
    let mut manifest = Manifest::default();
    manifest.live = settings.whole_machine;
    manifest.redacted = options.redact || earlier.is_some_and(|earlier| earlier.redacted);
    manifest.listings_only = earlier.is_some_and(|earlier| earlier.listings_only);
    manifest.bundle = saved.bundle.is_some();
    manifest.inputs = saved.stored_inputs(options.redact);
    let sections = &mut manifest.sections;
    #[cfg(feature = "listings")]
    for listing in saved.listings.iter().filter(|listing| listing.kind != crate::ImportKind::Query)
    {
        sections.listings.push(super::listings::cut(listing));
    }

    reader.start_recording();
    let mut evidence = if manifest.listings_only {
        Evidence::default()
    } else {
        sysfs::evidence(reader, settings, !saved.is_empty())?
    };
    for account in &mut evidence.accounts {
        account.bundle = saved.bundle_of_files();
    }
    evidence.accounts.extend(saved.accounts());
    let outputs = saved.parsed_outputs();
    let topology = crate::join::topology(evidence)?;
    sections.topology = stamp(|sections| &sections.topology);
    let mut warnings = topology.warnings().to_vec();
    warnings.extend(sysfs::view::read(reader, settings, BTreeMap::new()).warnings);
    sections.view = stamp(|sections| &sections.view)
        .map(|view| Section { variables: variables.clone(), ..view });
    warnings.extend(sysfs::health::read(reader, settings, &topology).warnings);
    sections.health = stamp(|sections| &sections.health);
    warnings.extend(sysfs::telemetry::read(reader, settings, &topology).warnings);
    sections.telemetry = stamp(|sections| &sections.telemetry);
    if options.processes {
        warnings.extend(
            sysfs::processes::read(reader, settings, &topology)
                .into_iter()
                .flat_map(|found| found.warnings),
        );
        sections.processes = stamp(|sections| &sections.processes);
    }
    let kept = |output: &Output| {
        if options.processes { Some(output.clone()) } else { output.clone().without_processes() }
    };
    let saved: Vec<_> = outputs
        .iter()
        .filter(|output| !matches!(output, Output::Failures(_)))
        .filter_map(kept)
        .map(StoredOutput::Known)
        .collect();
    if saved.len() < outputs.len() {
        warnings.push(Warning::incomplete(
            "saved pmon output is left out, since processes were not asked for",
        ));
    }
    sections.imports =
        now().filter(|_| !saved.is_empty()).map(|imports| Section { outputs: saved, ..imports });
    sysfs::extras::read(reader, settings, &topology);
    warnings.extend(reader.take_warnings());

    let recording = reader.take_recording();
    manifest.faults = recording.faults;
    let mut capture = Capture { entries: recording.entries, manifest, warnings };
    capture.drop_what_is_never_kept();
    if options.redact {
        super::redact::redact(&mut capture, &topology)?;
    }
    Ok(capture)
}

/// Keeps the lines of `bytes` that pass `keep`.
pub(super) fn retain_lines(bytes: &mut Vec<u8>, keep: impl Fn(&str) -> bool) {
    *bytes = String::from_utf8_lossy(bytes)
        .split_inclusive('\n')
        .filter(|line| keep(line.trim_start()))
        .collect::<String>()
        .into();
}

impl Capture {
    fn drop_what_is_never_kept(&mut self) {
        for (path, entry) in &mut self.entries {
            let (Some(rule), Entry::File(bytes)) = (Rule::of(path), entry) else { continue };
            match rule.redaction {
                Redaction::AlwaysSerialNumber => config_space::zero_serial_number(bytes),
                Redaction::AlwaysAllButLimits => {
                    retain_lines(bytes, |line| status::KEYS.iter().any(|key| line.starts_with(key)))
                }
                Redaction::AlwaysAllButArchitecture => {
                    retain_lines(bytes, |line| line.starts_with("Architecture"))
                }
                _ => {}
            }
        }
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let time =
            self.manifest.sections.topology.as_ref().map_or(0, |section| section.collected_at_unix);
        let header = |kind, mode, size: usize| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(size as u64);
            header.set_mtime(time);
            header.set_uid(0);
            header.set_gid(0);
            header
        };
        // Compressing would take a quarter of a fuzzer's time, and tests nothing of ours.
        let level = if cfg!(fuzzing) { Compression::none() } else { Compression::best() };
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(out, level));
        let manifest = serde_json::to_string_pretty(&self.manifest)? + "\n";
        tar.append_data(
            &mut header(EntryType::Regular, 0o644, manifest.len()),
            MANIFEST,
            manifest.as_bytes(),
        )?;
        for (path, entry) in &self.entries {
            let path = path.trim_start_matches('/');
            match entry {
                _ if path == MANIFEST => Ok(()),
                Entry::Dir => {
                    tar.append_data(&mut header(EntryType::Directory, 0o755, 0), path, io::empty())
                }
                Entry::File(bytes) => tar.append_data(
                    &mut header(EntryType::Regular, 0o644, bytes.len()),
                    path,
                    &bytes[..],
                ),
                Entry::Unread => {
                    tar.append_data(&mut header(EntryType::Regular, 0o644, 0), path, io::empty())
                }
                // No tar header can hold these targets, and neither leads anywhere.
                Entry::Link(target) if target.is_empty() || target.contains('\0') => Ok(()),
                Entry::Link(target) => {
                    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)
                }
            }?;
        }
        tar.into_inner()?.finish()?.flush()
    }
}
