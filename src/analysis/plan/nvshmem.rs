//! `NVSHMEM_HCA_LIST`: whole names as `name[:port]`, after `^` to exclude them. The rules are those
//! of `nvshmemt_parse_hca_list` and `nvshmemt_ib_common_parse_hca_filter`.

use std::collections::BTreeSet;

use super::env::{VerbsPort, verbs_ports};
use super::rails::Network;
use crate::analysis::hca::names_port;
use crate::analysis::runtime::Variable;
use crate::model::{View, join};

const LIST: &str = "NVSHMEM_HCA_LIST";
const USES_LIST: &str = "NVSHMEM_ENABLE_NIC_PE_MAPPING";

/// NVSHMEM gives each process the nearest NIC of the list.
pub(super) fn of_job(
    network: &Network<'_>,
    view: &View,
    positions: &BTreeSet<usize>,
) -> Vec<Variable> {
    list(&allowed_ports(network, view, positions.iter().copied()))
}

pub(super) fn of_rank(network: &Network<'_>, view: &View, own: &[usize]) -> Vec<Variable> {
    let ports = allowed_ports(network, view, own.iter().copied());
    let mut variables = list(&ports);
    // Some releases ignore the list without this. It also has processes take the NICs in turn, and
    // not by distance, which is harmless only where there is one.
    if ports.len() == 1 && view.variable(USES_LIST).is_none() {
        variables.push((USES_LIST, "1".into()));
    }
    variables
}

/// With no port, the site's own value is left to stand.
fn list(ports: &[VerbsPort<'_>]) -> Vec<Variable> {
    if ports.is_empty() { Vec::new() } else { vec![(LIST, join(ports, ","))] }
}

fn allowed_ports<'t>(
    network: &Network<'t>,
    view: &View,
    positions: impl IntoIterator<Item = usize>,
) -> Vec<VerbsPort<'t>> {
    // A list would make NVSHMEM ignore the site's own mapping.
    if view.variable("NVSHMEM_HCA_PE_MAPPING").is_some() {
        return Vec::new();
    }
    let mut ports = verbs_ports(network, positions).unwrap_or_default();
    if let Some(site_list) = view.variable(LIST) {
        ports.retain(|port| allows(site_list, port));
    }
    ports
}

fn allows(list: &str, port: &VerbsPort<'_>) -> bool {
    let items = list.strip_prefix('^').unwrap_or(list);
    if items.split(',').all(str::is_empty) {
        return true;
    }
    let is_named = items.split(',').any(|item| {
        let mut parts = item.split(':');
        parts.next() == Some(port.nic)
            && parts.next().is_none_or(|wanted| names_port(wanted, port.number))
    });
    is_named != list.starts_with('^')
}
