//! Listings that describe the host: a bug report's quoted files, `numactl` and `ibstat`.

use std::collections::BTreeMap;

use crate::collect::sysfs::nvidia::described;
use crate::collect::{Account, Coverage, FunctionReport, GpuReport, IfNoGpu};
use crate::model::{
    Basis, Error, Fact, FunctionRecord, NumaNode, PciAddress, Text, Unknown, Vendor,
};
use crate::parse::listings::{ibstat, numactl};
use crate::parse::{self, cpuinfo};

/// An account that cannot show a GPU.
fn beside_gpus(name: &'static str) -> Account {
    let refusal = Error::incomplete(format!(
        "{name} shows no GPU; give it with --with, beside `lspci -nnvvv` or a capture"
    ));
    Account {
        if_no_gpu: IfNoGpu::Refuse(refusal),
        ..Account::new(Basis::Imported, Coverage::Addressed, name)
    }
}

pub(super) fn of_numactl(text: &str) -> Option<Account> {
    let nodes = numactl::parse(text);
    let mut account = beside_gpus("the saved numactl output");
    account.host.cpus = Fact::imported(NumaNode::cpus_of_all(&nodes));
    account.host.numa_nodes = Fact::imported(Some(nodes).filter(|nodes| !nodes.is_empty()));
    account.host.numa_nodes.is_known().then_some(account)
}

pub(super) fn of_ibstat(text: &str) -> Option<Account> {
    let nics = ibstat::parse(text);
    if nics.is_empty() {
        return None;
    }
    Some(Account {
        nics: Some(nics.into_iter().map(Into::into).collect()),
        partial: ibstat::shortfall(text).map(Text::new),
        ..beside_gpus("the saved ibstat output")
    })
}

/// `files` holds each one's path and content.
pub(super) fn of_files(files: &[(&str, &str)]) -> Option<Account> {
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, "the bug report");
    let mut functions = BTreeMap::new();
    for &(path, content) in files {
        let host = &mut account.host;
        let address = path.split('/').find_map(PciAddress::from_dir_name);
        let mut function = |address| {
            functions
                .remove(&address)
                .unwrap_or_else(|| FunctionReport::new(FunctionRecord::new(address, None)))
        };
        match (path.rsplit('/').next().unwrap_or_default(), address) {
            ("hostname", None) => host.name = Fact::imported(parse::word(content).ok()),
            ("arch", None) => host.cpu_arch = Fact::imported(cpuinfo::machine(content).ok()),
            ("params", None) => host.has_nvlink_disabled |= parse::nvidia::disables_nvlink(content),
            ("version", None) => {
                host.nvidia_module.offer(Fact::imported(parse::nvidia::module(content)));
                host.nvidia_driver.offer(Fact::imported(parse::nvidia::version(content).ok()));
            }
            ("cpuinfo", None) => {
                let processor = cpuinfo::first_processor(content).unwrap_or_default();
                host.cpu_model = Fact::imported(processor.model);
                host.virtual_machine = Fact::imported(processor.under_hypervisor);
            }
            ("information", Some(address)) => {
                let information = content.parse().map_err(|_| Unknown::Malformed);
                account.gpus.push(GpuReport::new(described(
                    address,
                    &information,
                    Basis::Imported,
                )));
                account.driver_lists = vec![Vendor::Nvidia];
            }
            ("numa_node", Some(address)) => {
                let report = FunctionReport {
                    numa_node: parse::pci::numa_node(content).map_err(|_| Unknown::Malformed),
                    ..function(address)
                };
                functions.insert(address, report);
            }
            ("local_cpulist", Some(address)) => {
                let report = FunctionReport {
                    local_cpus: content.parse().map_err(|_| Unknown::Malformed),
                    ..function(address)
                };
                functions.insert(address, report);
            }
            _ => {}
        }
    }
    account.functions = functions.into_values().collect();
    (!files.is_empty()).then_some(account)
}
