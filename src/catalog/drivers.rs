//! NVIDIA's drivers, and the CUDA and PTX versions that each takes.
//!
//! The rows are the release history in NVIDIA's PTX ISA manual. A new CUDA release is one row.

use std::fmt;
use std::str::FromStr;

use crate::model::{CudaVersion, ParseError};

/// A version of the PTX instruction set, such as `8.4`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PtxVersion {
    pub major: u16,
    pub minor: u16,
}

/// The first two parts of a driver's version. No rule looks at the third.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DriverVersion {
    branch: u16,
    minor: u16,
}

/// A toolkit, the PTX that it writes, and the first driver that takes all of both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CudaRelease {
    pub cuda: CudaVersion,
    pub ptx: PtxVersion,
    pub driver: DriverVersion,
}

const fn row(cuda: [u16; 2], ptx: [u16; 2], branch: u16) -> CudaRelease {
    CudaRelease {
        cuda: CudaVersion { major: cuda[0], minor: cuda[1] },
        ptx: PtxVersion { major: ptx[0], minor: ptx[1] },
        driver: DriverVersion { branch, minor: 0 },
    }
}

const RELEASES: &[CudaRelease] = &[
    row([7, 0], [4, 2], 346),
    row([7, 5], [4, 3], 352),
    row([8, 0], [5, 0], 361),
    row([9, 0], [6, 0], 384),
    row([9, 1], [6, 1], 387),
    row([9, 2], [6, 2], 396),
    row([10, 0], [6, 3], 400),
    row([10, 1], [6, 4], 418),
    row([10, 2], [6, 5], 440),
    row([11, 0], [7, 0], 445),
    row([11, 1], [7, 1], 455),
    row([11, 2], [7, 2], 460),
    row([11, 3], [7, 3], 465),
    row([11, 4], [7, 4], 470),
    row([11, 5], [7, 5], 495),
    row([11, 6], [7, 6], 510),
    row([11, 7], [7, 7], 515),
    row([11, 8], [7, 8], 520),
    row([12, 0], [8, 0], 525),
    row([12, 1], [8, 1], 530),
    row([12, 2], [8, 2], 535),
    row([12, 3], [8, 3], 545),
    row([12, 4], [8, 4], 550),
    row([12, 5], [8, 5], 555),
    row([12, 6], [8, 5], 560),
    row([12, 7], [8, 6], 565),
    row([12, 8], [8, 7], 570),
    row([12, 9], [8, 8], 575),
    row([13, 0], [9, 0], 580),
    row([13, 1], [9, 1], 590),
    row([13, 2], [9, 2], 595),
    row([13, 3], [9, 3], 610),
    row([13, 4], [9, 4], 615),
];

/// From this driver on, compiled code from any later toolkit of the same major version loads.
const FIRST_WITH_MINOR_COMPATIBILITY: DriverVersion = DriverVersion { branch: 450, minor: 80 };

/// nvcc's manual says that drivers before CUDA 12.4's do not take its `--compress-mode`.
pub(crate) const FIRST_DRIVER_WITH_ZSTD: DriverVersion = DriverVersion { branch: 550, minor: 0 };

impl CudaVersion {
    /// `None` where it is newer than the table.
    pub(crate) fn release(self) -> Option<CudaRelease> {
        RELEASES.iter().copied().find(|release| release.cuda >= self)
    }

    /// The oldest driver that loads its cubins. `None` where its major version is newer than the
    /// table.
    pub(crate) fn oldest_driver(self) -> Option<DriverVersion> {
        let first_of_major = Self { major: self.major, minor: 0 }.release()?;
        let compatible = first_of_major.driver.max(FIRST_WITH_MINOR_COMPATIBILITY);
        Some(self.release().map_or(compatible, |own| own.driver.min(compatible)))
    }

    /// Whether it has dropped the GPUs of this compute capability.
    pub(crate) fn has_dropped(self, capability: u16) -> bool {
        super::last_cuda(capability).is_some_and(|last| self.major > last.major)
    }
}

impl PtxVersion {
    /// The first release that knows it. `None` where it is newer than the table.
    pub fn release(self) -> Option<CudaRelease> {
        RELEASES.iter().copied().find(|release| release.ptx >= self)
    }
}

impl DriverVersion {
    /// The newest release that it takes in full. `None` where it is older or newer than the table.
    pub fn release(self) -> Option<CudaRelease> {
        let release = RELEASES.iter().copied().rfind(|release| release.driver <= self);
        release.filter(|_| !self.is_newer_than_known())
    }

    /// Branches are at least five apart. The numbers between are for Windows and for previews.
    pub fn is_newer_than_known(self) -> bool {
        RELEASES.iter().all(|release| self.branch >= release.driver.branch + 5)
    }
}

fn first_two_parts(text: &str) -> Option<[u16; 2]> {
    let mut parts = text.split('.');
    Some([parts.next()?.parse().ok()?, parts.next()?.parse().ok()?])
}

impl FromStr for CudaVersion {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        match first_two_parts(text) {
            Some([major @ 1..100, minor]) => Ok(Self { major, minor }),
            _ => Err(ParseError::expected("a CUDA version such as 12.4", text)),
        }
    }
}

impl FromStr for DriverVersion {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        match first_two_parts(text) {
            Some([branch, minor]) => Ok(Self { branch, minor }),
            None => Err(ParseError::expected("a driver version such as 550.54.14", text)),
        }
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for DriverVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            0 => write!(f, "{}", self.branch),
            minor => write!(f, "{}.{minor:02}", self.branch),
        }
    }
}

serde_as_text!(CudaVersion);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_order() {
        for pair in RELEASES.windows(2) {
            let (older, newer) = (pair[0], pair[1]);
            assert!(older.cuda < newer.cuda && older.ptx <= newer.ptx, "{newer:?}");
            assert!(older.driver < newer.driver, "{newer:?}");
        }
    }

    #[test]
    fn cubins_need_the_driver_in_nvidias_compatibility_guide() {
        let oldest = |cuda: &str| cuda.parse::<CudaVersion>().unwrap().oldest_driver();
        for (cuda, driver) in
            [("10.2", "440"), ("11.8", "450.80"), ("12.9", "525"), ("13.0", "580"), ("13.9", "580")]
        {
            assert_eq!(oldest(cuda).unwrap().to_string(), driver, "{cuda}");
        }
        assert_eq!(oldest("99.0"), None);
    }
}
