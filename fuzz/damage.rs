//! What a fuzzer does to a made-up machine, beyond its planted faults: odd equipment, and damaged files.

use arbitrary::Arbitrary;
use gputopo::testing::Server;

use crate::tree::{Entry, KFD, Tree, config_space};

/// It is planted in the host name, the UUIDs, an interface's name and the serial numbers.
pub const SECRET: &str = "5ec2e7";

/// Values that mean something in one file or another.
const VALUES: [&str; 20] = [
    "",
    "0",
    "1",
    "-1",
    "63",
    "0-1",
    "0x10de",
    "0x1002",
    "0x20b0",
    "0x74a1",
    "0x068000",
    "0x030000",
    "suspended",
    "2.5 GT/s PCIe",
    "1: DOWN",
    "Ethernet",
    "100 Gb/sec (2X HDR)",
    "CPX",
    "ppc64le",
    "\u{1b}[2J",
];

/// Files that a PCI function may have, beyond or in place of its own.
const ATTRIBUTES: [&str; 20] = [
    "power/runtime_status=suspended",
    "local_cpulist=0-1",
    "local_cpus=00000003",
    "numa_node=-1",
    "removable=removable; current_link_speed=2.5 GT/s PCIe",
    "current_link_width=63",
    "current_link_width=4",
    "sriov_numvfs=2; sriov_totalvfs=8",
    "resource=0x0000200000000000 0x000020000fffffff 0x000000000014220c",
    "aer_dev_fatal=TOTAL_ERR_FATAL 2; aer_dev_correctable=TOTAL_ERR_COR 9000",
    "device=0x74a1; current_compute_partition=DPX; current_memory_partition=NPS1",
    "device=0x2330",
    "vendor=0x10de; device=0x22a3; class=0x068000",
    "vendor=0x17db; device=0x0501; class=0x020000",
    "vendor=0x1b36; device=0x000c",
    "ras/umc_err_count=ue: 1\nce: 0; ras/gpu_vram_bad_pages=0x00000001 : 0x00001000 : F",
    "pp_dpm_sclk=0: 500Mhz\n1: 1700Mhz *; gpu_busy_percent=7; hwmon/hwmon0/temp1_input=41000",
    "mem_info_vram_total=68702699520; product_name=Instinct; unique_id=5ec2e7000001",
    "uevent=DRIVER=vfio-pci\nPCI_CLASS=30200\nPCI_ID=10DE:1DB6",
    "drm/renderD128/uevent=; drm/card1/uevent=",
];

/// The variables that change what a process sees, or what NCCL does.
const VARIABLES: [&str; 8] = [
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NCCL_IB_HCA",
    "NCCL_P2P_LEVEL",
    "NCCL_NET_GDR_LEVEL",
    "NCCL_P2P_DISABLE",
];
const SETTINGS: [&str; 8] = ["", "0", "1", "1,0", "PCI_BUS_ID", "SYS", "^mlx5_1", "=mlx5_1:1"];

#[derive(Debug, Arbitrary)]
pub struct Damaged<'a> {
    server: Server,
    equipment: [Option<Equipment>; 3],
    damage: [Option<Damage<'a>>; 3],
}

/// A position in a list, which wraps around.
#[derive(Debug, Clone, Copy, Arbitrary)]
pub struct Pick(u8);

impl Pick {
    pub fn of<T>(self, items: &[T]) -> &T {
        &items[usize::from(self.0) % items.len()]
    }

    pub fn word(self, words: &[impl AsRef<str>]) -> &str {
        self.of(words).as_ref()
    }
}

/// The same, for the files of a tree.
#[derive(Debug, Clone, Copy, Arbitrary)]
pub struct PickFile(u16);

impl PickFile {
    pub fn of(self, tree: &Tree) -> String {
        let files: Vec<_> =
            tree.0.iter().filter(|(_, entry)| matches!(entry, Entry::File(_))).collect();
        files[usize::from(self.0) % files.len()].0.clone()
    }
}

#[derive(Debug, Arbitrary)]
enum Equipment {
    Attribute { function: Pick, attribute: Pick },
    Config { function: Pick, acs_control: u8, responds: bool },
    IommuGroup { function: Pick, is_translated: bool },
    Driver { device: Pick, driver: Pick },
    VirtualFunction(Pick),
    Interface { device: Pick, is_bonded: bool },
    Port { device: Pick, is_granted: bool, is_ethernet: bool },
    Partition(Pick),
    Variable { name: Pick, value: Pick },
    Cpuset(Pick),
    Process(Pick),
}

#[derive(Debug, Arbitrary)]
enum Damage<'a> {
    Remove(PickFile),
    Value(PickFile, Pick),
    Write(PickFile, &'a [u8]),
    Unplug(Pick),
}

/// The machine before anything is added or damaged.
struct Original {
    /// The directory of each GPU and NIC.
    devices: Vec<String>,
    /// The directory of each PCI function.
    functions: Vec<String>,
}

impl Original {
    fn of(server: &Server, tree: &Tree) -> Self {
        let placed = [server.gpus().unwrap(), server.nics().unwrap()].concat();
        let functions = tree.0.keys().filter_map(|path| path.strip_suffix("/class"));
        let functions = Vec::from_iter(functions.map(String::from));
        let is_placed =
            |dir: &&String| placed.iter().any(|it| dir.ends_with(&it.address.to_string()));
        let mut devices = Vec::from_iter(functions.iter().filter(is_placed).cloned());
        // Its only GPU may be missing.
        if devices.is_empty() {
            devices.clone_from(&functions);
        }
        Self { devices, functions }
    }

    fn device(&self, pick: Pick) -> String {
        pick.of(&self.devices).clone()
    }

    fn address(&self, pick: Pick) -> &str {
        pick.of(&self.devices).rsplit('/').next().unwrap()
    }
}

impl Damaged<'_> {
    fn files_of(server: Server) -> Tree {
        let mut tree = Tree::made_up(&server.hostname(SECRET));
        for (path, entry) in &mut tree.0 {
            if let (true, Entry::File(bytes)) = (path.ends_with("/information"), entry) {
                *bytes = String::from_utf8_lossy(bytes).replace("7e57da", SECRET).into();
            }
        }
        tree
    }

    /// The same machine with no fault, equipment or damage.
    pub fn sound(&self) -> gputopo::Topology {
        Self::files_of(self.server.clone().repaired()).topology()
    }

    pub fn build(&self) -> Tree {
        let mut tree = Self::files_of(self.server.clone());
        let original = Original::of(&self.server, &tree);
        for equipment in self.equipment.iter().flatten() {
            equipment.add_to(&mut tree, &original);
        }
        for damage in self.damage.iter().flatten() {
            match damage {
                Damage::Remove(file) => drop(tree.0.remove(&file.of(&tree))),
                Damage::Value(file, value) => _ = tree.set(file.of(&tree), value.word(&VALUES)),
                Damage::Write(file, bytes) => _ = tree.set(file.of(&tree), bytes),
                Damage::Unplug(device) => _ = tree.unplug(original.address(*device)),
            }
        }
        tree
    }

    /// Whether the fuzzer may have copied [`SECRET`] to a file that holds no identity.
    pub fn has_free_text(&self) -> bool {
        self.damage.iter().flatten().any(|damage| matches!(damage, Damage::Write(..)))
    }
}

impl Equipment {
    fn add_to(&self, tree: &mut Tree, original: &Original) {
        match *self {
            Self::Attribute { function, attribute } => {
                tree.set_all(function.word(&original.functions), attribute.word(&ATTRIBUTES));
            }
            Self::Config { function, acs_control, responds } => {
                let bytes = if responds { config_space(acs_control) } else { vec![0xff; 256] };
                tree.set(format!("{}/config", function.word(&original.functions)), bytes);
            }
            Self::IommuGroup { function, is_translated } => {
                let group = "sys/kernel/iommu_groups/7";
                tree.link(format!("{}/iommu_group", function.word(&original.functions)), group);
                tree.set(
                    format!("{group}/type"),
                    if is_translated { "DMA-FQ" } else { "identity" },
                );
            }
            Self::Driver { device, driver } => {
                tree.bind(
                    &original.device(device),
                    driver.word(&["vfio-pci", "nouveau", "nvidia", "amdgpu", "mlx5_core"]),
                );
            }
            Self::VirtualFunction(device) => add_virtual_function(tree, &original.device(device)),
            Self::Interface { device, is_bonded } => {
                add_interface(tree, &original.device(device), is_bonded)
            }
            Self::Port { device, is_granted, is_ethernet } => {
                let dir = original.device(device);
                let layer = if is_ethernet { "Ethernet" } else { "InfiniBand" };
                let files =
                    format!("link_layer={layer}; phys_state=5: LinkUp; counters/link_downed=3");
                tree.add_rdma(&dir, "mlx5_9").add_verbs(9, "mlx5_9", is_granted);
                tree.set_all(&format!("{dir}/infiniband/mlx5_9/ports/1"), &files);
            }
            Self::Partition(node) => add_partition(tree, node),
            Self::Variable { name, value } => {
                _ = tree.set_variable(name.word(&VARIABLES), value.word(&SETTINGS))
            }
            Self::Cpuset(cpus) => {
                let cpus = cpus.word(&["0", "0-1", "1-3", "2,6", "7"]);
                tree.set(
                    "proc/self/status",
                    format!("Cpus_allowed_list:\t{cpus}\nMems_allowed_list:\t0\n"),
                );
            }
            Self::Process(device) => add_process(tree, original.address(device)),
        }
    }
}

fn add_virtual_function(tree: &mut Tree, dir: &str) {
    let path = format!("{}2", dir.trim_start_matches("sys/devices/").trim_end_matches('0'));
    let own = tree.add_pci(&path, "15b3:101c", "020700", 0);
    tree.link(format!("{own}/physfn"), dir).add_rdma(&own, "mlx5_8");
}

fn add_interface(tree: &mut Tree, dir: &str, is_bonded: bool) {
    let name = format!("site{SECRET}");
    let own = format!("{dir}/net/{name}");
    tree.set(format!("{own}/uevent"), "").link(format!("sys/class/net/{name}"), &own);
    if is_bonded {
        let bond = "sys/devices/virtual/net/bond0";
        tree.link("sys/class/net/bond0", bond).link(format!("{bond}/lower_{name}"), &own);
    }
}

fn gpu_nodes(tree: &Tree) -> Vec<u32> {
    let is_gpu = |id: &u32| {
        let path = format!("{KFD}/{id}/properties");
        tree.0.contains_key(&path) && !tree.text(&path).contains("simd_count 0")
    };
    (0..20).filter(is_gpu).collect()
}

/// A further partition has the next function number in its location.
fn add_partition(tree: &mut Tree, pick: Pick) {
    let nodes = gpu_nodes(tree);
    if nodes.is_empty() {
        return;
    }
    let node = pick.of(&nodes);
    let mut properties = String::new();
    for line in tree.text(&format!("{KFD}/{node}/properties")).lines() {
        match line.strip_prefix("location_id ") {
            Some(location) => {
                properties += &format!("location_id {}\n", location.parse::<u32>().unwrap() + 1)
            }
            None => properties += &format!("{line}\n"),
        }
    }
    tree.set(format!("{KFD}/{}/properties", node + 20), properties);
}

fn add_process(tree: &mut Tree, address: &str) {
    tree.set("proc/42/comm", SECRET);
    tree.set("proc/42/fdinfo/5", format!("drm-driver:\tamdgpu\ndrm-pdev:\t{address}\ndrm-client-id:\t1\ndrm-memory-vram:\t1024 KiB\n"));
    tree.0.insert("proc/42/fd/5".into(), Entry::Link("/dev/dri/renderD128".into()));
    tree.0.insert("proc/42/fd/6".into(), Entry::Link("/dev/nvidia0".into()));
}
