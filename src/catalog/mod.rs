//! What is known of products, as tables. Everything that comes from here is `inferred`.
//!
//! A new GPU is one row: of `processors` for AMD, and of `nvidia` for NVIDIA. A new vendor is
//! one row of `vendors`.

mod amd;
#[cfg(feature = "listings")]
mod by_name;
mod devices;
mod drivers;
mod hypervisor;
mod lookups;
mod names;
mod nvidia;
mod processors;
mod toolkits;
mod vendors;
mod verbs;
mod xid;

pub(crate) use amd::{instruction_sets_clash, same_instruction_set};
pub(crate) use amd::{is_oam, never_gets_xnack, partitions_of_mode};
#[cfg(feature = "listings")]
pub(crate) use by_name::{Named, product_named};
pub(crate) use devices::*;
pub(crate) use drivers::{DriverVersion, FIRST_DRIVER_WITH_ZSTD, PtxVersion};
pub(crate) use hypervisor::{hides_layout, is_named_as_guest, shows_hypervisor};
use names::listed_name;
pub(crate) use nvidia::{
    Nvlink, board_nvlinks, has_switch_management_adapter, nvlink, nvswitch, switches_per_board,
};
pub(crate) use nvidia::{
    current_capability, is_tegra, needs_open_module, nvlink_rate, shares_its_card,
};
pub(crate) use processors::{Xnack, generic_members, processor};
pub(crate) use toolkits::{PYTORCH_CUDA, first_cuda, first_rocm, last_cuda};
pub(crate) use vendors::*;
pub(crate) use verbs::VERBS_PROVIDERS;
pub(crate) use xid::{XidAction, xid};

use crate::model::{Arch, GpuRecord, LinkKind, PciId, Vendor};

pub(crate) fn model(id: PciId) -> Option<String> {
    let own = Vendor::from_id(id.vendor).and_then(|vendor| (vendor.row().product_name)(id.device));
    own.or_else(|| listed_name(id).map(String::from))
}

pub(crate) fn arch(id: PciId) -> Option<Arch> {
    (Vendor::from_id(id.vendor)?.row().arch_of)(id.device)
}

pub(crate) fn arch_of_name(vendor: Vendor, name: &str) -> Option<Arch> {
    (vendor.row().arch_of_name)(name)
}

/// Whether the product is known to have no link to other GPUs.
pub(crate) fn lacks_fabric(gpu: &GpuRecord) -> bool {
    if gpu.vendor.has_fabric(LinkKind::Nvlink) {
        return nvlink(gpu) == Nvlink::None;
    }
    gpu.integrated.value() == Some(true)
        || gpu.arch.value().is_some_and(|arch| !processor(arch).may_have_fabric)
}

/// Whether the product is built into racks, where its NVLinks lead to other nodes.
pub(crate) fn has_rack_nvlink(gpu: crate::model::Gpu<'_>) -> bool {
    let name = gpu.id().and_then(model).or(gpu.model().map(String::from)).unwrap_or_default();
    gpu.vendor().has_fabric(LinkKind::Nvlink)
        && ["GB200", "GB300"].iter().any(|own| name.contains(own))
}

/// Whether the product always has NVLinks to other GPUs, and needs no bridge for them.
pub(crate) fn has_board_nvlinks(gpu: crate::model::Gpu<'_>) -> bool {
    board_nvlinks(gpu.id(), gpu.model()).is_some() && !gpu.topology().has_nvlink_disabled()
}

/// Whether the GPU shares a package with the CPU, so that its PCIe link carries no data.
pub(crate) fn is_on_cpu_package(gpu: &GpuRecord) -> bool {
    let Some(device) = gpu.device_id.value().filter(|_| gpu.integrated.value() != Some(true))
    else {
        return gpu.integrated.value() == Some(true);
    };
    (gpu.vendor.row().is_on_cpu_package)(device)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{DeviceId, VendorId};

    #[test]
    fn recent_rdma_adapters_are_known_without_their_drivers() {
        let adapter = |id: &str| is_rdma_capable(id.parse().unwrap());
        assert_eq!(["14e4:1780", "434e:0001", "434e:0002"].map(adapter), [true; 3]);
        // Cornelis's switch.
        assert!(!adapter("434e:8001"));
    }

    #[test]
    fn one_product_of_each_generation_has_its_vendors_published_target() {
        let nvidia = [
            (0x128b, "sm_35"),
            (0x102d, "sm_37"),
            (0x11bf, "sm_30"),
            (0x13bd, "sm_50"),
            (0x13f2, "sm_52"),
            (0x1b06, "sm_61"),
            (0x1cb3, "sm_61"),
            (0x2204, "sm_86"),
            (0x2b00, "sm_110"),
            (0x2e03, "sm_121"),
            (0x31a1, "sm_103"),
            (0x3224, "sm_103"),
        ];
        let amd = [
            (0x74b5, "gfx942"),
            (0x75a3, "gfx950"),
            (0x75b3, "gfx950"),
            (0x73ff, "gfx1032"),
            (0x744c, "gfx1100"),
            (0x7550, "gfx1201"),
            (0x164e, "gfx1036"),
            (0x1586, "gfx1151"),
        ];
        for (vendor, products) in [(VendorId::NVIDIA, &nvidia[..]), (VendorId::AMD, &amd)] {
            for (device, target) in products {
                assert_eq!(
                    arch(PciId { vendor, device: DeviceId(*device) }),
                    target.parse().ok(),
                    "{device:x}"
                );
            }
        }
        // A Fermi card and an NVSwitch, each between ids that have a target.
        for device in [0x1140, 0x22a3] {
            assert_eq!(arch(PciId { vendor: VendorId::NVIDIA, device: DeviceId(device) }), None);
        }
    }
}
