//! Each rule by which a plan picks GPUs, cores and NICs, at its boundary.

use gputopo::plan::{self, LocalRank, Mask, Options, Plan};
use gputopo::{Topology, View};

use crate::sketch::{A100_PCIE, A100_SXM, L40S, Sketch, uuid, view};

fn planned(sketch: &Sketch, options: Options) -> Plan {
    plan::plan(&sketch.topology(), &View::default(), &options).unwrap()
}

fn chosen(topology: &Topology, options: Options) -> Vec<usize> {
    let devices = plan::allocate(topology, &View::default(), &options).unwrap();
    devices.iter().map(|device| device.gpu.to_string()[3..].parse().unwrap()).collect()
}

fn best(sketch: &Sketch, count: usize) -> Vec<usize> {
    chosen(&sketch.topology(), Options::default().gpus(count))
}

fn warnings(plan: &Plan) -> String {
    plan.warnings.iter().map(|warning| format!("{}\n", warning.message())).collect()
}

/// One GPU on each of these nodes, each below a host bridge of its own.
fn on_nodes(nodes: &[i32]) -> Sketch {
    let mut sketch = Sketch::new();
    for node in nodes {
        let root = sketch.root(*node);
        sketch.gpu(&root, L40S);
    }
    sketch
}

#[test]
fn on_any_mesh_the_choice_is_the_best_set_and_of_those_leaves_the_best() {
    const GPUS: usize = 7;
    for seed in 1..=12usize {
        let links = |a: usize, b: usize| ((a * 7 + b * b * 3 + 5) * (seed + a * b) % 31 % 3) as u32;
        let topology = Sketch::with_gpus(A100_SXM, GPUS).nvlinks(links).topology();
        // The pairs with no link, and then those with one.
        let cost = |set: u32| {
            let mut pairs = [0; 3];
            for b in (0..GPUS).filter(|b| set >> b & 1 == 1) {
                for a in (0..b).filter(|a| set >> a & 1 == 1) {
                    pairs[links(a, b) as usize] += 1;
                }
            }
            [pairs[0], pairs[1]]
        };
        let with_rest = |set: u32| [cost(set), cost(!set)];
        for (count, required) in (2..GPUS).flat_map(|count| [(count, 0), (count, 0b100010)]) {
            let mut options = Options::default().gpus(count);
            if required != 0 {
                options = options.require_gpu("GPU1").require_gpu("GPU5");
            }
            let set: u32 = chosen(&topology, options).iter().map(|gpu| 1 << gpu).sum();
            let is_allowed =
                |set: &u32| set.count_ones() as usize == count && set & required == required;
            let least = (0..1 << GPUS).filter(is_allowed).map(with_rest).min().unwrap();
            assert!(is_allowed(&set));
            assert_eq!(with_rest(set), least, "{seed} {count} {required:b}");
        }
    }
}

#[test]
fn of_pairs_that_are_equally_far_one_package_and_then_a_known_node_wins() {
    assert_eq!(best(&on_nodes(&[0, 2, 3]), 2), [1, 2]);
    assert_eq!(best(&on_nodes(&[0, 1, 2, 2]), 2), [2, 3]);
    assert_eq!(best(&on_nodes(&[-1, 0]), 1), [1]);
}

#[test]
fn without_a_description_of_the_packages_distances_tell_the_sockets() {
    let mut sketch = on_nodes(&[0, 1, 2]);
    sketch.tree.0.retain(|path, _| !path.contains("/topology/"));
    sketch.tree.set("sys/devices/system/node/node0/distance", "10 16 20 20");
    let topology = sketch.topology();
    let crosses = |to| {
        topology
            .route(topology.find("GPU0").unwrap(), topology.find(to).unwrap())
            .crosses_packages()
    };
    assert_eq!(["GPU0", "GPU1", "GPU2"].map(crosses), [false, false, true].map(Some));
}

#[test]
fn a_narrow_uplink_counts_against_the_pairs_that_cross_it_and_then_against_its_own() {
    let two_switches = |others: usize| {
        let mut sketch = Sketch::new();
        let root = sketch.root(0);
        for count in [2, others] {
            let switch = sketch.switch(&root);
            for _ in 0..count {
                sketch.gpu(&switch, L40S);
            }
        }
        sketch.gpu(&root, L40S);
        sketch.set("0000:01:00.0", "current_link_width=4");
        sketch
    };
    assert_eq!(best(&two_switches(1), 2), [0, 1]);
    assert_eq!(best(&two_switches(2), 2), [2, 3]);
    assert_eq!(best(&two_switches(2), 3), [2, 3, 4]);
}

#[test]
fn an_idle_gpus_slow_link_is_no_reason_to_pass_it_over_and_a_narrow_one_is() {
    let pair = |files| best(Sketch::with_gpus(L40S, 3).set_gpu(0, files), 2);
    assert_eq!(pair("current_link_speed=2.5 GT/s PCIe"), [0, 1]);
    assert_eq!(pair("max_link_speed=8.0 GT/s PCIe"), [1, 2]);
    assert_eq!(pair("current_link_width=8"), [1, 2]);
}

#[test]
fn a_gpu_with_dead_links_is_taken_only_if_it_is_required_or_needed() {
    let mut sketch = Sketch::with_gpus(A100_SXM, 4);
    let topology = sketch.active_links(12, &[8, 12, 12, 12]).topology();
    assert_eq!(chosen(&topology, Options::default().gpus(3)), [1, 2, 3]);
    assert_eq!(chosen(&topology, Options::default().gpus(2).require_gpu("GPU0")), [0, 1]);
    assert_eq!(
        warnings(&planned(&sketch, Options::default())),
        "GPU0 has only 8 of 12 NVLinks active\n"
    );
}

#[test]
fn a_request_that_cannot_be_met_is_refused_with_its_reason() {
    let topology = Sketch::with_gpus(L40S, 3).topology();
    let all = Options::default;
    for (variables, options, reason) in [
        ("", all().gpus(0), "at least one"),
        ("", all().cores_per_rank(0), "at least one"),
        ("", all().gpus(1).require_gpu("GPU0").require_gpu("GPU1"), "2 GPUs are required"),
        ("", all().among([""; 0]), "no GPU is usable"),
        ("", all().require_gpu("GPU0/1"), "GPU0 is required"),
        ("CUDA_VISIBLE_DEVICES=1", all().gpus(2), "1 are usable under the visibility mask"),
        ("CUDA_VISIBLE_DEVICES=1,1", all(), "twice"),
    ] {
        let error = plan::plan(&topology, &view(variables), &options).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert_eq!(chosen(&topology, all().among(["GPU2/0"]).require_gpu("GPU0")), [0, 2]);
}

fn gpus_of_ranks(sketch: &Sketch, variables: &str, options: Options) -> String {
    let plan = plan::plan(&sketch.topology(), &view(variables), &options).unwrap();
    let own = |rank: &plan::Rank| rank.gpus.iter().map(ToString::to_string).collect::<String>();
    plan.ranks.iter().map(own).collect::<Vec<_>>().join(" ").replace("GPU", "")
}

#[test]
fn a_mask_takes_any_uuid_that_fits_one_gpu_and_stops_at_the_first_bad_item() {
    let sketch = Sketch::with_gpus(L40S, 3);
    let (whole, short) = (uuid(2), &uuid(1)[..8]);
    for (mask, expected) in [
        (format!("{whole},{short}"), "2 1"),
        ("2,3,0".into(), "2"),
        ("2,GPU-ab,0".into(), "2"),
        ("2,GPU-ff,0".into(), "2"),
        ("2,GPU-,0".into(), "2"),
        ("2,-1,0".into(), "2"),
        (format!("MIG-{whole}/1/0,MIG-{whole}/2/0"), "2"),
    ] {
        let variables = format!("CUDA_VISIBLE_DEVICES={mask}");
        assert_eq!(gpus_of_ranks(&sketch, &variables, Options::default()), expected, "{mask}");
    }
}

#[test]
fn a_mask_is_written_as_indices_where_it_is_asked_for_or_a_uuid_is_not_unique() {
    let mask = |sketch: &Sketch, by_index| {
        let plan = planned(sketch, Options::default().mask_by_index(by_index));
        let own = plan.ranks[1].env().unwrap().filter(|(name, _)| name.starts_with("CUDA"));
        own.map(|(_, value)| value).collect::<Vec<_>>().join(" ")
    };
    let mut sketch = Sketch::with_gpus(L40S, 2);
    assert_eq!([mask(&sketch, false), mask(&sketch, true)], [&uuid(1), "PCI_BUS_ID 1"]);
    let information = format!("proc/driver/nvidia/gpus/{}/information", sketch.gpus[1]);
    sketch.tree.replace(&information, &uuid(1), &uuid(0));
    assert_eq!(mask(&sketch, false), "PCI_BUS_ID 1");
}

#[test]
fn ranks_take_gpus_in_runs_in_turn_or_in_shares_that_end_where_nodes_do() {
    let ranks = |count| Options::default().ranks(count);
    for (nodes, options, expected) in [
        (&[0, 0, 2][..], ranks(5), "0 0 1 1 2"),
        (&[0, 0, 2], ranks(5).mask(Mask::Job), "0 1 2 0 1"),
        (&[0, 2, 2], ranks(2).mask(Mask::Job), "1 2"),
        (&[0, 2, 2], ranks(2).mask(Mask::Job).gpus(3), "0 12"),
        (&[0, 2, 2], ranks(1).mask(Mask::Job), "012"),
        (&[0, 2, 2], ranks(2).mask(Mask::None), "0 1"),
        (&[0, 2, 2], ranks(2).mask(Mask::Job).masked_by_launcher(true), "012 012"),
        (&[0, 2, 0], ranks(1), "012"),
        (&[0, 0, 0, 2, 2], ranks(2), "012 34"),
        (&[0, 0, 2, 2, 2], ranks(2), "01 234"),
        (&[0, 0, 1, 1, 1, 2, 2], ranks(3), "01 234 56"),
        (&[0, 0, 0, 0, 0, 0, 0, 0], ranks(3), "012 345 67"),
    ] {
        assert_eq!(gpus_of_ranks(&on_nodes(nodes), "", options.clone()), expected, "{options:?}");
    }
}

#[test]
fn without_a_mask_of_its_own_a_plan_warns_where_an_index_may_mean_another_gpu() {
    let warns = |sketch: &Sketch, options: Options| {
        warnings(&planned(sketch, options.mask(Mask::None))).contains("not sure to be")
    };
    let mut sketch = Sketch::with_gpus(L40S, 2);
    assert!(!warns(&sketch, Options::default()));
    let root = sketch.root(0);
    sketch.gpu(&root, A100_PCIE);
    assert!(warns(&sketch, Options::default()) && warns(&sketch, Options::default().ranks(3)));
    assert!(!warns(&sketch, Options::default().ranks(1)));
}

fn cpus(plan: &Plan) -> String {
    let own = |rank: &plan::Rank| rank.cpus.as_ref().map_or("-".into(), ToString::to_string);
    plan.ranks.iter().map(own).collect::<Vec<_>>().join(" ")
}

#[test]
fn spare_cores_go_to_a_whole_machines_job_with_few_or_cramped_ranks() {
    let all = Options::default;
    for (nodes, options, expected) in [
        (&[0][..], all(), "0-15"),
        // Each has exactly half of an even share, which is enough.
        (&[0, 2], all(), "0-3 8-11"),
        (&[0, 2], all().gpus(1), "0-3"),
        (&[0, 0], all(), "0-1,4-5,8-11 2-3,6-7,12-15"),
        (&[0, 0, 2, 2], all(), "0-1 2-3 8-9 10-11"),
        (&[0, 0, 2, 2], all().ranks(2), "0-7 8-15"),
        (&[0, 0], all().cores_per_rank(1), "0 1"),
        (&[0, -1], all(), "0-3 -"),
    ] {
        assert_eq!(cpus(&planned(&on_nodes(nodes), options)), expected, "{nodes:?}");
    }
}

#[test]
fn a_cramped_rank_is_topped_up_to_half_of_an_even_share() {
    let mut sketch = on_nodes(&[0, 2]);
    sketch.set_gpu(0, "local_cpulist=0").set_gpu(1, "local_cpulist=1-15");
    let plan = planned(&sketch, Options::default());
    assert_eq!([plan.ranks[0].cores, plan.ranks[1].cores], [Some(4), Some(12)]);
}

#[test]
fn a_warning_says_exactly_when_cores_run_short_or_are_unknown() {
    let mut sketch = on_nodes(&[0, 2]);
    let warning = |sketch: &Sketch, options: Options| warnings(&planned(sketch, options.gpus(1)));
    let ranks = |count| Options::default().ranks(count);
    assert_eq!(warning(&sketch, ranks(4)), "");
    assert!(warning(&sketch, ranks(5)).starts_with("the ranks on GPU0 share cores"));
    assert_eq!(warning(&sketch, ranks(2).cores_per_rank(2)), "");
    assert!(warning(&sketch, ranks(2).cores_per_rank(3)).contains("fewer than 3 cores each"));
    sketch.tree.0.retain(|path, _| !path.contains("/topology/"));
    assert_eq!(warning(&sketch, ranks(1)), "");
    assert!(warning(&sketch, ranks(2)).contains("may share cores"));
}

#[test]
fn overlapping_sets_of_local_cpus_give_no_core_twice() {
    let mut sketch = on_nodes(&[0, 0, 2]);
    sketch.set_gpu(0, "local_cpulist=0-7").set_gpu(1, "local_cpulist=2-3");
    let plan = planned(&sketch, Options::default().among(["GPU0", "GPU1"]));
    assert_eq!(cpus(&plan), "0-1,4-7 2-3");
}

#[test]
fn a_node_without_memory_hands_its_ranks_to_the_nearest_that_has_some() {
    let node = |kilobytes: u32| {
        let mut sketch = on_nodes(&[3]);
        let meminfo = format!("Node 3 MemTotal: {kilobytes} kB");
        sketch.tree.set("sys/devices/system/node/node3/meminfo", meminfo);
        planned(&sketch, Options::default()).ranks[0].numa_node.unwrap().get()
    };
    assert_eq!([1024, 0].map(node), [3, 2]);
}

/// GPUs and NICs of these rates, all on one switch.
fn one_switch(gpus: usize, rates: &[u32]) -> Sketch {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let switch = sketch.switch(&root);
    for _ in 0..gpus {
        sketch.gpu(&switch, L40S);
    }
    for rate in rates {
        sketch.nic(&switch, *rate);
    }
    sketch
}

fn nics(sketch: &Sketch) -> String {
    let ranks = planned(sketch, Options::default()).ranks;
    ranks
        .iter()
        .map(|rank| rank.nics.iter().map(|nic| &*nic.label).collect::<String>())
        .collect::<Vec<_>>()
        .join(" ")
        .replace("mlx5_", "")
}

#[test]
fn each_rank_takes_the_nic_where_its_share_is_largest_or_several_of_the_fastest() {
    for (gpus, rates, expected) in [
        (2, &[200; 4][..], "01 23"),
        (2, &[200; 3], "0 1"),
        (1, &[200, 400, 400], "12"),
        // Half of the fast one is as much as all of the slow one, which has fewer users.
        (3, &[400, 200], "0 1 0"),
        (4, &[300, 200], "0 1 0 1"),
        (3, &[200, 300], "1 0 1"),
    ] {
        assert_eq!(nics(&one_switch(gpus, rates)), expected, "{rates:?}");
    }
}

#[test]
fn nics_of_under_half_the_best_rate_are_left_out_unless_they_carry_as_much() {
    let is_left_out = |rates: &[u32]| {
        warnings(&planned(&one_switch(1, rates), Options::default())).contains("under half")
    };
    assert!(is_left_out(&[400, 199]) && is_left_out(&[400, 100, 100, 100]));
    assert!(!is_left_out(&[400, 200]) && !is_left_out(&[400, 100, 100, 100, 100]));
}

#[test]
fn the_link_layer_that_carries_most_is_used_and_infiniband_wins_a_tie() {
    let with_ethernet_first = |rates: &[u32], lanes: u32| {
        let mut sketch = one_switch(1, rates);
        sketch.set(&sketch.nics[0].clone(), &format!("current_link_width={lanes}"));
        nics(sketch.port(0, "link_layer=Ethernet"))
    };
    assert_eq!(with_ethernet_first(&[400, 200], 16), "0");
    assert_eq!(with_ethernet_first(&[400, 200, 200], 16), "12");
    // Four lanes of Gen5 carry 126 Gb/s, and eight 252.
    assert_eq!(with_ethernet_first(&[400, 200], 4), "1");
    assert_eq!(with_ethernet_first(&[400, 200], 8), "0");
}

#[test]
fn a_lost_rail_is_named_only_where_a_rank_is_worse_off_for_it() {
    let after = |gpus, files| {
        warnings(&planned(one_switch(gpus, &[400, 400]).port(1, files), Options::default()))
    };
    assert_eq!(after(1, "state=1: DOWN"), "");
    assert_eq!(
        after(2, "state=1: DOWN"),
        "mlx5_1 is down, which leaves GPU0, GPU1 with a NIC that is further away or shared\n"
    );
    assert_eq!(after(2, "state=1: DOWN; link_layer=Ethernet"), "");
    assert!(after(2, "rate=100 Gb/sec (4X EDR)").contains("mlx5_1 is much slower than others"));

    let mut other_product = one_switch(2, &[400, 100]);
    other_product.set(&other_product.nics[1].clone(), "device=0x1017");
    assert!(!warnings(&planned(&other_product, Options::default())).contains("much slower"));

    // Below no switch, NICs are shared by design.
    let mut flat = Sketch::with_gpus(L40S, 2);
    let root = flat.root(0);
    flat.nic(&root, 400);
    flat.nic(&root, 400);
    assert_eq!(warnings(&planned(flat.port(1, "state=1: DOWN"), Options::default())), "");
    assert_eq!(
        warnings(&planned(flat.port(0, "state=1: DOWN"), Options::default())),
        "every NIC is down or out of reach, so no rank has one\n"
    );
}

#[test]
fn a_nic_that_cannot_be_opened_is_a_lost_rail_only_on_the_jobs_link_layer() {
    let after = |layer: &str| {
        let mut sketch = one_switch(2, &[400, 400]);
        sketch.port(1, &format!("link_layer={layer}"));
        sketch.tree.add_verbs(0, "mlx5_0", true).add_verbs(1, "mlx5_1", false);
        let view = sketch.machine().view().unwrap();
        warnings(&plan::plan(&sketch.topology(), &view, &Options::default()).unwrap())
    };
    assert!(after("InfiniBand").starts_with("mlx5_1 cannot be opened (/dev/infiniband/uverbs1"));
    assert_eq!(after("Ethernet"), "");
}

#[test]
fn the_nearest_nics_are_on_the_gpus_node_or_else_on_its_package() {
    let nearest = |gpu_node, nic_nodes: &[i32]| {
        let mut sketch = on_nodes(&[gpu_node]);
        for node in nic_nodes {
            let root = sketch.root(*node);
            sketch.nic(&root, 200);
        }
        let topology = sketch.topology();
        let nics = topology.gpus().next().unwrap().nearest_nics()?;
        Some(nics.iter().map(|nic| nic.label().replace("mlx5_", "")).collect::<String>())
    };
    assert_eq!(nearest(0, &[1, 0, 0]).unwrap(), "12");
    assert_eq!(nearest(0, &[2, 1, -1]).unwrap(), "1");
    assert_eq!(nearest(0, &[]).unwrap(), "");
    assert_eq!(nearest(-1, &[0]), None);
}

fn detect(variables: &str) -> Option<LocalRank> {
    let view = view(variables);
    LocalRank::detect(|name| view.variable(name).map(String::from))
}

#[test]
fn a_nodes_count_of_ranks_is_taken_only_where_the_launcher_proves_it() {
    let (flux, slurm) = ("FLUX_TASK_LOCAL_ID=1", "SLURM_LOCALID=1 SLURM_STEP_ID=0");
    for (launcher, variables, count) in [
        (flux, "FLUX_JOB_SIZE=12 FLUX_JOB_NNODES=3", Some(4)),
        (flux, "FLUX_JOB_SIZE=13 FLUX_JOB_NNODES=3", None),
        (flux, "FLUX_JOB_SIZE=12 FLUX_JOB_NNODES=0", None),
        (slurm, "SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_NODEID=1", Some(4)),
        (slurm, "SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_NODEID=2", Some(3)),
        (slurm, "SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_NODEID=3", None),
        (slurm, "SLURM_STEP_NUM_TASKS=6 SLURM_STEP_NUM_NODES=1", Some(6)),
        (slurm, "SLURM_STEP_NUM_TASKS=6 SLURM_STEP_NUM_NODES=2", None),
        ("LOCAL_RANK=1", "LOCAL_WORLD_SIZE=1", None),
    ] {
        assert_eq!(detect(&format!("{launcher} {variables}")).unwrap().count, count, "{variables}");
    }
}

#[test]
fn a_copied_rank_asks_for_the_jobs_mask_only_in_a_job_of_several() {
    let mask = |variables| detect(&format!("MPI_LOCALRANKID=0 {variables}")).unwrap().mask;
    assert_eq!(
        ["LOCAL_RANK=0 WORLD_SIZE=2", "LOCAL_RANK=0 WORLD_SIZE=1", "LOCAL_RANK=1 WORLD_SIZE=2"]
            .map(mask),
        [Mask::Job, Mask::Rank, Mask::Rank]
    );
    let is_masked = |binding| {
        let variables = format!("SLURM_LOCALID=0 SLURM_STEP_ID=0 SLURM_GPU_BIND={binding}");
        detect(&variables).unwrap().is_masked
    };
    assert_eq!(
        ["closest", "verbose", "verbose,none", ""].map(is_masked),
        [true, false, false, false]
    );
}

#[test]
fn with_just_a_core_for_each_gpu_a_rank_gets_one_for_each_of_its_own() {
    let options = Options::default().exclude_gpu("GPU4").ranks(3);
    assert_eq!(cpus(&planned(&on_nodes(&[0, 0, 0, 0, 2]), options)), "0-1 2 3");
}

#[test]
fn a_nic_of_an_unknown_link_layer_is_a_lost_rail_too_but_not_a_cards_second_port() {
    let mut sketch = one_switch(2, &[400, 400]);
    let dir = sketch.tree.pci(&sketch.nics[1]);
    sketch
        .port(1, "state=1: DOWN")
        .tree
        .remove(&format!("{dir}/infiniband/mlx5_1/ports/1/link_layer"));
    assert!(warnings(&planned(&sketch, Options::default())).starts_with("mlx5_1 is down"));

    let mut sketch = one_switch(2, &[400]);
    let second =
        sketch.tree.pci("05:00.0").replace("sys/devices/", "").replace("05:00.0", "05:00.1");
    sketch.tree.add_nic(&second, 0, "mlx5_1", "state=1: DOWN; link_layer=InfiniBand");
    assert_eq!(warnings(&planned(&sketch, Options::default())), "");
}

#[test]
fn a_route_has_the_links_that_its_ends_do_not_share_and_the_first_narrowest() {
    let mut sketch = one_switch(2, &[]);
    let root = sketch.root(0);
    sketch.gpu(&root, L40S);
    let topology = sketch.set("0000:01:00.0", "current_link_width=4").topology();
    let route = |to| topology.route(topology.find("GPU0").unwrap(), topology.find(to).unwrap());
    assert_eq!(["GPU0", "GPU1", "GPU2"].map(|to| route(to).hops().unwrap().len()), [0, 2, 3]);
    let narrowest = |to| route(to).narrowest().unwrap().device.to_string();
    assert_eq!(["GPU1", "GPU2"].map(narrowest), ["0000:03:00.0", "0000:01:00.0"]);
}

#[test]
fn intel_cards_get_ranks_only_alone_and_their_mask_needs_its_hierarchy() {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    for _ in 0..2 {
        let card = sketch.device(&root, "8086:0bd5", "038000");
        sketch.tree.bind(&sketch.tree.pci(&card), "i915");
    }
    let whole_cards = "ZE_AFFINITY_MASK=1 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE";
    assert_eq!(gpus_of_ranks(&sketch, whole_cards, Options::default()), "1");
    assert!(
        plan::plan(&sketch.topology(), &view("ZE_AFFINITY_MASK=1"), &Options::default()).is_err()
    );
    sketch.gpu(&root, L40S);
    assert_eq!(gpus_of_ranks(&sketch, "", Options::default()), "2");
}

#[test]
fn of_pairs_below_one_host_bridge_the_one_on_a_single_node_wins() {
    assert_eq!(best(Sketch::with_gpus(L40S, 3).set_gpu(0, "numa_node=1"), 2), [1, 2]);
}
