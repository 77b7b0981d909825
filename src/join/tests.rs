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

fn numbered(index: u16, model: &str) -> GpuReport {
    let record = GpuRecord {
        model: Fact::imported(Some(Text::new(model))),
        ..GpuRecord::new(Vendor::Nvidia, None)
    };
    GpuReport { index: Some(ToolIndex(index)), ..GpuReport::new(record) }
}

fn expecting(gpu_count: Option<usize>, is_of_query: bool) -> Option<ExpectedGpus> {
    Some(ExpectedGpus {
        shortfall: "it covers",
        gpu_count,
        shows_first_gpus: false,
        only_names_them: false,
        is_of_query,
    })
}

/// Output of `nvidia-smi -q` that is whole, and has the GPUs on these buses.
fn query(buses: &[u8]) -> Account {
    let gpus = buses.iter().map(|bus| named(*bus, "x", Basis::Imported)).collect();
    Account {
        expected_gpus: expecting(Some(buses.len()), true),
        ..listing(Coverage::Addressed, gpus)
    }
}

/// Output of `nvidia-smi nvlink -s`, for the first so many GPUs.
fn link_status(count: u16) -> Account {
    let gpus = (0..count).map(|index| numbered(index, "x")).collect();
    Account { expected_gpus: expecting(None, false), ..listing(Coverage::SomeNumbered, gpus) }
}

fn health(accounts: Vec<Account>) -> Health {
    let joined = super::join(Evidence { accounts, ..Evidence::default() }).unwrap();
    joined.readings.health(&joined.topology, Health::default(), None)
}

fn messages(accounts: Vec<Account>) -> Vec<String> {
    join(accounts).unwrap().warnings().iter().map(|warning| warning.message().into()).collect()
}

/// A listing of functions, with a V100 on each of these buses.
fn bus_listing(coverage: Coverage, buses: &[u8]) -> Account {
    let functions = buses.iter().map(|bus| function(*bus, Vendor::Nvidia, 0x1db5, None)).collect();
    Account { functions, ..listing(coverage, Vec::new()) }
}

#[test]
fn a_listing_of_the_bus_must_have_the_machines_gpus_and_no_others() {
    let refusal = |other| join(vec![two_v100s(), other]).err().map(|error| error.to_string());
    assert_eq!(refusal(bus_listing(Coverage::Machine, &[0x11, 0x21])), None);
    assert_eq!(refusal(bus_listing(Coverage::Addressed, &[0x11])), None);
    for (buses, reason) in
        [(&[0x11][..], "lacks the GPU at 0000:21"), (&[0x11, 0x21, 0x31], "has no GPU at 0000:31")]
    {
        assert!(refusal(bus_listing(Coverage::Machine, buses)).unwrap().contains(reason));
    }
    for (vendor, device) in [(Vendor::Nvidia, 0x20b0), (Vendor::Amd, 0x1db5)] {
        let functions = vec![function(0x11, vendor, device, None)];
        let other = Account { functions, ..listing(Coverage::Addressed, Vec::new()) };
        assert!(refusal(other).unwrap().contains("another device at 0000:11"));
    }
}

#[test]
fn of_two_listings_one_may_lack_gpus_but_not_have_other_ones() {
    let gpus = |first: Coverage, buses: &[u8]| {
        let accounts =
            vec![bus_listing(first, &[0x11, 0x21]), bus_listing(Coverage::Addressed, buses)];
        join(accounts).ok().map(|joined| joined.gpus().count())
    };
    assert_eq!(gpus(Coverage::Machine, &[0x11]), Some(2));
    assert_eq!(gpus(Coverage::Machine, &[0x11, 0x31]), None);
    assert_eq!(gpus(Coverage::Addressed, &[0x11, 0x31]), Some(3));
}

#[test]
fn a_part_of_the_machines_own_report_that_disagrees_costs_only_itself() {
    let own = || Account { bundle: Some(Bundle::Own), ..two_v100s() };
    let part = |bundle| Account { bundle: Some(bundle), ..bus_listing(Coverage::Machine, &[0x11]) };
    assert!(messages(vec![own(), part(Bundle::Own)])[0].contains("rest of the report"));
    assert!(join(vec![own(), part(Bundle::Added)]).is_err());

    // Its driver may list a GPU that has left the bus.
    let driver = Account { bundle: Some(Bundle::Own), ..query(&[0x11, 0x21, 0x31]) };
    assert_eq!(join(vec![own(), driver]).unwrap().gpus().count(), 3);
}

#[test]
fn an_address_without_a_domain_means_the_only_gpu_that_fits() {
    let model_of_first = |domains: &[u32]| {
        let in_domain = |domain: &u32| {
            let address = Some(address(0x11).with_domain(*domain));
            GpuReport::new(GpuRecord::new(Vendor::Nvidia, address))
        };
        let files = Account { gpus: domains.iter().map(in_domain).collect(), ..machine(vec![]) };
        let report = GpuReport { lacks_domain: true, ..named(0x11, "x", Basis::Imported) };
        let joined = join(vec![files, listing(Coverage::Addressed, vec![report])]).ok()?;
        joined.gpus().next()?.model().map(String::from)
    };
    assert_eq!(model_of_first(&[4]).as_deref(), Some("x"));
    assert_eq!(model_of_first(&[4, 5]), None);
}

#[test]
fn a_number_places_a_report_only_where_the_tool_saw_the_same_gpus() {
    let named_x = |saved| {
        let joined = join(vec![two_v100s(), saved]).ok()?;
        Some(joined.gpus().map(|gpu| gpu.model() == Some("x")).collect::<Vec<_>>())
    };
    assert_eq!(named_x(link_status(2)).unwrap(), [true, true]);
    assert_eq!(named_x(link_status(1)).unwrap(), [false, false]);
    let mentioned = |index| listing(Coverage::Mentioned, vec![numbered(index, "x")]);
    assert_eq!(named_x(mentioned(1)).unwrap(), [false, true]);
    assert_eq!(named_x(mentioned(2)), None);
}

#[test]
fn a_lost_gpu_takes_the_gap_in_the_numbers() {
    let lost = Account { unresponsive: vec![address(0x21)], ..query(&[0x21]) };
    let rest = listing(Coverage::SomeNumbered, vec![numbered(0, "x"), numbered(2, "x")]);
    let joined = join(vec![lost, rest.clone()]).unwrap();
    let states: Vec<_> = joined.gpus().map(|gpu| gpu.state()).collect();
    assert_eq!(states, [None, Some(GpuState::Lost), None]);

    // A sound GPU could be any of the three.
    assert_eq!(join(vec![query(&[0x21]), rest]).unwrap_err().kind(), ErrorKind::Incomplete);
}

#[test]
fn output_that_should_cover_every_gpu_and_does_not_is_a_warning() {
    assert_eq!(messages(vec![two_v100s(), query(&[0x11, 0x21])]), [""; 0]);
    assert_eq!(messages(vec![two_v100s(), query(&[0x11])]), ["it covers 1 of 2 GPUs"]);
    let mut cut = Account { expected_gpus: expecting(Some(4), true), ..query(&[0x11, 0x21]) };
    cut.gpus[1].whole = false;
    assert_eq!(messages(vec![cut]), ["it covers 1 of 4 GPUs"]);
}

#[test]
fn a_gpu_is_unlisted_only_if_a_whole_query_lacks_it_and_no_other_as_late_has_it() {
    let unlisted = |saved: Vec<Account>| {
        health([vec![two_v100s()], saved].concat()).unlisted.into_iter().collect::<Vec<_>>()
    };
    let second = [(GpuLabel(1), Unlisted::Unexplained)];
    assert_eq!(unlisted(vec![query(&[0x11])]), second);
    assert_eq!(unlisted(vec![query(&[0x11]), query(&[0x21])]), []);
    for expected_gpus in [expecting(Some(2), true), expecting(Some(1), false)] {
        assert_eq!(unlisted(vec![Account { expected_gpus, ..query(&[0x11]) }]), []);
    }
    let at = |seconds, buses: &[u8]| Account {
        time: Some(WallClock(std::time::Duration::from_secs(seconds))),
        ..query(buses)
    };
    assert_eq!(unlisted(vec![at(2, &[0x11]), at(1, &[0x11, 0x21])]), second);
    assert_eq!(unlisted(vec![at(2, &[0x11]), at(2, &[0x11, 0x21])]), []);
}

#[test]
fn the_tool_has_been_asked_all_once_it_ran_here_or_each_of_its_three_outputs_is_given() {
    let has_asked =
        |saved: Vec<Account>| health([vec![two_v100s()], saved].concat()).has_asked_tool;
    let matrix = pair(StatedPair { nvlinks: Some(2), ..StatedPair::default() });
    let all = vec![query(&[0x11, 0x21]), matrix, link_status(2)];
    assert!(has_asked(all.clone()));
    for left_out in 0..3 {
        let mut two = all.clone();
        two.remove(left_out);
        assert!(!has_asked(two), "{left_out}");
    }
    let peer_access = pair(StatedPair { p2p: Some(true), ..StatedPair::default() });
    assert!(!has_asked(vec![query(&[0x11, 0x21]), peer_access, link_status(2)]));
    assert!(has_asked(vec![Account { is_own_run: true, ..query(&[0x11, 0x21]) }]));
}

#[test]
fn of_readings_without_times_the_worst_of_each_stands_in_either_order() {
    let sound = GpuHealth {
        uncorrectable_errors: Some(0),
        pending_repairs: Some(vec![]),
        recovery: Some(Recovery::NotNeeded),
        has_ecc_on: Some(true),
        power_limit: Some(Milliwatts::new(300_000)),
        ..GpuHealth::default()
    };
    let faulty = GpuHealth {
        uncorrectable_errors: Some(1),
        pending_repairs: Some(vec!["a row"]),
        recovery: Some(Recovery::Needed(Text::new("Reset"))),
        has_ecc_on: Some(false),
        power_limit: Some(Milliwatts::new(150_000)),
        ..GpuHealth::default()
    };
    for readings in [[&sound, &faulty], [&faulty, &sound]] {
        let accounts = readings.map(|reading| {
            let mut account = query(&[0x11]);
            account.gpus[0].health = Some(reading.clone());
            account
        });
        assert_eq!(health(accounts.into()).gpus[&GpuLabel(0)], faulty);
    }
}

#[test]
fn saved_output_adds_no_nic_to_a_machine_whose_own_are_known() {
    let with_nics = |names: &[&str], account| {
        let nic = |name: &&str| NicRecord::new(Text::new(name), None, NicKind::Rdma).into();
        Account { nics: Some(names.iter().map(nic).collect()), ..account }
    };
    let labels = |accounts| {
        join(accounts).unwrap().nics().map(|nic| nic.label().to_owned()).collect::<Vec<_>>()
    };
    let saved = with_nics(&["mlx5_7"], query(&[0x11, 0x21]));
    let own = with_nics(&["mlx5_10", "mlx5_2"], two_v100s());
    assert_eq!(labels(vec![own, saved.clone()]), ["mlx5_2", "mlx5_10"]);
    assert_eq!(labels(vec![with_nics(&[], two_v100s()), saved.clone()]), [""; 0]);
    assert_eq!(labels(vec![two_v100s(), saved]), ["mlx5_7"]);
}

#[test]
fn a_matrix_of_some_gpus_is_of_those_that_a_whole_query_names() {
    let files = || {
        machine([0x11, 0x21, 0x31].map(|bus| function(bus, Vendor::Nvidia, 0x1db5, Some(0))).into())
    };
    let matrix = pair(StatedPair { nvlinks: Some(2), ..StatedPair::default() });
    let joined = join(vec![files(), query(&[0x11, 0x31]), matrix.clone()]).unwrap();
    let peers: Vec<_> = joined.gpus().next().unwrap().edges().map(|(peer, _)| peer).collect();
    assert_eq!(peers, [Peer::Gpu(GpuLabel(2))]);

    let cut = Account { expected_gpus: expecting(Some(3), true), ..query(&[0x11, 0x31]) };
    assert_eq!(join(vec![files(), cut, matrix]).unwrap_err().kind(), ErrorKind::Mismatch);
}

#[test]
fn two_logs_of_one_fault_count_it_once_at_its_latest_time_and_a_later_boot_cures_it() {
    let day = |days: u32| Some(WallClock(WallClock::DAY * (20_000 + days)));
    let log = |count, clock| {
        let event = KernelEvent {
            address: Some(address(0x11)),
            driver: LogDriver::Nvidia,
            kind: EventKind::FellOffBus,
            quote: Text::new("it fell"),
            cure: None,
            count,
            last: Stamp { clock, uptime: None },
            is_in_utc: false,
        };
        KernelLog { events: vec![event], ..KernelLog::default() }
    };
    let merged = |logs: [KernelLog; 2]| {
        let events = super::log::merged(logs.iter()).unwrap().events;
        events.iter().map(|event| (event.count, event.last.clock, event.cure)).collect::<Vec<_>>()
    };
    assert_eq!(merged([log(3, day(0)), log(1, day(5))]), [(3, day(5), None)]);
    assert_eq!(merged([log(1, day(5)), log(3, None)]), [(3, day(5), None)]);
    let booted = KernelLog { last_boot: day(5), ..KernelLog::default() };
    assert_eq!(merged([log(1, day(0)), booted]), [(1, day(0), Some(Cure::Restart))]);
}

#[test]
fn a_log_makes_a_gpu_lost_only_where_the_machines_files_are_not_there_to_overrule_it() {
    let fell = KernelEvent {
        is_in_utc: false,
        address: Some(address(0x11)),
        driver: LogDriver::Nvidia,
        kind: EventKind::FellOffBus,
        quote: Text::new("it fell"),
        cure: None,
        count: 1,
        last: Stamp::default(),
    };
    let is_lost = |other, cure| {
        let events = vec![KernelEvent { cure, ..fell.clone() }];
        let log = Account {
            unresponsive: vec![address(0x11)],
            log: Some(KernelLog { events, ..KernelLog::default() }),
            ..listing(Coverage::Logged, Vec::new())
        };
        join(vec![other, log]).unwrap().gpus().next().unwrap().state() == Some(GpuState::Lost)
    };
    assert!(is_lost(query(&[0x11]), None));
    assert!(!is_lost(query(&[0x11]), Some(Cure::Restart)) && !is_lost(two_v100s(), None));
}

#[test]
fn a_nic_is_on_its_functions_node_or_else_on_the_one_that_its_driver_states() {
    let node = |on_pci| {
        let mut adapter = function(0x31, Vendor::Nvidia, 0, on_pci);
        adapter.record.role = Some(Role::Network);
        let record = NicRecord {
            numa_node: observed(NumaId(1)),
            ..NicRecord::new(Text::new("mlx5_0"), Some(address(0x31)), NicKind::Rdma)
        };
        let files = Account { nics: Some(vec![record.into()]), ..machine(vec![adapter]) };
        join(vec![files]).unwrap().nics().next().unwrap().numa_node().map(NumaId::get)
    };
    assert_eq!([Some(0), None].map(node), [Some(0), Some(1)]);
}

#[test]
fn of_two_accounts_of_mig_mode_the_one_that_leaves_the_gpu_unusable_stands() {
    let stating = |is_on, has_devices| {
        let mut account = query(&[0x11]);
        let record = &mut account.gpus[0].record;
        record.mig_mode = Fact::imported(Some(is_on));
        record.has_mig_devices = Fact::imported(Some(has_devices));
        account
    };
    let is_unusable =
        |accounts| join(accounts).unwrap().gpus().next().unwrap().lacks_mig_instances();
    for other in [stating(false, false), stating(true, true)] {
        assert!(is_unusable(vec![stating(true, false), other.clone()]));
        assert!(is_unusable(vec![other.clone(), stating(true, false)]));
        assert!(!is_unusable(vec![other]));
    }
}
