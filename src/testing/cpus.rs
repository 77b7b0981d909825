//! The host, its CPUs and its NUMA nodes.

use std::ops::Range;

use super::Server;
use super::tree::Tree;
use crate::model::{CpuId, CpuSet, join};

const CPU: &str = "sys/devices/system/cpu";
const NODE: &str = "sys/devices/system/node";
pub(super) const SOCKET_MEMORY_KIB: u64 = 512 << 20;

/// A set of CPUs, in both of the kernel's spellings.
pub(super) struct Cpus {
    pub list: String,
    pub mask: String,
}

impl Cpus {
    pub fn of_socket(server: &Server, socket: usize) -> Self {
        Self::of_cores(server, cores_of(server, socket))
    }

    fn of_cores(server: &Server, cores: Range<usize>) -> Self {
        let cpus = Vec::from_iter(cores.flat_map(|core| threads_of(server, core)));
        let mut words = vec![0u32; cpu_count(server).div_ceil(32)];
        for cpu in &cpus {
            words[cpu / 32] |= 1 << (cpu % 32);
        }
        Self {
            list: CpuSet::from_iter(cpus.iter().map(|cpu| CpuId(*cpu as u32))).to_string(),
            mask: join(words.iter().rev().map(|word| format!("{word:08x}")), ","),
        }
    }
}

fn cpu_count(server: &Server) -> usize {
    2 * server.sockets * server.cores_per_socket
}

fn cores_of(server: &Server, socket: usize) -> Range<usize> {
    socket * server.cores_per_socket..(socket + 1) * server.cores_per_socket
}

/// Linux numbers every core's first thread before any second one.
fn threads_of(server: &Server, core: usize) -> [usize; 2] {
    [core, core + cpu_count(server) / 2]
}

pub(super) fn write(server: &Server, tree: &mut Tree) {
    tree.text("proc/sys/kernel", "arch", "x86_64");
    tree.text("proc/sys/kernel", "hostname", &server.hostname);
    let processor = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\nflags\t\t: fpu\n";
    let processors = (0..cpu_count(server)).map(|cpu| format!("processor\t: {cpu}\n{processor}"));
    tree.text("proc", "cpuinfo", join(processors, "\n"));
    let memory = SOCKET_MEMORY_KIB * server.sockets as u64;
    tree.text("proc", "meminfo", format_args!("MemTotal:       {memory} kB"));
    for name in ["online", "possible", "present"] {
        tree.text(CPU, name, format_args!("0-{}", cpu_count(server) - 1));
    }
    tree.text(NODE, "online", CpuSet::from_iter((0..server.sockets as u32).map(CpuId)));
    for socket in 0..server.sockets {
        write_socket(server, socket, tree);
    }
}

fn write_socket(server: &Server, socket: usize, tree: &mut Tree) {
    let package = Cpus::of_socket(server, socket);
    let node = format!("{NODE}/node{socket}");
    let distances = (0..server.sockets).map(|other| if other == socket { 10 } else { 21 });
    tree.text(&node, "cpulist", &package.list);
    tree.text(&node, "cpumap", &package.mask);
    tree.text(&node, "distance", join(distances, " "));
    tree.text(&node, "meminfo", format_args!("Node {socket} MemTotal: {SOCKET_MEMORY_KIB} kB"));

    let cores = cores_of(server, socket);
    for first in cores.clone().step_by(server.cores_per_l3) {
        let domain = first..cores.end.min(first.saturating_add(server.cores_per_l3));
        let l3 = Cpus::of_cores(server, domain.clone());
        for core in domain {
            let siblings = Cpus::of_cores(server, core..core + 1);
            for cpu in threads_of(server, core) {
                let dir = format!("{CPU}/cpu{cpu}/topology");
                tree.text(&dir, "physical_package_id", socket);
                tree.text(&dir, "core_id", core - cores.start);
                tree.text(&dir, "thread_siblings_list", &siblings.list);
                tree.text(&dir, "thread_siblings", &siblings.mask);
                tree.text(&dir, "core_siblings_list", &package.list);
                tree.text(&dir, "core_siblings", &package.mask);

                let dir = format!("{CPU}/cpu{cpu}/cache/index3");
                tree.text(&dir, "level", 3);
                tree.text(&dir, "type", "Unified");
                tree.text(&dir, "size", "32768K");
                tree.text(&dir, "shared_cpu_list", &l3.list);
                tree.text(&dir, "shared_cpu_map", &l3.mask);
            }
        }
    }
}
