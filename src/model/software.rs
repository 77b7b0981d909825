//! The software that a job runs, as its own report states it.

use std::fmt;

use super::Text;

keywords! {
    /// The framework whose script wrote a report.
    pub Framework {
        /// `python -m torch.utils.collect_env`.
        PyTorch = "pytorch",
        /// `vllm collect-env`.
        Vllm = "vllm",
        /// `python -m sglang.check_env`.
        Sglang = "sglang",
    }
}

/// A job's framework, and what its PyTorch was built for.
///
/// ```
/// # #[cfg(feature = "listings")] {
/// use gputopo::software::{Framework, Toolkit};
///
/// let report = "PyTorch version: 2.4.0+cu121\nCUDA used to build PyTorch: 12.1\n\
///               vLLM Version: 0.6.1\n";
/// let software = gputopo::Machine::from_reader(report.as_bytes())?.software().unwrap();
/// assert_eq!((software.framework(), software.version()), (Framework::Vllm, Some("0.6.1")));
/// assert_eq!(software.toolkit(), Some(Toolkit::Cuda("12.1".parse()?)));
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Software {
    pub(crate) framework: Framework,
    pub(crate) version: Option<Text>,
    pub(crate) torch_version: Option<Text>,
    pub(crate) toolkit: Option<Toolkit>,
    pub(crate) finds_gpu: Option<bool>,
}

impl Software {
    /// Whose report it is. vLLM and SGLang run on PyTorch.
    pub fn framework(&self) -> Framework {
        self.framework
    }

    /// The framework's version, such as `0.6.1`.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// PyTorch's version, such as `2.4.0+cu121`.
    pub fn torch_version(&self) -> Option<&str> {
        self.torch_version.as_deref()
    }

    /// What PyTorch was built with. SGLang's report shows that only by the end of PyTorch's version.
    pub fn toolkit(&self) -> Option<Toolkit> {
        self.toolkit
    }

    /// What `torch.cuda.is_available()` answered, under ROCm too.
    pub fn finds_gpu(&self) -> Option<bool> {
        self.finds_gpu
    }
}

/// What a framework was built with. It prints as `CUDA 12.1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Toolkit {
    /// For NVIDIA's GPUs.
    Cuda(CudaVersion),
    /// For AMD's.
    Rocm(RocmVersion),
    /// For neither.
    CpuOnly,
}

impl fmt::Display for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(version) => write!(f, "CUDA {version}"),
            Self::Rocm(version) => write!(f, "ROCm {version}"),
            Self::CpuOnly => f.write_str("CPU only"),
        }
    }
}

/// A release of the CUDA toolkit, such as `12.4`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaVersion {
    pub(crate) major: u16,
    pub(crate) minor: u16,
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A release of ROCm, such as `6.3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct RocmVersion {
    /// The 6 of `6.3`.
    pub major: u16,
    /// The 3 of `6.3`.
    pub minor: u16,
}

impl fmt::Display for RocmVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
