//! `nvidia-smi -q`, whole or with `-d`.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{i32, space1, u32};

use super::extent::{Extent, Lack};
use super::{SmiProcess, fields, is_elision, program_name, prompt, without_remark};
use crate::model::{
    Bytes, ComputeMode, DeviceId, DeviceMinor, Megahertz, Millicelsius, Milliwatts, ParseError,
    PciAddress, Percent, Text, Uuid, hex, limits,
};
use crate::parse::{decimal, whole};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Query {
    pub timestamp: Option<Text>,
    pub driver: Option<Text>,
    pub attached: Option<usize>,
    pub gpus: Vec<(PciAddress, QueryGpu)>,
    /// It is cut off or ends in a mark such as `...`, so the GPUs that it shows are the first ones.
    pub elided: bool,
    /// It was asked about chosen GPUs, with `-i`.
    pub is_selection: bool,
    /// gputopo ran it, so it was confined as the process that read the machine was.
    pub is_own_run: bool,
    /// The GPUs that the driver could not reach. Any command can say so.
    pub lost: Vec<PciAddress>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct QueryGpu {
    pub model: Option<Text>,
    pub uuid: Option<Uuid>,
    pub minor: Option<DeviceMinor>,
    pub device_id: Option<DeviceId>,
    pub memory_bytes: Option<Bytes>,
    pub pstate: Option<Text>,
    pub throttle: Option<Vec<Text>>,
    pub graphics: QueryClock,
    pub memory: QueryClock,
    pub power_mw: Option<Milliwatts>,
    pub power_cap_mw: Option<Milliwatts>,
    pub power_cap_min: Option<Milliwatts>,
    pub power_cap_max: Option<Milliwatts>,
    pub power_cap_default: Option<Milliwatts>,
    pub memory_used: Option<Bytes>,
    pub memory_reserved: Option<Bytes>,
    pub memory_busy: Option<Percent>,
    pub fan: Option<Percent>,
    pub compute_mode: Option<ComputeMode>,
    pub temperature_millicelsius: Option<Millicelsius>,
    pub processes: Option<Vec<SmiProcess>>,
    pub condition: super::Condition,
    pub identity: super::identity::Identity,
    /// Lines were left out, and the next GPU's heading may have been among them.
    pub may_be_another: bool,
    /// Which of its lines are missing, if any are.
    pub lack: Option<Lack>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct QueryClock {
    pub current_mhz: Option<Megahertz>,
    pub max_mhz: Option<Megahertz>,
    pub default_mhz: Option<Megahertz>,
    pub application_mhz: Option<Megahertz>,
    pub supported_mhz: Vec<Megahertz>,
    pub supported_elided: bool,
}

#[cfg(feature = "listings")]
impl QueryGpu {
    /// Takes a value from another of nvidia-smi's outputs, under the names that `-q` has for it.
    pub fn read(&mut self, section: &str, key: &str, value: &str) {
        let is_volatile = section == "Volatile";
        Section { name: section.into(), is_volatile, ..Section::default() }.read(self, key, value);
    }
}

pub(crate) fn is_preamble(line: &str) -> bool {
    line.contains("NVSMI LOG")
        || matches!(
            line.split_once(':').map(|(key, _)| key.trim()),
            Some("Timestamp" | "Attached GPUs")
        )
}

/// `GPU 00000000:18:00.0`.
pub(crate) fn heading(line: &str) -> Option<PciAddress> {
    line.strip_prefix("GPU")
        .map(|rest| without_remark(rest).trim_start())
        .filter(|address| address.contains('.'))?
        .parse()
        .ok()
}

/// What one line is.
pub(crate) enum Line<'a> {
    Gpu(PciAddress),
    Field {
        key: String,
        value: &'a str,
    },
    /// A heading, or anything else that ends the section above it.
    Heading(String),
    Elision,
    /// Prose with a colon in it.
    Foreign,
}

impl<'a> Line<'a> {
    pub fn of(line: &'a str) -> Self {
        if let Some(address) = heading(line) {
            return Self::Gpu(address);
        }
        if is_elision(line) {
            return Self::Elision;
        }
        let is_prompt = line.contains("nvidia-smi") && !line.contains(" : ");
        let Some((key, value)) = line.split_once(':').filter(|_| !is_prompt) else {
            return Self::Heading(squeezed(without_remark(line)));
        };
        let value = fields::without_addition(without_remark(value).trim_start());
        // nvidia-smi pads its keys. A mail's `Status: urgent` is not the fabric's.
        if !key.contains(char::is_whitespace) && key != "Timestamp" && !fields::is_plain(value) {
            return Self::Foreign;
        }
        Self::Field { key: squeezed(key), value }
    }
}

/// `None` where it is something else: a `Timestamp` line alone is not nvidia-smi's.
/// `may_be_cut` says that the last line had no end.
pub(crate) fn parse(
    lines: &[&str],
    prompt: &str,
    may_be_cut: bool,
) -> Result<Option<Query>, ParseError> {
    let mut query = Query {
        is_selection: prompt::selects_gpus(prompt),
        is_own_run: prompt::is_own_run(prompt),
        ..Query::default()
    };
    let mut section = Section::default();
    let mut extents: Vec<Extent> = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        let line = Line::of(line);
        if let Line::Gpu(address) = line {
            std::mem::take(&mut section).close(query.gpus.last_mut().map(|(_, gpu)| gpu), false);
            query.gpus.push((address, QueryGpu::default()));
            extents.push(Extent::default());
            query.elided = false;
            super::within(limits::GPUS, query.gpus.len())?;
            continue;
        }
        let breaks_off = may_be_cut && number + 1 == lines.len() && line.breaks_off();
        let (Some((_, gpu)), Some(extent)) = (query.gpus.last_mut(), extents.last_mut()) else {
            if let Line::Field { key, value } = line
                && !breaks_off
            {
                query.read_preamble(&key, value);
            }
            continue;
        };
        match line {
            Line::Field { key, value } if breaks_off => {
                extent.add_gap();
                section.cut = true;
                // However the number went on, there were such errors.
                if key.contains("Uncorrectable") || key == "Total" {
                    gpu.condition.read(&section.name, section.is_volatile, &key, value);
                }
            }
            Line::Heading(_) if breaks_off => extent.add_gap(),
            Line::Field { key, value } => {
                if let Some(known) = fields::key(&key) {
                    extent.add_key(known);
                }
                section.read(gpu, &key, value);
            }
            Line::Heading(name) => {
                if let Some(known) = fields::heading(&name) {
                    extent.add_heading(known);
                }
                section.begin(gpu, name);
            }
            Line::Elision => {
                extent.add_gap();
                section.elided = true;
                query.elided = true;
                gpu.may_be_another = true;
            }
            Line::Gpu(_) | Line::Foreign => {}
        }
    }
    section.close(query.gpus.last_mut().map(|(_, gpu)| gpu), true);
    query.mark_partial(&extents);
    Ok((!query.gpus.is_empty() || is_cut_preamble(lines, &query)).then_some(query))
}

impl Line<'_> {
    /// Whether, as a last line with no end, it is the start of one of nvidia-smi's.
    pub fn breaks_off(&self) -> bool {
        match self {
            Self::Field { key, value } => {
                fields::key(key).is_some() && !fields::is_whole(key, value)
            }
            Self::Heading(start) => fields::begins_a_name(start),
            Self::Gpu(_) | Self::Elision | Self::Foreign => false,
        }
    }
}

/// Whether a key is read for the section that it is in, whatever its name.
pub(crate) fn is_open_ended(section: &str, key: &str, value: &str) -> bool {
    match section {
        "Clocks Throttle Reasons" | "Clocks Event Reasons" => value == "Active",
        "Volatile" => key.contains("Uncorrectable") && fields::is_plain(value),
        _ => false,
    }
}

/// `-q --unit` has the same preamble, and rightly names no GPU.
fn is_about_units(line: &str) -> bool {
    line.starts_with("HIC Info") || line.starts_with("Attached Units")
}

fn is_cut_preamble(lines: &[&str], query: &Query) -> bool {
    lines[0].contains("NVSMI LOG")
        && query.attached != Some(0)
        && !lines.iter().any(|line| is_about_units(line))
}

impl Query {
    fn read_preamble(&mut self, key: &str, value: &str) {
        match key {
            "Timestamp" => self.timestamp = Some(Text::name(&squeezed(value))),
            // From driver 610, a remark follows the number.
            "Driver Version" | "KMD Version" => {
                self.driver = value.split(' ').next().map(Text::name)
            }
            "Attached GPUs" => self.attached = value.parse().ok(),
            _ => {}
        }
    }

    fn mark_partial(&mut self, extents: &[Extent]) {
        for ((_, gpu), extent) in self.gpus.iter_mut().zip(extents) {
            gpu.lack = extent.lack(None);
        }
        let (Some((_, gpu)), Some((last, earlier))) = (self.gpus.last_mut(), extents.split_last())
        else {
            return;
        };
        let is_only_begun = earlier.is_empty() && last.is_only_a_name() && self.timestamp.is_some();
        gpu.lack =
            last.lack(earlier.last()).or(is_only_begun.then_some(Lack::LinesAfter("Product Name")));
        self.elided |= gpu.lack.is_some() && !self.is_selection;
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The nearest heading above a line. Without indentation, a heading's end cannot be seen, so each
/// takes only the keys that it is known to have.
#[derive(Default)]
struct Section {
    name: String,
    /// It is, or is within, the ECC counts since the driver loaded.
    is_volatile: bool,
    /// It is within a MIG device, which repeats some of the GPU's keys for its own share.
    is_in_mig_device: bool,
    elided: bool,
    /// A value lacks its unit, as when the file ends in the middle of it.
    cut: bool,
    active_reasons: Vec<Text>,
    /// Whether the last reason that every driver prints was seen.
    reasons_complete: bool,
}

impl Section {
    /// Closes this section, and becomes the one below the heading `name`.
    fn begin(&mut self, gpu: &mut QueryGpu, name: String) {
        let is_mig_device = name == "MIG Device";
        if is_mig_device {
            *gpu.condition.mig_devices.get_or_insert(0) += 1;
        }
        let next = Self {
            is_volatile: name == "Volatile" || self.is_volatile && name.ends_with(" Bit"),
            is_in_mig_device: is_mig_device || self.is_in_mig_device && name != "ECC Mode",
            name,
            ..Self::default()
        };
        std::mem::replace(self, next).close(Some(gpu), false);
    }

    fn read(&mut self, gpu: &mut QueryGpu, key: &str, value: &str) {
        self.is_in_mig_device &= !matches!(key, "Accounting Mode" | "GPU UUID" | "Minor Number");
        if self.is_in_mig_device
            && matches!(key, "SRAM Uncorrectable" | "Total" | "Used" | "Reserved")
        {
            return;
        }
        gpu.condition.read(&self.name, self.is_volatile, key, value);
        if !gpu.may_be_another {
            gpu.identity.read(key, value);
        }
        let known = || {
            Some(value)
                .filter(|value| !matches!(*value, "" | "N/A"))
                .filter(|value| super::condition::error(value).is_none())
                .map(Text::name)
        };
        let watts =
            || whole("", value, (decimal, space1, tag("W")).map(|parts| Milliwatts(parts.0))).ok();
        let mebibytes = || {
            whole("", value, (u32, space1, tag("MiB")).map(|parts| Bytes(u64::from(parts.0) << 20)))
                .ok()
        };
        match (self.name.as_str(), key) {
            (_, "Product Name") => gpu.model = known(),
            (_, "GPU UUID") if !gpu.may_be_another => gpu.uuid = value.parse().ok(),
            (_, "Minor Number") => gpu.minor = value.parse().ok(),
            (_, "Performance State") => {
                gpu.pstate = known().filter(|state| state.len() > 1 && state.starts_with('P'))
            }
            (_, "GPU Current Temp") => {
                let degrees = whole("", value, (i32, space1, tag("C"))).ok();
                gpu.temperature_millicelsius =
                    degrees.and_then(|parts| parts.0.checked_mul(1000)).map(Millicelsius);
            }
            ("PCI", "Device Id") => {
                gpu.device_id = value
                    .strip_prefix("0x")
                    .filter(|id| id.len() == 8)
                    .and_then(hex::<u32>)
                    .map(|id| DeviceId((id >> 16) as u16));
            }
            ("FB Memory Usage", "Total") => gpu.memory_bytes = mebibytes(),
            // After a gap, it may be BAR1's.
            ("FB Memory Usage", "Used") if !self.elided => gpu.memory_used = mebibytes(),
            ("FB Memory Usage", "Reserved") => gpu.memory_reserved = mebibytes(),
            ("Utilization", "Memory") => gpu.memory_busy = Percent::load(value),
            // A fan can be driven past 100%.
            (_, "Fan Speed") => gpu.fan = value.parse().ok(),
            (_, "Compute Mode") => {
                gpu.compute_mode = value.to_ascii_lowercase().replace('_', "-").parse().ok()
            }
            ("Power Readings" | "GPU Power Readings", _) => match key {
                "Power Draw" | "Average Power Draw" | "Instantaneous Power Draw" => {
                    gpu.power_mw = gpu.power_mw.or(watts())
                }
                "Power Limit" | "Current Power Limit" | "Enforced Power Limit" => {
                    gpu.power_cap_mw = watts().or(gpu.power_cap_mw)
                }
                "Min Power Limit" => gpu.power_cap_min = watts().or(gpu.power_cap_min),
                "Max Power Limit" => gpu.power_cap_max = watts().or(gpu.power_cap_max),
                "Default Power Limit" => gpu.power_cap_default = watts().or(gpu.power_cap_default),
                _ => {}
            },
            ("Clocks Throttle Reasons" | "Clocks Event Reasons", _)
                if matches!(value, "Active" | "Not Active") =>
            {
                // A mark after the last reason stands for the other GPUs.
                self.reasons_complete |= !self.elided
                    && matches!(key, "SW Thermal Slowdown" | "Display Clock Setting" | "Unknown");
                self.active_reasons
                    .extend((value == "Active" && key != "Idle").then(|| Text::name(key)));
            }
            (_, "Graphics") => self.read_clock(&mut gpu.graphics, value),
            (_, "Memory") => self.read_clock(&mut gpu.memory, value),
            (_, "Processes") if value == "None" => gpu.processes = Some(Vec::new()),
            ("Processes", "Process ID") => {
                let process = value.parse().map(SmiProcess::new);
                gpu.processes.get_or_insert_default().extend(process);
            }
            ("Processes", _) => match (gpu.processes.iter_mut().flatten().next_back(), key) {
                (Some(process), "Name") => process.name = program_name(value),
                (Some(process), "Used GPU Memory") => process.memory_bytes = mebibytes(),
                _ => {}
            },
            _ => {}
        }
    }

    fn read_clock(&mut self, clock: &mut QueryClock, value: &str) {
        let value =
            whole("", value, (u32, space1, tag("MHz")).map(|parts| Megahertz(parts.0))).ok();
        match self.name.as_str() {
            "Clocks" => clock.current_mhz = value,
            "Max Clocks" => clock.max_mhz = value,
            "Applications Clocks" => clock.application_mhz = value,
            "Default Applications Clocks" => clock.default_mhz = value,
            "Supported Clocks" => {
                self.cut |= value.is_none();
                clock.supported_mhz.extend(value);
            }
            _ => {}
        }
    }

    fn close(self, gpu: Option<&mut QueryGpu>, ends_output: bool) {
        let Some(gpu) = gpu else { return };
        if self.reasons_complete || !self.active_reasons.is_empty() {
            gpu.throttle = Some(self.active_reasons);
        }
        if self.name == "Supported Clocks" {
            // A list descends to idle speed. One that stops far above it, with the file, was cut.
            const IDLE: Megahertz = Megahertz(420);
            let stops_early =
                ends_output && gpu.graphics.supported_mhz.last().is_none_or(|last| *last > IDLE);
            gpu.graphics.supported_elided = self.elided || self.cut || stops_early;
            gpu.memory.supported_elided = gpu.graphics.supported_elided;
            for clock in [&mut gpu.graphics, &mut gpu.memory] {
                clock.supported_mhz.sort_unstable();
                clock.supported_mhz.dedup();
            }
        }
    }
}
