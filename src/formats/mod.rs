//! Other tools' saved output. Each format has a folder, and a row in [`FORMATS`].
//!
//! A folder's `mod.rs` implements [`Format`], with the help of `parse`, `collect` and `cut`. The
//! files beside the folders are shared by all formats, and name none.

mod format;
mod hosts;
#[cfg(feature = "listings")]
mod json;
mod paste;
mod recognise;
mod saved;
mod stream;
mod ticket;
mod unread;
pub(crate) mod xml;

#[cfg(feature = "listings")]
mod amd_smi;
#[cfg(feature = "listings")]
mod bug_report;
#[cfg(feature = "listings")]
mod collect_env;
#[cfg(feature = "listings")]
mod dmidecode;
#[cfg(feature = "listings")]
mod hwloc;
#[cfg(feature = "listings")]
mod ibdev2netdev;
#[cfg(feature = "listings")]
mod ibstat;
#[cfg(feature = "listings")]
mod ibv_devinfo;
pub(crate) mod kernel_log;
#[cfg(feature = "listings")]
mod lscpu;
#[cfg(feature = "listings")]
mod lspci;
#[cfg(feature = "listings")]
pub(crate) mod nccl;
#[cfg(feature = "listings")]
mod nccl_log;
#[cfg(feature = "listings")]
mod numactl;
pub(crate) mod nvidia_smi;
#[cfg(feature = "listings")]
pub(crate) mod rocm;
#[cfg(feature = "listings")]
mod smi_csv;
#[cfg(feature = "listings")]
mod smi_table;
pub(crate) mod sosreport;

pub(crate) use format::{Format, Spot};
pub(crate) use hosts::{HostOutput, Hosts, UNLABELLED, refusal as several_hosts};
#[cfg(feature = "listings")]
pub(crate) use paste::without_remark;
#[cfg(feature = "archive")]
pub(crate) use saved::Listing;
pub(crate) use saved::Saved;
pub(crate) use stream::{is_streamed, read_blocks};
pub(crate) use ticket::read;
pub(crate) use unread::{UNKNOWN, refusal_of_head};

/// Every format that this build reads, in the order in which a text is searched for them.
pub(crate) const FORMATS: &[&dyn Format] = &[
    #[cfg(feature = "listings")]
    &rocm::RocmTools,
    &nvidia_smi::NvidiaSmi,
    #[cfg(feature = "listings")]
    &smi_table::SmiTable,
    #[cfg(feature = "listings")]
    &smi_csv::SmiCsv,
    #[cfg(feature = "listings")]
    &collect_env::CollectEnv,
    #[cfg(feature = "listings")]
    &amd_smi::AmdSmi,
    #[cfg(feature = "listings")]
    &lspci::LspciText,
    #[cfg(feature = "listings")]
    &numactl::Numactl,
    #[cfg(feature = "listings")]
    &lscpu::Lscpu,
    #[cfg(feature = "listings")]
    &dmidecode::Dmidecode,
    #[cfg(feature = "listings")]
    &ibstat::Ibstat,
    #[cfg(feature = "listings")]
    &ibv_devinfo::IbvDevinfo,
    #[cfg(feature = "listings")]
    &ibdev2netdev::Ibdev2netdev,
    #[cfg(feature = "listings")]
    &hwloc::HwlocXml,
    #[cfg(feature = "listings")]
    &nccl::NcclXml,
    #[cfg(feature = "listings")]
    &nccl_log::NcclLog,
    #[cfg(feature = "listings")]
    &kernel_log::LogText,
    #[cfg(feature = "listings")]
    &bug_report::BugReport,
];

#[cfg(all(test, feature = "listings"))]
mod tests {
    use super::FORMATS;

    #[test]
    fn a_stored_kind_names_one_format() {
        let kinds: std::collections::BTreeSet<_> = FORMATS.iter().map(|row| row.kind()).collect();
        assert_eq!(kinds.len(), FORMATS.len());
    }
}
