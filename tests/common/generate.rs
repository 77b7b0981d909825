//! Machines of any size, with the truth about them.

use super::tree::Tree;

#[derive(Debug, Clone, Copy)]
pub struct Spec {
    pub sockets: u32,
    /// For each socket; each has two threads.
    pub cores: u32,
    /// For each socket; each has one switch.
    pub host_bridges: u32,
    /// Switches below that switch. With none, the devices are below it directly.
    pub leaves: u32,
    /// For each lowest switch.
    pub gpus: u32,
    pub nics: u32,
    /// For each socket, functions that are parts of the CPU.
    pub internals: u32,
    pub amd: bool,
}

/// Where the generator put a GPU or a NIC.
#[derive(Debug, Clone)]
pub struct Placed {
    pub address: String,
    pub socket: u32,
    pub host_bridge: u32,
    pub leaf: u32,
}

const LINK: &str = "current_link_speed=16.0 GT/s PCIe; current_link_width=16; max_link_speed=16.0 \
                    GT/s PCIe; max_link_width=16";

impl Spec {
    /// The shape of an 8-GPU server with 500 PCI functions, `scale` times over.
    pub fn server(scale: u32) -> Self {
        Self {
            sockets: 2 * scale,
            cores: 52,
            host_bridges: 4,
            leaves: 0,
            gpus: 1,
            nics: 1,
            internals: 220,
            amd: false,
        }
    }

    pub fn build(self) -> (Tree, Vec<Placed>) {
        let mut tree = Tree::default();
        self.add_cpus(&mut tree);
        let mut placed = Vec::new();
        // Each host bridge has a domain of its own, so that bus numbers never run out.
        for domain in 0..self.sockets * self.host_bridges {
            self.add_host_bridge(&mut tree, domain, &mut placed);
        }
        for (socket, at) in
            (0..self.sockets).flat_map(|socket| (0..self.internals).map(move |at| (socket, at)))
        {
            let bus = format!("{:04x}:{:02x}", 0x8000 + socket, at >> 8);
            tree.add_pci(
                &format!("pci{bus}/{bus}:{:02x}.{}", at >> 3 & 0x1f, at & 7),
                "8086:324c",
                "088000",
                socket as i32,
            );
        }
        (tree, placed)
    }

    fn add_cpus(self, tree: &mut Tree) {
        let cores = self.sockets * self.cores;
        tree.set("proc/sys/kernel/arch", "x86_64")
            .set("sys/devices/system/cpu/online", format!("0-{}", 2 * cores - 1));
        for socket in 0..self.sockets {
            let (first, last) = (socket * self.cores, (socket + 1) * self.cores - 1);
            tree.set(
                format!("sys/devices/system/node/node{socket}/cpulist"),
                format!("{first}-{last},{}-{}", cores + first, cores + last),
            );
            if self.amd {
                tree.add_kfd_node(socket, "simd_count 0");
            }
        }
        for (cpu, core) in (0..2 * cores).map(|cpu| (cpu, cpu % cores)) {
            let files = format!(
                "physical_package_id={}; thread_siblings_list={core},{}",
                core / self.cores,
                core + cores
            );
            tree.set_all(&format!("sys/devices/system/cpu/cpu{cpu}/topology"), &files);
        }
    }

    fn add_host_bridge(self, tree: &mut Tree, domain: u32, placed: &mut Vec<Placed>) {
        let socket = domain / self.host_bridges;
        let add = |tree: &mut Tree, parent: &str, bus: u32, slot: u32, ids: &str, class: &str| {
            let path = format!("{parent}/{domain:04x}:{bus:02x}:{slot:02x}.0");
            let dir = tree.add_pci(&path, ids, class, socket as i32);
            tree.set_all(&dir, LINK);
            path
        };
        let bridge = |tree: &mut Tree, parent: &str, bus, slot| {
            add(tree, parent, bus, slot, "1000:c010", "060400")
        };
        let root_port = bridge(tree, &format!("pci{domain:04x}:00"), 0, 1);
        let top = bridge(tree, &root_port, 1, 0);
        for leaf in 0..self.leaves.max(1) {
            let first_bus = 0x10 * (leaf + 1);
            let (switch, port_bus) = match self.leaves {
                0 => (top.clone(), 2),
                _ => {
                    let port = bridge(tree, &top, 2, leaf);
                    (bridge(tree, &port, first_bus, 0), first_bus + 1)
                }
            };
            for slot in 0..self.gpus + self.nics {
                let (port, bus, number) = (
                    bridge(tree, &switch, port_bus, slot),
                    first_bus + 2 + slot,
                    placed.len() as u32,
                );
                let (ids, class) = if slot >= self.gpus {
                    ("15b3:101b", "020700")
                } else if self.amd {
                    ("1002:740f", "038000")
                } else {
                    ("10de:1db6", "030200")
                };
                let dir = format!("sys/devices/{}", add(tree, &port, bus, 0, ids, class));
                let address = format!("{domain:04x}:{bus:02x}:00.0");
                if slot >= self.gpus {
                    tree.add_rdma(&dir, &format!("mlx5_{number}"));
                } else if self.amd {
                    // KFD's order is the reverse of PCI's.
                    let place = format!("domain {domain}, location_id {}", bus << 8);
                    let properties = format!("simd_count 416, gfx_target_version 90010, {place}");
                    tree.bind(&dir, "amdgpu").add_kfd_node(4000 - number, &properties);
                } else {
                    let information = format!(
                        "GPU UUID: GPU-00000000-0000-0000-0000-{number:012x}\nDevice Minor: {}\n",
                        number % 248
                    );
                    tree.bind(&dir, "nvidia")
                        .set(format!("proc/driver/nvidia/gpus/{address}/information"), information);
                }
                placed.push(Placed { address, socket, host_bridge: domain, leaf });
            }
        }
    }
}
