//! Each PCI function's attributes and config space.

use super::cpus::Cpus;
use super::layout::{Function, Kind, Layout, Link};
use super::model::Driver;
use super::tree::Tree;
use super::{Fault, Server};

pub(super) fn write(server: &Server, layout: &Layout, tree: &mut Tree) {
    let sockets = Vec::from_iter((0..server.sockets).map(|socket| Cpus::of_socket(server, socket)));
    tree.dir("sys/bus/pci/devices");
    for (number, function) in layout.functions.iter().enumerate() {
        let has = |fault: fn(usize) -> Fault| match function.kind {
            Kind::Gpu(gpu) => server.has(fault(gpu)),
            _ => false,
        };
        if has(|gpu| Fault::MissingGpu { gpu }) {
            continue;
        }
        let dir = &function.dir;
        let driver =
            driver(server, function.kind).filter(|_| !has(|gpu| Fault::UnboundGpu { gpu }));
        write_identity(function, driver, tree);
        tree.text(dir, "numa_node", function.socket);
        tree.text(dir, "local_cpulist", &sockets[function.socket].list);
        tree.text(dir, "local_cpus", &sockets[function.socket].mask);
        tree.text(dir, "power/runtime_status", "active");
        tree.bytes(dir, "resource", resource(function.kind, number).into());
        tree.bytes(dir, "config", config_space(function));
        if function.kind == Kind::PartOfCpu {
            continue;
        }

        let best = function.part.max_link;
        tree.text(dir, "max_link_speed", speed(best));
        tree.text(dir, "max_link_width", best.lanes);
        tree.text(dir, "current_link_speed", speed(best));
        tree.text(dir, "current_link_width", function.lanes);
        let fatal = u8::from(has(|gpu| Fault::PcieError { gpu }));
        tree.text(dir, "aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0");
        tree.text(dir, "aer_dev_nonfatal", "DLP 0\nTOTAL_ERR_NONFATAL 0");
        tree.text(dir, "aer_dev_fatal", format_args!("DLP {fatal}\nTOTAL_ERR_FATAL {fatal}"));
        if has(|gpu| Fault::LostGpu { gpu }) {
            // The kernel keeps the ids from boot, and reads these from the device.
            tree.bytes(dir, "config", vec![0xff; 4096]);
            tree.text(dir, "current_link_speed", "Unknown");
            tree.text(dir, "current_link_width", 63);
        }
    }
}

fn driver(server: &Server, kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::RootPort | Kind::UpstreamPort | Kind::DownstreamPort => Some("pcieport"),
        Kind::Gpu(_) => match server.model.product().driver {
            Driver::Nvidia(_) => Some("nvidia"),
            Driver::Amdgpu(_) => Some("amdgpu"),
        },
        Kind::Nic => Some("mlx5_core"),
        Kind::Nvswitch => Some("nvidia-nvswitch"),
        Kind::PartOfCpu => None,
    }
}

fn write_identity(function: &Function, driver: Option<&str>, tree: &mut Tree) {
    let Function { dir, address, part, .. } = function;
    tree.link("sys/bus/pci/devices", &address.to_string(), dir);
    tree.text(dir, "vendor", format_args!("{:#06x}", part.vendor));
    tree.text(dir, "device", format_args!("{:#06x}", part.device));
    tree.text(dir, "class", format_args!("{:#08x}", part.class));
    tree.text(dir, "subsystem_vendor", "0x0000");
    tree.text(dir, "subsystem_device", "0x0000");
    tree.text(dir, "revision", "0x00");
    tree.text(dir, "irq", 0);
    let mut uevent = format!(
        "PCI_CLASS={:04X}\nPCI_ID={:04X}:{:04X}\nPCI_SLOT_NAME={address}",
        part.class, part.vendor, part.device
    );
    if let Some(driver) = driver {
        let drivers = format!("sys/bus/pci/drivers/{driver}");
        tree.link(dir, "driver", &drivers);
        tree.link(&drivers, &address.to_string(), dir);
        uevent.insert_str(0, &format!("DRIVER={driver}\n"));
    }
    tree.text(dir, "uevent", uevent);
}

fn speed(link: Link) -> &'static str {
    match link.generation {
        ..=3 => "8.0 GT/s PCIe",
        4 => "16.0 GT/s PCIe",
        5.. => "32.0 GT/s PCIe",
    }
}

/// Six BARs and the ROM. A GPU or a NIC has one, which is 64-bit and prefetchable.
fn resource(kind: Kind, number: usize) -> String {
    const LARGEST: u64 = 256 << 30;
    let line =
        |start: u64, end: u64, flags: u64| format!("{start:#018x} {end:#018x} {flags:#018x}\n");
    let start = (number as u64 + 1) * LARGEST;
    let first = match kind {
        Kind::Gpu(_) => line(start, start + LARGEST - 1, 0x14_220c),
        Kind::Nic => line(start, start + (32 << 20) - 1, 0x14_220c),
        _ => line(0, 0, 0),
    };
    first + &line(0, 0, 0).repeat(6)
}

/// The offsets are those of the kernel's `pci_regs.h`.
fn config_space(function: &Function) -> Vec<u8> {
    const EXPRESS: usize = 0x40;
    const EXTENDED: usize = 0x100;
    let part = function.part;
    let mut bytes = vec![0; if function.kind == Kind::PartOfCpu { 256 } else { 4096 }];
    let mut put = |offset: usize, value: &[u8]| {
        bytes[offset..offset + value.len()].copy_from_slice(value);
    };
    put(0x00, &part.vendor.to_le_bytes());
    put(0x02, &part.device.to_le_bytes());
    // Memory space and bus mastering are on.
    put(0x04, &[0b110]);
    put(0x09, &part.class.to_le_bytes()[..3]);
    if let Some((first, last)) = function.buses {
        put(0x0e, &[1]);
        put(0x18, &[function.address.bus(), first, last]);
    }
    let port_type = match function.kind {
        Kind::PartOfCpu => {
            // The header says that the device has several functions.
            put(0x0e, &[0x80]);
            return bytes;
        }
        Kind::RootPort => 4,
        Kind::UpstreamPort => 5,
        Kind::DownstreamPort => 6,
        Kind::Gpu(_) | Kind::Nic | Kind::Nvswitch => 0,
    };
    // The list of capabilities holds only that of PCI Express.
    put(0x06, &[0x10]);
    put(0x34, &[EXPRESS as u8]);
    put(EXPRESS, &[0x10, 0, port_type << 4 | 2]);
    let link = |lanes: u8| u16::from(lanes) << 4 | u16::from(part.max_link.generation);
    put(EXPRESS + 0x0c, &link(part.max_link.lanes).to_le_bytes());
    put(EXPRESS + 0x12, &link(function.lanes).to_le_bytes());
    if matches!(function.kind, Kind::RootPort | Kind::DownstreamPort) {
        // It has ACS, with every control off.
        put(EXTENDED, &[0x0d, 0, 0x01, 0, 0x1f, 0, 0, 0]);
    }
    bytes
}
