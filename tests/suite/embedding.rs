//! Six programs that embed the library, each with no parsing and no reading of its own. Three are
//! in `examples/`, and three are here.

#[allow(dead_code)]
#[path = "../../examples/container_devices.rs"]
mod container_devices;
#[allow(dead_code)]
#[path = "../../examples/gpu_sampler.rs"]
mod gpu_sampler;
#[allow(dead_code)]
#[path = "../../examples/nic_for_buffer.rs"]
mod nic_for_buffer;

use std::collections::BTreeMap;

use gputopo::cpu::{CpuId, NumaId};
use gputopo::gpu::{RuntimeIndex, Uuid};
use gputopo::units::{Bytes, Lanes};
use gputopo::{CpuSet, Endpoint, Machine, PciAddress, RuntimeOrder, Topology, Vendor, View, plan};
use serde_json::json;

use crate::common::{Tree, each};

fn example(name: &str) -> Topology {
    Machine::example(name).unwrap().topology().unwrap()
}

fn cpus(list: &str) -> CpuSet {
    list.parse().unwrap()
}

/// What a transfer engine's worker for one GPU runs on.
#[derive(Debug, PartialEq)]
struct Worker {
    numa_node: NumaId,
    nics: Vec<PciAddress>,
    /// One thread of each core, for polling.
    cpus: CpuSet,
}

/// The worker of the GPU that the runtime reports at `address`. GPUs get even shares of the cores
/// and NICs that are near them.
fn worker(topology: &Topology, address: PciAddress) -> Option<Worker> {
    let gpu = topology.gpu(address)?;
    let plan = plan::plan(topology, &View::default(), &plan::Options::default()).ok()?;
    let rank = plan.ranks.iter().find(|rank| rank.gpu == gpu.label())?;
    Some(Worker {
        numa_node: rank.numa_node?,
        nics: rank.nics.iter().map(|nic| nic.address).collect::<Option<_>>()?,
        cpus: rank.cpus.as_ref()? & &first_threads(topology)?,
    })
}

fn first_threads(topology: &Topology) -> Option<CpuSet> {
    topology.cores()?.into_iter().map(CpuSet::first).collect()
}

#[test]
fn a_transfer_engine_gives_each_gpu_its_nics_and_cores() {
    let at = |bus| PciAddress::new(0, bus, 0, 0).unwrap();
    let topology = example("mi250");
    let expected =
        |list| Worker { numa_node: NumaId::new(3), nics: vec![at(0x19)], cpus: cpus(list) };
    assert_eq!(worker(&topology, at(0x15)), Some(expected("12-13")));
    assert_eq!(worker(&topology, at(0x18)), Some(expected("14-15")));
    assert_eq!(worker(&topology, at(0x19)), None);

    // Two slower ports share this GPU's switch, and the sockets' CPUs are numbered in turn.
    let on_h100 = worker(&example("h100"), at(0x19)).unwrap();
    assert_eq!(on_h100.nics, [at(0x1a)]);
    assert_eq!(on_h100.cpus, (0..26).step_by(2).map(CpuId::new).collect());
}

/// Where a cache pins the host memory that it fills from one GPU.
#[derive(Debug, PartialEq)]
struct Pool<'t> {
    numa_node: NumaId,
    /// A thread on these touches the pages first.
    cpus: &'t CpuSet,
    nics: Vec<&'t str>,
    /// For its log: the ports above the GPU, and the generation and width of its slot.
    bridges: &'t [PciAddress],
    slot: (u8, Lanes),
}

fn pool<'t>(topology: &'t Topology, view: &View, cuda_device: u32) -> Option<Pool<'t>> {
    let gpu = topology.runtime_gpu(view, Vendor::Nvidia, RuntimeIndex::new(cuda_device)).ok()?;
    let numa_node = gpu.numa_node()?;
    let nics = topology.nics().filter(|nic| nic.numa_node() == Some(numa_node));
    let slot = gpu.slot_link()?;
    Some(Pool {
        numa_node,
        cpus: topology.numa_node(numa_node)?.cpus()?,
        nics: nics.map(|nic| nic.label()).collect(),
        bridges: gpu.function()?.bridges(),
        slot: (slot.speed?.generation()?, slot.width?),
    })
}

#[test]
fn a_cache_pins_memory_beside_cuda_device_n() {
    let topology = example("v100");
    let view = View::default().with_variable("CUDA_VISIBLE_DEVICES", "3,0");
    let expected = Pool {
        numa_node: NumaId::new(0),
        cpus: &cpus("0,2,4,6,8,10"),
        nics: vec!["mlx5_0", "mlx5_1"],
        bridges: &[PciAddress::new(0, 0x17, 0, 0).unwrap()],
        slot: (3, Lanes::new(16)),
    };
    assert_eq!(pool(&topology, &view, 1), Some(expected));
    let far = pool(&topology, &view, 0).unwrap();
    assert_eq!((far.numa_node, far.nics.len()), (NumaId::new(1), 0));
    assert_eq!(pool(&topology, &view, 2), None);
}

/// What a task queue's worker offers, inside the allocation that it was started in.
struct Offer {
    cores: BTreeMap<NumaId, Vec<CpuId>>,
    /// As a task's mask names them.
    gpus: Vec<(Vendor, Uuid)>,
    memory: Bytes,
}

fn offer(topology: &Topology, view: &View) -> Option<Offer> {
    let allowed = view.cpus().or(topology.cpus())? & &first_threads(topology)?;
    let mut cores = BTreeMap::new();
    for node in topology.numa_nodes()? {
        let own = node.cpus()? & &allowed;
        if !own.is_empty() {
            cores.insert(node.id(), own.iter().collect());
        }
    }
    let order = RuntimeOrder::of(topology, view);
    let mut gpus = Vec::new();
    for vendor in [Vendor::Amd, Vendor::Nvidia] {
        for device in order.devices(vendor)? {
            gpus.push((vendor, topology.labelled(device.gpu)?.uuid()?));
        }
    }
    Some(Offer { cores, gpus, memory: topology.host_memory()? })
}

#[test]
fn a_task_queue_offers_what_its_allocation_holds() {
    let mut tree = Tree::testdata("mi250");
    tree.set_pci("15:00.0", "gpu_busy_percent=40; mem_info_vram_used=1073741824");
    let machine = tree.machine().unwrap();
    let topology = machine.topology().unwrap();
    let job =
        View::default().with_cpus(cpus("10-13,42-45")).with_variable("ROCR_VISIBLE_DEVICES", "2,1");
    let offer = offer(&topology, &job).unwrap();
    assert_eq!(json!(offer.cores), json!({"2": [10, 11], "3": [12, 13]}));
    let uuid = |position| topology.gpus().nth(position).unwrap().uuid().unwrap();
    assert_eq!(offer.gpus, [(Vendor::Amd, uuid(2)), (Vendor::Amd, uuid(1))]);
    assert_eq!(offer.memory.get() >> 30, 512);

    // Its heartbeat has each GPU's load, by address.
    let first = &machine.telemetry(&topology).unwrap().gpus[0];
    assert_eq!(
        json!([first.address, first.busy, first.memory_used]),
        json!(["0000:15:00.0", 40, 1 << 30])
    );
}

#[test]
fn a_sampler_reads_amd_gpus_from_their_files() {
    let mut tree = Tree::testdata("mi210");
    tree.set("sys/module/amdgpu/version", "6.10.5\n").set_pci(
        "43:00.0",
        "gpu_busy_percent=87; mem_info_vram_used=8600000000; fw_version/mec_fw_version=0x0000004e; \
         fw_version/ce_fw_version=0x00000000",
    );
    let machine = tree.machine().unwrap();
    let records = gpu_sampler::sample(&machine).unwrap();
    let (card, now) = (&records[2]["card"], &records[2]["now"]);
    assert_eq!(
        json!([card["arch"], card["driver"], card["cuda"]]),
        json!(["gfx90a", "6.10.5", null])
    );
    assert_eq!(card["firmware"], json!([{"block": "mec", "version": 78}]));
    assert_eq!(
        json!([now["busy_percent"], now["memory_used_bytes"]]),
        json!([87, 8_600_000_000u64])
    );
    assert_eq!(each(&records[2]["processes"], "/pid"), json!([4242]));
    assert_eq!(records[0]["processes"], json!([]));

    let captured =
        crate::common::tree::capture(&machine, gputopo::CaptureOptions::default().redact(true));
    let again = &gpu_sampler::sample(&Machine::from_reader(&captured[..]).unwrap()).unwrap()[2];
    assert_eq!(
        (&again["card"]["driver"], &again["card"]["firmware"]),
        (&card["driver"], &card["firmware"])
    );
}

#[test]
fn a_sampler_has_nvidia_readings_only_from_saved_output() {
    let machine = Machine::example("v100").unwrap();
    let bare = &gpu_sampler::sample(&machine).unwrap()[0];
    assert_eq!(json!([bare["now"]["power_mw"], bare["processes"]]), json!([null, null]));
    assert_eq!(json!([bare["card"]["driver"], bare["card"]["cuda"]]), json!(["450.51.06", "11.0"]));

    let query = "==============NVSMI LOG==============\nAttached GPUs : 1\nGPU 00000000:18:00.0\n\
        FB Memory Usage\nTotal : 32510 MiB\nUsed : 1024 MiB\nCompute Mode : Default\n\
        Utilization\nGpu : 87 %\nPower Readings\nPower Draw : 250.00 W\nMax Power Limit : 300.00 W\n";
    let asked = machine.clone().import(query.as_bytes()).unwrap();
    let first = &gpu_sampler::sample(&asked).unwrap()[0];
    let now = &first["now"];
    assert_eq!(
        json!([
            now["busy_percent"],
            now["memory_used_bytes"],
            now["power_mw"],
            now["compute_mode"]
        ]),
        json!([87, 1 << 30, 250_000, "default"])
    );
    assert_eq!(first["limits"]["most_power_mw"], 300_000);

    let pmon = "# gpu pid type sm mem enc dec command\n0 7 C 60 10 - - train\n";
    let first = &gpu_sampler::sample(&machine.import(pmon.as_bytes()).unwrap()).unwrap()[0];
    assert_eq!(each(&first["processes"], "/gpu_percent"), json!([60]));
}

fn ports_for(topology: &Topology, buffer: Endpoint<'_>) -> Vec<String> {
    let describe = |choice: &nic_for_buffer::Choice<'_>| {
        format!("{} {} {}", choice.nic.label(), choice.distance, choice.bandwidth.unwrap().get())
    };
    nic_for_buffer::best_ports(topology, buffer).iter().map(describe).collect()
}

#[test]
fn an_rdma_library_picks_the_nearest_and_then_the_fastest_port() {
    let mut tree = Tree::testdata("mi250");
    tree.set_pci("35:00.0", "current_link_speed=2.5 GT/s PCIe");
    let topology = tree.topology();
    let gpu = topology.runtime_gpu(&View::default(), Vendor::Amd, RuntimeIndex::new(2)).unwrap();
    assert_eq!(ports_for(&topology, gpu.into()), ["mlx5_1 PIX 25000"]);
    assert_eq!(ports_for(&topology, Endpoint::Numa(NumaId::new(7))), ["mlx5_2 PHB 25000"]);

    let h100 = example("h100");
    assert_eq!(ports_for(&h100, h100.gpus().next().unwrap().into()), ["mlx5_0 PIX 50000"]);

    let mut tree = Tree::testdata("v100");
    let host = Endpoint::Numa(NumaId::new(0));
    assert_eq!(ports_for(&tree.topology(), host), ["mlx5_0 PHB 12500", "mlx5_1 PHB 12500"]);
    tree.set_pci("5e:00.0", "infiniband/mlx5_0/ports/1/rate=25 Gb/sec (1X EDR)");
    assert_eq!(ports_for(&tree.topology(), host), ["mlx5_1 PHB 12500"]);
    tree.set_pci("5e:00.1", "infiniband/mlx5_1/ports/1/state=1: DOWN");
    assert_eq!(ports_for(&tree.topology(), host), ["mlx5_0 PHB 3125"]);
}

#[test]
fn an_rdma_library_sends_from_a_routable_gid() {
    let mut tree = Tree::testdata("mi250");
    let port = format!("{}/infiniband/mlx5_0/ports/1", tree.pci("19:00.0"));
    tree.set_all(&port, "link_layer=Ethernet");
    let gids =
        ["fe80:0000:0000:0000:0000:00ff:fe00:0001", "0000:0000:0000:0000:0000:ffff:c000:0207"];
    for index in 0..4 {
        let (gid, version) = (gids[index / 2], ["IB/RoCE v1", "RoCE v2"][index % 2]);
        tree.set_all(&port, &format!("gids/{index}={gid}; gid_attrs/types/{index}={version}"));
    }
    let topology = tree.topology();
    let best = nic_for_buffer::best_ports(&topology, topology.gpus().next().unwrap().into());
    assert_eq!(nic_for_buffer::source_gid(best[0].port).unwrap().index().get(), 3);
}

#[test]
fn a_node_agent_lists_devices_for_containers() {
    let specification = container_devices::specification(&example("mi250"));
    assert_eq!(specification["annotations"]["example.org/cpus"], "64");
    let devices = specification["devices"].as_array().unwrap();
    assert_eq!(devices.len(), 8);
    let files = &devices[1]["containerEdits"]["deviceNodes"];
    assert_eq!(
        files[0],
        json!({"path": "/dev/dri/renderD129", "type": "c", "major": 226, "minor": 129})
    );
    assert_eq!(files[1]["path"], "/dev/dri/card2");
    let facts = &devices[1]["annotations"];
    assert_eq!(facts["example.org/memory-bytes"], "68702699520");
    assert_eq!(facts["example.org/numa-node"], "3");
    // One hop weighs 15, and two weigh 30.
    let weights = "GPU0.0=15,GPU2.0=30,GPU3.0=15,GPU4.0=30,GPU5.0=15,GPU6.0=30,GPU7.0=30";
    assert_eq!(facts["example.org/link-weights"], weights);

    let mi300x = container_devices::specification(&example("mi300x"));
    let facts = &mi300x["devices"][7]["annotations"];
    assert_eq!(facts["example.org/arch"], "gfx942");
    assert_eq!(facts["example.org/compute-partition"], "SPX");
}
