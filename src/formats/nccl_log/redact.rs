//! Stand-ins for the identities in a log. A digest already lacks IP addresses and GUIDs.

use super::digest::HostLines;
use super::event::{Event, SOCKET};
use super::problems;
use crate::model::join;
use crate::redact::Redactor;

const REDACTED: &str = "redacted";

/// The variables whose values are NCCL's own words. Of any other, only a small number is kept.
const OF_KEYWORDS: [&str; 10] = [
    "NCCL_ALGO",
    "NCCL_IB_ADDR_FAMILY",
    "NCCL_LAUNCH_MODE",
    "NCCL_NET",
    "NCCL_NETDEVS_POLICY",
    "NCCL_NET_GDR_LEVEL",
    "NCCL_NET_MERGE_LEVEL",
    "NCCL_P2P_LEVEL",
    "NCCL_PROTO",
    "NCCL_SOCKET_FAMILY",
];

pub(super) fn host(mut lines: HostLines, redactor: &mut Redactor) -> HostLines {
    if !lines.name.is_empty() {
        lines.name = REDACTED.into();
    }
    for entry in &mut lines.entries {
        match &mut entry.event {
            Event::Bootstrap(name) | Event::Interface { name, .. } => {
                *name = redactor.interface(name)
            }
            Event::NicGdr { network, name, .. } if network == SOCKET => {
                *name = redactor.interface(name)
            }
            Event::RdmaPort { name, .. }
            | Event::Fused { name, .. }
            | Event::NicAddress { name, .. }
            | Event::NicGdr { name, .. } => {
                *name = join(name.split('+').map(|own| redactor.rdma_device(own)), "+");
            }
            Event::Variable { name, value } => *value = variable(name, value, redactor),
            Event::TopologyFile(path) => *path = REDACTED.into(),
            Event::Problem { message, .. } => *message = problems::redacted(message),
            Event::Version { .. }
            | Event::Rocm
            | Event::CudaDriver(_)
            | Event::Network(_)
            | Event::Provider(_)
            | Event::Init(_)
            | Event::Hosts { .. }
            | Event::Channel(_)
            | Event::Gap(_) => {}
        }
    }
    lines
}

fn variable(name: &str, value: &str, redactor: &mut Redactor) -> String {
    match name {
        "NCCL_IB_HCA" => device_list(value, |name| redactor.rdma_device(name)),
        "NCCL_SOCKET_IFNAME" => redactor.interface_list(value),
        "NCCL_HOSTID" => REDACTED.into(),
        _ if OF_KEYWORDS.contains(&name) || value.parse::<i32>().is_ok() => value.into(),
        _ => REDACTED.into(),
    }
}

/// `^=mlx5_0:1,mlx5_3`.
fn device_list(value: &str, mut stand_in: impl FnMut(&str) -> String) -> String {
    let list = value.trim_start_matches(['^', '=']);
    let mut items = Vec::new();
    for item in list.split(',') {
        items.push(match item.split_once(':') {
            Some((name, port)) if port.parse::<u8>().is_ok() => {
                format!("{}:{port}", stand_in(name))
            }
            Some((name, _)) => stand_in(name),
            None => stand_in(item),
        });
    }
    format!("{}{}", &value[..value.len() - list.len()], join(items, ","))
}
