//! Predictions against what NCCL's and RCCL's own code computed.

mod common;

use common::{corpus, corpus_archive, run_from};
use gputopo::Machine;
use serde_json::{Value, json};

/// The cells that differ. Only `paths` may never be unknown, unless the input `shows_all`.
fn differences(truth: &Value, ours: &Value, shows_all: bool) -> Vec<String> {
    let gpus = ours["gpus"].as_array().unwrap();
    let label = |name: &str| {
        gpus.iter()
            .find(|gpu| gpu["address"] == name)
            .map_or(json!(name), |gpu| gpu["label"].clone())
    };
    let mut wrong = Vec::new();
    for (theirs, key) in [("paths", "pci"), ("final", "final"), ("p2p", "p2p"), ("gdr", "gdr")] {
        for (ends, expected) in truth[theirs].as_object().into_iter().flatten() {
            let (from, to) = ends.split_once(' ').unwrap();
            let pair = ours["pairs"]
                .as_array()
                .unwrap()
                .iter()
                .find(|pair| pair["from"] == label(from) && pair["to"] == label(to));
            let found = pair.map_or(&Value::Null, |pair| &pair[key]);
            if found != expected && (key == "pci" || shows_all || !found.is_null()) {
                wrong.push(format!("{theirs} {ends}: {found}, not {expected}"));
            }
        }
    }
    for (gpu, expected) in truth["local_nics"].as_object().into_iter().flatten() {
        let found = &gpus.iter().find(|own| own["address"] == *gpu).unwrap()["nics"];
        let sorted = |nics: &Value| {
            nics.as_array().map(|nics| {
                nics.iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>()
            })
        };
        if sorted(found) != sorted(expected) && (shows_all || !found.is_null()) {
            wrong.push(format!("NICs of {gpu}: {found}, not {expected}"));
        }
    }
    wrong
}

#[test]
#[ignore = "needs the corpus"]
fn every_known_answer_is_nccls_own() {
    let (mut machines, mut wrong) = (0, Vec::new());
    for path in corpus("nccl")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
    {
        machines += 1;
        let truth: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let (tree, with) = match name.strip_suffix("-with-file") {
            Some(tree) => (tree, format!("--with {}", corpus("nccl/aws-p4d.xml").display())),
            None => (name, String::new()),
        };
        let derived = tree.strip_prefix("corpus-").map(corpus_archive);
        for input in ["xml", "tar.gz"]
            .map(|ending| path.with_extension(ending))
            .into_iter()
            .filter(|path| path.exists())
            .chain(derived)
        {
            let shows_all = input.extension().is_some_and(|ending| ending == "xml")
                && !name.starts_with("azure");
            let found = differences(
                &truth,
                &run_from(&input, &format!("nccl --json {with}")).json(),
                shows_all,
            );
            wrong.extend(found.first().map(|first| {
                format!(
                    "{name} ({}): {} such as {first}",
                    input.extension().unwrap().display(),
                    found.len()
                )
            }));
        }
    }
    assert!(machines > 20 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_log_of_two_hosts_says_what_each_did() {
    let job = Machine::open(corpus("pastes/nccl-log/aws-slurm-104.out")).unwrap();
    let logs = job.nccl_logs();
    assert_eq!((logs.len(), job.hosts().len()), (2, 2));
    for log in logs {
        assert_eq!((log.gpus.len(), log.provider.as_deref()), (8, Some("efa")));
        assert!(log.problems.is_empty() && log.gaps.is_empty(), "{log:?}");
        let (far, near): (Vec<_>, Vec<_>) =
            log.connections.iter().partition(|own| own.net.is_some());
        assert!(!far.is_empty() && far.iter().flat_map(|own| &own.net).all(|net| net.gdr));
        assert!(
            !near.is_empty()
                && near.iter().all(|own| own.transport == gputopo::nccl::Transport::P2p)
        );
    }
}

/// The log's tree is the machine, and the routes that NCCL printed below it are the oracle. Returns
/// how many answers were compared.
fn compare_with_own_graph(host: &Machine) -> usize {
    let logs = host.nccl_logs();
    let Some(log) = logs.first().filter(|log| !log.paths.is_empty()) else { return 0 };
    let topology = host.topology().unwrap();
    let health = host.isolation(&topology).unwrap();
    let found = gputopo::nccl::compare(log, &topology, &host.view().unwrap(), &health);
    assert_eq!(found.differences, [], "{:?}", log.host);
    found.compared
}

#[test]
#[ignore = "needs the corpus"]
fn the_prediction_agrees_with_the_graph_in_every_real_log() {
    let mut compared = 0;
    for entry in corpus("pastes/nccl-log").read_dir().unwrap() {
        let job = Machine::open(entry.unwrap().path()).unwrap();
        let mut hosts: Vec<_> = job.hosts().into_iter().map(|it| it.machine.unwrap()).collect();
        if hosts.is_empty() {
            hosts.push(job);
        }
        compared += hosts.iter().map(compare_with_own_graph).sum::<usize>();
    }
    assert!(compared >= 2, "{compared}");
}

/// Reconstructed from NCCL 2.16.5's graph in issue 350 of NVIDIA/nccl-tests: one A100, with a NIC
/// on its own socket and one on the other.
#[test]
fn the_prediction_agrees_with_a_published_graph_of_two_sockets() {
    let messages = [
        "cudaDriverVersion 12080",
        "NET/IB : Using [0]mlx5_0:1/RoCE [1]mlx5_2:1/IB [RO]; OOB ib0:10.0.0.1<0>",
        "Using network IB",
        "=== System : maxBw 24.0 totalBw 24.0 ===",
        "CPU/1 (1/2/-1)",
        "+ SYS[5000.0] - CPU/0",
        "+ PCI[24.0] - GPU/81000 (0)",
        "+ PCI[24.0] - NIC/D1000",
        "              + NET[25.0] - NET/1 (1/1/25.000000)",
        "CPU/0 (1/2/-1)",
        "+ SYS[5000.0] - CPU/1",
        "+ PCI[6.0] - NIC/21000",
        "             + NET[3.1] - NET/0 (2/1/3.125000)",
        "==========================================",
        "GPU/81000 :GPU/81000 (0/5000.0/LOC) NET/1 (3/24.0/PHB) NET/0 (4/3.125/SYS) ",
        "comm 0x1 rank 0 nranks 2 cudaDev 0 busId 81000 commId 0x1 - Init COMPLETE",
    ];
    let log = messages.map(|message| format!("node1:1:2 [0] NCCL INFO {message}\n")).concat();
    assert!(compare_with_own_graph(&Machine::from_reader(log.as_bytes()).unwrap()) >= 2);
}
