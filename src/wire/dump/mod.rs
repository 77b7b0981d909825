//! Schema 1 of `gputopo dump`, which is also how a [`Topology`] serialises.

mod devices;
mod positions;
mod routes;

use serde::{Deserialize, Serialize};

use super::Schema;
use super::later::{Losses, Word};
use super::provenance::Provenance;
use crate::model::{
    Basis, Bytes, CoreKind, CpuArch, CpuSet, Error, ErrorKind, Field, Host, Import, ImportKind,
    L3Domain, NumaNode, Package, PciAddress, Records, Text, Topology, Warning, WarningKind,
    find_kfd_node, limits,
};
use devices::{StoredFunction, StoredGpu, StoredNic};
use positions::StoredEmptySlot;
use routes::{StoredKfdNode, StoredMatrix};

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Dump {
    schema: Schema,
    host: StoredHost,
    cpus: Option<CpuSet>,
    packages: Option<Vec<Package>>,
    #[serde(default)]
    l3_domains: Option<Vec<L3Domain>>,
    #[serde(default)]
    core_kinds: Option<Vec<CoreKind>>,
    numa_nodes: Option<Vec<NumaNode>>,
    gpus: Vec<StoredGpu>,
    nics: Vec<StoredNic>,
    functions: Vec<StoredFunction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    empty_slots: Vec<StoredEmptySlot>,
    kfd_nodes: Vec<StoredKfdNode>,
    imports: Vec<StoredImport>,
    imported_matrix: Option<StoredMatrix>,
    warnings: Vec<StoredWarning>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredHost {
    name: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    vendor: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    product: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bios: Option<Text>,
    cpu_arch: Option<Word<CpuArch>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cpu_model: Option<crate::model::CpuModel>,
    virtual_machine: Option<bool>,
    nvidia_driver: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nvidia_module: Option<Word<crate::model::KernelModule>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_nvlink_disabled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    amdgpu_driver: Option<Text>,
    /// amdgpu's module parameter: -1 automatic, 0 retry on, 1 retry off.
    amdgpu_noretry: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_peer_memory: bool,
    /// That of the NUMA nodes that have CPUs.
    #[serde(default)]
    memory_bytes: Option<Bytes>,
    #[serde(default)]
    provenance: Provenance,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredImport {
    kind: Word<ImportKind>,
    timestamp: Option<Text>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredWarning {
    kind: Word<WarningKind>,
    path: Option<Text>,
    device: Option<PciAddress>,
    message: Text,
}

impl Dump {
    fn of(topology: &Topology) -> Self {
        let records = topology.records();
        let host = records.host.clone();
        let import = |import: &Import| StoredImport {
            kind: import.kind.into(),
            timestamp: import.timestamp.clone(),
        };
        let warning = |warning: &Warning| StoredWarning {
            kind: warning.kind().into(),
            path: warning.path().map(Text::new),
            device: warning.device(),
            message: Text::new(warning.message()),
        };
        Self {
            schema: Schema,
            host: StoredHost {
                provenance: Provenance::of(|field| topology.basis(field)),
                name: host.name.into_value(),
                vendor: host.vendor.into_value(),
                product: host.product.into_value(),
                bios: host.bios.into_value(),
                cpu_arch: host.cpu_arch.into_value().map(Word::from),
                cpu_model: host.cpu_model.into_value(),
                virtual_machine: host.virtual_machine.into_value(),
                nvidia_driver: host.nvidia_driver.into_value(),
                nvidia_module: host.nvidia_module.into_value().map(Word::from),
                has_nvlink_disabled: host.has_nvlink_disabled,
                amdgpu_driver: host.amdgpu_driver.into_value(),
                amdgpu_noretry: host.amdgpu_noretry.into_value(),
                has_peer_memory: host.has_peer_memory,
                memory_bytes: host.memory.into_value(),
            },
            cpus: host.cpus.into_value(),
            packages: host.packages.into_value(),
            l3_domains: host.l3_domains.into_value(),
            core_kinds: host.core_kinds.into_value(),
            numa_nodes: host.numa_nodes.into_value(),
            gpus: topology
                .gpus()
                .zip(&records.gpus)
                .map(|(gpu, record)| StoredGpu::of(gpu, record.clone()))
                .collect(),
            nics: records.nics.iter().cloned().map(StoredNic::of).collect(),
            functions: topology
                .functions()
                .zip(&records.functions)
                .map(|(function, record)| StoredFunction::of(function, record.clone()))
                .collect(),
            empty_slots: records.empty_slots.iter().cloned().map(StoredEmptySlot::of).collect(),
            kfd_nodes: records.kfd_nodes.iter().map(StoredKfdNode::of).collect(),
            imports: records.imports.iter().map(import).collect(),
            imported_matrix: StoredMatrix::of(&records.stated_pairs),
            warnings: records.warnings.iter().map(warning).collect(),
        }
    }

    fn load(self, mut losses: Losses) -> Result<Records, Error> {
        limits::FUNCTIONS.check(self.functions.len())?;
        limits::GPUS.check(self.gpus.len())?;
        limits::NICS.check(self.nics.len())?;
        limits::KFD_NODES.check(self.kfd_nodes.len())?;
        require(self.gpus.is_sorted_by(|a, b| a.label < b.label), "GPU labels are out of order")?;
        let host = self.host;
        // Earlier releases stored the basis of only some facts.
        let unstated = if self.imports.is_empty() { Basis::Observed } else { Basis::Imported };
        let known = host.provenance.load(unstated, &mut losses);
        let mut records = Records {
            host: Host {
                name: known.fact(Field::HostName, host.name),
                vendor: known.fact(Field::HostVendor, host.vendor),
                product: known.fact(Field::HostProduct, host.product),
                bios: known.fact(Field::HostBios, host.bios),
                cpu_arch: known.fact(Field::CpuArch, losses.word("CPU family", host.cpu_arch)),
                cpu_model: known.fact(Field::CpuModel, host.cpu_model),
                virtual_machine: known.fact(Field::VirtualMachine, host.virtual_machine),
                nvidia_driver: known.fact(Field::NvidiaDriver, host.nvidia_driver),
                nvidia_module: known
                    .fact(Field::NvidiaModule, losses.word("kernel module", host.nvidia_module)),
                has_nvlink_disabled: host.has_nvlink_disabled,
                amdgpu_driver: known.fact(Field::AmdgpuDriver, host.amdgpu_driver),
                amdgpu_noretry: known.fact(Field::AmdgpuNoretry, host.amdgpu_noretry),
                has_peer_memory: host.has_peer_memory,
                reduced_detail: None,
                cpus: known.fact(Field::Cpus, self.cpus),
                packages: known.fact(Field::Packages, self.packages),
                l3_domains: known.fact(Field::L3Domains, self.l3_domains),
                core_kinds: known.fact(Field::CoreKinds, self.core_kinds),
                memory: known.fact(Field::HostMemory, host.memory_bytes),
                numa_nodes: known.fact(Field::NumaNodes, self.numa_nodes),
            },
            gpus: self.gpus.into_iter().map(|gpu| gpu.load(unstated, &mut losses)).collect(),
            nics: self.nics.into_iter().map(|nic| nic.load(unstated, &mut losses)).collect(),
            functions: self
                .functions
                .into_iter()
                .map(|function| function.load(unstated, &mut losses))
                .collect(),
            empty_slots: self
                .empty_slots
                .into_iter()
                .filter_map(|empty| empty.load(&mut losses))
                .collect(),
            kfd_nodes: self.kfd_nodes.into_iter().map(|node| node.load(&mut losses)).collect(),
            ..Records::default()
        };
        if let Some(matrix) = self.imported_matrix {
            records.stated_pairs = matrix.load(&mut losses)?;
        }
        for StoredImport { kind, timestamp } in self.imports {
            records
                .imports
                .extend(losses.word("import kind", kind).map(|kind| Import { kind, timestamp }));
        }
        for stored in self.warnings {
            let kind = losses.word("warning kind", stored.kind).unwrap_or(WarningKind::Incomplete);
            let warning = Warning::new(kind, stored.message).about(stored.device);
            records.warnings.push(match stored.path {
                Some(path) => warning.at(&path),
                None => warning,
            });
        }
        records.warnings.extend(losses.into_warnings());
        validate(&records)?;
        Ok(records)
    }
}

fn require(holds: bool, fault: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Damaged, fault)) }
}

/// Checks what lookups and analyses rely on.
fn validate(records: &Records) -> Result<(), Error> {
    fn ascending<K: Ord>(keys: impl Iterator<Item = K>) -> bool {
        keys.is_sorted_by(|a, b| a < b)
    }
    require(
        ascending(records.functions.iter().map(|function| function.address)),
        "functions are out of order",
    )?;
    require(ascending(records.gpus.iter().filter_map(|gpu| gpu.address)), "GPUs are out of order")?;
    require(ascending(records.kfd_nodes.iter().map(|node| node.id)), "KFD nodes are out of order")?;
    require(
        ascending(records.host.numa_nodes.slice().into_iter().flatten().map(NumaNode::id)),
        "NUMA nodes are out of order",
    )?;
    for function in &records.functions {
        let is_its_own = function.path.as_ref().is_none_or(|path| path.address == function.address);
        require(is_its_own, "a function's path ends in another address")?;
    }
    let partitions = records.gpus.iter().flat_map(|gpu| &gpu.partitions);
    limits::KFD_NODES.check(partitions.clone().count())?;
    for partition in partitions {
        let is_listed = find_kfd_node(&records.kfd_nodes, partition.kfd_node).is_some();
        require(is_listed, "a partition names a KFD node that is not listed")?;
    }
    Ok(())
}

pub(crate) fn records<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Records, D::Error> {
    let mut losses = Losses::default();
    let dump: Dump = losses.deserialize(input)?;
    dump.load(losses).map_err(serde::de::Error::custom)
}

/// Reads the text of a dump.
pub(crate) fn read(text: &str) -> Result<Records, Error> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    let damaged = |error: serde_json::Error| {
        let message = format!("it is not a whole `gputopo dump`: {:.120}", error.to_string());
        Error::new(ErrorKind::Damaged, message).caused_by(error)
    };
    Schema::try_from(serde_json::from_str::<Version>(text).map_err(damaged)?.schema)?;
    records(&mut serde_json::Deserializer::from_str(text)).map_err(damaged)
}

impl Serialize for Topology {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.require(crate::Detail::Full).map_err(serde::ser::Error::custom)?;
        Dump::of(self).serialize(out)
    }
}
