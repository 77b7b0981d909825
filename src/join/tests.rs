//! The join on records alone, with no files.

use super::topology;
use crate::evidence::Evidence;
use crate::evidence::*;
use crate::model::*;

fn address(bus: u8) -> PciAddress {
    format!("{bus:02x}:00.0").parse().unwrap()
}

fn observed<T>(value: T) -> Fact<T> {
    Fact::Known(value, Basis::Observed)
}

/// A GPU below a root port of its own.
fn function(bus: u8, vendor: Vendor, device: u16, numa_node: Option<u32>) -> FunctionReport {
    let path = format!("/sys/devices/pci0000:{0:02x}/0000:{0:02x}:01.0/{1}", bus - 1, address(bus));
    let record = FunctionRecord {
        role: Some(Role::Gpu),
        vendor_id: observed(vendor.id()),
        device_id: observed(DeviceId(device)),
        ..FunctionRecord::new(address(bus), PciPath::new(&path))
    };
    FunctionReport { numa_node: Ok(numa_node.map(NumaId)), ..FunctionReport::new(record) }
}

fn machine(functions: Vec<FunctionReport>) -> Account {
    Account {
        functions,
        if_no_gpu: IfNoGpu::ThereIsNone,
        ..Account::new(Basis::Observed, Coverage::Machine, "the files")
    }
}

fn two_v100s() -> Account {
    machine(vec![
        function(0x11, Vendor::Nvidia, 0x1db5, Some(0)),
        function(0x21, Vendor::Nvidia, 0x1db5, Some(1)),
    ])
}

fn listing(coverage: Coverage, gpus: Vec<GpuReport>) -> Account {
    Account { gpus, ..Account::new(Basis::Imported, coverage, "the listing") }
}

fn named(bus: u8, model: &str, basis: Basis) -> GpuReport {
    GpuReport::new(GpuRecord {
        model: Fact::Known(Text::new(model), basis),
        ..GpuRecord::new(Vendor::Nvidia, Some(address(bus)))
    })
}

fn pair(cell: StatedPair) -> Account {
    let numbered = |index| GpuReport {
        index: Some(ToolIndex(index)),
        ..GpuReport::new(GpuRecord::new(Vendor::Nvidia, None))
    };
    let own = StatedPair::default();
    let matrix = MatrixReport {
        devices: vec![MatrixDevice::Gpu(0), MatrixDevice::Gpu(1)],
        cells: vec![vec![own, cell], vec![cell, own]],
    };
    Account {
        matrix: Some(matrix),
        ..listing(Coverage::AllNumbered, vec![numbered(0), numbered(1)])
    }
}

fn join(accounts: Vec<Account>) -> Result<Topology, Error> {
    topology(&Evidence { accounts, ..Evidence::default() })
}

#[test]
fn observed_beats_imported_beats_inferred_in_any_order() {
    let files = Account { gpus: vec![named(0x11, "observed", Basis::Observed)], ..two_v100s() };
    let saved = listing(
        Coverage::Addressed,
        vec![named(0x11, "first", Basis::Imported), named(0x21, "first", Basis::Imported)],
    );
    let later = listing(Coverage::Addressed, vec![named(0x21, "second", Basis::Imported)]);
    let joined = join(vec![saved, later, files]).unwrap();
    assert_eq!(
        joined.gpus().map(|gpu| gpu.model().unwrap()).collect::<Vec<_>>(),
        ["observed", "first"]
    );

    let alone = join(vec![two_v100s()]).unwrap();
    assert_eq!(alone.gpus().next().unwrap().basis(Field::Model), Ok(Basis::Inferred));
}

#[test]
fn a_reason_outlives_a_source_that_is_silent() {
    let denied = GpuRecord {
        uuid: Fact::Unknown(Unknown::Denied),
        ..GpuRecord::new(Vendor::Nvidia, Some(address(0x11)))
    };
    let files = Account { gpus: vec![GpuReport::new(denied)], ..two_v100s() };
    let joined =
        join(vec![files, listing(Coverage::Addressed, vec![named(0x11, "x", Basis::Imported)])])
            .unwrap();
    assert_eq!(
        joined.gpus().map(|gpu| gpu.basis(Field::Uuid)).collect::<Vec<_>>(),
        [Err(Unknown::Denied), Err(Unknown::Absent)]
    );
}

#[test]
fn a_gpu_that_the_machine_lacks_is_another_machines() {
    let stranger = listing(Coverage::Addressed, vec![named(0x31, "x", Basis::Imported)]);
    assert_eq!(join(vec![two_v100s(), stranger.clone()]).unwrap_err().kind(), ErrorKind::Mismatch);
    assert_eq!(join(vec![stranger]).unwrap().gpus().count(), 1);
}

#[test]
fn a_matrix_makes_edges_and_must_agree_with_pci() {
    let joined =
        join(vec![two_v100s(), pair(StatedPair { nvlinks: Some(2), ..StatedPair::default() })])
            .unwrap();
    let edge = joined.gpus().next().unwrap().edge(Peer::Gpu(GpuLabel(1))).unwrap();
    assert_eq!((edge.kind, edge.count, edge.basis), (LinkKind::Nvlink, Some(2), Basis::Imported));

    for wrong in [
        StatedPair { pci: Some(PciClass::Pix), ..StatedPair::default() },
        StatedPair { nvlinks: Some(7), ..StatedPair::default() },
    ] {
        assert_eq!(join(vec![two_v100s(), pair(wrong)]).unwrap_err().kind(), ErrorKind::Mismatch);
        assert!(join(vec![pair(wrong)]).is_ok());
    }
}

fn with_kfd_host(mut account: Account, host: u32) -> Account {
    let link = KfdLink {
        kind: KfdLinkKind::Pcie,
        to: KfdNodeId(host),
        weight: None,
        min_bandwidth: None,
        max_bandwidth: None,
        enabled: None,
    };
    account.kfd_nodes = vec![KfdNode {
        id: KfdNodeId(2),
        kind: Some(KfdNodeKind::Gpu),
        hive: None,
        io_links: vec![link],
        io_links_complete: true,
        p2p_links: Vec::new(),
    }];
    account.compute_nodes = vec![ComputeNode {
        id: KfdNodeId(2),
        address: Some(address(0x11)),
        gpu_id: None,
        render_minor: None,
        device_id: None,
        arch: None,
        wavefront_size: None,
        compute_units: None,
        memory: Err(Unknown::Absent),
        uuid: None,
        hive: None,
        sramecc: None,
        path: String::new(),
    }];
    account
}

#[test]
fn pci_decides_the_numa_node_and_a_driver_that_differs_is_a_warning() {
    let placed = |functions| {
        let joined = join(vec![with_kfd_host(machine(functions), 1)]).unwrap();
        let node = joined.gpus().next().unwrap().numa_node().map(NumaId::get);
        (node, joined.warnings().iter().map(Warning::kind).collect::<Vec<_>>())
    };
    assert_eq!(
        placed(vec![function(0x11, Vendor::Amd, 0x740f, Some(0))]),
        (Some(0), vec![WarningKind::Disagreement])
    );
    assert_eq!(placed(vec![function(0x11, Vendor::Amd, 0x740f, None)]), (None, vec![]));
    assert_eq!(placed(vec![]), (Some(1), vec![]));
}

#[test]
fn no_gpus_is_an_answer_only_where_the_source_could_show_one() {
    assert_eq!(join(vec![machine(vec![])]).unwrap().gpus().count(), 0);
    assert_eq!(
        join(vec![listing(Coverage::Mentioned, vec![])]).unwrap_err().kind(),
        ErrorKind::Incomplete
    );
}

#[test]
fn a_log_adds_no_gpu_beside_those_of_a_listing() {
    let log = listing(Coverage::Logged, vec![named(0x31, "old", Basis::Imported)]);
    let saved = listing(Coverage::Addressed, vec![named(0x11, "x", Basis::Imported)]);
    let addresses = |accounts| {
        join(accounts).unwrap().gpus().map(|gpu| gpu.address().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(addresses(vec![log.clone()]), [address(0x31)]);
    assert_eq!(addresses(vec![saved, log.clone()]), [address(0x11)]);
    assert_eq!(addresses(vec![machine(vec![]), log]), []);
}

#[test]
fn local_cpus_that_are_all_offline_are_unknown() {
    let mut gpu = function(0x11, Vendor::Nvidia, 0x1db5, Some(1));
    gpu.local_cpus = Ok(CpuSet::default());
    let joined = join(vec![machine(vec![gpu])]).unwrap();
    assert_eq!(joined.gpus().next().unwrap().basis(Field::Cpus), Err(Unknown::Absent));
}

#[test]
fn saved_output_does_not_make_a_gpu_ready_that_the_files_show_without_a_driver() {
    let state = |driver| {
        let mut gpu = function(0x11, Vendor::Nvidia, 0x1db5, Some(0));
        gpu.record.driver = driver;
        let mut report = named(0x11, "x", Basis::Imported);
        report.record.state = Fact::imported(Some(GpuState::Ready));
        let joined =
            join(vec![machine(vec![gpu]), listing(Coverage::Addressed, vec![report])]).unwrap();
        joined.gpus().next().unwrap().state()
    };
    assert_eq!(state(Fact::ABSENT), Some(GpuState::NoDriver));
    assert_eq!(state(Fact::Unknown(Unknown::Denied)), Some(GpuState::Ready));
}
