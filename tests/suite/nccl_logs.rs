//! What `NCCL_DEBUG=INFO` logs say, alone and beside their machine.

use gputopo::nccl::{Library, Log, ProblemKind, Transport};
use gputopo::{CaptureOptions, Machine};
use serde_json::json;

use crate::common::tree::{Tree, capture};
use crate::common::{each, run, run_on};

const FELL_BACK: &str = include_str!("../../testdata/listings/nccl-fell-back.log");
const TWO_HOSTS: &str = include_str!("../../testdata/listings/nccl-two-hosts.log");

fn open(text: &str) -> Machine {
    Machine::from_reader(text.as_bytes()).unwrap()
}

fn log(text: &str) -> Log {
    let logs = open(text).nccl_logs();
    assert_eq!(logs.len(), 1, "{logs:?}");
    logs[0].clone()
}

fn first_host() -> String {
    TWO_HOSTS.split_inclusive('\n').filter(|line| !line.contains("node2")).collect()
}

fn said(messages: &[&str]) -> String {
    messages.iter().map(|message| format!("n1:7:8 [0] NCCL INFO {message}\n")).collect()
}

fn kinds(log: &Log) -> Vec<ProblemKind> {
    log.problems.iter().map(|problem| problem.kind).collect()
}

#[test]
fn a_log_gives_the_network_the_transports_and_the_problems() {
    let log = log(FELL_BACK);
    assert_eq!(log.version.as_deref(), Some("2.21.5+cuda12.4"));
    assert_eq!(log.cuda_driver.as_deref(), Some("12.4"));
    assert_eq!((log.rank_count, log.host_count), (Some(4), Some(2)));
    assert_eq!(log.nics[0].name, "docker0");
    assert_eq!(log.variable("NCCL_SOCKET_IFNAME"), Some("^lo"));
    assert_eq!(log.gpus[1].is_initialised, Some(false));
    use ProblemKind::*;
    assert_eq!(kinds(&log), [NoRdmaDevice, SocketFallback, SharedMemoryFull]);
    assert_eq!(log.connections[0].peer.address, "83:00.0".parse().ok());
}

#[test]
fn sockets_are_no_problem_on_one_host_or_where_they_were_asked_for() {
    let local: String =
        FELL_BACK.split_inclusive('\n').filter(|it| !it.contains("via NET")).collect();
    let asked = FELL_BACK.replace(
        "NCCL_SOCKET_IFNAME set by environment to ^lo",
        "NCCL_IB_DISABLE set by environment to 1.",
    );
    for text in [local.replace("nNodes 2", "nNodes 1"), asked.clone()] {
        assert_eq!(kinds(&log(&text)), [ProblemKind::SharedMemoryFull]);
    }
    assert_eq!(open(&asked).view().unwrap().variable("NCCL_IB_DISABLE"), Some("1"));
}

#[test]
fn each_generation_names_the_ends_of_a_channel_in_its_own_way() {
    let old = log(&said(&[
        "NET/IB : Using [0]mlx5_0:1/IB ; OOB ib0:192.0.2.1<0>",
        "Ring 00 : 0[0] -> 1[1] via direct shared memory",
        "Ring 00 : 3 -> 0 [receive] via NET/IB/0/GDRDMA",
        "comm 0x7f rank 0 nranks 4 cudaDev 0 nvmlDev 0 - Init COMPLETE",
    ]));
    assert_eq!(
        (old.network.as_deref(), old.gpus[0].address, old.gpus[0].index),
        (Some("IB"), None, Some(0))
    );
    assert_eq!(old.connections[0].transport, Transport::SharedMemory);
    assert_eq!(old.connections[1].net.as_ref().unwrap().nic.as_deref(), Some("mlx5_0"));

    // On the first bus, a bus id looks like a number.
    let by_bus = log(&said(&["Channel 00 : 0[170] -> 1[180] via P2P/IPC"]));
    assert_eq!(by_bus.gpus[1].address, "00:18.0".parse().ok());

    let rccl = log(&said(&["Channel 00/0 : 0[c1000] -> 1[c6000] via P2P/IPC comm 0x55 nRanks 02"]));
    assert_eq!((rccl.library, rccl.gpus.len()), (Some(Library::Rccl), 2));
}

#[test]
fn each_process_numbers_its_own_nics() {
    let text = "n1:1:1 [0] NCCL INFO NET/IB : Using [0]={[0] mlx5_0:1/IB, [1] mlx5_1:1/IB} [RO]; OOB ib0:192.0.2.1<0>\n\
                n1:2:2 [1] NCCL INFO NET/IB : Using [0]mlx5_4:1/RoCE [RO]; OOB ib0:192.0.2.1<0>\n\
                n1:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA\n\
                n1:2:2 [1] NCCL INFO Channel 00/0 : 1[1] -> 9[1] [send] via NET/IB/0/Shared\n";
    let answer = run_on(text.as_bytes(), "nccl --json").json();
    let connections = &answer["logs"][0]["connections"];
    assert_eq!(each(connections, "/net/nic"), json!(["mlx5_0+mlx5_1", "mlx5_4"]));
    assert_eq!(each(connections, "/net/gdr"), json!([true, false]));
}

#[test]
fn warnings_are_told_apart_by_type() {
    use ProblemKind::*;
    for (message, kind) in [
        ("Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory", MemoryRegistration),
        ("Call to posix_fallocate failed : No space left on device", SharedMemoryFull),
        ("Cuda failure 2 'out of memory'", OutOfMemory),
        ("Cuda failure 'invalid argument'", Cuda),
        ("P2P is disabled between NVLINK connected GPUs 1 and 0.", NvlinkP2pDisabled),
        ("socketStartConnect: Connect to 192.0.2.1<40001> failed : No route to host", Connect),
        ("Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 3000", DuplicateGpu),
        ("Something new", Other),
    ] {
        let text = format!("[2026-05-05 06:16:47] n1:7:8 [0] init.cc:1 (f) NCCL WARN {message}\n");
        assert_eq!(kinds(&log(&text)), [kind], "{message}");
    }
}

#[test]
fn the_graph_places_the_jobs_devices() {
    let topology = open(&first_host()).topology().unwrap();
    let [near, far, nic] = ["GPU0", "GPU1", "mlx5_0"].map(|name| topology.find(name).unwrap());
    assert_eq!(topology.host_name(), Some("node1"));
    assert_eq!(topology.route(near, far).link().unwrap().count, Some(12));
    assert_eq!(topology.route(near, nic).pci().unwrap().to_string(), "PIX");
    assert_eq!(topology.route(far, nic).pci().unwrap().to_string(), "SYS");
}

#[test]
fn a_log_alone_is_never_healthy() {
    for text in [first_host(), FELL_BACK.into()] {
        assert_eq!(run_on(text.as_bytes(), "check --json").json()["outcome"], "inconclusive");
    }
}

#[test]
fn what_surrounds_the_lines_changes_nothing() {
    let clean = log(FELL_BACK);
    for prefix in [
        "[default0]:",
        "(RayWorker pid=41) ",
        "[1,0]<stdout>:",
        "2026-01-02T10:00:00.1Z ",
        " 12%|#  | 3/25]",
    ] {
        let text: String = FELL_BACK.lines().map(|line| format!("{prefix}{line}\r\n")).collect();
        assert_eq!(log(&text), clean, "{prefix}");
    }
    let run_into = FELL_BACK.replace(
        "\nnode1:410:452 [0] NCCL INFO Using",
        "\nepoch1node1:410:452 [0] NCCL INFO Using",
    );
    assert_eq!(log(&run_into), clean);
    let long = "step 1 loss 2.31\n".repeat(150_000);
    assert_eq!(log(&format!("{long}{FELL_BACK}{long}")), clean);
}

#[test]
fn damage_is_named_and_not_misread() {
    let cut = said(&["Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0"]);
    let cut = log(cut.trim_end());
    assert!(cut.connections.is_empty() && cut.gaps[0].contains("cut off"));

    let flat: Vec<_> =
        first_host().split(' ').filter(|word| !word.is_empty()).map(String::from).collect();
    let flat = log(&flat.join(" "));
    assert!(flat.paths.is_empty() && flat.gaps[0].contains("indentation"));

    run_on(b"Look for the lines with NCCL INFO in them.\n", "nccl").refused("NCCL_DEBUG=INFO");
}

#[test]
fn a_capture_keeps_only_nccls_lines_and_redaction_no_identity() {
    let text = FELL_BACK.to_owned()
        + "node1:410:452 [0] NCCL INFO NCCL_TOPO_FILE set by environment to /home/bob/t.xml\n\
           node1:410:452 [0] socket.cc:1 NCCL WARN Connect to 192.0.2.9<1> failed : Connection refused\n";
    for text in [text, first_host()].map(|text| text.replace("docker0", "acmelan0")) {
        let machine = open(&text);
        let whole = capture(&machine, CaptureOptions::default());
        assert_eq!(Machine::from_reader(&whole[..]).unwrap().nccl_logs(), machine.nccl_logs());
        let stored = |bytes: &[u8]| {
            let mut tar = Vec::new();
            std::io::copy(&mut flate2::read::GzDecoder::new(bytes), &mut tar).unwrap();
            String::from_utf8_lossy(&tar).into_owned()
        };
        for secret in ["alice", "172.17", "5ec2e7", ":410:", "loss"] {
            assert!(!stored(&whole).contains(secret), "{secret}");
        }
        let redacted = capture(&machine, CaptureOptions::default().redact(true));
        for secret in ["node1", "bob", "192.0.2", "Ab12Cd", "acmelan0"] {
            assert!(!stored(&redacted).contains(secret), "{secret}");
        }
        let again = &Machine::from_reader(&redacted[..]).unwrap().nccl_logs()[0];
        assert_eq!((kinds(again), &again.gpus), (kinds(&log(&text)), &log(&text).gpus));
    }
}

#[test]
fn beside_its_machine_a_log_is_held_against_the_prediction() {
    let answer =
        run("nccl testdata/listings/nccl.xml testdata/listings/nccl-fell-back.log --json").json();
    assert_eq!(each(&answer["differences"], "/kind"), json!(["network", "p2p"]));
    assert_eq!(answer["differences"][1]["logged"], "shared memory");

    let same =
        run_on(first_host().as_bytes(), "--with testdata/listings/nccl.xml nccl --json").json();
    assert_eq!((&same["differences"], &same["compared"]), (&json!([]), &json!(8)));
}

#[test]
fn a_log_changes_no_fact_of_a_machine_and_must_be_its_own() {
    let tree = Tree::testdata("v100");
    tree.run_with(&first_host(), "list").refused("not of this machine");
    let address = tree.topology().gpus().next().unwrap().address().unwrap();
    let own = first_host().replace("3000", &format!("{:x}000", address.bus()));
    assert_eq!(tree.run_with(&own, "matrix").ok(), tree.run("matrix").ok());
}
