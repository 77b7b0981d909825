//! The files under `/dev` through which a GPU is used.

use std::fmt;
use std::str::FromStr;

use super::{DeviceMinor, ParseError};

keywords! {
    /// What a [`DeviceNode`] is for.
    pub DeviceNodeKind {
        /// `/dev/nvidiaN`, which CUDA opens.
        Nvidia = "nvidia",
        /// `/dev/dri/cardN`, which display servers open.
        Card = "card",
        /// `/dev/dri/renderDN`, which ROCm and Level Zero open.
        Render = "render",
    }
}

impl DeviceNodeKind {
    fn stem(self) -> &'static str {
        match self {
            Self::Nvidia => "/dev/nvidia",
            Self::Card => "/dev/dri/card",
            Self::Render => "/dev/dri/renderD",
        }
    }
}

/// A GPU's character device. It prints as its path, and parses from it.
///
/// ```
/// use gputopo::gpu::DeviceNodeKind;
///
/// let topology = gputopo::Machine::example("mi250")?.topology()?;
/// let gpu = topology.gpus().next().unwrap();
/// let node = gpu.device_node(DeviceNodeKind::Render).unwrap();
/// assert_eq!(node.path(), "/dev/dri/renderD128");
/// assert_eq!((node.major(), node.minor().get()), (226, 128));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceNode {
    kind: DeviceNodeKind,
    minor: DeviceMinor,
}

impl DeviceNode {
    pub(crate) fn new(kind: DeviceNodeKind, minor: DeviceMinor) -> Self {
        Self { kind, minor }
    }

    /// What it is for.
    pub fn kind(self) -> DeviceNodeKind {
        self.kind
    }

    /// Its major number, as a cgroup's device rule needs it.
    pub fn major(self) -> u32 {
        // NV_MAJOR_DEVICE_NUMBER and DRM_MAJOR, which the drivers fix.
        match self.kind {
            DeviceNodeKind::Nvidia => 195,
            DeviceNodeKind::Card | DeviceNodeKind::Render => 226,
        }
    }

    /// Its minor number, which is also the end of its name.
    pub fn minor(self) -> DeviceMinor {
        self.minor
    }

    /// Its path on the machine itself, wherever that machine is mounted or saved.
    pub fn path(self) -> String {
        format!("{}{}", self.kind.stem(), self.minor)
    }
}

impl fmt::Display for DeviceNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.path())
    }
}

impl FromStr for DeviceNode {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        for &kind in DeviceNodeKind::ALL {
            if let Some(digits) = text.strip_prefix(kind.stem())
                && digits.bytes().all(|byte| byte.is_ascii_digit())
                && let Ok(minor) = digits.parse()
            {
                return Ok(Self { kind, minor });
            }
        }
        Err(ParseError::expected("a GPU's device file, such as /dev/nvidia0", text))
    }
}

serde_as_text!(DeviceNode);
