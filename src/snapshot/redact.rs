//! Replacing what identifies a machine. Each secret gets a serial number rather than a hash, so
//! that equal values stay equal and nothing can be guessed back.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use super::capture::{Capture, retain_lines};
use crate::model::{Error, Text, Topology, Uuid, hex, join};
use crate::source::{Entry, Redaction, Rule};
use crate::wire::manifest::StoredOutput;

/// Interface and RDMA names that end in a MAC address or a GUID.
const NAME_PREFIXES: [&str; 5] = ["enx", "wlx", "ibx", "rocex", "iwx"];
const ADDRESS_DIGITS: std::ops::RangeInclusive<usize> = 12..=16;

#[derive(Default)]
pub(super) struct Redactor {
    numbers: HashMap<String, u64>,
    /// The interface names that a person chose, which can name a site or a customer.
    interfaces: BTreeSet<String>,
}

/// The keys of NVIDIA's `information` that identify no one, once the UUID is replaced.
const INFORMATION_KEYS: [&str; 13] = [
    "Model",
    "IRQ",
    "GPU UUID",
    "Video BIOS",
    "Bus Type",
    "DMA Size",
    "DMA Mask",
    "Bus Location",
    "Device Minor",
    "GPU Firmware",
    "GPU Excluded",
    "Blacklisted",
    "Firmware",
];

/// The names of the captured interfaces, less those that the kernel or udev would have given.
fn chosen_interface_names(capture: &Capture) -> BTreeSet<String> {
    let mut paths: Vec<&str> = capture.manifest.faults.keys().map(|path| &**path).collect();
    for (path, entry) in &capture.entries {
        paths.push(path);
        // An interface that has gone may still be named by a link to it.
        if let Entry::Link(target) = entry {
            paths.push(target);
        }
    }
    let mut names = BTreeSet::new();
    for path in paths {
        let mut parent = "";
        for part in path.split('/') {
            let name = if parent == "net" { Some(part) } else { part.strip_prefix("lower_") };
            if let Some(name) =
                name.filter(|name| !matches!(*name, "" | "." | "..") && !is_given(name))
            {
                names.insert(name.to_owned());
            }
            parent = part;
        }
    }
    names
}

/// Whether the kernel or udev would have given an interface this name.
pub(super) fn is_given(name: &str) -> bool {
    const STEMS: [&str; 16] = [
        "eth", "eno", "ens", "enp", "enP", "em", "ib", "ibs", "ibp", "ibP", "ibo", "hsn", "bond",
        "wlan", "wlp", "br",
    ];
    let (stem, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let is_location = rest.bytes().all(|byte| byte.is_ascii_digit() || b".dfnpsuv".contains(&byte));
    name == "lo" || STEMS.contains(&stem) && is_location || addressed_name(name).is_some()
}

pub(super) fn redact(capture: &mut Capture, topology: &Topology) -> Result<(), Error> {
    let mut redactor =
        Redactor { interfaces: chosen_interface_names(capture), ..Redactor::default() };
    for (path, entry) in take(&mut capture.entries) {
        let entry = match entry {
            Entry::File(bytes) => match Rule::of(&path) {
                Some(rule) => Entry::File(redactor.file(rule.redaction, bytes)),
                None => Entry::Unread,
            },
            Entry::Link(target) => Entry::Link(redactor.path(&target)),
            other => other,
        };
        capture.entries.insert(redactor.path(&path), entry);
    }
    let faults = take(&mut capture.manifest.faults);
    let manifest = &mut capture.manifest;
    for mask in manifest.sections.view.iter_mut().flat_map(|view| view.variables.values_mut()) {
        *mask = join(mask.split(',').map(|item| redactor.mask_item(item, topology)), ",");
    }
    let outputs = manifest.sections.imports.iter_mut().flat_map(|imports| &mut imports.outputs);
    for stored in outputs {
        let StoredOutput::Known(output) = stored else { continue };
        for name in output.processes_mut().into_iter().filter_map(|process| process.name.as_mut()) {
            *name = Text::new(redactor.process(name));
        }
    }
    // These already hold stand-ins, which must not be replaced again.
    let listings = take(&mut manifest.sections.listings);
    #[cfg(feature = "listings")]
    let listings = listings
        .into_iter()
        .map(|listing| super::listings::redact(listing, &mut redactor))
        .collect();
    let view = manifest.sections.view.take();
    let text = serde_json::to_string(manifest).map_err(Error::io)?;
    *manifest = serde_json::from_str(&redactor.tokens(&text)).map_err(Error::io)?;
    manifest.sections.view = view;
    manifest.sections.listings = listings;
    manifest.faults =
        faults.into_iter().map(|(path, fault)| (redactor.path(&path), fault)).collect();
    Ok(())
}

impl Redactor {
    pub fn number(&mut self, secret: &str) -> u64 {
        let next = self.numbers.len() as u64 + 1;
        *self.numbers.entry(secret.to_ascii_lowercase()).or_insert(next)
    }

    /// 0 means that there is none, and stays.
    pub fn id(&mut self, id: u64) -> u64 {
        if id == 0 { 0 } else { self.number(&format!("id {id}")) }
    }

    fn process(&mut self, name: &str) -> String {
        format!("process-{}", self.number(&format!("process {name}")))
    }

    /// An interface's name is the entry of a `net` folder, or follows `lower_`.
    fn path(&mut self, path: &str) -> String {
        let mut parts = Vec::new();
        let mut parent = "";
        for part in path.split('/') {
            let (prefix, name) =
                part.strip_prefix("lower_").map_or(("", part), |name| ("lower_", name));
            let is_interface = matches!(parent, "net" | "..") || !prefix.is_empty();
            parts.push(match is_interface && self.interfaces.contains(name) {
                true => format!("{prefix}if{}", self.number(&format!("interface {name}"))),
                false => self.tokens(part),
            });
            parent = part;
        }
        parts.join("/")
    }

    pub fn file(&mut self, redaction: Redaction, mut bytes: Vec<u8>) -> Vec<u8> {
        match redaction {
            Redaction::SerialLine => retain_lines(&mut bytes, |line| !line.starts_with("Serial")),
            Redaction::KnownKeys => retain_lines(&mut bytes, |line| {
                line.split_once(':').is_some_and(|(key, _)| INFORMATION_KEYS.contains(&key.trim()))
            }),
            Redaction::AlwaysSerialNumber => {
                crate::parse::config_space::zero_vendor_bytes(&mut bytes)
            }
            _ => {}
        }
        let text = String::from_utf8_lossy(&bytes);
        let redacted = match redaction {
            Redaction::Binary | Redaction::AlwaysSerialNumber => return bytes,
            _ if text.trim().is_empty() => return bytes,
            Redaction::Whole => "redacted\n".into(),
            Redaction::ProcessName => self.process(text.trim()) + "\n",
            Redaction::HexId => match hex(text.trim()) {
                Some(id) => format!("{:016x}\n", self.id(id)),
                None => "redacted\n".into(),
            },
            Redaction::KfdIds => text.lines().map(|line| self.property(line) + "\n").collect(),
            Redaction::BuildHost => join(
                text.split(' ').map(|word| if word.contains('@') { "(redacted)" } else { word }),
                " ",
            ),
            Redaction::Tokens
            | Redaction::KnownKeys
            | Redaction::SerialLine
            | Redaction::AlwaysAllButLimits
            | Redaction::AlwaysAllButArchitecture => self.tokens(&text),
        };
        redacted.into()
    }

    fn property(&mut self, line: &str) -> String {
        match line.trim().split_once([' ', '\t']) {
            Some((key @ ("unique_id" | "hive_id"), value)) => match value.trim().parse() {
                Ok(id) => format!("{key} {}", self.id(id)),
                Err(_) => format!("{key} redacted"),
            },
            _ => line.into(),
        }
    }

    /// An item of a visibility mask. A UUID there can be cut short, so it is looked up.
    fn mask_item(&mut self, item: &str, topology: &Topology) -> String {
        let prefix = item.trim().to_ascii_lowercase();
        if !prefix.starts_with("gpu-") {
            return self.tokens(item);
        }
        let known = topology
            .all_gpus()
            .flat_map(|gpu| {
                gpu.partitions().iter().map(|partition| partition.uuid()).chain([gpu.uuid()])
            })
            .flatten();
        let mut fitting: Vec<Uuid> = known
            .filter(|uuid| uuid.to_string().to_ascii_lowercase().starts_with(&prefix))
            .collect();
        fitting.dedup();
        match fitting[..] {
            [uuid] => match hex(&uuid.to_string()["GPU-".len()..]) {
                Some(amd) => format!("GPU-{:016x}", self.id(amd)),
                None => self.tokens(&uuid.to_string()),
            },
            _ => "GPU-redacted".into(),
        }
    }

    /// Replaces each GUID, and each name that holds an address.
    pub fn tokens(&mut self, text: &str) -> String {
        // Most files and path parts are too short to hold one.
        if text.len() <= *ADDRESS_DIGITS.start() {
            return text.into();
        }
        let (mut out, mut rest) = (String::with_capacity(text.len()), text);
        while let Some(first) = rest.chars().next() {
            let length = if let Some(guid) = rest.get(..36).filter(|guid| is_guid(guid)) {
                out += &format!("00000000-0000-0000-0000-{:012x}", self.number(guid));
                guid.len()
            } else if let Some((prefix, digits)) = addressed_name(rest) {
                out += &format!("{prefix}{:01$x}", self.number(digits), digits.len());
                prefix.len() + digits.len()
            } else {
                out.push(first);
                first.len_utf8()
            };
            rest = &rest[length..];
        }
        out
    }
}

fn is_guid(text: &str) -> bool {
    text.bytes().enumerate().all(|(at, byte)| {
        if matches!(at, 8 | 13 | 18 | 23) { byte == b'-' } else { byte.is_ascii_hexdigit() }
    })
}

fn addressed_name(text: &str) -> Option<(&str, &str)> {
    let (prefix, rest) =
        NAME_PREFIXES.iter().find_map(|prefix| Some((*prefix, text.strip_prefix(prefix)?)))?;
    let digits = rest.bytes().take_while(u8::is_ascii_hexdigit).count();
    ADDRESS_DIGITS.contains(&digits).then(|| (prefix, &rest[..digits]))
}
