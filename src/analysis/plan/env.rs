//! The variables that tell communication libraries and launchers of a rank's resources.

use super::cpus::Host;
use crate::model::{Nic, NicKind, join};

pub(super) fn of_nics(nics: &[Nic<'_>]) -> Vec<(&'static str, String)> {
    let ports = |nic: &Nic<'_>| {
        let up = nic.ports().into_iter().flatten().filter(|port| port.may_be_up());
        let up = join(up.map(|port| format!("{}:{}", nic.label(), port.number)), ",");
        // Every RDMA device has a port 1, and UCX needs one named.
        if up.is_empty() { format!("{}:1", nic.label()) } else { up }
    };
    let rdma = join(nics.iter().filter(|nic| nic.kind() == NicKind::Rdma).map(ports), ",");
    let mut variables = Vec::new();
    if !rdma.is_empty() {
        // Without the `=`, NCCL takes names as prefixes, and mlx5_1 would select mlx5_10 too.
        variables.extend([("NCCL_IB_HCA", format!("={rdma}")), ("UCX_NET_DEVICES", rdma)]);
    }
    variables.push(("GPUTOPO_NICS", join(nics.iter().map(|nic| nic.label()), ",")));
    variables
}

pub(super) fn of_host(host: &Host) -> Vec<(&'static str, String)> {
    vec![("GPUTOPO_CPUS", join(&host.cpus, "")), ("GPUTOPO_NUMA_NODE", join(host.numa_node, ""))]
}
