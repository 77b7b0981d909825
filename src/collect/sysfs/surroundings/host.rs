//! What runs on the host, and how its kernel is set.

use super::Notes;
use crate::model::{Enclosure, HostState, Interface, Text, Unknown};
use crate::parse;
use crate::source::Reader;

/// `nv-fabricmanager`, as the kernel cuts it to 15 bytes.
const FABRIC_MANAGER: &str = "nv-fabricmanage";

pub(super) fn read(machine: &Reader<'_>, enclosures: &[Enclosure], notes: &mut Notes) -> HostState {
    let interfaces = interfaces(machine);
    machine.aside(|root| {
        let kernel = root.dir("/proc/sys/kernel").value("osrelease").ok();
        HostState {
            kernel: notes.recall("kernel", kernel),
            balances_numa: notes.recall("numa-balancing", balances_numa(root)),
            runs_fabric_manager: notes
                .recall("fabric-manager", runs_fabric_manager(root, enclosures)),
            interfaces,
        }
    })
}

fn balances_numa(root: &Reader<'_>) -> Option<bool> {
    /// `NUMA_BALANCING_NORMAL`. The other bit moves pages between tiers of memory.
    const BETWEEN_NODES: u32 = 1;
    let kernel = root.dir("/proc/sys/kernel");
    match kernel.parse("numa_balancing", parse::integer::<u32>) {
        Ok(mode) => Some(mode & BETWEEN_NODES != 0),
        // The kernel was built without it.
        Err(Unknown::Absent) if root.is_own_root() && kernel.has("pid_max") => Some(false),
        Err(_) => None,
    }
}

/// A PID namespace and `hidepid` both hide the daemon, so that it is absent only from a whole list.
fn runs_fabric_manager(root: &Reader<'_>, enclosures: &[Enclosure]) -> Option<bool> {
    let proc = root.dir("/proc");
    if !proc.dir("driver/nvidia").exists() {
        return None;
    }
    let name = |pid: &str| proc.dir(pid).parse("comm", |text| Ok(text.to_owned())).ok();
    for (_, pid) in proc.numbered::<u32>("").ok()? {
        if name(&pid).is_some_and(|name| name.starts_with(FABRIC_MANAGER)) {
            return Some(true);
        }
    }
    root.check_budget().ok()?;
    // Only the first PID namespace has the kernel's threads.
    let shows_kernel = name("2").as_deref() == Some("kthreadd");
    // A saved list of names may leave those out. A capture's list is of GPUs' users, with their files.
    let is_in_container =
        enclosures.iter().any(|own| own.is_container()) && !root.is_rooted_elsewhere();
    let is_saved_list = matches!(name("1").as_deref(), Some("systemd" | "init"))
        && !proc.dir("1").has("fd")
        && !is_in_container;
    (shows_kernel || is_saved_list).then_some(false)
}

/// A capture keeps these as the machine's own files, so that their names are redacted with the rest.
fn interfaces(machine: &Reader<'_>) -> Vec<Interface> {
    let class = machine.dir("/sys/class/net").expecting(&[Unknown::Denied, Unknown::Unreadable]);
    let mut interfaces = Vec::new();
    for name in class.names().unwrap_or_default() {
        if name == "bonding_masters" {
            continue;
        }
        // The kernel's `netif_oper_up`, from which `IFF_RUNNING` follows.
        let is_up =
            class.dir(&name).parse("operstate", |state| Ok(matches!(state, "up" | "unknown")));
        interfaces.push(Interface { name: Text::name(&name), may_be_up: is_up != Ok(false) });
    }
    interfaces
}
