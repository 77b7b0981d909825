//! Taking a capture, and writing it as a `.tar.gz`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::SystemTime;

use flate2::Compression;
use tar::EntryType;

use crate::collect::sysfs::{self, Settings};
use crate::evidence::Evidence;
use crate::formats::{Listing, Saved};
use crate::model::{Error, Warning};
use crate::parse::{config_space, status};
use crate::redact::{Redactor, retain_lines, without_build_host};
use crate::source::{Entry, MANIFEST, Reader, Redaction, Rule};
use crate::wire::manifest::{Manifest, Section, Sections, StoredListing};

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

/// A capture that has been taken, and not yet written.
///
/// ```
/// let snapshot = gputopo::Machine::example("mi250")?.snapshot(Default::default())?;
/// let mode = if snapshot.is_privileged() { 0o600 } else { 0o644 };
/// let mut archive = Vec::new();
/// snapshot.write(&mut archive)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Snapshot(pub(crate) Capture);

impl Snapshot {
    /// Whether it holds what only root may read: config space past 64 bytes, the firmware's
    /// table of slots, a kernel log, or the files that processes have open. Keep such a file from other users.
    pub fn is_privileged(&self) -> bool {
        self.0.is_privileged
    }

    /// The faults met while taking it.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// Writes it as a `.tar.gz`.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        self.0.write(out, if self.is_privileged() { 0o600 } else { 0o644 })
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("entries", &self.0.entries.len()).finish_non_exhaustive()
    }
}

pub(crate) struct Capture {
    entries: BTreeMap<String, Entry>,
    manifest: Manifest,
    warnings: Vec<Warning>,
    is_privileged: bool,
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
    let now = || Some(Section { collected_at_unix: seconds_since_epoch(), ..Section::default() });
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
    let topology = crate::join::topology(&evidence)?;
    sections.topology = stamp(|sections| &sections.topology);
    let mut warnings = topology.warnings().to_vec();
    warnings.extend(sysfs::view::read(reader, settings, BTreeMap::new()).warnings);
    sysfs::surroundings::read(reader, variables);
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
    sysfs::extras::read(reader, settings, &topology);
    warnings.extend(reader.take_warnings());

    let recording = reader.take_recording();
    manifest.faults = recording.faults;
    let mut entries = recording.entries;
    drop_what_is_never_kept(&mut entries);
    let mut redactor = None;
    if options.redact {
        redactor = Some(super::redact::redact(&mut entries, &mut manifest, &topology)?);
    }
    let is_privileged = entries.iter().any(|(path, entry)| is_privileged(path, entry));
    let mut capture = Capture { entries, manifest, warnings, is_privileged };
    capture.add_listings(saved, options, redactor);
    Ok(capture)
}

/// Whether the kernel shows this to root alone.
fn is_privileged(path: &str, entry: &Entry) -> bool {
    const PUBLIC_CONFIG_BYTES: usize = 64;
    let process = path.strip_prefix("/proc/").and_then(|rest| rest.split('/').next());
    let is_of_process = process.is_some_and(|pid| pid.parse::<u32>().is_ok());
    match entry {
        Entry::File(_) if path == "/dev/kmsg" || path.ends_with("/raw") => true,
        Entry::File(bytes) if path.ends_with("/config") => bytes.len() > PUBLIC_CONFIG_BYTES,
        // Which files another user's process has open.
        Entry::File(_) | Entry::Link(_) => is_of_process && path.contains("/fd"),
        Entry::Dir | Entry::Unread => false,
    }
}

fn drop_what_is_never_kept(entries: &mut BTreeMap<String, Entry>) {
    for (path, entry) in entries {
        let (Some(rule), Entry::File(bytes)) = (Rule::of(path), entry) else { continue };
        match rule.redaction {
            // The other parameters include free text, and paths.
            _ if path.ends_with("/nvidia/params") => {
                retain_lines(bytes, |line| line.starts_with("NvLinkDisable:"))
            }
            Redaction::BuildHost => {
                *bytes = without_build_host(&String::from_utf8_lossy(bytes)).into()
            }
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

impl Capture {
    /// The only way by which a tool's output enters a capture.
    fn add_listings(
        &mut self,
        saved: &Saved,
        options: CaptureOptions,
        mut redactor: Option<Redactor>,
    ) {
        for Listing { format, text } in &saved.listings {
            if !options.processes
                && let Some(warning) = format.warning_without_processes(text)
                && !self.warnings.contains(&warning)
            {
                self.warnings.push(warning);
            }
            let mut text = format.cut(text, options.processes);
            if text.is_empty() {
                continue;
            }
            if let Some(redactor) = &mut redactor {
                text = format.redact(&text, redactor);
            }
            self.is_privileged |= format.is_privileged(&text);
            let stored = StoredListing { kind: format.kind().into(), text };
            self.manifest.sections.listings.push(stored);
        }
    }

    /// `file_mode` is what its files get when they are unpacked.
    fn write(&self, out: impl Write, file_mode: u32) -> io::Result<()> {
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
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(out, Compression::best()));
        let manifest = serde_json::to_string_pretty(&self.manifest)? + "\n";
        tar.append_data(
            &mut header(EntryType::Regular, file_mode, manifest.len()),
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
                    &mut header(EntryType::Regular, file_mode, bytes.len()),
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

/// 0 without a clock. WebAssembly has none, and panics when asked the time.
fn seconds_since_epoch() -> u64 {
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return 0;
    }
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}
