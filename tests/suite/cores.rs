//! L3 domains, kinds of core and host memory, and the plans that follow from them.

use gputopo::testing::{Model, Server};
use gputopo::{CaptureOptions, CpuSet, Field, Machine, Topology, Unknown};
use serde_json::{Value, json};

use crate::common::tree::capture;
use crate::common::{Tree, each};

const CPUS: &str = "sys/devices/system/cpu";

/// The MI210 machine has 16 cores, whose second threads are 16 higher, and 8 cores on a node.
fn with_domains(sizes: &[u32]) -> Tree {
    let mut tree = Tree::testdata("mi210");
    let mut first = 0;
    for size in sizes {
        let last = first + size - 1;
        let list = format!("{first}-{last},{}-{}", first + 16, last + 16);
        for cpu in first..=last {
            let dir = format!("{CPUS}/cpu{cpu}/cache");
            let l3 = format!("level=3; size=16384K; shared_cpu_list={list}");
            tree.set_all(&format!("{dir}/index2"), &l3);
            tree.set_all(&format!("{dir}/index3"), "level=4; shared_cpu_list=0-31");
        }
        first += size;
    }
    tree
}

fn cpus(tree: &Tree, args: &str) -> Value {
    each(&tree.json(&format!("plan {args}"))["ranks"], "/cpus")
}

fn kinds(topology: &Topology) -> Option<Vec<String>> {
    let kinds = topology.core_kinds()?.iter();
    Some(kinds.map(|kind| format!("{} {}", kind.name().unwrap_or("?"), kind.cpus())).collect())
}

#[test]
fn domains_and_kinds_survive_a_redacted_capture_and_a_dump() {
    let mut tree = with_domains(&[3, 5, 8]);
    tree.set("sys/devices/cpu_core/cpus", "0-7,16-23\n");
    tree.set("sys/devices/cpu_atom/cpus", "8-15,24-31\n");
    let archive = capture(&tree.machine().unwrap(), CaptureOptions::default().redact(true));
    let captured = Machine::from_reader(&archive[..]).unwrap().topology().unwrap();
    let dumped: Topology = serde_json::from_value(json!(tree.topology())).unwrap();
    for topology in [tree.topology(), captured, dumped] {
        let domains = topology.l3_domains().unwrap();
        let lists: Vec<_> = domains.iter().map(|domain| domain.cpus().to_string()).collect();
        assert_eq!(lists, ["0-2,16-18", "3-7,19-23", "8-15,24-31"]);
        assert_eq!(domains[0].size().unwrap().get(), 16 << 20);
        assert_eq!(kinds(&topology).unwrap(), ["IntelCore 0-7,16-23", "IntelAtom 8-15,24-31"]);
    }
    assert_eq!(kinds(&tree.remove("sys/devices/cpu_atom").topology()), None);
}

#[test]
fn caches_that_overlap_or_are_partly_missing_are_unknown() {
    let mut tree = with_domains(&[8, 8]);
    tree.set(format!("{CPUS}/cpu8/cache/index2/shared_cpu_list"), "0-31\n");
    assert_eq!(tree.topology().basis(Field::L3Domains), Err(Unknown::Malformed));
    assert_eq!(with_domains(&[8]).topology().l3_domains(), None);
}

#[test]
fn arm_cores_are_told_apart_by_design_and_not_by_capacity() {
    let mut tree = Tree::testdata("mi210");
    for cpu in 0..32 {
        let part = if cpu < 8 { "d87" } else { "d85" };
        let files = format!(
            "cpu_capacity={}; regs/identification/midr_el1=0x00000000410f{part}1",
            700 + cpu
        );
        tree.set_all(&format!("{CPUS}/cpu{cpu}"), &files);
    }
    assert_eq!(kinds(&tree.topology()).unwrap(), ["0xd87 0-7", "0xd85 8-31"]);
    assert_eq!(tree.topology().core_kinds().unwrap()[1].capacity(), Some(708));
}

#[test]
fn hwloc_states_caches_and_the_kinds_that_it_names() {
    let topology = |key: &str| {
        let kind = |mask, name| {
            format!(r#"<cpukind cpuset="{mask}"><info name="{key}" value="{name}"/></cpukind>"#)
        };
        let xml = format!(
            r#"<?xml version="1.0"?><topology version="2.0"><object type="Machine" cpuset="0xf">
            <object type="L3Cache" cpuset="0xc"/><object type="L3Cache" cpuset="0x3"/>
            <object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0302 [10de:1db5] [0:0] a1"/>
            </object>{}{}{}</topology>"#,
            kind("0xc", "IntelAtom"),
            kind("0x1", "IntelCore"),
            kind("0x2", "IntelCore"),
        );
        let machine = Machine::from_reader(xml.as_bytes()).unwrap();
        let archive = capture(&machine, CaptureOptions::default().redact(true));
        Machine::from_reader(&archive[..]).unwrap().topology().unwrap()
    };
    assert_eq!(topology("CoreType").l3_domains().unwrap()[1].cpus().to_string(), "2-3");
    assert_eq!(kinds(&topology("CoreType")).unwrap(), ["IntelCore 0-1", "IntelAtom 2-3"]);
    assert_eq!(kinds(&topology("FrequencyMaxMHz")), None);
}

#[test]
fn host_memory_leaves_out_nodes_without_cpus() {
    let nodes = "sys/devices/system/node";
    let memory = |tree: &Tree| tree.topology().host_memory().map(|size| size.get() / 1024);
    let mut tree = Tree::testdata("mi210");
    for node in 0..2 {
        tree.set(format!("{nodes}/node{node}/meminfo"), "Node 0 MemTotal: 100 kB\n");
    }
    assert_eq!(memory(&tree), Some(200));
    assert_eq!(memory(tree.set(format!("{nodes}/node1/cpulist"), "\n")), Some(100));
    assert_eq!(memory(tree.remove(&format!("{nodes}/node0/meminfo"))), None);
    assert_eq!(memory(tree.remove(nodes).set("proc/meminfo", "MemTotal: 70 kB\n")), Some(70));
}

#[test]
fn ranks_get_whole_domains_where_there_are_enough() {
    let tree = with_domains(&[3, 2, 3, 8]);
    assert_eq!(cpus(&tree, "--gpu GPU0,GPU1"), json!(["0-2,16-18", "3-7,19-23"]));
    assert_eq!(cpus(&tree, "--gpu GPU0,GPU1,GPU2,GPU3 --ranks 2")[0], "0-2,16-18");
    assert_eq!(
        cpus(&tree, "--gpu GPU0,GPU1 --cores-per-rank 3"),
        json!(["0-2,16-18", "5-7,21-23"])
    );
}

#[test]
fn no_rank_straddles_two_domains_unless_it_would_starve() {
    assert_eq!(
        cpus(&with_domains(&[4, 4, 8]), "--gpu GPU0,GPU1,GPU2"),
        json!(["0-3,16-19", "4-5,20-21", "6-7,22-23"])
    );
    assert_eq!(
        cpus(&with_domains(&[1, 7, 8]), "--gpu GPU0,GPU1"),
        json!(["0-3,16-19", "4-7,20-23"])
    );
}

#[test]
fn a_small_domain_makes_no_rank_straddle() {
    let server = Server::new(Model::V100Pcie).sockets(2).cores_per_socket(20).cores_per_l3(6);
    let tree = Tree::made_up(&server.switches_per_socket(2).gpus_per_switch(2));
    let topology = tree.topology();
    let domains = topology.l3_domains().unwrap();
    assert_eq!(domains.len(), 8);
    for ranks in 2..=12 {
        let mut bound = 0;
        for own in cpus(&tree, &format!("--ranks {ranks}")).as_array().unwrap() {
            let own: CpuSet = own.as_str().unwrap().parse().unwrap();
            let mut touched: Vec<_> = domains.iter().map(|domain| domain.cpus()).collect();
            touched.retain(|domain| domain.iter().any(|cpu| own.contains(cpu)));
            let has_all = own.len() == touched.iter().map(|domain| domain.len()).sum::<usize>();
            assert!(touched.len() == 1 || has_all, "{own}, of {ranks} ranks");
            bound += own.len();
        }
        assert_eq!(bound, topology.cpus().unwrap().len(), "{ranks} ranks");
    }
}
