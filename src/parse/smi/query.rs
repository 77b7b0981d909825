//! `nvidia-smi -q`, whole or with `-d`.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{i32, space1, u32};
use serde::{Deserialize, Serialize};

use super::{SmiProcess, is_elision, program_name};
use crate::model::{
    Bytes, DeviceId, DeviceMinor, Megahertz, Millicelsius, Milliwatts, ParseError, PciAddress,
    Text, Uuid, hex, limits,
};
use crate::parse::{decimal, whole};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Query {
    pub timestamp: Option<Text>,
    pub driver: Option<Text>,
    pub attached: Option<usize>,
    pub gpus: Vec<(PciAddress, QueryGpu)>,
    /// It ends in a mark such as `...`, so the GPUs that it shows are the first ones.
    pub elided: bool,
    /// The GPUs that the driver could not reach. Any command can say so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<PciAddress>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    pub temperature_millicelsius: Option<Millicelsius>,
    pub processes: Option<Vec<SmiProcess>>,
    pub condition: super::Condition,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct QueryClock {
    pub current_mhz: Option<Megahertz>,
    pub max_mhz: Option<Megahertz>,
    pub default_mhz: Option<Megahertz>,
    pub application_mhz: Option<Megahertz>,
    pub supported_mhz: Vec<Megahertz>,
    pub supported_elided: bool,
}

pub(super) fn is_preamble(line: &str) -> bool {
    line.contains("NVSMI LOG")
        || matches!(key_value(line), Some(("Timestamp" | "Attached GPUs", _)))
}

/// `GPU 00000000:18:00.0`.
pub(super) fn heading(line: &str) -> Option<PciAddress> {
    line.strip_prefix("GPU")
        .map(str::trim_start)
        .filter(|address| address.contains('.'))?
        .parse()
        .ok()
}

/// `Unable to determine the device handle for GPU0000:86:00.0: Unknown Error`. Drivers also write
/// `GPU 0000:…` and `GPU2: 0000:…`.
pub(super) fn lost_gpu(line: &str) -> Option<PciAddress> {
    let (_, rest) = line.split_once("Unable to determine the device handle for")?;
    // Being kept from a GPU says nothing of its health.
    if rest.contains("Insufficient Permissions") {
        return None;
    }
    let mut words = rest
        .split_whitespace()
        .map(|word| word.trim_start_matches("GPU").trim_start_matches("gpu").trim_end_matches(':'));
    words.find_map(|word| word.parse().ok().filter(|_| word.contains('.')))
}

fn key_value(line: &str) -> Option<(&str, &str)> {
    line.split_once(':').map(|(key, value)| (key.trim(), value.trim()))
}

/// `None` where no GPU is named: a `Timestamp` line alone is not nvidia-smi's.
pub(super) fn parse(lines: &[&str]) -> Result<Option<Query>, ParseError> {
    let mut query = Query::default();
    let mut section = Section::default();
    for line in lines {
        let gpu = query.gpus.last_mut().map(|(_, gpu)| gpu);
        if let Some(address) = heading(line) {
            std::mem::take(&mut section).close(gpu, false);
            query.gpus.push((address, QueryGpu::default()));
            query.elided = false;
            super::within(limits::GPUS, query.gpus.len())?;
            continue;
        }
        match (key_value(line), gpu) {
            (Some(("Timestamp", value)), None) => {
                query.timestamp = Some(Text::name(&squeezed(value)))
            }
            // From driver 610, a remark follows the number.
            (Some(("Driver Version" | "KMD Version", value)), None) => {
                query.driver = value.split(' ').next().map(Text::name)
            }
            (Some(("Attached GPUs", value)), None) => query.attached = value.parse().ok(),
            (Some((key, value)), Some(gpu)) => section.read(gpu, &squeezed(key), value),
            (None, _) if is_elision(line) => (section.elided, query.elided) = (true, true),
            (None, gpu) => {
                let name = squeezed(line);
                let is_volatile =
                    name == "Volatile" || section.is_volatile && name.ends_with(" Bit");
                std::mem::replace(
                    &mut section,
                    Section { name, is_volatile, ..Section::default() },
                )
                .close(gpu, false);
            }
            (Some(_), None) => {}
        }
    }
    section.close(query.gpus.last_mut().map(|(_, gpu)| gpu), true);
    Ok(Some(query).filter(|query| !query.gpus.is_empty()))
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
    elided: bool,
    /// A value lacks its unit, as when the file ends in the middle of it.
    cut: bool,
    active_reasons: Vec<Text>,
    /// Whether the last reason that every driver prints was seen.
    reasons_complete: bool,
}

impl Section {
    fn read(&mut self, gpu: &mut QueryGpu, key: &str, value: &str) {
        gpu.condition.read(&self.name, self.is_volatile, key, value);
        let known = || {
            Some(value)
                .filter(|value| !matches!(*value, "" | "N/A" | "Unknown Error"))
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
            (_, "GPU UUID") => gpu.uuid = value.parse().ok(),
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
            ("Power Readings" | "GPU Power Readings", _) => match key {
                "Power Draw" | "Average Power Draw" | "Instantaneous Power Draw" => {
                    gpu.power_mw = gpu.power_mw.or(watts())
                }
                "Power Limit" | "Current Power Limit" | "Enforced Power Limit" => {
                    gpu.power_cap_mw = watts().or(gpu.power_cap_mw)
                }
                _ => {}
            },
            ("Clocks Throttle Reasons" | "Clocks Event Reasons", _)
                if matches!(value, "Active" | "Not Active") =>
            {
                self.reasons_complete |=
                    matches!(key, "SW Thermal Slowdown" | "Display Clock Setting" | "Unknown");
                self.active_reasons
                    .extend((value == "Active" && key != "Idle").then(|| Text::name(key)));
            }
            (_, "Graphics") => self.read_clock(&mut gpu.graphics, value),
            (_, "Memory") => self.read_clock(&mut gpu.memory, value),
            (_, "Processes") if value == "None" => gpu.processes = Some(Vec::new()),
            ("Processes", "Process ID") => {
                let process =
                    value.parse().map(|pid| SmiProcess { pid, name: None, memory_bytes: None });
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
