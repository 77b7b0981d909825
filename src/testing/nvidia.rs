//! NVIDIA's procfs, and what only nvidia-smi shows.

use std::ops::Range;

use super::cpus::Cpus;
use super::layout::Layout;
use super::model::{Driver, Nvlinks};
use super::tree::Tree;
use super::{Fabric, Fault, Server};

const PROC: &str = "proc/driver/nvidia";
const VERSION: &str = "550.54.15";

fn uuid(server: &Server, gpu: usize) -> String {
    format!("GPU-7e57da7a-0000-4000-8000-{:08x}{gpu:04x}", server.identity())
}

pub(super) fn write(server: &Server, layout: &Layout, tree: &mut Tree) {
    let version = format!("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {VERSION}");
    tree.text(PROC, "version", version);
    tree.dir(&format!("{PROC}/gpus"));
    tree.text("sys/module/nvidia", "version", VERSION);
    tree.bytes("dev", "nvidiactl", Vec::new());
    tree.bytes("dev", "nvidia-uvm", Vec::new());
    for (minor, gpu) in server.driven_gpus().into_iter().enumerate() {
        let address = layout.gpus[gpu].address;
        // The driver's minors from 248 on are not GPUs'.
        let minor = minor % 248;
        let information = format!(
            "Model: \t\t {}\nGPU UUID: \t {}\nVideo BIOS: \t 96.00.00.00.01\nBus Type: \t PCIe\n\
             Bus Location: \t {address}\nDevice Minor: \t {minor}\nGPU Excluded:\t No",
            server.model.product().name,
            uuid(server, gpu),
        );
        tree.text(PROC, &format!("gpus/{address}/information"), information);
        tree.bytes("dev", &format!("nvidia{minor}"), Vec::new());
    }
}

/// The NVLinks of the GPUs that nvidia-smi can reach.
struct Wiring<'a> {
    server: &'a Server,
    links: Nvlinks,
    /// In address order, which is nvidia-smi's.
    gpus: Vec<usize>,
}

pub(super) fn smi_output(server: &Server, layout: &Layout) -> Option<String> {
    let Driver::Nvidia(Some(links)) = server.model.product().driver else { return None };
    let mut gpus = server.driven_gpus();
    gpus.retain(|&gpu| !server.has(Fault::LostGpu { gpu }));
    gpus.sort_unstable();
    if !server.has_fabric() || gpus.is_empty() {
        return None;
    }
    let wiring = Wiring { server, links, gpus };
    Some(format!(
        "$ nvidia-smi nvlink --status\n{}$ nvidia-smi topo -m\n{}",
        wiring.status(),
        wiring.matrix(layout)
    ))
}

impl Wiring<'_> {
    fn is_direct(&self) -> bool {
        self.server.chosen_fabric() == Fabric::Nvlink
    }

    /// Without switches, a GPU gives each of the others in turn an equal run of its links.
    fn links_between(&self, gpu: usize, peer: usize) -> Range<usize> {
        let share = self.links.count / (self.server.gpu_count() - 1);
        let turn = if peer < gpu { peer } else { peer - 1 };
        turn * share..(turn + 1) * share
    }

    /// A planted fault takes a GPU's link 0, and a direct link is down at both ends.
    fn is_up(&self, gpu: usize, link: usize) -> bool {
        let is_dead = |gpu, link| link == 0 && self.server.has(Fault::DeadFabricLink { gpu });
        if self.is_direct() {
            for peer in (0..self.server.gpu_count()).filter(|peer| *peer != gpu) {
                let ours = self.links_between(gpu, peer);
                if ours.contains(&link) {
                    let far_end = self.links_between(peer, gpu).start + link - ours.start;
                    return self.gpus.contains(&peer)
                        && !is_dead(gpu, link)
                        && !is_dead(peer, far_end);
                }
            }
        }
        !is_dead(gpu, link)
    }

    fn count_between(&self, gpu: usize, peer: usize) -> usize {
        let up = |gpu, links: Range<usize>| links.filter(|link| self.is_up(gpu, *link)).count();
        match self.is_direct() {
            true => up(gpu, self.links_between(gpu, peer)),
            false => up(gpu, 0..self.links.count).min(up(peer, 0..self.links.count)),
        }
    }

    fn status(&self) -> String {
        let name = self.server.model.product().name;
        let mut text = String::new();
        for (index, &gpu) in self.gpus.iter().enumerate() {
            text += &format!("GPU {index}: {name} (UUID: {})\n", uuid(self.server, gpu));
            for link in 0..self.links.count {
                text += &match self.is_up(gpu, link) {
                    true => format!("\t Link {link}: {} GB/s\n", self.links.rate),
                    false => format!("\t Link {link}: <inactive>\n"),
                };
            }
        }
        text
    }

    fn matrix(&self, layout: &Layout) -> String {
        let mut text = String::from_iter((0..self.gpus.len()).map(|index| format!("\tGPU{index}")));
        text += "\tCPU Affinity\tNUMA Affinity\n";
        for (index, &gpu) in self.gpus.iter().enumerate() {
            text += &format!("GPU{index}");
            for &peer in &self.gpus {
                text += &match peer == gpu {
                    true => "\t X ".into(),
                    false => format!("\tNV{}", self.count_between(gpu, peer)),
                };
            }
            let node = layout.gpus[gpu].numa_node;
            text += &format!("\t{}\t{node}\n", Cpus::of_socket(self.server, node.0 as usize).list);
        }
        text
    }
}
