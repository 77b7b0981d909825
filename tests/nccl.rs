//! Predictions against what NCCL's and RCCL's own code computed.

mod common;

use common::{corpus, corpus_archive, run_from};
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
    let job = gputopo::Machine::open(common::corpus("pastes/nccl-log/aws-slurm-104.out")).unwrap();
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

/// The log's tree is the machine, and the routes that NCCL printed below it are the oracle.
#[test]
#[ignore = "needs the corpus"]
fn the_prediction_agrees_with_the_graph_in_a_real_log() {
    let job =
        gputopo::Machine::open(common::corpus("pastes/nccl-log/timez-nccl-fault.log")).unwrap();
    let (topology, log) = (job.topology().unwrap(), &job.nccl_logs()[0]);
    let health = job.isolation(&topology).unwrap();
    let found = gputopo::nccl::compare(log, &topology, &job.view().unwrap(), &health);
    assert_eq!((log.paths.len(), found.compared), (2, 2));
    assert_eq!(found.differences, []);
}
