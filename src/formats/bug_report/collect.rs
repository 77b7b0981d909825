//! The kernel's and the driver's files, as a bug report quotes them.

use std::collections::BTreeMap;

use crate::evidence::information::described;
use crate::evidence::{Account, Coverage, FunctionReport, GpuReport};
use crate::model::{Basis, Fact, FunctionRecord, PciAddress, Unknown, Vendor};
use crate::parse::{self, cpuinfo};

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
