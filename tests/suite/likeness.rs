//! When two nodes are equal, when one has lost something, and which nodes are of one kind.

use gputopo::check::{CheckId, Options};
use gputopo::compare::{self, Grouping};
use gputopo::{Health, Topology};

use crate::common::Tree;
use crate::common::tree::KFD;
use crate::sketch::{A100_PCIE, A100_SXM, L40S, Sketch};

fn changes(before: &Sketch, after: &Sketch) -> Vec<String> {
    compare::diff(&before.topology(), &after.topology())
        .into_iter()
        .map(|own| own.message)
        .collect()
}

fn losses(healthy: &Topology, node: &Topology) -> usize {
    let options = Options::default().baseline(healthy, &Health::default());
    let report = gputopo::check::check(node, &Health::default(), &options);
    report.faults().filter(|fault| fault.id == CheckId::Baseline).count()
}

/// Two GPUs and a NIC, on one switch.
fn node() -> Sketch {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let switch = sketch.switch(&root);
    sketch.gpu(&switch, A100_SXM);
    sketch.gpu(&switch, A100_SXM);
    sketch.nic(&switch, 200);
    sketch
}

fn with_memory(mebibytes: u64) -> Sketch {
    let mut sketch = node();
    let meminfo = format!("Node 0 MemTotal: {} kB", mebibytes << 10);
    sketch.tree.set("sys/devices/system/node/node0/meminfo", meminfo);
    sketch
}

#[test]
fn memory_sizes_within_two_percent_are_equal_and_only_less_is_a_loss() {
    let whole = with_memory(204_800);
    let count = |mebibytes| changes(&whole, &with_memory(mebibytes)).len();
    assert_eq!([201_728, 207_872, 199_680, 209_920].map(count), [0, 0, 1, 1]);
    assert_eq!(changes(&whole, &with_memory(102_400)), ["NUMA node 0 memory: 200 GiB → 100 GiB"]);
    let lost = |mebibytes| losses(&whole.topology(), &with_memory(mebibytes).topology());
    assert_eq!([102_400, 409_600].map(lost), [1, 0]);
}

#[test]
fn each_change_is_told_once_and_is_a_loss_only_for_the_worse() {
    let (switch, gpu, nic) = ("0000:01:00.0", "0000:03:00.0", "0000:05:00.0");
    let port = |file| format!("infiniband/mlx5_0/ports/1/{file}");
    for (address, files, told, is_loss_either_way) in [
        (switch, "current_link_width=8".into(), "switch 0000:01:00.0 uplink: x16 → x8", false),
        (nic, "current_link_speed=8.0 GT/s PCIe".into(), "mlx5_0 slot speed: Gen5 → Gen3", false),
        (gpu, "max_link_speed=16.0 GT/s PCIe".into(), "GPU0 slot maximum: Gen5 x16 → Gen4", false),
        (nic, port("rate=100 Gb/sec (4X EDR)"), "mlx5_0 port 1 rate: 200", false),
        (nic, port("state=1: DOWN"), "mlx5_0 port 1 state: active → down", false),
        (nic, port("link_layer=Ethernet"), "mlx5_0 port 1 link layer: ", true),
        (nic, "numa_node=1".into(), "mlx5_0 NUMA node: 0 → 1", true),
        (gpu, "local_cpulist=0-1".into(), "GPU0 local CPUs: 0-3 → 0-1", true),
        (gpu, "device=0x20b0".into(), "GPU0 model: ", true),
    ] {
        let (before, mut after) = (node(), node());
        let lines = changes(&before, after.set(address, &files));
        assert!(lines.len() == 1 && lines[0].starts_with(told), "{lines:?}");
        let (before, after) = (before.topology(), after.topology());
        assert_eq!(losses(&before, &after), 1, "{files}");
        assert_eq!(losses(&after, &before), usize::from(is_loss_either_way), "{files}");
    }
}

#[test]
fn what_is_unknown_or_only_renamed_is_no_loss_and_a_lost_driver_or_node_is() {
    let both_ways = |change: fn(&mut Tree) -> &mut Tree| {
        let (before, after) = (node().topology(), change(&mut node().tree).topology());
        [losses(&before, &after), losses(&after, &before)]
    };
    assert_eq!(both_ways(|tree| tree.set_pci("05:00.0", "numa_node=-1")), [0, 0]);
    assert_eq!(both_ways(|tree| tree.bind(&tree.pci("03:00.0"), "vfio-pci")), [1, 0]);
    assert_eq!(both_ways(|tree| tree.remove("sys/devices/system/node/node3")), [1, 0]);
    assert_eq!(both_ways(|tree| tree.remove("sys/devices/system/node")), [0, 0]);
    assert_eq!(both_ways(|tree| tree.unplug("05:00.0")), [1, 0]);
    let mut renamed = node().tree;
    let nic = renamed.pci("05:00.0");
    renamed
        .remove("sys/class/infiniband")
        .add_rdma(&nic, "ib0")
        .set_all(&nic, "infiniband/ib0/ports/1/link_layer=InfiniBand");
    assert_eq!(losses(&node().topology(), &renamed.topology()), 0);
}

#[test]
fn nvlinks_are_compared_only_where_both_nodes_show_them() {
    let linked = |count| node().nvlinks(move |_, _| count).clone();
    assert_eq!(changes(&node(), &linked(12)), [""; 0]);
    assert_eq!(changes(&linked(12), &linked(8)).len(), 1);
    let lost = |before, after| losses(&linked(before).topology(), &linked(after).topology());
    assert_eq!([lost(12, 8), lost(8, 12)], [1, 0]);
    assert_eq!(
        changes(node().active_links(12, &[12, 12]), node().active_links(12, &[12, 10])),
        ["GPU1 active NVLinks: 12 → 10"]
    );
}

#[test]
fn an_xgmi_link_that_takes_more_hops_is_a_loss() {
    let (direct, mut far) = (Tree::testdata("mi250"), Tree::testdata("mi250"));
    for node in [8, 9] {
        far.replace(&format!("{KFD}/{node}/io_links/1/properties"), "weight 15", "weight 30");
    }
    let (direct, far) = (direct.topology(), far.topology());
    assert_eq!([losses(&direct, &far), losses(&far, &direct)], [1, 0]);
}

fn grouping(nodes: &[&Sketch]) -> Grouping {
    let mut grouping = Grouping::default();
    for (number, node) in nodes.iter().enumerate() {
        grouping.add(number.to_string(), &node.topology());
    }
    grouping
}

/// Each group's members, and how many differences it has.
fn groups(nodes: &[&Sketch]) -> String {
    let groups = grouping(nodes).into_groups().into_iter();
    let told =
        groups.map(|group| format!("{}:{}", group.members.concat(), group.differences.len()));
    told.collect::<Vec<_>>().join(" ")
}

#[test]
fn nodes_are_of_one_kind_with_the_same_gpu_and_half_of_their_devices_in_place() {
    let moved = |id, in_place: usize| {
        let mut sketch = Sketch::with_gpus(id, in_place);
        sketch.next_bus = 0x80;
        let root = sketch.root(0);
        for _ in in_place..4 {
            sketch.gpu(&root, id);
        }
        sketch
    };
    let models = |other: &Sketch| {
        let usual = moved(L40S, 4);
        let groups = grouping(&[other, &usual, &usual]).into_groups();
        assert_eq!(groups[0].model, "4 × NVIDIA L40S");
        groups[1].model.clone()
    };
    assert_eq!(models(&moved(L40S, 2)), "4 × NVIDIA L40S");
    assert_eq!(models(&moved(L40S, 1)), "4 × NVIDIA L40S, layout 2");
    assert_eq!(models(&moved(A100_PCIE, 4)), "4 × NVIDIA A100 PCIe");
}

#[test]
fn a_node_that_has_lost_every_gpu_stays_with_its_kind_if_anything_else_is_in_place() {
    let mut bare = node();
    bare.tree.unplug("03:00.0").unplug("04:00.0");
    assert_eq!(groups(&[&bare, &bare, &node(), &node(), &node()]), "234:0 01:2");
    bare.tree.unplug("05:00.0");
    assert_eq!(grouping(&[&bare, &node(), &node()]).into_groups()[1].model, "no GPU");
}

#[test]
fn the_usual_shape_is_voted_on_fact_by_fact() {
    let narrow = |gpu| node().set_gpu(gpu, "current_link_width=8").clone();
    let mut without_nic = node();
    without_nic.tree.unplug("05:00.0");
    assert_eq!(groups(&[&narrow(0), &narrow(1), &node()]), "2:0 0:1 1:1");
    assert_eq!(groups(&[&node(), &narrow(0), &narrow(0)]), "12:0 0:1");
    // In a tie, the node that has the part is the usual one.
    assert_eq!(groups(&[&without_nic, &node()]), "1:0 0:1");
    assert_eq!(groups(&[&node(), &without_nic, &without_nic]), "12:0 0:1");
    // Three sizes that are nearly equal outvote two that are exactly so.
    let [small, a, b, c] = [102_400, 203_776, 204_800, 205_824].map(with_memory);
    assert_eq!(groups(&[&small, &small, &a, &b, &c]), "234:0 01:1");
}

#[test]
fn a_version_is_unusual_beside_a_commoner_or_an_equally_common_later_one() {
    let with = |version: &str| {
        node().set("0000:05:00.0", &format!("infiniband/mlx5_0/fw_ver={version}")).clone()
    };
    let (old, new) = (with("20.1"), with("20.2"));
    let unusual = |nodes: &[&Sketch]| {
        let minority = grouping(nodes).minority_versions().remove(0);
        format!("{} {} {}", minority.members.concat(), minority.version, minority.usual)
    };
    assert_eq!(unusual(&[&old, &new]), "0 20.1 20.2");
    assert_eq!(unusual(&[&old, &new, &old]), "1 20.2 20.1");
    let changed = |after: &Sketch| compare::diff_versions(&old.topology(), &after.topology());
    assert_eq!(changed(&new)[0].message, "NIC firmware: 20.1 → 20.2");
    assert!(changed(&old).is_empty() && changed(&node()).is_empty());
}

#[test]
fn an_earlier_reading_is_of_this_node_unless_a_name_or_every_gpu_says_otherwise() {
    let named = |mut sketch: Sketch, name: &str| {
        sketch.tree.set("proc/sys/kernel/hostname", name).topology()
    };
    let is_same = |earlier: &Topology, later: &Topology| {
        Options::default().since(earlier, Health::default(), later).is_ok()
    };
    let mut bare = node();
    bare.tree.unplug("03:00.0").unplug("04:00.0");
    let (whole, bare) = (named(node(), "n1"), named(bare, "n1"));
    assert!(is_same(&named(node(), "redacted"), &whole));
    assert!(is_same(&whole, &bare) && is_same(&bare, &whole));
    assert!(!is_same(&whole, &named(Sketch::with_gpus(L40S, 4), "n1")));
}
