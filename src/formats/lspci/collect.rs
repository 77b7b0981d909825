//! Saved `lspci` output.

use super::parse::{Function, Lspci};
use crate::catalog;
use crate::evidence::{Account, Coverage, FunctionReport, GpuReport, IfNoGpu, Scope, SlotReport};
use crate::model::{
    Basis, Error, Fact, FunctionRecord, GpuRecord, PciAddress, PciId, PciPath, Role, SlotSource,
    Text, Unknown, Vendor, VendorId,
};

pub(super) fn account(listing: Lspci) -> Account {
    let coverage = if listing.is_whole { Coverage::Machine } else { Coverage::Addressed };
    let mut account = Account::new(Basis::Imported, coverage, "the saved lspci output");
    account.scope = Scope::Bus;
    account.partial = listing.has_gap.then(|| Text::new("it is cut off, or lines were left out"));
    let names_devices =
        listing.functions.values().any(|function| function.id.is_some() || function.name.is_some());
    for (address, function) in listing.functions {
        let product = function.name.as_deref().and_then(catalog::product_named);
        let id = function.id.or(product.and_then(|product| product.id()));
        let mut record = record(address, &function, id, product.map(|product| product.vendor));
        record.role = catalog::role(&record).or_else(|| role_without_class(&function, id, product));

        if let (Some(Role::Gpu), Some(product)) = (record.role, product)
            && let Some(vendor) = Vendor::from_id(product.vendor)
            && id.and_then(catalog::model).is_none()
        {
            let mut gpu = GpuRecord::new(vendor, Some(address));
            gpu.model = Fact::imported(
                Some(Text::name(product.name)).filter(|name| !name.starts_with("Device")),
            );
            gpu.arch = Fact::inferred(product.arch());
            account.gpus.push(GpuReport { proves_gpu: false, ..GpuReport::new(gpu) });
        }
        // A GPU that fell off the bus can answer again, as a device fresh from reset under its driver.
        let was_reset = function.is_disabled
            && record.driver.text().and_then(catalog::compute_driver_vendor).is_some();
        if was_reset || function.config.is_some_and(|config| !config.responds) {
            account.unresponsive.push(address);
        }
        let numa_node = match function.numa_node {
            Some(node) => Ok(Some(node)),
            // lspci leaves the line out where the kernel knows no node.
            None if function.is_verbose => Err(Unknown::Absent),
            None => Err(Unknown::NotCollected),
        };
        account.slots.extend(slots(address, &function));
        account.functions.push(FunctionReport {
            serial: function.serial,
            part_number: function.part_number,
            numa_node,
            local_cpus: Err(Unknown::Absent),
            config: function.config,
            has_unassigned_bar: function.has_unassigned_bar,
            ..FunctionReport::new(record)
        });
    }
    let refusal = |why: &str| {
        IfNoGpu::Refuse(Error::incomplete(format!("{why}; ask for `sudo lspci -nnvvv`")))
    };
    account.if_no_gpu = match (names_devices, listing.is_whole) {
        (false, _) => refusal("`lspci -t` names no device, so its GPUs are unknown"),
        (true, false) => refusal("the saved lspci output shows only some devices, and no GPU"),
        (true, true) => IfNoGpu::ThereIsNone,
    };
    account
}

fn slots(address: PciAddress, function: &Function) -> Vec<SlotReport> {
    let named =
        |name: &Option<Text>, source| Some(SlotReport::new(name.as_ref()?, source, address));
    let slots = [
        named(&function.physical_slot, SlotSource::Kernel),
        named(&function.label, SlotSource::Label),
        function.slot_number.map(|it| SlotReport::of_port(address, it, function.secondary_bus)),
    ];
    slots.into_iter().flatten().collect()
}

fn record(
    address: PciAddress,
    function: &Function,
    id: Option<PciId>,
    vendor: Option<VendorId>,
) -> FunctionRecord {
    let mut record =
        FunctionRecord::new(address, function.chain.as_deref().and_then(PciPath::of_chain));
    record.vendor_id = Fact::imported(id.map(|id| id.vendor).or(vendor));
    record.device_id = match function.id {
        Some(id) => Fact::imported(Some(id.device)),
        None => id.map_or(Fact::default(), |id| Fact::inferred(Some(id.device))),
    };
    record.subsystem = Fact::imported(function.subsystem);
    record.class = Fact::imported(function.class);
    record.driver = if function.lacks_driver && function.driver.is_none() {
        Fact::ABSENT
    } else {
        Fact::imported(function.driver.clone())
    };
    record.iommu_group = Fact::imported(function.iommu_group);
    record.link = Fact::imported(function.link);
    record.max_link = Fact::imported(function.max_link);
    record.bars = Fact::imported(Some(function.bars.clone()).filter(|bars| !bars.is_empty()));
    record
}

/// A tree has no classes, so the product must tell.
fn role_without_class(
    function: &Function,
    id: Option<PciId>,
    product: Option<catalog::Named<'_>>,
) -> Option<Role> {
    if function.secondary_bus.is_some() {
        return Some(Role::Bridge);
    }
    // A name that is no GPU maker's is as good as the vendor's id.
    if function.class.is_some() {
        return (function.name.is_some() && product.is_none()).then_some(Role::Display);
    }
    if id.and_then(catalog::nvswitch).is_some() {
        return Some(Role::Nvswitch);
    }
    let name = product.map_or("", |product| product.name);
    if ["Audio", "USB", "Bridge", "Management", "DMA"].iter().any(|word| name.contains(word)) {
        return Some(Role::Other);
    }
    if id.and_then(catalog::arch).or(product.and_then(|product| product.arch())).is_some() {
        return Some(Role::Gpu);
    }
    let is_adapter = id.is_some_and(catalog::is_rdma_capable)
        || product.is_some_and(|product| product.vendor == VendorId::MELLANOX);
    if is_adapter {
        return Some(Role::Network);
    }
    // An NVIDIA function that is in no table may be a new GPU.
    (product?.vendor != VendorId::NVIDIA).then_some(Role::Other)
}
