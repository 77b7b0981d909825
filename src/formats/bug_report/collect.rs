//! The kernel's and the driver's files, as a bug report quotes them.

use std::collections::BTreeMap;

use crate::evidence::information::described;
use crate::evidence::{Account, Coverage, FunctionReport, GpuReport};
use crate::model::{
    Basis, CpuSet, Fact, FunctionRecord, NumaId, NumaNode, Package, PciAddress, Unknown, Vendor,
};
use crate::parse::{self, cpuinfo};

/// `files` holds each one's path and content.
pub(super) fn of_files(files: &[(&str, &str)]) -> Option<Account> {
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, "the bug report");
    let mut functions = BTreeMap::new();
    let mut node_ids = None;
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
            ("online", None) if path.ends_with("/node/online") => {
                node_ids = parse::numa::node_list(content).ok();
            }
            ("online", None) => host.cpus = Fact::imported(parse::numa::some_cpus(content).ok()),
            ("core_siblings_list", None) => {
                let Ok(cpus) = parse::numa::some_cpus(content) else { continue };
                host.packages.imported_list().push(Package { id: None, cpus, cores: None });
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
    // As an inference, it gives way to numactl's fuller list.
    account.host.numa_nodes.offer(
        nodes(node_ids, &account)
            .map_or(Fact::default(), |nodes| Fact::Known(nodes, Basis::Inferred)),
    );
    (!files.is_empty()).then_some(account)
}

/// A node's CPUs are those of any GPU on it. Without the kernel's list of `ids`, the GPUs' nodes
/// are taken for all only if they hold every CPU.
fn nodes(ids: Option<Vec<NumaId>>, account: &Account) -> Option<Vec<NumaNode>> {
    let mut of_gpus = BTreeMap::new();
    for function in &account.functions {
        if let (Ok(Some(node)), Ok(cpus)) = (function.numa_node, &function.local_cpus) {
            of_gpus.insert(node, cpus.clone());
        }
    }
    let all = account.host.cpus.get();
    let hold_all = all.is_some_and(|all| *all == CpuSet::union_of(of_gpus.values()));
    let ids = ids.or_else(|| hold_all.then(|| of_gpus.keys().copied().collect()))?;
    let of_others = CpuSet::union_of(of_gpus.values());
    let rest = all.map(|all| all.iter().filter(|cpu| !of_others.contains(*cpu)).collect());
    let without_gpu = ids.iter().filter(|id| !of_gpus.contains_key(id)).count();
    let mut nodes = Vec::new();
    for id in &ids {
        let cpus = match of_gpus.get(id) {
            Some(cpus) => Some(cpus.clone()),
            None => rest.clone().filter(|_| without_gpu == 1 || hold_all),
        };
        nodes.push(NumaNode { id: *id, cpus, memory_bytes: None, distances: None });
    }
    Some(nodes)
}
