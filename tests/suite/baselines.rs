//! `check` against a healthy node of the same model, or an earlier capture of this one.

use gputopo::{ErrorKind, Health, Topology};
use serde_json::json;

use crate::common::machines::{v100_with_nic_file, v100_with_nics};
use crate::common::{Tree, severities};

#[test]
fn a_link_that_has_grown_is_no_loss() {
    let narrow = |width| {
        let mut tree = Tree::testdata("v100");
        tree.set_pci("18:00.0", &format!("current_link_width={width}"));
        tree
    };
    let against = |now: &Tree, then: &Tree| {
        let baseline = then.saved();
        severities(
            &now.json(&format!("check --baseline {}", baseline.path().display())),
            "baseline",
        )
    };
    assert_eq!(against(&narrow(16), &narrow(8)), json!([]));
    assert_eq!(against(&narrow(8), &narrow(16)), json!(["error"]));
}

#[test]
fn a_logged_fault_is_old_only_if_the_earlier_capture_has_it_as_it_is() {
    let xid = |bus: &str, number: u32| {
        format!("[  100.000000] NVRM: Xid (PCI:0000:{bus}:00): {number}, pid=1, text\n")
    };
    let tree = Tree::testdata("v100");
    let earlier = tempfile::NamedTempFile::new().unwrap();
    tree.run_with(&xid("18", 48), &format!("capture --force -o {}", earlier.path().display())).ok();
    let since = |log: String| {
        let args = format!("check --rules 2 --json --since {}", earlier.path().display());
        severities(&tree.run_with(&log, &args).json(), "kernel-log")
    };
    assert_eq!(since(xid("18", 48)), json!(["info"]));
    for new in [xid("3b", 48), xid("18", 64), xid("18", 48) + &xid("18", 48).replace("100", "200")]
    {
        assert_eq!(since(new), json!(["error"]));
    }
}

#[test]
fn a_given_standard_holds_under_any_rule_set() {
    let healthy = v100_with_nics().saved();
    let path = healthy.path().display();
    let down = v100_with_nic_file("ports/1/state", "1: DOWN");
    assert_eq!(down.run("check --rules 1 --expect-ports 3 --json").faults(), ["port-count"]);
    assert_eq!(
        down.run(&format!("check --json --rules 1 --baseline {path}")).faults(),
        ["baseline"]
    );
    let worse = down.saved();
    assert_eq!(
        v100_with_nics().run(&format!("check --baseline {}", worse.path().display())).code,
        0
    );
    assert_eq!(v100_with_nics().run(&format!("check --since {path}")).code, 0);
    assert_eq!(
        v100_with_nic_file("ports/1/counters/link_downed", "3")
            .run(&format!("check --json --since {path}"))
            .faults(),
        ["nic-errors"]
    );
}

#[test]
fn an_earlier_reading_of_another_node_is_refused() {
    let named =
        |name: &str| Tree::testdata("v100").set("proc/sys/kernel/hostname", name).topology();
    let since = |earlier: Topology| {
        let options =
            gputopo::check::Options::default().since(&earlier, Health::default(), &named("n1"));
        options.err().map(|error| error.kind())
    };
    assert_eq!(since(named("n1")), None);
    assert_eq!(since(named("n2")), Some(ErrorKind::Mismatch));
    let other_gpus = Tree::testdata("mi250").set("proc/sys/kernel/hostname", "n1").topology();
    assert_eq!(since(other_gpus), Some(ErrorKind::Mismatch));
}
