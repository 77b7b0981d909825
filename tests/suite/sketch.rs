//! Machines drawn one device at a time, for tests of a single rule.

use gputopo::check::{self, CheckId, Report, Severity};
use gputopo::{Machine, Topology, View};

use crate::common::Tree;
use crate::common::tree::KFD;

pub const V100_SXM: &str = "10de:1db5";
pub const A100_SXM: &str = "10de:20b2";
pub const A100_PCIE: &str = "10de:20b5";
pub const L40S: &str = "10de:26b9";
pub const MI210: &str = "1002:740f";

const GEN5_X16: &str = "current_link_speed=32.0 GT/s PCIe; current_link_width=16; \
                        max_link_speed=32.0 GT/s PCIe; max_link_width=16";

/// A root bus, or the inside of a switch. Each device that is put on it gets a port of its own.
pub struct Bus {
    path: String,
    number: u32,
    node: i32,
    /// The address of the switch's upstream port.
    pub upstream: String,
}

/// Two packages of two NUMA nodes, each with four cores of one thread. Devices get their labels in
/// the order in which they are added.
#[derive(Clone)]
pub struct Sketch {
    pub tree: Tree,
    pub next_bus: u32,
    /// The address of each GPU, and of each NIC.
    pub gpus: Vec<String>,
    pub nics: Vec<String>,
    saved: Vec<String>,
}

impl Sketch {
    pub fn new() -> Self {
        let mut tree = Tree::default();
        tree.set("sys/devices/system/cpu/online", "0-15");
        for (node, distances) in
            ["10 12 32 32", "12 10 32 32", "32 32 10 12", "32 32 12 10"].iter().enumerate()
        {
            let files = format!("cpulist={}-{}; distance={distances}", 4 * node, 4 * node + 3);
            tree.set_all(&format!("sys/devices/system/node/node{node}"), &files);
        }
        for cpu in 0..16 {
            let files = format!("physical_package_id={}; thread_siblings_list={cpu}", cpu / 8);
            tree.set_all(&format!("sys/devices/system/cpu/cpu{cpu}/topology"), &files);
        }
        let mut sketch =
            Self { tree, next_bus: 0, gpus: Vec::new(), nics: Vec::new(), saved: Vec::new() };
        sketch.x86("GenuineIntel", 6, 0xcf);
        sketch
    }

    /// `count` GPUs, each on a root port of node 0.
    pub fn with_gpus(id: &str, count: usize) -> Self {
        let mut sketch = Self::new();
        let root = sketch.root(0);
        for _ in 0..count {
            sketch.gpu(&root, id);
        }
        sketch
    }

    pub fn x86(&mut self, vendor: &str, family: u32, model: u32) -> &mut Self {
        let cpuinfo = format!(
            "processor : 0\nvendor_id : {vendor}\ncpu family : {family}\nmodel : {model}\nflags : fpu\n"
        );
        self.tree.set("proc/sys/kernel/arch", "x86_64").set("proc/cpuinfo", cpuinfo);
        self
    }

    pub fn other_cpu(&mut self, arch: &str) -> &mut Self {
        self.tree.set("proc/sys/kernel/arch", arch).remove("proc/cpuinfo");
        self
    }

    pub fn guest(&mut self) -> &mut Self {
        self.tree.replace("proc/cpuinfo", "fpu", "fpu hypervisor");
        self
    }

    fn new_bus(&mut self) -> u32 {
        self.next_bus += 1;
        self.next_bus - 1
    }

    pub fn root(&mut self, node: i32) -> Bus {
        let number = self.new_bus();
        Bus { path: format!("pci0000:{number:02x}"), number, node, upstream: String::new() }
    }

    /// Adds a function below a new port of `bus`, and returns its address.
    pub fn device(&mut self, bus: &Bus, id: &str, class: &str) -> String {
        let own_bus = self.new_bus();
        let port = format!("{}/0000:{:02x}:{:02x}.0", bus.path, bus.number, own_bus % 32);
        let address = format!("0000:{own_bus:02x}:00.0");
        for (path, id, class) in
            [(port.clone(), "10b5:8747", "060400"), (format!("{port}/{address}"), id, class)]
        {
            let dir = self.tree.add_pci(&path, id, class, bus.node);
            self.tree.set_all(&dir, GEN5_X16);
        }
        address
    }

    pub fn switch(&mut self, bus: &Bus) -> Bus {
        let upstream = self.device(bus, "10b5:8747", "060400");
        let path = self.tree.pci(&upstream).replace("sys/devices/", "");
        Bus { path, number: self.new_bus(), node: bus.node, upstream }
    }

    pub fn gpu(&mut self, bus: &Bus, id: &str) -> String {
        let address = self.device(bus, id, "030200");
        let (dir, number) = (self.tree.pci(&address), self.gpus.len());
        if id.starts_with("10de") {
            let information = format!("GPU UUID: {}\nDevice Minor: {number}\n", uuid(number));
            self.tree
                .bind(&dir, "nvidia")
                .set(format!("proc/driver/nvidia/gpus/{address}/information"), information);
        } else {
            self.tree.bind(&dir, "amdgpu");
        }
        self.gpus.push(address.clone());
        address
    }

    /// Adds the next of `mlx5_0`, `mlx5_1` and so on, with one active InfiniBand port.
    pub fn nic(&mut self, bus: &Bus, gigabits: u32) -> String {
        let address = self.device(bus, "15b3:101b", "020700");
        let number = self.nics.len();
        self.tree.add_rdma(&self.tree.pci(&address), &format!("mlx5_{number}"));
        self.nics.push(address.clone());
        self.port(number, &format!("rate={gigabits} Gb/sec (4X NDR); link_layer=InfiniBand"));
        address
    }

    /// Sets files of that NIC's port.
    pub fn port(&mut self, nic: usize, files: &str) -> &mut Self {
        let dir = format!("{}/infiniband/mlx5_{nic}/ports/1", self.tree.pci(&self.nics[nic]));
        self.tree.set_all(&dir, files);
        self
    }

    /// Gives each GPU a KFD node with no xGMI link, in these hives. 0 is none.
    pub fn kfd(&mut self, hives: &[u32]) -> &mut Self {
        self.tree.add_kfd_node(0, "simd_count 0");
        for ((node, hive), address) in (1..).zip(hives).zip(&self.gpus) {
            let location = u32::from_str_radix(&address[5..7], 16).unwrap() << 8;
            let place = format!("location_id {location}, hive_id {hive}");
            let to_host = format!("type 2\nnode_from {node}\nnode_to 0\nweight 20\n");
            self.tree
                .add_kfd_node(node, &format!("simd_count 416, gfx_target_version 90010, {place}"))
                .set(format!("{KFD}/{node}/io_links/0/properties"), to_host);
        }
        self
    }

    pub fn set(&mut self, address: &str, files: &str) -> &mut Self {
        self.tree.set_pci(address, files);
        self
    }

    pub fn set_gpu(&mut self, gpu: usize, files: &str) -> &mut Self {
        self.tree.set_pci(&self.gpus[gpu], files);
        self
    }

    pub fn import(&mut self, saved: impl Into<String>) -> &mut Self {
        self.saved.push(saved.into());
        self
    }

    /// Imports `nvidia-smi topo -m`, with these numbers of NVLinks from a GPU to each later one.
    pub fn nvlinks(&mut self, count: impl Fn(usize, usize) -> u32) -> &mut Self {
        let topology = self.tree.topology();
        let gpus: Vec<_> = topology.gpus().collect();
        let mut text: String = gpus.iter().map(|gpu| format!("\t{}", gpu.label())).collect();
        text += "\tCPU Affinity\n";
        for (row, from) in gpus.iter().enumerate() {
            text += &from.label().to_string();
            for (column, to) in gpus.iter().enumerate() {
                text += &match count(row.min(column), row.max(column)) {
                    _ if row == column => "\t X ".into(),
                    0 => format!("\t{}", topology.route(*from, *to).pci().unwrap()),
                    count => format!("\tNV{count}"),
                };
            }
            text += "\t0-3\n";
        }
        self.import(text)
    }

    /// Imports `nvidia-smi nvlink -s`, where each GPU has so many of its `links` active.
    pub fn active_links(&mut self, links: usize, active: &[usize]) -> &mut Self {
        let mut text = String::new();
        for (gpu, active) in active.iter().enumerate() {
            text += &format!("GPU {gpu}: Graphics Device (UUID: {})\n", uuid(gpu));
            for link in 0..links {
                let state = if link < *active { "25 GB/s" } else { "<inactive>" };
                text += &format!("\t Link {link}: {state}\n");
            }
        }
        self.import(text)
    }

    /// Imports `nvidia-smi -q`, with these lines for each GPU.
    pub fn query(&mut self, lines: impl Fn(usize) -> String) -> &mut Self {
        let mut text = String::from("==============NVSMI LOG==============\n\n");
        for (gpu, address) in self.gpus.iter().enumerate() {
            text += &format!("GPU 0000{address}\n{}\n    Processes : None\n\n", lines(gpu));
        }
        self.import(text)
    }

    pub fn machine(&self) -> Machine {
        let import = |machine: Machine, saved: &String| machine.import(saved.as_bytes()).unwrap();
        self.saved.iter().fold(self.tree.machine().unwrap(), import)
    }

    pub fn topology(&self) -> Topology {
        self.machine().topology().unwrap()
    }

    pub fn check(&self) -> Report {
        self.check_with(check::Options::default())
    }

    pub fn check_with(&self, options: check::Options) -> Report {
        let machine = self.machine();
        let topology = machine.topology().unwrap();
        check::check(&topology, &machine.health(&topology).unwrap(), &options)
    }

    pub fn check_since(&self, earlier: &Self) -> Report {
        let (then, machine) = (earlier.topology(), earlier.machine());
        let health = machine.health(&then).unwrap();
        self.check_with(check::Options::default().since(&then, health, &self.topology()).unwrap())
    }
}

pub fn uuid(gpu: usize) -> String {
    format!("GPU-{:08x}-0000-4000-8000-000000000000", 0xab00_0000 + (gpu << 16))
}

/// A process with these variables, written as `NAME=value NAME=value`.
pub fn view(variables: &str) -> View {
    let pairs = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.fold(View::default(), |view, (name, value)| view.with_variable(name, value))
}

/// What one check came to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Came {
    Passed,
    Skipped,
    /// So many findings, and the severity of the worst.
    Found(usize, Severity),
}

pub fn came(report: &Report, id: CheckId) -> Came {
    let findings: Vec<_> = report.findings.iter().filter(|finding| finding.id == id).collect();
    match findings.first() {
        Some(worst) => Came::Found(findings.len(), worst.severity),
        None if report.passed.contains(&id) => Came::Passed,
        None => Came::Skipped,
    }
}

/// The message of a check's worst finding, or else the reason that it did not run.
#[track_caller]
pub fn words(report: &Report, id: CheckId) -> &str {
    match report.findings.iter().find(|finding| finding.id == id) {
        Some(finding) => &finding.message,
        None => &report.not_checked.iter().find(|check| check.id == id).unwrap().reason,
    }
}
