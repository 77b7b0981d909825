//! The output of several hosts: many machines to `fleet`, and no one machine to other commands.

use gputopo::Machine;
use serde_json::json;

use crate::common::tree::Tree;
use crate::common::{each, run, run_on};

const JOB: &str = "testdata/listings/nccl-two-hosts.log";
const TWO_HOSTS: &str = include_str!("../../testdata/listings/nccl-two-hosts.log");
const SMI: &str = include_str!("../../testdata/v100.nvidia-smi.txt");

fn labelled(label: &str, text: &str) -> String {
    text.lines().map(|line| format!("{label} {line}\n")).collect()
}

fn names(text: &str) -> Vec<String> {
    let hosts = Machine::from_reader(text.as_bytes()).unwrap().hosts();
    hosts.into_iter().map(|host| host.name).collect()
}

#[test]
fn hosts_that_take_turns_each_read_as_their_own_output() {
    let own = Machine::from_reader(SMI.as_bytes()).unwrap().topology().unwrap();
    let mut text = String::from("$ pdsh -w 'n[1-8]' ./report\n");
    for line in SMI.lines() {
        text.extend((1..=8).map(|host| format!("n{host}: {line}\n")));
    }
    let hosts = Machine::from_reader(text.as_bytes()).unwrap().hosts();
    assert_eq!(hosts.len(), 8);
    for host in hosts {
        assert_eq!(json!(host.machine.unwrap().topology().unwrap()), json!(own));
    }
    run_on(text.as_bytes(), "list")
        .refused(": n1, n2, n3, n4 and 4 more (give it to `gputopo fleet`");
}

#[test]
fn each_is_named_for_its_host_or_task() {
    let both = |a, b| labelled(a, SMI) + &labelled(b, SMI);
    assert_eq!(
        names(&(both(" 9:", "10:") + "srun: error: n1: task 9: Killed\n")),
        ["task10", "task9"]
    );
    assert_eq!(names(&both("[1,0]<stdout>:", "[1,1]<stdout>:")), ["task0", "task1"]);
    assert_eq!(names(&both("[pod/a/main]", "[pod/b/main]")), ["a/main", "b/main"]);
    assert_eq!(names(&labelled(">", &both("n1:", "n2:"))), ["n1", "n2"]);
    assert_eq!(names(TWO_HOSTS), ["node1", "node2"]);
    assert!(names(&labelled("n1:", SMI)).is_empty());
}

#[test]
fn a_host_that_comes_late_in_a_long_text_is_still_its_own() {
    let quiet = "[    1.000000] usb 1-1: new high-speed USB device number 2\n".repeat(40_000);
    let fault = "[    9.000000] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n";
    let text = labelled("n1:", &quiet) + &labelled("n2:", fault);
    let hosts = Machine::from_reader(text.as_bytes()).unwrap().hosts();
    let gpus =
        |at: usize| hosts[at].machine.as_ref().unwrap().topology().map(|it| it.all_gpus().len());
    assert_eq!((gpus(0).unwrap_or(0), gpus(1).unwrap()), (0, 1));
}

#[test]
fn a_fleet_keeps_the_host_that_failed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = labelled("n1:", SMI) + "n2: bash: ./report: No such file\n" + &labelled("n3:", SMI);
    std::fs::write(&file, text).unwrap();
    let path = file.path().display();
    let fleet = run(&format!("fleet {path} --json")).json();
    assert_eq!(fleet["groups"][0]["members"], json!([format!("{path}/n1"), format!("{path}/n3")]));
    assert_eq!(each(&fleet["unreadable"], "/path"), json!([format!("{path}/n2")]));
}

#[test]
fn a_jobs_log_is_shown_for_each_host_and_refused_as_a_machine() {
    assert_eq!(
        each(&run(&format!("nccl {JOB} --json")).json()["logs"], "/host"),
        json!(["node1", "node2"])
    );
    assert!(run(&format!("nccl {JOB}")).ok().starts_with("On node[1-2], NCCL 2.27.7"));
    assert!(run(&format!("fleet {JOB}")).out.starts_with("2 nodes in 1 group"));
    for command in ["list", "check", "capture -o -"] {
        run(&format!("--from {JOB} {command}")).refused(": node1, node2");
    }
}

#[test]
fn the_files_of_a_jobs_ranks_are_one_log() {
    let folder = tempfile::tempdir().unwrap();
    for rank in 0..4 {
        let own =
            TWO_HOSTS.split_inclusive('\n').filter_map(|it| it.strip_prefix(&format!("{rank}: ")));
        std::fs::write(folder.path().join(format!("{rank}.log")), own.collect::<String>()).unwrap();
    }
    assert_eq!(
        Machine::open(folder.path()).unwrap().nccl_logs(),
        Machine::open(JOB).unwrap().nccl_logs()
    );
}

#[test]
fn beside_a_machine_its_own_lines_are_taken() {
    let mut tree = Tree::testdata("v100");
    let address = tree.topology().gpus().next().unwrap().address().unwrap();
    let job = TWO_HOSTS.replace("3000", &format!("{:x}000", address.bus()));
    tree.set("proc/sys/kernel/hostname", "node2.example.org\n");
    assert_eq!(each(&tree.run_with(&job, "nccl --json").json()["logs"], "/host"), json!(["node2"]));
    tree.set("proc/sys/kernel/hostname", "node3\n");
    tree.run_with(&job, "nccl").refused("none of the saved output is of node3");
}

#[test]
fn a_heading_names_hosts_as_a_label_does() {
    let headed = |rule: &str, names: &str| format!("{rule}\n{names}\n{rule}\n{SMI}");
    let [clush, dshbak] = [15, 16].map(|length| "-".repeat(length));
    let text = headed(&clush, "n[09-10,12],r[1-2]n1 (5)") + &headed(&clush, "n11");
    assert_eq!(names(&text), ["n09", "n10", "n11", "n12", "r1n1", "r2n1"]);
    run_on(text.as_bytes(), "check").refused("several hosts");
    assert_eq!(names(&format!("Hello\n```\n{}```\n", headed(&dshbak, "n[1-2]"))), ["n1", "n2"]);
    let ansible = format!("a | CHANGED | rc=0 >>\n{SMI}b | UNREACHABLE! => {{\n}}\n");
    let hosts = Machine::from_reader(ansible.as_bytes()).unwrap().hosts();
    assert_eq!(Vec::from_iter(hosts.iter().map(|host| host.machine.is_ok())), [true, false]);
    assert!(names(&(headed(&clush, "before") + &headed(&clush, "after"))).is_empty());
    run_on(headed(&clush, "n[1-999999][1-999999]").as_bytes(), "check").refused("65536");
}

#[test]
fn unlabelled_output_in_a_ticket_hides_none_of_its_hosts() {
    let ticket =
        format!("```\n{}```\n```\n{SMI}```\n", labelled("n1:", SMI) + &labelled("n2:", SMI));
    assert_eq!(names(&ticket), ["n1", "n2", "unlabelled"]);
    run_on(ticket.as_bytes(), "check").refused("several hosts or tasks: n1, n2");
}

#[test]
fn a_service_that_prints_no_tools_output_is_no_host() {
    let chatter = "starting\nready\nlistening\n";
    let others = labelled("db-1  |", chatter) + &labelled("web-1  |", chatter);
    let own = labelled("train-1  |", SMI);
    for text in [others.clone() + &own, format!("```\n{others}```\n{SMI}")] {
        assert!(run_on(text.as_bytes(), "check").ok().starts_with("OK: 4 GPUs"));
    }
    assert_eq!(names(&(own + &labelled("train-2  |", chatter))), ["train-1", "train-2"]);
}
