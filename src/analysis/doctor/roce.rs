//! The RoCE ports that a job would send from: their GIDs, and their MTUs.

use std::collections::{BTreeMap, BTreeSet};

use super::fix::shell_word;
use super::{Fix, Job, Setting, Severity, Tally};
use crate::analysis::{hca, nccl};
use crate::model::{
    Enclosure, ErrorKind, GidEntry, GidKind, LinkLayer, Nic, Port, RoceVersion, View, join,
};

const INDEX: &str = "NCCL_IB_GID_INDEX";
const FAMILY: &str = "NCCL_IB_ADDR_FAMILY";
/// The variables that steer the choice of a GID, the strongest first.
const STEERING: [&str; 4] = [INDEX, "NCCL_IB_ADDR_RANGE", FAMILY, "NCCL_IB_ROCE_VERSION_NUM"];

#[derive(Clone, Copy)]
struct RocePort<'t> {
    nic: Nic<'t>,
    port: &'t Port,
}

impl<'t> RocePort<'t> {
    fn all_of(job: &Job<'t>) -> Vec<Self> {
        let view = job.network_view();
        let mut ports = Vec::new();
        for nic in job.outlook(&view).preferred_nics {
            for port in nic.ports().unwrap_or_default() {
                let is_iwarp =
                    port.gids().unwrap_or_default().iter().any(|own| own.gid().is_iwarp());
                if nic.link_layer(Some(port)) == Some(LinkLayer::Ethernet)
                    && !is_iwarp
                    && port.may_be_up()
                    && hca::allows(&view, nic.label(), port.number())
                {
                    ports.push(Self { nic, port });
                }
            }
        }
        ports
    }

    /// As in `NCCL_IB_HCA`.
    fn name(&self) -> String {
        format!("{}:{}", self.nic.label(), self.port.number())
    }

    fn routable(self) -> Option<&'t GidEntry> {
        self.port.gids()?.iter().find(|entry| is_routable(entry))
    }

    fn sends_routably(self, view: &View) -> bool {
        nccl::gid(self.port, view).is_ok_and(is_routable)
    }

    fn interface(self) -> Option<&'t str> {
        self.port.gids()?.first()?.interface()
    }
}

fn is_routable(entry: &GidEntry) -> bool {
    entry.gid().kind() != GidKind::LinkLocal && entry.roce_version() != Some(RoceVersion::V1)
}

fn names(ports: &[RocePort<'_>]) -> String {
    join(ports.iter().map(RocePort::name), ", ")
}

/// NCCL would take an entry that is free, or one that is not routable where the port has one that is.
pub(super) fn gid_index(job: &Job<'_>, tally: &mut Tally) {
    let ports = RocePort::all_of(job);
    let (mut free, mut poor) = (Vec::new(), Vec::new());
    for &own in &ports {
        match nccl::gid(own.port, job.view) {
            // With no GID at all, no index would do.
            _ if own.port.gids().is_some_and(<[_]>::is_empty) => {}
            Ok(entry) if is_routable(entry) || own.routable().is_none() => {}
            Ok(_) => poor.push(own),
            Err(error) if error.kind() == ErrorKind::InvalidArgument => free.push(own),
            Err(_) => tally.skip(own.name(), "what its GID is chosen by is not in view"),
        }
    }
    let (severity, faulty, kind) = match (&free[..], &poor[..]) {
        ([], []) if ports.is_empty() => return,
        ([], []) => return job.pass_variables(tally),
        ([], _) => (Severity::Warning, poor, "a GID that is not routable RoCE v2"),
        _ => (Severity::Error, free, "a GID index that is not in use"),
    };
    let effect = format!("{kind} on {}", names(&faulty));
    let is_mended_by = |view: View| faulty.iter().all(|own| own.sends_routably(&view));
    let is_culprit = |setting: &Setting<'_>| {
        setting.name == INDEX && nccl::integer(setting.value) >= Some(0)
            || is_mended_by(job.view.clone().without_variable(setting.name))
    };
    let mut settings = STEERING.iter().filter_map(|name| Setting::of(job.view, name));
    let (message, fix) = if let Some(setting) = settings.find(is_culprit) {
        let remark = "NCCL finds the index itself from 2.21 on";
        let fix = if setting.name == INDEX {
            setting.removal().remark(remark)
        } else {
            setting.removal()
        };
        (format!("{setting} picks {effect}"), fix)
    } else if is_mended_by(job.view.clone().with_variable(FAMILY, "AF_INET6")) {
        let message =
            format!("NCCL looks for IPv4 addresses and there is only IPv6, so it takes {effect}");
        (message, Fix::export(FAMILY, "AF_INET6"))
    } else if let Some(entry) = faulty[0].routable() {
        (format!("NCCL takes {effect}"), Fix::export(INDEX, entry.index()))
    } else {
        return;
    };
    job.find_across_nodes(tally, severity, message, &fix);
}

/// A port has no address, so it has only link-local GIDs. A container's network hides even those.
pub(super) fn routable_gid(job: &Job<'_>, tally: &mut Tally) {
    // To name a link-local entry is how a flat network with no addresses is used.
    let has_index = job.view.variable(INDEX).and_then(nccl::integer) >= Some(0);
    let (mut sound, mut bare) = (Vec::new(), Vec::new());
    for own in RocePort::all_of(job) {
        if own.port.gids().is_none() {
            tally.skip(own.name(), "its GIDs are not in view");
        } else if own.routable().is_some() || has_index && nccl::gid(own.port, job.view).is_ok() {
            tally.pass();
            sound.push(own);
        } else {
            bare.push(own);
        }
    }
    let Some(first) = bare.first() else { return };
    let interface = first.interface().map_or("INTERFACE".into(), shell_word);
    let mut fix = Fix::on_host(job, format!("sudo ip address add ADDRESS/PREFIX dev {interface}"));
    if !sound.is_empty() {
        fix =
            Fix::export("NCCL_IB_HCA", format!("={}", join(sound.iter().map(RocePort::name), ",")))
                .remark("or give each such port's interface an address");
    } else if bare.iter().all(|own| own.port.gids().is_some_and(<[_]>::is_empty)) {
        fix = fix.run_flags("--network host").under(Enclosure::Kubernetes, "hostNetwork: true");
    }
    let message = format!(
        "there is no routable RoCE v2 GID on {}, so other nodes may be out of reach",
        names(&bare)
    );
    job.find_across_nodes(tally, Severity::Warning, message, &fix);
}

/// A connection takes the lesser MTU of its two ends.
pub(super) fn mtu(job: &Job<'_>, tally: &mut Tally) {
    /// Room for RoCE's headers, so that 4,096 bytes come to the usual 4,200.
    const HEADROOM: u64 = 104;
    let ports = RocePort::all_of(job);
    if ports.len() < 2 {
        return;
    }
    let mut by_mtu = BTreeMap::<u64, Vec<_>>::new();
    for own in ports {
        match own.port.mtu() {
            Some(mtu) => by_mtu.entry(mtu.get()).or_default().push(own),
            None => tally.skip(own.name(), "its MTU is not in view"),
        }
    }
    let Some((largest, _)) = by_mtu.pop_last() else { return };
    if by_mtu.is_empty() {
        return tally.pass();
    }
    let lesser = by_mtu.iter().map(|(mtu, ports)| format!("{mtu} bytes on {}", names(ports)));
    let message =
        format!("the RoCE MTU is {}, and {largest} on the other ports", join(lesser, ", "));
    let interfaces: BTreeSet<_> =
        by_mtu.values().flatten().filter_map(|own| own.interface()).collect();
    let raise =
        |name| format!("sudo ip link set dev {} mtu {}", shell_word(name), largest + HEADROOM);
    let line = match interfaces.len() {
        0 => raise("INTERFACE"),
        _ => join(interfaces.into_iter().map(raise), " && "),
    };
    let fix = Fix::on_host(job, line).remark("the switches must allow it too");
    job.find_across_nodes(tally, Severity::Warning, message, &fix);
}
