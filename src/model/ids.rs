//! Numberings and identifiers. They look alike and are not interchangeable.

use std::fmt;
use std::str::FromStr;

use super::ParseError;

number! {
    /// Linux's number for a NUMA node. The numbers can have gaps.
    pub NumaId(u32)
}
number! {
    /// Linux's number for a logical CPU.
    pub CpuId(u32)
}
number! {
    /// The firmware's number for a CPU socket. It is opaque.
    pub PackageId(i32)
}
number! {
    /// A directory number under KFD's `topology/nodes`.
    pub KfdNodeId(u32)
}
number! {
    /// KFD's `gpu_id`: a hash that names a node in KFD's per-process files.
    pub(crate) KfdGpuId(u32)
}
number! {
    /// The minor number of a device file: the N of `/dev/nvidiaN` or `/dev/dri/renderDN`.
    pub DeviceMinor(u32)
}
number! {
    /// A position in the list of devices that a GPU runtime shows a process.
    pub RuntimeIndex(u32)
}
number! {
    /// A partition's position within its GPU, from 0.
    pub PartitionId(u32)
}
number! {
    /// A process id.
    pub Pid(u32)
}
number! {
    /// The number of an IOMMU group.
    pub IommuGroup(u32)
}

/// `GPU0`, `GPU1`… in address order. Labels shift when a card vanishes, so do not store them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuLabel(pub(crate) u32);

impl GpuLabel {
    pub(crate) fn at(position: usize) -> Self {
        Self(position as u32)
    }

    /// The N of `GPUN`: its position among the machine's GPUs.
    pub fn position(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for GpuLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("GPU{}", self.0))
    }
}

impl FromStr for GpuLabel {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.split_at_checked(3).filter(|(word, _)| word.eq_ignore_ascii_case("GPU"));
        let number = number.and_then(|(_, digits)| digits.parse().ok());
        number.map(Self).ok_or_else(|| ParseError::expected("a label such as GPU3", text))
    }
}

/// The id that the members of one xGMI group share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HiveId(pub(crate) u64);

impl fmt::Display for HiveId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for HiveId {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.parse().map(Self).map_err(|_| ParseError::expected("a decimal hive id", text))
    }
}

/// A GPU's UUID, as the vendor's runtime spells it in a visibility mask.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(UuidForm);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum UuidForm {
    Amd(u64),
    Nvidia(u128),
}

impl Uuid {
    /// From amdgpu's `unique_id`, where 0 means that the chip has none.
    pub(crate) fn amd(unique_id: u64) -> Option<Self> {
        (unique_id != 0).then_some(Self(UuidForm::Amd(unique_id)))
    }

    /// The 16 bytes of CUDA's `CUuuid`, or of HIP's `hipUUID`. HIP's are the 16 hex digits of the
    /// printed form, as ASCII.
    ///
    /// ```
    /// use gputopo::gpu::Uuid;
    ///
    /// let nvidia: Uuid = "GPU-0a1b2c3d-0000-1111-2222-3333444455ff".parse()?;
    /// assert_eq!(nvidia.to_bytes()[..4], [0x0a, 0x1b, 0x2c, 0x3d]);
    /// let amd: Uuid = "GPU-00c0ffee00000001".parse()?;
    /// assert_eq!(&amd.to_bytes(), b"00c0ffee00000001");
    /// # Ok::<(), gputopo::ParseError>(())
    /// ```
    pub fn to_bytes(self) -> [u8; 16] {
        match self.0 {
            UuidForm::Amd(id) => {
                let mut digits = [0; 16];
                digits.copy_from_slice(format!("{id:016x}").as_bytes());
                digits
            }
            UuidForm::Nvidia(id) => id.to_be_bytes(),
        }
    }

    /// The number that an AMD GPU's is made from, as amdgpu and rocm-smi state it.
    pub fn unique_id(self) -> Option<u64> {
        match self.0 {
            UuidForm::Amd(id) => Some(id),
            UuidForm::Nvidia(_) => None,
        }
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            UuidForm::Amd(id) => f.pad(&format!("GPU-{id:016x}")),
            UuidForm::Nvidia(id) => {
                let hex = format!("{id:032x}");
                let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
                f.pad(&format!("GPU-{}", groups.join("-")))
            }
        }
    }
}

impl FromStr for Uuid {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.to_ascii_lowercase();
        let groups: Vec<&str> = lower.strip_prefix("gpu-").unwrap_or(&lower).split('-').collect();
        let lengths: Vec<usize> = groups.iter().map(|group| group.len()).collect();
        match (lengths.as_slice(), hex(&groups.concat())) {
            ([16], Some(id)) => Ok(Self(UuidForm::Amd(id as u64))),
            ([8, 4, 4, 4, 12], Some(id)) => Ok(Self(UuidForm::Nvidia(id))),
            _ => Err(ParseError::expected("a GPU UUID", text)),
        }
    }
}

/// Hex digits and nothing else: `from_str_radix` alone would take a sign.
pub(crate) fn hex<T: TryFrom<u128>>(digits: &str) -> Option<T> {
    let value = u128::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    value.try_into().ok()
}

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident($int:ty), $digits:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) $int);

        impl $name {
            /// The raw value.
            pub const fn get(self) -> $int {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{:01$x}", self.0, $digits))
            }
        }

        impl FromStr for $name {
            type Err = ParseError;
            fn from_str(text: &str) -> Result<Self, ParseError> {
                let digits = text.strip_prefix("0x").unwrap_or(text);
                let value = hex(digits).filter(|_| digits.len() == $digits);
                let expected = concat!($digits, " hex digits");
                value.map(Self).ok_or_else(|| ParseError::expected(expected, text))
            }
        }

        serde_as_text!($name);
    };
}

hex_id! {
    /// A PCI vendor id, such as `10de`.
    VendorId(u16), 4
}
hex_id! {
    /// A PCI device id, such as `1db5`.
    DeviceId(u16), 4
}
hex_id! {
    /// A PCI class code: class, subclass and interface, such as `030200`.
    ClassCode(u32), 6
}

/// A product on PCI. It prints as `10de:1db5`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciId {
    /// Who makes it.
    pub vendor: VendorId,
    /// The vendor's number for it.
    pub device: DeviceId,
}

impl fmt::Display for PciId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.vendor, self.device))
    }
}

impl FromStr for PciId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (vendor, device) = text
            .split_once(':')
            .ok_or_else(|| ParseError::expected("ids such as 10de:1db5", text))?;
        Ok(Self { vendor: vendor.parse()?, device: device.parse()? })
    }
}

serde_as_text!(PciId);

impl ClassCode {
    /// The class and subclass, such as `0x0302`.
    pub(crate) fn subclass(self) -> u32 {
        self.0 >> 8
    }
}

impl VendorId {
    pub(crate) const AMD_CPU: Self = Self(0x1022);
    pub(crate) const AMD: Self = Self(0x1002);
    pub(crate) const INTEL: Self = Self(0x8086);
    /// What a function that is not there reads as.
    pub(crate) const INVALID: Self = Self(0xffff);
    pub(crate) const MELLANOX: Self = Self(0x15b3);
    pub(crate) const NVIDIA: Self = Self(0x10de);
}

serde_as_text!(GpuLabel);
serde_as_text!(HiveId);
serde_as_text!(Uuid);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uuids_parse_in_either_case_and_print_as_the_runtimes_do() {
        let nvidia = "GPU-0a1b2c3d-0000-1111-2222-3333444455ff";
        assert_eq!(nvidia.to_uppercase().parse::<Uuid>().unwrap().to_string(), nvidia);
        assert_eq!(Uuid::amd(0xab).unwrap().to_string(), "GPU-00000000000000ab");
        assert!("GPU-????????-????-????-????-????????????".parse::<Uuid>().is_err());
        assert!("GPU-+000000000000000".parse::<Uuid>().is_err());
    }
}
