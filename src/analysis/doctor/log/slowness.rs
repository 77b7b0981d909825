//! The slow ways that NCCL takes without a warning.

use super::{Cause, is_initialised, uses};
use crate::analysis::check::{CheckId, Severity};
use crate::model::{Library, Log, ProblemKind, Transport};

/// NCCL takes these only where it has no other, or is told to.
const LOCAL_INTERFACES: [&str; 2] = ["lo", "docker0"];

fn slow(what: impl Into<String>, remedy: impl Into<String>) -> Cause {
    Cause::new(CheckId::NcclTransport, Severity::Warning, what, remedy)
}

fn is_on(log: &Log, name: &str) -> bool {
    log.variable(name).is_some_and(|value| value.parse::<i64>().is_ok_and(|number| number != 0))
}

/// For `NCCL_P2P_DISABLE=1` too, some versions print that the level is `LOC`.
fn is_never(log: &Log, level: &str) -> bool {
    log.variable(level).is_some_and(|value| value == "LOC" || value == "0")
}

pub(super) fn of_network(log: &Log, spans_hosts: bool) -> Vec<Cause> {
    if spans_hosts {
        return [interface(log), tcp(log), copies(log)].into_iter().flatten().collect();
    }
    if log.is_local() || log.host_count.is_some() {
        return Vec::new();
    }
    let remark = |cause: Cause| Cause {
        severity: Severity::Info,
        what: format!("{} (only for a job across nodes)", cause.what),
        ..cause
    };
    Vec::from_iter(tcp(log).map(remark))
}

fn interface(log: &Log) -> Option<Cause> {
    let name = log.bootstrap_interface.as_deref().filter(|own| LOCAL_INTERFACES.contains(own))?;
    (!is_initialised(log)).then(|| {
        slow(
            format!("the ranks were to meet over {name}, which other hosts do not reach"),
            "export NCCL_SOCKET_IFNAME=NAME  # the hosts' own network; in Docker, add --network host",
        )
    })
}

fn tcp(log: &Log) -> Option<Cause> {
    const TCP: &str = "data between hosts went over TCP, which is much slower than RDMA";
    let provider = log.provider.as_deref().and_then(|name| name.split(';').next());
    if !log.uses_sockets() {
        let name = provider.filter(|name| ["tcp", "sockets"].contains(name))?;
        let remedy = "fi_info -l  # where the job runs: the NIC's provider, such as efa, is needed";
        return Some(slow(format!("{TCP}: libfabric chose its provider {name}"), remedy));
    }
    let is_asked_for = |name: &str| name.eq_ignore_ascii_case("Socket");
    let (why, remedy) = if log.variable("NCCL_NET").is_some_and(is_asked_for) {
        ("NCCL_NET asks for sockets", "unset NCCL_NET")
    } else if is_on(log, "NCCL_IB_DISABLE") {
        ("NCCL_IB_DISABLE is set", "unset NCCL_IB_DISABLE  # if the hosts have RDMA NICs")
    } else if log.has(ProblemKind::NoVerbsLibrary) {
        (
            "libibverbs is not installed",
            "apt install libibverbs1 ibverbs-providers  # in the image, if the hosts have RDMA NICs",
        )
    } else if log.variable("NCCL_IB_HCA").is_some() {
        (
            "no RDMA device was found among those that NCCL_IB_HCA allows",
            "unset NCCL_IB_HCA  # in a container, also pass /dev/infiniband",
        )
    } else {
        let has_looked = log.has(ProblemKind::NoRdmaDevice);
        (
            if has_looked { "no RDMA device was found" } else { "the log does not say why" },
            "docker run --device /dev/infiniband  # if the hosts have RDMA NICs; in Kubernetes, \
             request their resource",
        )
    };
    Some(slow(format!("{TCP}: {why}"), remedy))
}

/// Only a receiving end shows it: some GPUs send through the host's memory by default.
fn copies(log: &Log) -> Option<Cause> {
    const COPIED: &str = "GPUDirect RDMA was off, so data was copied through the host's memory";
    let ends = Vec::from_iter(log.connections.iter().filter_map(|own| own.net.as_ref()));
    if tcp(log).is_some() || ends.iter().all(|end| end.sends) || ends.iter().any(|end| end.gdr) {
        return None;
    }
    if is_never(log, "NCCL_NET_GDR_LEVEL") {
        let what = format!("{COPIED}: NCCL_NET_GDR_LEVEL turns it off");
        return Some(slow(what, "unset NCCL_NET_GDR_LEVEL"));
    }
    let look = "gputopo nccl  # on that host, for each GPU's route to a NIC";
    if log.nics.iter().any(|nic| nic.gdr == Some(true)) {
        // Many sound machines have no switch between their GPUs and NICs.
        let what = format!("{COPIED}: the NICs have it, and the GPUs lack it or are too far away");
        return Some(Cause { severity: Severity::Info, ..slow(what, look) });
    }
    Some(match log.library {
        Some(Library::Nccl) => slow(
            COPIED,
            "sudo modprobe nvidia-peermem  # if the GPUs have it; GeForce cards do not",
        ),
        Some(Library::Rccl) | None => slow(COPIED, look),
    })
}

/// Beside a machine, its own links say whether a variable costs anything.
pub(super) fn of_local_links(log: &Log, is_beside_a_machine: bool) -> Option<Cause> {
    if uses(log, Transport::P2p) || uses(log, Transport::P2pIndirect) {
        return None;
    }
    let has_peers = log.gpus.len() > 1 || uses(log, Transport::SharedMemory);
    if has_peers && is_on(log, "NCCL_SHM_DISABLE") && uses(log, Transport::Network) {
        let what = "NCCL_SHM_DISABLE sent data between one host's GPUs through the network";
        return Some(slow(what, "unset NCCL_SHM_DISABLE"));
    }
    if has_peers && (is_on(log, "NCCL_P2P_DISABLE") || is_never(log, "NCCL_P2P_LEVEL")) {
        let what = "NCCL_P2P_DISABLE or NCCL_P2P_LEVEL turned P2P off, so any NVLink or xGMI \
                    went unused";
        let remedy = "unset NCCL_P2P_DISABLE NCCL_P2P_LEVEL  # unless the job hangs without";
        return (!is_beside_a_machine).then(|| slow(what, remedy));
    }
    let what = if log.has(ProblemKind::P2pDisabled) {
        "the driver offers no P2P, as on GeForce cards, so the GPUs talked through the host's memory"
    } else if uses(log, Transport::SharedMemory) {
        "the GPUs talked through the host's memory, with no P2P"
    } else {
        return None;
    };
    let remedy = "gputopo nccl  # on that host, for the route between each pair";
    Some(Cause { severity: Severity::Info, ..slow(what, remedy) })
}
