//! The list of GPUs, and what the sources that name them by address say of each.

use std::collections::BTreeMap;

use super::bus::{self, Bus};
use super::mismatch::{Census, Refusal, mismatch, shares_report};
use super::precedence::merge_gpu;
use super::{identify, numbered, partitions};
use crate::catalog;
use crate::evidence::{Account, Coverage, IfNoGpu};
use crate::model::{
    Basis, ByAddress, Error, Fact, FunctionRecord, GpuLabel, GpuRecord, PciAddress, Role, Text,
    Vendor, Warning, WarningKind, gpu_at, limits,
};

pub(super) struct GpuList {
    /// In the order of their labels.
    pub gpus: Vec<GpuRecord>,
    /// The source that showed every GPU, so that one which it lacks is another machine's.
    census: Option<Census>,
}

impl GpuList {
    /// `stored` holds the GPUs of a dump.
    pub fn of(
        stored: Vec<GpuRecord>,
        dump: Option<Census>,
        accounts: &[&Account],
        bus: &Bus,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, Error> {
        let mut list = Self { gpus: stored, census: dump };
        // First the GPUs that have addresses, since those fix the labels that numbers refer to.
        for account in accounts.iter().filter(|account| account.coverage <= Coverage::Addressed) {
            let is_part_of_report = shares_report(account, bus.census.or(list.census));
            if let Err(refusal) = list.add(account, is_part_of_report, bus, warnings) {
                warnings.push(refusal.into_warning(account, is_part_of_report)?);
            }
        }
        if list.is_whole() {
            return Ok(list);
        }
        list.gpus = numbered::with_one_for_each_number(list.gpus, accounts)?;
        // A log may be old, so it shows GPUs only where nothing else does.
        if list.gpus.is_empty() {
            for log in accounts.iter().filter(|account| account.coverage == Coverage::Logged) {
                list.add(log, false, bus, warnings).map_err(|refusal| refusal.into_error(log))?;
            }
        }
        Ok(list)
    }

    pub fn is_whole(&self) -> bool {
        self.census.is_some()
    }

    fn add(
        &mut self,
        account: &Account,
        is_part_of_report: bool,
        bus: &Bus,
        warnings: &mut Vec<Warning>,
    ) -> Result<(), Refusal> {
        let addresses: Vec<_> =
            account.gpus.iter().map(|report| identify::address_of(&self.gpus, report)).collect();
        let owners = partitions::assign(&bus.functions, account, warnings);
        let mut vendors: BTreeMap<_, _> =
            owners.keys().map(|address| (*address, partitions::VENDOR)).collect();
        for (report, address) in account.gpus.iter().zip(&addresses) {
            if let Some(address) = *address
                && report.proves_gpu
                && !bus.is_spare_in(account, address)
            {
                vendors.insert(address, report.record.vendor);
            }
        }
        if !self.is_whole() {
            add_gpus_on_pci(&bus.functions, &mut vendors, warnings);
        }
        limits::GPUS.check(vendors.len())?;
        // A driver can list a GPU that has since left the bus, so a report may add to its own list.
        let may_add = !self.is_whole() || is_part_of_report;
        for (address, vendor) in vendors {
            match gpu_at(&self.gpus, address) {
                Some(label) if self.gpus[label.position()].vendor == vendor => {}
                None if may_add => self.gpus.push(first_record(vendor, address, account, bus)),
                _ => {
                    identify::require_vendor(&self.gpus, vendor)?;
                    return Err(mismatch(format_args!(
                        "it has no {} GPU at {address}",
                        vendor.brand()
                    )));
                }
            }
        }
        limits::GPUS.check(self.gpus.len())?;
        self.gpus.sort_by_key(|gpu| (gpu.address.is_none(), gpu.address));

        for (report, address) in account.gpus.iter().zip(addresses) {
            let Some(label) = address.and_then(|address| gpu_at(&self.gpus, address)) else {
                continue;
            };
            let gpu = &mut self.gpus[label.position()];
            if gpu.vendor == report.record.vendor {
                merge(gpu, label, account, report.record.clone())?;
            }
        }
        if !self.is_whole() {
            for gpu in &mut self.gpus {
                if account.basis == Basis::Observed {
                    partitions::describe(gpu, &owners);
                }
                infer_identity(gpu);
            }
            partitions::count(&mut self.gpus, &account.kfd_nodes, warnings);
        }
        // A tree with no PCI devices, as in a gVisor sandbox, can contradict nothing.
        let is_telling = !self.gpus.is_empty() || matches!(account.if_no_gpu, IfNoGpu::ThereIsNone);
        if account.coverage == Coverage::Machine && is_telling {
            self.census.get_or_insert(Census::by(account));
        }
        Ok(())
    }
}

/// Adds to `vendors`, which holds the GPUs that drivers list, those that only PCI shows.
fn add_gpus_on_pci(
    functions: &[FunctionRecord],
    vendors: &mut BTreeMap<PciAddress, Vendor>,
    warnings: &mut Vec<Warning>,
) {
    for function in functions {
        let address = function.address;
        if let Some(claimed) = vendors.get(&address) {
            if function.vendor_id.value().is_some_and(|id| id != claimed.id()) {
                let message = format!(
                    "the {claimed} driver lists a GPU here, where PCI has another vendor's device"
                );
                warnings.push(Warning::new(WarningKind::Disagreement, message).about(address));
            }
            continue;
        }
        if bus::is_shadowed(functions, address) {
            continue;
        }
        if let Some(vendor) = gpu_vendor(function) {
            vendors.insert(address, vendor);
        } else if function.role.is_none()
            && function.class.get().is_some()
            && function.path.is_some()
        {
            warnings.push(
                Warning::incomplete("this display adapter's vendor is unknown, so it may be a GPU")
                    .about(address),
            );
        }
    }
}

/// Whose GPU a function is, if it is one.
fn gpu_vendor(function: &FunctionRecord) -> Option<Vendor> {
    let by_driver = function.driver.text().and_then(catalog::compute_driver_vendor);
    // Without a class, the driver or the product still tells.
    let known_product = function
        .id()
        .is_some_and(|id| catalog::arch(id).is_some() && catalog::nvswitch(id).is_none());
    let is_gpu =
        function.role.map_or(by_driver.is_some() || known_product, |role| role == Role::Gpu);
    if !is_gpu {
        return None;
    }
    function.vendor_id.value().map_or(by_driver, Vendor::from_id)
}

/// A GPU that `account` is the first to show.
fn first_record(vendor: Vendor, address: PciAddress, account: &Account, bus: &Bus) -> GpuRecord {
    let mut gpu = GpuRecord::new(vendor, Some(address));
    if account.basis == Basis::Observed {
        // Every file that could state these has been looked for.
        gpu.model = Fact::ABSENT;
        gpu.compute_units = Fact::ABSENT;
        gpu.memory = Fact::ABSENT;
        gpu.uuid = Fact::ABSENT;
        gpu.minor = Fact::ABSENT;
        gpu.memory_node = Fact::ABSENT;
        gpu.asleep = Fact::ABSENT;
        gpu.cpus = Fact::ABSENT;
    }
    if let Some(function) = bus.functions.at(address) {
        gpu.device_id = function.device_id;
        gpu.asleep.offer(function.asleep);
    }
    gpu
}

pub(super) fn merge(
    ours: &mut GpuRecord,
    label: GpuLabel,
    account: &Account,
    theirs: GpuRecord,
) -> Result<(), Refusal> {
    if account.basis != Basis::Observed {
        identify::require_same_gpu(label, ours, &theirs)?;
    }
    merge_gpu(ours, theirs);
    if ours.model.is_known() || ours.device_id.is_known() || ours.address.is_some() {
        infer_identity(ours);
    }
    Ok(())
}

/// Fills in what the catalogue knows of the product.
fn infer_identity(gpu: &mut GpuRecord) {
    let id = gpu.id();
    if let Some(name) = id.and_then(catalog::model) {
        gpu.model.offer(Fact::Known(Text::new(name), Basis::Inferred));
    }
    let arch =
        id.and_then(catalog::arch).or_else(|| catalog::arch_of_name(gpu.vendor, gpu.model.text()?));
    gpu.arch.offer(Fact::inferred(arch));
    if gpu.wavefront_size.basis() != Ok(Basis::Observed) {
        gpu.wavefront_size =
            Fact::inferred(gpu.arch.value().map(|arch| arch.processor().wavefront_size));
    }
}
