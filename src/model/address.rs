//! Where a function sits on PCI.

use std::fmt;
use std::str::FromStr;

use super::ids::hex;
use super::{ParseError, Text, limits};

/// A PCI address with a 32-bit domain: the lasting key of a device.
///
/// It parses from `0000:3b:00.0`, NVML's `00000000:3B:00.0` and lspci's `3b:00.0`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "bdf")]
pub struct PciAddress {
    domain: u32,
    bus: u8,
    device: u8,
    function: u8,
}

impl PciAddress {
    /// From the numbers that CUDA, HIP or libfabric give. `None` if `device` is past 31, or
    /// `function` past 7.
    ///
    /// ```
    /// use gputopo::PciAddress;
    ///
    /// assert_eq!(PciAddress::new(0, 0x3b, 0, 1).unwrap().to_string(), "0000:3b:00.1");
    /// assert_eq!(PciAddress::new(0, 0x3b, 32, 0), None);
    /// ```
    pub const fn new(domain: u32, bus: u8, device: u8, function: u8) -> Option<Self> {
        if device >= 32 || function >= 8 {
            return None;
        }
        Some(Self { domain, bus, device, function })
    }

    /// From KFD's `domain` and `location_id`.
    pub(crate) fn from_location(domain: u32, location: u32) -> Self {
        let [devfn, bus, ..] = location.to_le_bytes();
        Self { domain, bus, device: devfn >> 3, function: devfn & 7 }
    }

    /// Accepts only the kernel's own spelling, so that two directories never share an address.
    pub(crate) fn from_dir_name(name: &str) -> Option<Self> {
        // A scan meets thousands of these, and their fixed columns spare it a search for separators.
        let (domain, rest) = name.as_bytes().split_last_chunk::<8>()?;
        let [b':', _, _, b':', _, _, b'.', _] = rest else { return None };
        let is_padded_to_four = domain.len() == 4 || domain.len() > 4 && domain[0] != b'0';
        let byte = |digits| u8::try_from(lower_hex(digits)?).ok();
        Some(Self {
            domain: lower_hex(domain).filter(|_| is_padded_to_four)?,
            bus: byte(&rest[1..3])?,
            device: byte(&rest[4..6]).filter(|device| *device < 32)?,
            function: byte(&rest[7..]).filter(|function| *function < 8)?,
        })
    }

    pub(crate) fn with_domain(self, domain: u32) -> Self {
        Self { domain, ..self }
    }

    pub(crate) fn shares_bus_with(self, other: Self) -> bool {
        self.domain == other.domain && self.bus == other.bus
    }

    pub(crate) fn is_on_first_bus_at(self, device: u8, function: u8) -> bool {
        self == Self { domain: 0, bus: 0, device, function }
    }

    pub(crate) fn function_zero(self) -> Self {
        self.with_function(0)
    }

    pub(crate) fn with_function(self, function: u8) -> Self {
        Self { function, ..self }
    }

    /// The domain, also called the segment.
    pub fn domain(self) -> u32 {
        self.domain
    }

    /// The bus number.
    pub fn bus(self) -> u8 {
        self.bus
    }

    /// The device number, 0 to 31.
    pub fn device(self) -> u8 {
        self.device
    }

    /// The function number, 0 to 7.
    pub fn function(self) -> u8 {
        self.function
    }
}

fn lower_hex(digits: &[u8]) -> Option<u32> {
    let mut value = 0u32;
    for &digit in digits {
        let nibble = char::from(digit).to_digit(16).filter(|_| !digit.is_ascii_uppercase())?;
        value = value.checked_mul(16)? + nibble;
    }
    Some(value)
}

impl FromStr for PciAddress {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (rest, function) = text.rsplit_once('.').unwrap_or((text, "0"));
            let mut parts = rest.strip_prefix("0x").unwrap_or(rest).rsplitn(3, ':');
            Some(Self {
                function: hex(function).filter(|function| *function < 8)?,
                device: hex(parts.next()?).filter(|device| *device < 32)?,
                bus: hex(parts.next()?)?,
                domain: parts.next().map_or(Some(0), hex)?,
            })
        };
        parse().ok_or_else(|| ParseError::expected("a PCI address such as 0000:3b:00.0", text))
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { domain, bus, device, function } = self;
        f.pad(&format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"))
    }
}

impl fmt::Debug for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The bus directly below a host bridge. It prints as sysfs names it: `pci0000:3a`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RootBus {
    domain: u32,
    bus: u8,
}

impl RootBus {
    fn from_dir_name(name: &str) -> Option<Self> {
        let (domain, bus) = name.strip_prefix("pci")?.split_once(':')?;
        Some(Self { domain: hex(domain)?, bus: hex(bus)? })
    }
}

impl FromStr for RootBus {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::from_dir_name(text).ok_or_else(|| ParseError::expected("a root bus", text))
    }
}

impl fmt::Display for RootBus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("pci{:04x}:{:02x}", self.domain, self.bus))
    }
}

/// A function's resolved directory under `/sys/devices`, which spells out the bridges above it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PciPath {
    pub text: Text,
    /// The innermost one: Intel VMD nests a root bus below an endpoint.
    pub root: RootBus,
    /// From the root port down.
    pub bridges: Vec<PciAddress>,
    pub address: PciAddress,
}

impl PciPath {
    pub fn new(text: &str) -> Option<Self> {
        let mut parts = text.rsplit('/');
        let address = PciAddress::from_dir_name(parts.next()?)?;
        let mut bridges = Vec::new();
        for part in parts.take(limits::PCI_DEPTH.max as usize) {
            if let Some(root) = RootBus::from_dir_name(part) {
                bridges.reverse();
                return Some(Self { text: Text::new(text), root, bridges, address });
            }
            let bridge = PciAddress::from_dir_name(part)?;
            if bridge == address || bridges.contains(&bridge) {
                return None;
            }
            bridges.push(bridge);
        }
        None
    }
}

#[cfg(feature = "listings")]
impl PciPath {
    /// The path that sysfs would have for the last of `chain`, whose first is on a root bus.
    pub fn of_chain(chain: &[PciAddress]) -> Option<Self> {
        let first = chain.first()?;
        let root = RootBus { domain: first.domain, bus: first.bus };
        Self::new(&format!("/sys/devices/{root}/{}", super::join(chain, "/")))
    }
}

impl FromStr for PciPath {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::new(text).ok_or_else(|| ParseError::expected("a path below a root bus", text))
    }
}

impl fmt::Display for PciPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

serde_as_text!(PciAddress);
serde_as_text!(RootBus);
serde_as_text!(PciPath);

impl PciAddress {
    /// Function 0 of device 0 on its bus.
    pub(crate) fn first_of_bus(self) -> Self {
        Self::from_location(self.domain(), u32::from(self.bus()) << 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_name_one_address() {
        for text in ["0000:3b:00.0", "00000000:3B:00.0", "3b:00.0", "0000:3b:00"] {
            assert_eq!(text.parse::<PciAddress>().unwrap().to_string(), "0000:3b:00.0");
        }
        assert_eq!("10001:80:05.0".parse::<PciAddress>().unwrap().domain(), 0x10001);
        for bad in ["", "3b", "3b:20.0", "3b:00.8", "1:2:3:4.0", "100:00.0", "+b:00.0"] {
            assert!(bad.parse::<PciAddress>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_directory_is_named_only_as_the_kernel_spells_it() {
        for name in ["0000:3b:1f.7", "10001:80:05.0", "ffffffff:ff:00.0"] {
            assert_eq!(PciAddress::from_dir_name(name).unwrap().to_string(), name);
        }
        let misspelt = ["0000:3B:00.0", "00000:3b:00.0", "000:3b:00.0", "0x00:3b:00.0", "3b:00.0"];
        let too_large = ["0000:3b:20.0", "0000:3b:00.8", "100000000:3b:00.0"];
        for name in misspelt.into_iter().chain(too_large) {
            assert_eq!(PciAddress::from_dir_name(name), None, "{name}");
        }
    }

    #[test]
    fn a_vmd_device_hangs_from_the_inner_root_bus() {
        let text = "/sys/devices/pci0000:00/0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0";
        let path = PciPath::new(text).unwrap();
        assert_eq!(path.root.to_string(), "pci10000:e0");
        assert_eq!(path.bridges, ["10000:e0:06.0".parse().unwrap()]);
        assert_eq!(PciPath::new("/sys/bus/pci/devices/0000:01:00.0"), None);
    }
}
