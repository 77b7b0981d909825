//! A variable turns off a link that this machine has. Each is judged by what the library would do
//! with it and without it, so one that changes nothing here is no fault.

use super::{Job, Setting, Severity, Tally, p2p_route, small_bar};
use crate::analysis::nccl::{Carrier, Outlook, integer};
use crate::model::{View, join};

const OF_P2P: [&str; 2] = ["NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL"];
const OF_NETWORK: [&str; 3] = ["NCCL_IB_DISABLE", "NCCL_NET", "NCCL_NET_GDR_LEVEL"];

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let view = job.network_view();
    let bare = OF_P2P.into_iter().chain(OF_NETWORK).fold(view.clone(), View::without_variable);
    let without = job.outlook(&bare);
    if without.peers.is_empty() && without.nics.is_empty() && job.nodes < 2 {
        return;
    }
    // Each is tried alone, so that of two with the same effect both are named.
    let with = |setting: &Setting<'_>| {
        job.outlook(&bare.clone().with_variable(setting.name, setting.value))
    };
    for setting in OF_P2P.iter().filter_map(|name| Setting::of(&view, name)) {
        judge_p2p(job, tally, &setting, &without, &with(&setting));
    }
    for setting in OF_NETWORK.iter().filter_map(|name| Setting::of(&view, name)) {
        judge_network(job, tally, &setting, &without, &with(&setting));
    }
    if let Some(setting) = Setting::of(&view, "NCCL_SHM_DISABLE")
        && integer(setting.value) == Some(1)
        && job.outlook(&view).peers.iter().any(|peers| peers.carrier == Some(Carrier::HostMemory))
    {
        let message = format!("{setting} sends traffic between GPUs with no P2P over the network");
        job.find(tally, Severity::Warning, message, &setting.removal());
    }
    job.pass_variables(tally);
}

fn judge_p2p(
    job: &Job<'_>,
    tally: &mut Tally,
    setting: &Setting<'_>,
    without: &Outlook<'_>,
    with: &Outlook<'_>,
) {
    let mut lost = Vec::new();
    for (before, after) in without.peers.iter().zip(&with.peers) {
        if after.carrier == Some(Carrier::HostMemory) && before.carrier != after.carrier {
            lost.push(before);
        }
    }
    let loses_fabric = lost.iter().any(|peers| peers.carrier == Some(Carrier::Fabric));
    let loses_pcie = lost.iter().any(|peers| {
        peers.carrier == Some(Carrier::Pcie)
            && [peers.from, peers.to].into_iter().all(|gpu| {
                p2p_route::offers_pcie_p2p(gpu) && small_bar::hidden_memory(job, gpu).is_none()
            })
    });
    let mut fix = setting.removal();
    let (severity, effect) = if loses_fabric {
        let fabric = if without.is_rccl { "xGMI" } else { "NVLink" };
        (Severity::Warning, format!("turns off {fabric}, so the GPUs talk through host memory"))
    } else if loses_pcie && p2p_route::is_obstructed(job, without) {
        // It is the remedy that `p2p-route` and `check` give.
        return;
    } else if loses_pcie {
        fix = fix.remark("if the job then hangs, run `gputopo check` as root");
        (Severity::Warning, "turns off P2P over PCIe, so the GPUs talk through host memory".into())
    } else if setting.name == OF_P2P[0]
        && integer(setting.value) == Some(1)
        && !with.peers.is_empty()
    {
        (Severity::Info, "turns off P2P, which these GPUs are not known to use anyway".into())
    } else {
        return;
    };
    job.find(tally, severity, format!("{setting} {effect}"), &fix);
}

fn judge_network(
    job: &Job<'_>,
    tally: &mut Tally,
    setting: &Setting<'_>,
    without: &Outlook<'_>,
    with: &Outlook<'_>,
) {
    let library = with.library();
    let shows_nics = job.surroundings.devices.is_some();
    if setting.name == "NCCL_NET" && shows_nics && job.outlook(job.view).lacks_named_network {
        let message =
            format!("{setting} allows only RDMA, and {library} has no NIC for it, so it fails");
        return job.find(tally, Severity::Error, message, &setting.removal());
    }
    let lost_gdr = Vec::from_iter(without.gdr_gpus.difference(&with.gdr_gpus));
    let effect = if with.nics.is_empty() && !without.nics.is_empty() {
        format!("turns off RDMA, so {library} uses sockets between nodes")
    } else if with.nics.len() == without.nics.len() && !lost_gdr.is_empty() {
        format!("turns off GPUDirect RDMA for {}", join(lost_gdr, ", "))
    } else {
        return;
    };
    job.find_across_nodes(
        tally,
        Severity::Warning,
        format!("{setting} {effect}"),
        &setting.removal(),
    );
}
