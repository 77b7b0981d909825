//! amdgpu's files, and KFD's topology.

use super::cpus::SOCKET_MEMORY_KIB;
use super::layout::Layout;
use super::model::Instinct;
use super::tree::Tree;
use super::{Fabric, Fault, Server};
use crate::model::join;

const KFD: &str = "sys/devices/virtual/kfd/kfd";
const FIRST_RENDER_MINOR: usize = 128;

/// An entry of a node's `io_links`.
struct IoLink {
    kind: u8,
    to: usize,
    weight: u32,
    min_mb_s: u32,
    max_mb_s: u32,
}

impl IoLink {
    fn between_cpus(to: usize) -> Self {
        Self { kind: 5, to, weight: 21, min_mb_s: 0, max_mb_s: 0 }
    }

    fn pcie(to: usize, max_mb_s: u32) -> Self {
        Self { kind: 2, to, weight: 20, min_mb_s: 312, max_mb_s }
    }

    fn xgmi(to: usize, mb_s: u32) -> Self {
        Self { kind: 11, to, weight: 15, min_mb_s: mb_s, max_mb_s: mb_s }
    }
}

struct Kfd<'a> {
    server: &'a Server,
    chip: Instinct,
    layout: &'a Layout,
    /// The GPU of each node after those of the CPUs.
    gpus: Vec<usize>,
}

pub(super) fn write(server: &Server, chip: Instinct, layout: &Layout, tree: &mut Tree) {
    tree.text("sys/module/amdgpu", "initstate", "live");
    tree.text("sys/module/amdgpu", "parameters/noretry", -1);
    tree.link("sys/class/kfd", "kfd", KFD);
    tree.text(KFD, "topology/generation_id", 1);
    tree.bytes("dev", "kfd", Vec::new());

    let kfd = Kfd { server, chip, layout, gpus: server.driven_gpus() };
    for socket in 0..server.sockets {
        kfd.write_cpu_node(socket, tree);
    }
    for (minor, &gpu) in kfd.gpus.iter().enumerate() {
        kfd.write_gpu_node(gpu, minor, tree);
        kfd.write_device(gpu, minor, tree);
    }
}

impl Kfd<'_> {
    fn unique_id(&self, gpu: usize) -> u64 {
        u64::from(self.server.identity()) << 32 | (gpu as u64 + 1)
    }

    fn pcie_mb_s(&self) -> u32 {
        2000 << self.server.model.product().part.max_link.generation
    }

    fn hive_of(&self, gpu: usize) -> Option<usize> {
        (self.server.chosen_fabric() == Fabric::Xgmi).then_some(gpu / self.chip.largest_hive)
    }

    fn write_cpu_node(&self, socket: usize, tree: &mut Tree) {
        let others = (0..self.server.sockets).filter(|other| *other != socket);
        let mut links = Vec::from_iter(others.map(IoLink::between_cpus));
        for (minor, &gpu) in self.gpus.iter().enumerate() {
            if self.layout.gpus[gpu].numa_node.0 as usize == socket {
                links.push(IoLink::pcie(self.server.sockets + minor, self.pcie_mb_s()));
            }
        }
        let threads = 2 * self.server.cores_per_socket as u64;
        let properties = [
            ("cpu_cores_count", threads),
            ("simd_count", 0),
            ("array_count", 0),
            ("simd_arrays_per_engine", 0),
            ("cu_per_simd_array", 0),
            ("vendor_id", 0),
            ("device_id", 0),
            ("location_id", 0),
            ("domain", 0),
            ("drm_render_minor", 0),
            ("hive_id", 0),
        ];
        let dir = write_node(socket, &properties, &links, tree);
        tree.text(&dir, "gpu_id", 0);
        tree.text(&dir, "name", "");
        let bank = format!("heap_type 0\nsize_in_bytes {}", SOCKET_MEMORY_KIB << 10);
        tree.text(&dir, "mem_banks/0/properties", bank);
    }

    fn write_gpu_node(&self, gpu: usize, minor: usize, tree: &mut Tree) {
        let (placed, part) = (self.layout.gpus[gpu], self.server.model.product().part);
        let mut links = vec![IoLink::pcie(placed.numa_node.0 as usize, self.pcie_mb_s())];
        for (other_minor, &other) in self.gpus.iter().enumerate() {
            if other != gpu
                && self.hive_of(gpu).is_some_and(|hive| self.hive_of(other) == Some(hive))
            {
                links.push(IoLink::xgmi(self.server.sockets + other_minor, self.chip.xgmi_mb_s));
            }
        }
        if self.server.has(Fault::DeadFabricLink { gpu })
            && let Some(link) = links.get_mut(1)
        {
            (link.min_mb_s, link.max_mb_s) = (0, 0);
        }
        let hive_id = self.hive_of(gpu).map_or(0, |hive| self.unique_id(hive) | 1 << 16);
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", u64::from(4 * self.chip.compute_units)),
            ("simd_per_cu", 4),
            ("array_count", 8),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", (self.chip.compute_units / 8).into()),
            ("wave_front_size", 64),
            ("gfx_target_version", self.chip.gfx_target_version.into()),
            ("vendor_id", part.vendor.into()),
            ("device_id", part.device.into()),
            ("location_id", u64::from(placed.address.bus()) << 8),
            ("domain", placed.address.domain().into()),
            ("drm_render_minor", (FIRST_RENDER_MINOR + minor) as u64),
            ("hive_id", hive_id),
            // SRAM ECC is on.
            ("capability", 1 << 26),
            ("unique_id", self.unique_id(gpu)),
        ];
        let dir = write_node(self.server.sockets + minor, &properties, &links, tree);
        tree.text(&dir, "gpu_id", 1000 + gpu);
        tree.text(&dir, "name", "ip discovery");
        let bank = format!("heap_type 1\nsize_in_bytes {}", self.chip.memory_bytes);
        tree.text(&dir, "mem_banks/0/properties", bank);
    }

    fn write_device(&self, gpu: usize, minor: usize, tree: &mut Tree) {
        let dir = self.layout.dir_of(&self.layout.gpus[gpu]);
        for node in [format!("card{minor}"), format!("renderD{}", FIRST_RENDER_MINOR + minor)] {
            tree.class_device(dir, "drm", &node);
            tree.bytes("dev/dri", &node, Vec::new());
        }
        tree.text(dir, "product_name", self.server.model.product().name);
        tree.text(dir, "unique_id", format_args!("{:016x}", self.unique_id(gpu)));
        tree.text(dir, "vbios_version", "113-MADEUP-001");
        tree.text(dir, "mem_info_vram_total", self.chip.memory_bytes);
        if self.chip.has_partition_modes {
            tree.text(dir, "current_compute_partition", "SPX");
            tree.text(dir, "current_memory_partition", "NPS1");
        }
        if self.server.has(Fault::LostGpu { gpu }) {
            return;
        }

        tree.text(dir, "mem_info_vram_used", 16 << 20);
        tree.text(dir, "gpu_busy_percent", 0);
        tree.text(dir, "power_dpm_force_performance_level", "auto");
        tree.text(dir, "pp_dpm_sclk", "0: 500Mhz *\n1: 1700Mhz ");
        tree.text(dir, "pp_dpm_mclk", "0: 900Mhz *\n1: 1300Mhz ");
        tree.text(dir, "ras/umc_err_count", "ue: 0\nce: 0");
        tree.text(dir, "ras/xgmi_wafl_err_count", "ue: 0\nce: 0");
        tree.bytes(dir, "ras/gpu_vram_bad_pages", Vec::new());
        let hwmon = tree.class_device(dir, "hwmon", &format!("hwmon{minor}"));
        tree.text(&hwmon, "name", "amdgpu");
        tree.text(&hwmon, "temp2_label", "junction");
        tree.text(&hwmon, "temp2_input", 40_000);
        tree.text(&hwmon, "power1_input", 90_000_000);
        tree.text(&hwmon, "power1_cap", 300_000_000);
    }
}

/// Returns the node's directory.
fn write_node(id: usize, properties: &[(&str, u64)], links: &[IoLink], tree: &mut Tree) -> String {
    let dir = format!("{KFD}/topology/nodes/{id}");
    let counts =
        [("mem_banks_count", 1), ("io_links_count", links.len() as u64), ("p2p_links_count", 0)];
    let lines = properties.iter().chain(&counts).map(|(key, value)| format!("{key} {value}"));
    tree.text(&dir, "properties", join(lines, "\n"));
    tree.dir(&format!("{dir}/io_links"));
    tree.dir(&format!("{dir}/p2p_links"));
    for (number, IoLink { kind, to, weight, min_mb_s, max_mb_s }) in links.iter().enumerate() {
        let text = format!(
            "type {kind}\nnode_from {id}\nnode_to {to}\nweight {weight}\nmin_bandwidth \
             {min_mb_s}\nmax_bandwidth {max_mb_s}\nflags 1"
        );
        tree.text(&dir, &format!("io_links/{number}/properties"), text);
    }
    dir
}
