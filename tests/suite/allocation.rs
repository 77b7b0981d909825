//! Which GPUs a job gets, and how its ranks share them and their cores.

use gputopo::{ErrorKind, Machine, View, plan};
use serde_json::json;

use crate::common::{Tree, each, run};

#[test]
fn the_choice_is_as_good_as_brute_force_for_every_free_set() {
    let topology = Machine::example("mi250").unwrap().topology().unwrap();
    let gpus: Vec<_> = topology.gpus().collect();
    let members = |set: u32| {
        gpus.iter()
            .copied()
            .enumerate()
            .filter(move |(bit, _)| set >> bit & 1 == 1)
            .map(|(_, gpu)| gpu)
    };
    // The worst pair sets a collective's pace: here, the one with the most hops.
    let worst = |set: u32| {
        members(set)
            .flat_map(|a| members(set).map(move |b| (a, b)))
            .filter_map(|(a, b)| topology.route(a, b).link()?.hops)
            .max()
    };
    for free in 1..256u32 {
        let required = members(free).next().unwrap().label();
        for count in 1..=free.count_ones() {
            let options = plan::Options::default()
                .gpus(count as usize)
                .among(members(free).map(|gpu| gpu.label()))
                .require_gpu(required.to_string());
            let chosen = plan::allocate(&topology, &View::default(), &options).unwrap();
            let set: u32 = (0..8)
                .filter(|bit| chosen.iter().any(|device| device.gpu == gpus[*bit].label()))
                .map(|bit| 1 << bit)
                .sum();
            let is_allowed = |set: &u32| {
                set & !free == 0
                    && set.count_ones() == count
                    && set & (1 << free.trailing_zeros()) != 0
            };
            assert!(is_allowed(&set));
            assert_eq!(
                worst(set),
                (1..256).filter(is_allowed).map(worst).min().unwrap(),
                "{free:08b} {count}"
            );
        }
    }
}

#[test]
fn a_single_gpu_comes_from_a_card_that_is_already_broken_up() {
    assert_eq!(
        run("plan --from example:mi250 --gpus 1 --exclude-gpu GPU4 --json").json()["ranks"][0]["gpu"],
        "GPU5"
    );
    run("plan --from example:mi250 --require-gpu GPU4 --exclude-gpu GPU4").refused("is required");
}

#[test]
fn ranks_share_gpus_and_take_only_the_cores_asked_for() {
    let ranks =
        &run("plan --from example:mi250 --gpu GPU0,GPU2 --ranks 4 --cores-per-rank 1 --json")
            .json()["ranks"];
    assert_eq!(each(ranks, "/gpu"), json!(["GPU0", "GPU0", "GPU2", "GPU2"]));
    assert_eq!(each(ranks, "/cpus"), json!(["12,44", "13,45", "8,40", "9,41"]));
}

fn each_rank(tree: &Tree, flags: &str, key: &str) -> serde_json::Value {
    each(&tree.json(&format!("plan {flags}"))["ranks"], key)
}

#[test]
fn fewer_ranks_than_gpus_share_them_out() {
    let mut tree = Tree::testdata("v100");
    let halves = json!([["GPU0", "GPU1"], ["GPU2", "GPU3"]]);
    assert_eq!(each_rank(&tree, "--ranks 2", "/gpus"), halves);
    assert_eq!(each_rank(&tree, "--ranks 2", "/gpu"), json!(["GPU0", "GPU2"]));
    assert_eq!(
        each_rank(&tree, "--ranks 3", "/gpus"),
        json!([["GPU0", "GPU1"], ["GPU2"], ["GPU3"]])
    );
    assert_eq!(each_rank(&tree, "--ranks 1 --gpus 2", "/gpus"), json!([["GPU0", "GPU1"]]));
    assert_eq!(each_rank(&tree, "--ranks 1", "/numa_node"), json!([null]));
    assert_eq!(
        each_rank(&tree, "--ranks 1", "/nic_addresses"),
        each_rank(&tree, "--gpus 1", "/nic_addresses")
    );
    // Shares end where sockets do, whatever the mask's order and wherever the odd GPU is.
    assert_eq!(
        each_rank(&tree, "--ranks 2 --exclude-gpu GPU0", "/gpus"),
        json!([["GPU1"], ["GPU2", "GPU3"]])
    );
    tree.set_variable("CUDA_VISIBLE_DEVICES", "0,2,1,3");
    assert_eq!(each_rank(&tree, "--ranks 2", "/gpus"), halves);
}

#[test]
fn any_number_of_ranks_uses_every_gpu_and_nic_and_shares_no_core() {
    for name in ["mi250", "mi210"] {
        let topology = Tree::testdata(name).topology();
        for count in 1..8 {
            let options = plan::Options::default().ranks(count).strict(true);
            let ranks = plan::plan(&topology, &View::default(), &options).unwrap().ranks;
            let gpus = ranks.iter().flat_map(|rank| rank.gpus.iter().copied());
            assert!(gpus.eq(topology.gpus().map(|gpu| gpu.label())), "{name} {count}");
            let mut cpus: Vec<_> =
                ranks.iter().flat_map(|rank| rank.cpus.as_ref().unwrap().iter()).collect();
            cpus.sort();
            assert!(topology.cpus().unwrap().iter().eq(cpus), "{name} {count}");
            for nic in topology.nics() {
                assert!(
                    ranks
                        .iter()
                        .flat_map(|rank| &rank.nics)
                        .any(|own| own.address == nic.address())
                );
            }
            for rank in ranks {
                let set = |view: View, (name, value)| view.with_variable(name, value);
                let view = rank.env().unwrap().fold(View::default(), set);
                let seen = plan::allocate(&topology, &view, &plan::Options::default()).unwrap();
                assert!(seen.iter().map(|device| device.gpu).eq(rank.gpus), "{name} {count}");
            }
        }
    }
}

#[test]
fn a_program_that_indexes_by_local_rank_finds_its_gpu_there_and_loses_none() {
    let tree = Tree::testdata("v100");
    let flags = "--ranks 2 --mask job --mask-by-index --exclude-gpu GPU1";
    assert_eq!(each_rank(&tree, flags, "/gpus"), json!([["GPU2"], ["GPU3"]]));
    assert_eq!(tree.json(&format!("plan {flags} --env"))["env"]["CUDA_VISIBLE_DEVICES"], "2,3,0");
}

#[test]
fn a_lone_rank_keeps_cudas_order_of_unlike_gpus() {
    let mut tree = Tree::testdata("v100");
    tree.set_pci("af:00.0", "device=0x20b0");
    assert!(!tree.run("plan --ranks 1 --env").ok().contains("CUDA_"));
    assert!(tree.run("plan --ranks 1 --gpus 2 --env").ok().contains("CUDA_VISIBLE_DEVICES"));
}

#[test]
fn no_rank_is_cramped_while_the_jobs_other_cores_idle() {
    let topology = Tree::testdata("mi210").topology();
    let cpus = |mask: &str, cpuset: &str| {
        let view = View::default()
            .with_variable("ROCR_VISIBLE_DEVICES", mask)
            .with_cpus(cpuset.parse().unwrap());
        let plan = plan::plan(&topology, &view, &plan::Options::default()).unwrap();
        plan.ranks.iter().map(|rank| rank.cpus.as_ref().unwrap().to_string()).collect::<Vec<_>>()
    };
    // ROCr's first four GPUs are beside CPUs 0-7, and the others beside 8-15.
    assert_eq!(cpus("0,1", "6-13"), ["6,8-10", "7,11-13"]);
    assert_eq!(cpus("0,4", "7-15"), ["7,15", "8-14"]);
    // With no cpuset, the cores beside other GPUs may be another job's.
    assert_eq!(cpus("0", "0-31"), ["0-7,16-23"]);
}

#[test]
fn a_gpu_in_mig_mode_with_no_instance_gets_no_rank() {
    let tree = Tree::testdata("v100");
    let saved = "==============NVSMI LOG==============\n\nGPU 00000000:3B:00.0\n    MIG Mode\n        \
                 Current : Enabled\n    MIG Device : None\n";
    let lone = tree.run_with(saved, "plan --ranks 1 --json");
    assert_eq!(lone.json()["ranks"][0]["gpus"], json!(["GPU0", "GPU2", "GPU3"]));
    assert!(lone.err.contains("GPU1 is in MIG mode"), "{}", lone.err);
    tree.run_with(saved, "plan --gpus 4").refused("MIG mode is on");
}

#[test]
fn too_few_free_gpus_is_a_shortage_and_a_wrong_name_is_not() {
    let topology = Tree::testdata("v100").topology();
    let refusal = |options| plan::allocate(&topology, &View::default(), &options).unwrap_err();
    let short = refusal(plan::Options::default().gpus(5));
    assert_eq!((short.kind(), short.shortage().unwrap().usable), (ErrorKind::Shortage, 4));
    let wrong = refusal(plan::Options::default().require_gpu("GPU9"));
    assert_eq!((wrong.kind(), wrong.shortage()), (ErrorKind::InvalidArgument, None));
}
