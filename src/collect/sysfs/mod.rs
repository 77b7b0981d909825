//! Collectors for a machine's own files: one for each view.

mod amdgpu;
mod caches;
mod core_kinds;
mod counters;
mod drm;
#[cfg(feature = "archive")]
pub(crate) mod extras;
mod gids;
pub(crate) mod health;
mod host;
mod interfaces;
pub(crate) mod isolation;
mod kernel_log;
mod kfd;
mod nccl;
mod nccl_settings;
#[cfg(feature = "listings")]
mod nccl_topology;
mod nic;
mod no_gpu;
mod numa;
mod nvidia;
mod pci;
pub(crate) mod processes;
mod slots;
pub(crate) mod surroundings;
pub(crate) mod telemetry;
pub(crate) mod view;

use std::collections::BTreeSet;

use crate::evidence::{Account, Coverage, Evidence};
use crate::model::{Basis, CpuSet, Detail, Error, Fact, Host, Package, Reading, Unknown};
use crate::parse;
use crate::source::{Dir, Reader};

/// What a scan may do, and what it knows of its source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub wake: bool,
    /// Whether to read, on a live machine, the counters that query a device.
    pub poll: bool,
    pub detail: Detail,
    /// A live machine or a capture of one, where a missing file was really missing.
    pub whole_machine: bool,
}

impl Settings {
    /// `dir`, or nothing while its device sleeps: reading its files would wake it.
    fn gate<'r>(self, dir: &Dir<'r>, asleep: Option<bool>) -> Dir<'r> {
        dir.unless(asleep == Some(true) && !self.wake, Unknown::Asleep)
    }
}

fn is_asleep(dir: &Dir<'_>) -> Reading<bool> {
    dir.parse("power/runtime_status", parse::pci::asleep)
}

/// Reads every view that a topology draws on. `with_listings` says that saved output will be joined.
pub(crate) fn evidence(
    reader: &Reader<'_>,
    settings: Settings,
    with_listings: bool,
) -> Result<Evidence, Error> {
    let account = account(reader, settings)?;
    let mut evidence = Evidence::default();
    // Which files this process may open matters only for a job's own output, and for a pod's NICs.
    if with_listings
        || account.functions.iter().any(|function| function.record.physical_function.is_known())
    {
        evidence.device_files = view::device_files(reader);
    }
    #[cfg(feature = "listings")]
    {
        evidence.nccl_layout = nccl_topology::layout(reader, &account);
    }
    evidence.accounts.push(account);
    Ok(evidence)
}

fn account(reader: &Reader<'_>, settings: Settings) -> Result<Account, Error> {
    let mut account = Account::new(Basis::Observed, Coverage::Machine, "the machine's files");
    numa::read(reader, &mut account.host);
    kfd::read(reader, &mut account)?;
    let mut drm = drm::list(reader);
    let nvidia = nvidia::list(reader)?;
    let rdma = nic::list_rdma(reader)?;

    // A function that another view calls a GPU or a NIC is read in full, whatever its class.
    let mut named = BTreeSet::new();
    named.extend(account.compute_nodes.iter().filter_map(|node| node.address));
    named.extend(nvidia.gpus.keys());
    named.extend(rdma.iter().filter_map(|device| device.address));
    let mut pci = pci::read(reader, settings, &drm, &named)?;

    drm.add_nodes_below(&pci);
    account.drm_cards = drm.cards();
    account.drm_nodes = drm.into_reports();
    account.nics = Some(nic::read(reader, settings, &pci, rdma)?);
    if settings.detail >= Detail::Links {
        interfaces::name_adapters(&mut pci, settings.detail);
    }
    if settings.detail == Detail::Full {
        interfaces::add_from_class(reader, &mut pci);
    }
    amdgpu::read(settings, &pci, &mut account);
    nvidia.read(settings, &pci, &mut account);
    host::read(reader, &mut account.host);
    if settings.detail >= Detail::Links {
        account.host.has_peer_memory = host::has_peer_memory(reader);
    }
    if settings.detail >= Detail::Identity {
        host::read_model(reader, &mut account.host);
        account.slots = slots::read(reader, settings, &mut pci);
    }
    if settings.detail >= Detail::Ranks {
        read_cores(reader, settings, &mut account.host);
    }
    if settings.detail < Detail::Full {
        account.host.reduced_detail = Some(settings.detail);
    }
    account.unresponsive = pci.off_the_bus(reader, settings);
    account.unresponsive.extend(reader.blocked_devices());
    account.functions = pci.into_reports();
    account.if_no_gpu = no_gpu::meaning(reader, settings, &account);
    account.warnings = reader.take_warnings();
    Ok(account)
}

fn read_cores(reader: &Reader<'_>, settings: Settings, host: &mut Host) {
    host.packages = Fact::found(numa::packages(reader, host.cpus.get()));
    let packages = host.packages.slice().unwrap_or_default();
    let online = match host.cpus.get() {
        Some(online) => online.clone(),
        None => CpuSet::union_of(packages.iter().map(Package::cpus)),
    };
    host.l3_domains = Fact::observed(caches::l3_domains(reader, &online));
    if settings.detail == Detail::Full {
        host.core_kinds = Fact::observed(core_kinds::read(reader, &online));
    }
}
