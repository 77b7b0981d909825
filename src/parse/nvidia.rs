//! The files under `/proc/driver/nvidia`.

use std::str::FromStr;

use super::{field, fields, integer, trimmed};
use crate::model::{DeviceMinor, NumaId, ParseError, PciAddress, Text, Uuid};

pub use crate::model::KernelModule;

/// A GPU's `information` file. Drivers differ, so every key is optional.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NvidiaInformation {
    /// The product name.
    pub model: Option<String>,
    /// The UUID, which the driver lacks until it has initialised the GPU.
    pub uuid: Option<Uuid>,
    /// The bus location.
    pub address: Option<PciAddress>,
    /// The N of `/dev/nvidiaN`.
    pub minor: Option<DeviceMinor>,
    /// The version of the video BIOS, which the driver lacks until it has initialised the GPU.
    pub vbios: Option<String>,
    /// Whether the driver was told to leave the GPU alone.
    pub excluded: Option<bool>,
    /// What is wrong with the first value that was skipped.
    pub fault: Option<ParseError>,
}

/// A GPU's `information`.
///
/// ```
/// use gputopo::parse::nvidia::information;
///
/// assert_eq!(information(b"Model: \t NVIDIA L40S\n")?.model.as_deref(), Some("NVIDIA L40S"));
/// # Ok::<(), gputopo::ParseError>(())
/// ```
///
/// # Errors
/// If it has none of the driver's keys.
pub fn information(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<NvidiaInformation, ParseError> {
    trimmed(input.as_ref()).parse()
}

impl FromStr for NvidiaInformation {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut info = Self::default();
        let mut recognised = false;
        for (key, value) in fields(text.trim_end_matches('\0'), ':') {
            let unknown = matches!(value, "" | "Unknown") || value.contains("??");
            let outcome = match key {
                "Model" | "GPU UUID" | "IRQ" | "Bus Type" | "Video BIOS" if unknown => Ok(()),
                "Video BIOS" => super::word(&value.to_ascii_uppercase())
                    .map(|version| info.vbios = Some(version.to_string())),
                "Model" => super::word(value).map(|name| info.model = Some(name.to_string())),
                "GPU UUID" => value.parse().map(|uuid| info.uuid = Some(uuid)),
                "Bus Location" => value.parse().map(|address| info.address = Some(address)),
                "Device Minor" => value.parse().map(|minor| info.minor = Some(minor)),
                "GPU Excluded" | "Blacklisted" => {
                    info.excluded = Some(value == "Yes");
                    Ok(())
                }
                _ => continue,
            };
            recognised = true;
            info.fault = info.fault.or(outcome.err());
        }
        recognised
            .then_some(info)
            .ok_or_else(|| ParseError::expected("lines such as \"Model: ...\"", text))
    }
}

/// The driver's version, from `version`: the first dotted number on its first line.
///
/// ```
/// use gputopo::parse::nvidia::version;
///
/// assert_eq!(&*version(b"NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15")?, "550.54.15");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has no such line.
pub fn version(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Text, ParseError> {
    let text = &*trimmed(input.as_ref());
    let dotted =
        |word: &&str| word.contains('.') && word.split('.').all(|part| part.parse::<u32>().is_ok());
    let version =
        field(text, ':', "NVRM version").and_then(|line| line.split_whitespace().find(dotted));
    version.map(Text::name).ok_or_else(|| ParseError::expected("an NVRM version", text))
}

/// Which module `version` is of. Only the open one says so.
///
/// ```
/// use gputopo::parse::nvidia::module;
///
/// let version = b"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.144";
/// assert_eq!(module(version), Some(gputopo::parse::nvidia::KernelModule::Open));
/// ```
pub fn module(input: &(impl AsRef<[u8]> + ?Sized)) -> Option<KernelModule> {
    let text = &*trimmed(input.as_ref());
    let line = field(text, ':', "NVRM version").filter(|line| line.contains("Kernel Module"))?;
    Some(if line.contains(" Open ") { KernelModule::Open } else { KernelModule::Proprietary })
}

/// Whether `params` tells the driver to train no NVLink.
///
/// ```
/// use gputopo::parse::nvidia::disables_nvlink;
///
/// assert!(disables_nvlink(b"NvLinkDisable: 1\n"));
/// ```
pub fn disables_nvlink(input: &(impl AsRef<[u8]> + ?Sized)) -> bool {
    let params = &*trimmed(input.as_ref());
    field(params, ':', "NvLinkDisable") == Some("1")
}

/// The NUMA node of a GPU's own memory, from `numa_status`. `None` where it is no node.
///
/// ```
/// use gputopo::parse::nvidia::memory_node;
///
/// assert_eq!(memory_node(b"Node: 255\nStatus: online\n")?.map(|node| node.get()), Some(255));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has no `Node` line.
pub fn memory_node(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Option<NumaId>, ParseError> {
    let text = &*trimmed(input.as_ref());
    let node = field(text, ':', "Node").ok_or_else(|| ParseError::expected("a Node line", text))?;
    let node = u32::try_from(integer::<i32>(node)?).ok().map(NumaId);
    Ok(node.filter(|_| field(text, ':', "Status") != Some("disabled")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_uninitialised_gpu_has_no_uuid_and_no_fault() {
        let text = "Model: \t Unknown\nGPU UUID: \t \
                    GPU-????????-????-????-????-????????????\nDevice Minor: 3";
        let expected = NvidiaInformation { minor: Some(DeviceMinor(3)), ..Default::default() };
        assert_eq!(text.parse(), Ok(expected));
        assert!("".parse::<NvidiaInformation>().is_err());
    }

    #[test]
    fn versions_have_two_or_three_parts() {
        let open =
            "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.144  Release Build";
        assert_eq!(&*version(open).unwrap(), "570.144");
        assert!(version("GCC version: 12.2.0").is_err());
    }
}
