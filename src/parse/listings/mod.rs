//! Other tools' saved output, beyond nvidia-smi's text. One file for each format.

pub(crate) mod bug_report;
pub(crate) mod hwloc;
pub(crate) mod ibstat;
pub(crate) mod lspci;
pub(crate) mod nccl;
pub(crate) mod numactl;
pub(crate) mod rocm;
pub(crate) mod smi_xml;
pub(crate) mod xml;
