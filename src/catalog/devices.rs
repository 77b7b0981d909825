//! Everything on PCI that is no GPU, and the drivers that bind to GPUs.

use super::nvswitch;
use crate::model::{FunctionRecord, PciAddress, PciId, Role, Vendor, VendorId};

fn numbers(id: PciId) -> (u16, u16) {
    (id.vendor.get(), id.device.get())
}

/// What a function is for, by its class and vendor together.
pub(crate) fn role(function: &FunctionRecord) -> Option<Role> {
    let Some(class) = function.class.value() else {
        return function.driver.text().and_then(compute_driver_vendor).map(|_| Role::Gpu);
    };
    let id = function.id();
    let vendor = function.vendor_id.value().and_then(Vendor::from_id);
    Some(match (class.subclass(), function.vendor_id.value()) {
        (0x0300..=0x03ff, None) => return None,
        (0x0300..=0x03ff, _) if id.is_some_and(is_console_video) => Role::Display,
        (0x0300..=0x03ff, _) if vendor.is_some() => Role::Gpu,
        (0x1200, _) if vendor.is_some_and(|vendor| vendor.row().uses_accelerator_class) => {
            Role::Gpu
        }
        (0x0300..=0x03ff, _) => Role::Display,
        // InfiniBand adapters older than class 0207 are serial bus controllers.
        (0x0200..=0x02ff | 0x0c06, _) => Role::Network,
        (0x0108, _) => Role::Nvme,
        (0x0604 | 0x0609, _) => Role::Bridge,
        _ if id.and_then(nvswitch).is_some() => Role::Nvswitch,
        _ => Role::Other,
    })
}

/// What to call a device that computes, and that gputopo has no model of.
pub(crate) fn unsupported_accelerator(function: &FunctionRecord) -> Option<&'static str> {
    match (function.class.value()?.subclass(), function.vendor_id.value()?.get()) {
        // Bridges, and the display that WSL2 makes up.
        (0x0604, _) | (_, 0x1414) => None,
        (_, 0x1da3) => Some("an Intel Gaudi accelerator"),
        (0x1200, _) => Some("an accelerator"),
        (0x0302, _) => Some("another vendor's GPU"),
        _ => None,
    }
}

/// ATI's ES1000 and Rage XL carry AMD's vendor id, and were only ever server consoles.
fn is_console_video(id: PciId) -> bool {
    matches!(numbers(id), (0x1002, 0x515e | 0x5969 | 0x4752))
}

/// Root ports and displays that only hypervisors provide: QEMU's, VMware's, Hyper-V's and EC2's.
pub(crate) fn is_emulated(id: PciId) -> bool {
    matches!(numbers(id), (0x1b36 | 0x15ad, _) | (0x1234 | 0x1d0f, 0x1111) | (0x1414, 0x5353))
}

/// Whether the slot number of a switch's `port` is the one that its chip comes with. On real boards,
/// PLX's ports 8 and 16 state 8 and 16, or 72 and 80, and no slot is marked so.
pub(crate) fn is_factory_slot_number(vendor: VendorId, port: PciAddress, number: u16) -> bool {
    const PLX: VendorId = VendorId(0x10b5);
    vendor == PLX && number % 32 == u16::from(port.device())
}

/// The upstream and downstream ports inside AMD's GPUs. Some carry the CPU vendor's id.
pub(crate) fn is_amd_package_port(id: PciId) -> bool {
    matches!(
        numbers(id),
        (0x1022, 0x1470 | 0x1471 | 0x14c7 | 0x1500 | 0x1501)
            | (0x1002, 0x1478 | 0x1479 | 0x14a0 | 0x14a1 | 0x14c8)
    )
}

/// Root ports and controllers of USB4 and Thunderbolt.
#[rustfmt::skip]
pub(crate) fn is_tunnel_port(id: PciId) -> bool {
    matches!(numbers(id),
        (0x1022, 0x14cd | 0x14ef | 0x150a)
        // Intel's controllers, from Alpine Ridge to Barlow Ridge.
        | (0x8086, 0x0b26 | 0x1136 | 0x1576 | 0x1578 | 0x15c0 | 0x15d3 | 0x15da | 0x15e7 | 0x15ea
            | 0x15ef | 0x5780 | 0x5786)
        // The ports in Intel's CPUs, from Ice Lake to Meteor Lake.
        | (0x8086, 0x461f | 0x462f | 0x463f | 0x466e | 0x7ec4..=0x7ec7 | 0x8a1d | 0x8a1f | 0x8a21
            | 0x8a23 | 0x9a23 | 0x9a25 | 0x9a27 | 0x9a29 | 0xa71f | 0xa72f | 0xa73f | 0xa76e))
}

pub(crate) fn is_slingshot(id: PciId) -> bool {
    matches!(numbers(id), (0x17db, 0x0501) | (0x1590, 0x0371))
}

/// The adapters that clusters use for RDMA: ConnectX and BlueField, Intel's and Cornelis's
/// Omni-Path, Broadcom's Thor, AMD's Pollara, EFA and Slingshot.
pub(crate) fn is_rdma_capable(id: PciId) -> bool {
    match numbers(id) {
        (0x15b3, 0x1003..=0x10ff | 0x6340..=0x6778 | 0xa2d0..=0xa2df) => true,
        (0x8086, 0x24f0) | (0x434e, 0x0001 | 0x0002) => true,
        (0x14e4, 0x1750..=0x1752 | 0x1760 | 0x1780) | (0x1dd8, 0x1002) => true,
        _ => is_efa(id) || is_slingshot(id),
    }
}

/// Amazon's Elastic Fabric Adapter.
pub(crate) fn is_efa(id: PciId) -> bool {
    matches!(numbers(id), (0x1d0f, 0xefa0..=0xefaf))
}

/// The DMA function of a ConnectX-8, which sits below the GPU's switch while its network function
/// is elsewhere.
pub(crate) fn is_data_direct(id: PciId) -> bool {
    numbers(id) == (0x15b3, 0x2100)
}

/// The board id of the ConnectX-7 that manages an HGX B200's NVSwitches.
pub(crate) fn is_switch_management_board(board_id: &str) -> bool {
    board_id == "MT_0000001121"
}

/// The drivers that hold a device for a guest.
pub(crate) fn is_passthrough_driver(name: &str) -> bool {
    name.contains("vfio") || matches!(name, "pci-stub" | "pciback")
}

/// The host drivers that lend a GPU's virtual functions to guests.
pub(crate) fn is_sriov_host_driver(name: &str) -> bool {
    matches!(name, "gim" | "pci-pf-stub")
}

/// The vendor whose GPUs the driver offers for compute.
pub(crate) fn compute_driver_vendor(name: &str) -> Option<Vendor> {
    Vendor::find(|row| row.driver == Some(name))
}

/// Broadcom's Gen4 and Gen5 switches, which can show one chip as two nested switches.
pub(crate) fn is_merged_by_nccl(id: PciId) -> bool {
    id.vendor.get() == 0x1000 && matches!(id.device.get(), 0xc010 | 0xc030)
}
