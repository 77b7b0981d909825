//! Replacing what identifies a machine. Each secret gets a serial number rather than a hash, so
//! that equal values stay equal and nothing can be guessed back.

mod names;
mod selections;

use std::collections::{BTreeSet, HashMap};

use crate::model::{Gid, GidKind, Guid, Topology, Uuid, hex, join};
use crate::source::Redaction;
use names::{ADDRESS_DIGITS, addressed_name};

#[derive(Default)]
pub(crate) struct Redactor {
    numbers: HashMap<String, u64>,
    /// The interface names that a person chose, which can name a site or a customer.
    interfaces: BTreeSet<String>,
    /// The names of the machine's other interfaces.
    given_interfaces: BTreeSet<String>,
    /// The chosen names of RDMA devices, without the numbers at their ends.
    rdma_stems: BTreeSet<String>,
}

/// What NVIDIA's driver logs before a board's serial number.
pub(crate) const LOGGED_SERIAL: &str = "GPU serial number is ";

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

/// The keys of `cpuinfo` that identify no one. Arm boards add a serial number.
#[rustfmt::skip]
const CPUINFO_KEYS: [&str; 29] = [
    "processor", "vendor_id", "cpu family", "model", "model name", "stepping", "microcode", "cpu MHz",
    "cache size", "physical id", "siblings", "core id", "cpu cores", "apicid", "flags", "bugs",
    "address sizes", "Features", "CPU implementer", "CPU architecture", "CPU variant", "CPU part",
    "CPU revision", "cpu", "clock", "revision", "timebase", "isa", "hart",
];

fn has_key(line: &str, keys: &[&str]) -> bool {
    line.split_once(':').is_some_and(|(key, _)| keys.contains(&key.trim()))
}

/// An open kernel module names the account and the host that built it.
pub(crate) fn without_build_host(text: &str) -> String {
    let mut out = String::new();
    for piece in text.split_inclusive(char::is_whitespace) {
        let word = piece.trim_end();
        out.extend([if word.contains('@') { "(redacted)" } else { word }, &piece[word.len()..]]);
    }
    out
}

/// Keeps the lines of `bytes` that pass `keep`.
pub(crate) fn retain_lines(bytes: &mut Vec<u8>, keep: impl Fn(&str) -> bool) {
    *bytes = String::from_utf8_lossy(bytes)
        .split_inclusive('\n')
        .filter(|line| keep(line.trim_start()))
        .collect::<String>()
        .into();
}

impl Redactor {
    /// One that knows the names that people chose, among `paths` and `rdma_devices`.
    pub fn new<'a>(paths: Vec<&'a str>, mut rdma_devices: Vec<&'a str>) -> Self {
        let mut redactor = Self::default();
        for path in paths {
            let mut parent = "";
            for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
                let name = if parent == "net" { Some(part) } else { part.strip_prefix("lower_") };
                match name.filter(|name| *name != "..") {
                    Some(name) if names::is_given_interface(name) => {
                        redactor.given_interfaces.insert(name.to_owned());
                    }
                    name => redactor.interfaces.extend(name.map(String::from)),
                }
                rdma_devices.extend(
                    (parent == "infiniband" && path.starts_with("/sys/") && part != "..")
                        .then_some(part),
                );
                parent = part;
            }
        }
        for name in rdma_devices.into_iter().filter(|name| !names::is_given_rdma_device(name)) {
            redactor.rdma_stems.insert(names::split_number(name).0.to_owned());
        }
        // Stand-ins are numbered in order, so that the devices keep theirs.
        for stem in redactor.rdma_stems.clone() {
            redactor.rdma_stem(&stem);
        }
        redactor
    }

    fn number(&mut self, secret: &str) -> u64 {
        let next = self.numbers.len() as u64 + 1;
        *self.numbers.entry(secret.to_ascii_lowercase()).or_insert(next)
    }

    /// 0 means that there is none, and stays.
    pub fn id(&mut self, id: u64) -> u64 {
        if id == 0 { 0 } else { self.number(&format!("id {id}")) }
    }

    pub fn guid(&mut self, guid: Guid) -> Guid {
        Guid(self.id(guid.0))
    }

    /// A GUID as sysfs writes it, in four groups.
    pub fn node_guid(&mut self, text: &str) -> String {
        let guid = crate::parse::infiniband::node_guid(text).unwrap_or_default();
        let number = guid.map_or(0, |guid| self.guid(guid).0);
        join([48, 32, 16, 0].map(|shift| format!("{:04x}", number >> shift & 0xffff)), ":")
    }

    /// A log that has been cut to the drivers' own words.
    pub fn kernel_log(&mut self, text: &str) -> String {
        let mut out = String::new();
        for line in text.split_inclusive('\n') {
            out += &match line.split_once(LOGGED_SERIAL) {
                Some((start, serial)) => {
                    let serial = self.serial(serial.trim_end().trim_end_matches('.'));
                    format!("{start}{LOGGED_SERIAL}{serial}.\n")
                }
                None => self.tokens(line),
            };
        }
        out
    }

    /// A GID keeps its kind, and all else that tells which entry of a table a library takes.
    pub fn gid(&mut self, gid: Gid) -> Gid {
        /// 198.18.0.0/15, which is set aside for benchmarks.
        const IPV4: u64 = 0xffff_c612_0000;
        const PRIVATE_IPV6: u64 = 0xfd00 << 48;
        if !gid.is_in_use() {
            return gid;
        }
        let guid = self.guid(gid.guid());
        match gid.kind() {
            GidKind::LinkLocal => Gid::from_parts(gid.prefix(), guid),
            GidKind::Ipv4 => Gid::from_parts(0, Guid(IPV4 | guid.0 & 0x1_ffff)),
            GidKind::Global => {
                let subnet = self.number(&format!("subnet {}", gid.prefix())) & 0xffff;
                Gid::from_parts(PRIVATE_IPV6 | subnet << 32 | u64::from(gid.has_flid()) << 16, guid)
            }
        }
    }

    pub fn process(&mut self, name: &str) -> String {
        format!("process-{}", self.number(&format!("process {name}")))
    }

    /// A UUID keeps its form, so that it still joins. Any other identity becomes a number.
    pub fn serial(&mut self, serial: &str) -> String {
        if is_uuid(serial) {
            return self.tokens(serial);
        }
        // A GPU that has none prints 0, and must not seem to have one afterwards.
        if serial.bytes().all(|byte| byte == b'0') {
            return serial.into();
        }
        format!("redacted-{}", self.number(&format!("serial {serial}")))
    }

    pub fn interface(&mut self, name: &str) -> String {
        if names::is_given_interface(name) {
            return self.tokens(name);
        }
        format!("if{}", self.number(&format!("interface {name}")))
    }

    fn rdma_stem(&mut self, stem: &str) -> String {
        format!("rdma{}_", self.number(&format!("rdma {stem}")))
    }

    /// Names that share a stem still do, since `NCCL_IB_HCA` selects devices by it.
    pub fn rdma_device(&mut self, name: &str) -> String {
        if names::is_given_rdma_device(name) {
            return self.tokens(name);
        }
        let (stem, number) = names::split_number(name);
        self.rdma_stem(stem) + number
    }

    /// The stand-in for `word`, if it is a chosen name of one of the machine's RDMA devices, or its stem.
    fn chosen_rdma_device(&mut self, word: &str) -> Option<String> {
        let stem = names::split_number(word).0;
        if stem.is_empty() || names::is_given_rdma_device(word) || word.starts_with("NIC") {
            return None;
        }
        let stem = [stem.to_owned(), format!("{word}_"), format!("{word}-")]
            .into_iter()
            .find(|stem| self.rdma_stems.contains(stem))?;
        Some(self.rdma_stem(&stem) + word.get(stem.len()..).unwrap_or_default())
    }

    /// Replaces each word of a setting that is a chosen name.
    pub fn device_names(&mut self, text: &str) -> String {
        let is_separator = |c: char| !c.is_alphanumeric() && !"_-.".contains(c);
        let mut out = String::new();
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            out += &match self.chosen_rdma_device(word) {
                Some(stand_in) => stand_in,
                None if self.interfaces.contains(word) => self.interface(word),
                None => self.tokens(word),
            };
            out += &piece[word.len()..];
        }
        out
    }

    /// An interface's name is the entry of a `net` folder, or follows `lower_`. An RDMA device's
    /// is the entry of an `infiniband` folder.
    pub fn path(&mut self, path: &str) -> String {
        let mut parts = Vec::new();
        let mut parent = "";
        for part in path.split('/') {
            let (prefix, name) =
                part.strip_prefix("lower_").map_or(("", part), |name| ("lower_", name));
            let is_interface = matches!(parent, "net" | "..") || !prefix.is_empty();
            let is_rdma_device =
                parent == "infiniband" && self.rdma_stems.contains(names::split_number(part).0);
            parts.push(if is_interface && self.interfaces.contains(name) {
                format!("{prefix}{}", self.interface(name))
            } else if is_rdma_device {
                self.rdma_device(part)
            } else {
                self.tokens(part)
            });
            parent = part;
        }
        parts.join("/")
    }

    pub fn file(&mut self, redaction: Redaction, mut bytes: Vec<u8>) -> Vec<u8> {
        match redaction {
            Redaction::SerialLine => {
                retain_lines(&mut bytes, |line| line.is_empty() || has_key(line, &CPUINFO_KEYS))
            }
            Redaction::KnownKeys => {
                retain_lines(&mut bytes, |line| has_key(line, &INFORMATION_KEYS))
            }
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
            Redaction::Serial => match crate::parse::dmi::stated(&bytes) {
                Some(serial) => self.serial(&serial) + "\n",
                None => "\n".into(),
            },
            Redaction::Guid => self.node_guid(&text) + "\n",
            Redaction::KernelLog => self.kernel_log(&text),
            Redaction::ProcessName => self.process(text.trim()) + "\n",
            Redaction::InterfaceName => self.interface(text.trim()) + "\n",
            Redaction::Gid => match text.trim().parse() {
                Ok(gid) => format!("{}\n", self.gid(gid)),
                Err(_) => "redacted\n".into(),
            },
            Redaction::HexId => match hex(text.trim()) {
                Some(id) => format!("{:016x}\n", self.id(id)),
                None => "redacted\n".into(),
            },
            Redaction::KfdIds => text.lines().map(|line| self.property(line) + "\n").collect(),
            Redaction::BuildHost => without_build_host(&text),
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
    pub fn mask_item(&mut self, item: &str, topology: &Topology) -> String {
        let prefix = item.trim().to_ascii_lowercase();
        if !prefix.starts_with("gpu-") {
            return self.device_names(item);
        }
        let known = topology
            .gpus()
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

    /// The value of a variable in saved output, where no list of the machine's devices is at hand.
    #[cfg(feature = "listings")]
    pub fn variable(&mut self, name: &str, value: &str) -> String {
        if name == "NCCL_SOCKET_IFNAME" {
            return self.interface_list(value);
        }
        let mut items = Vec::new();
        for item in value.split(',') {
            let start = item.to_ascii_uppercase();
            items.push(if name == "NCCL_IB_HCA" {
                self.hca_item(item)
            } else if start.starts_with("GPU-") || start.starts_with("MIG-") {
                let replaced = self.tokens(item);
                // The start of a UUID has no stand-in.
                if is_guid_in(item) { replaced } else { format!("{}redacted", &item[..4]) }
            } else {
                self.tokens(item)
            });
        }
        items.join(",")
    }

    /// `^=name:port`, where the name may be only the start of a device's.
    fn hca_item(&mut self, item: &str) -> String {
        let (signs, rest) = item.split_at(item.len() - item.trim_start_matches(['^', '=']).len());
        let (name, port) = rest.split_at(rest.find(':').unwrap_or(rest.len()));
        if names::begins_given_rdma_device(name) {
            return item.into();
        }
        format!("{signs}{}{port}", self.rdma_device(name))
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

#[cfg(feature = "listings")]
fn is_guid_in(text: &str) -> bool {
    (0..text.len()).any(|start| text.get(start..start + 36).is_some_and(is_guid))
}

/// A GUID, bare or as NVIDIA's tools write it.
fn is_uuid(text: &str) -> bool {
    let guid = text.strip_prefix("GPU-").unwrap_or(text);
    guid.len() == 36 && is_guid(guid)
}
