//! Which process uses which GPU: KFD's `proc` folder, DRM clients and open NVIDIA files.

use std::collections::{BTreeMap, BTreeSet};

use super::{Settings, kfd};
use crate::model::{
    Basis, Bytes, Evidence, GpuLabel, GpuRecord, GpuUser, KfdGpuId, Pid, Processes, Topology,
    Unknown, Warning,
};
use crate::parse::{self, fdinfo};
use crate::source::{Dir, Reader, live};

/// Processes exit, and belong to others.
const ORDINARY: &[Unknown] = &[Unknown::Denied, Unknown::Unreadable];
/// The kernel gives its first PID namespace this fixed inode.
const HOST_PID_NAMESPACE: &str = "pid:[4026531836]";

fn is_gpu_file(path: &str) -> bool {
    let numbered =
        |prefix| path.strip_prefix(prefix).is_some_and(|minor| minor.parse::<u32>().is_ok());
    path == "/dev/kfd"
        || ["/dev/nvidia", "/dev/dri/card", "/dev/dri/renderD"].into_iter().any(numbered)
}

#[derive(Default)]
struct Users(BTreeMap<(GpuLabel, Pid), GpuUser>);

impl Users {
    /// Memory adds up within one kind of evidence. Across kinds it is the same memory.
    fn add(&mut self, gpu: &GpuRecord, pid: Pid, evidence: Evidence, memory: Option<Bytes>) {
        let user = GpuUser {
            gpu: gpu.label,
            address: gpu.address,
            pid,
            name: None,
            memory,
            evidence,
            basis: Basis::Observed,
        };
        match self.0.get_mut(&(gpu.label, pid)) {
            Some(known) if known.evidence == evidence => {
                known.memory = known
                    .memory
                    .zip(memory)
                    .map(|(a, b)| Bytes(a.0.saturating_add(b.0)))
                    .or(known.memory)
                    .or(memory);
            }
            Some(known) if known.evidence < evidence => {}
            _ => drop(self.0.insert((gpu.label, pid), user)),
        }
    }
}

/// `None` where the source says nothing of processes.
pub(crate) fn read(
    reader: &Reader<'_>,
    settings: Settings,
    topology: &Topology,
) -> Option<Processes> {
    let proc = reader.dir("/proc").expecting(ORDINARY);
    let mut users = Users::default();
    let kfd = kfd::root(reader).expecting(ORDINARY).dir("proc");
    let mut denied = !add_kfd_users(&mut users, &kfd, topology);

    let mut pids: BTreeSet<Pid> = match reader.is_live() {
        true => live::processes_holding(is_gpu_file).into_iter().collect(),
        false => proc.numbered("").into_iter().flatten().map(|(pid, _)| pid).collect(),
    };
    pids.extend(users.0.keys().map(|(_, pid)| *pid));
    let mut names = BTreeMap::new();
    let mut has_open_files = settings.whole_machine;
    for pid in pids {
        let dir = proc.dir(&pid.to_string());
        let files = dir.dir("fd").links_to(is_gpu_file);
        denied |= files == Err(Unknown::Denied);
        has_open_files |= files != Err(Unknown::Absent);
        add_holder(&mut users, pid, &dir, files.as_deref().unwrap_or_default(), topology);
        // KFD's pid is the host's. Here it can be another process, which then holds no GPU file.
        let is_user = topology.0.gpus.iter().any(|gpu| users.0.contains_key(&(gpu.label, pid)));
        if is_user && !files.is_ok_and(|files| files.is_empty()) {
            names.insert(pid, dir.parse("comm", parse::word).ok());
        }
    }
    if !has_open_files && !kfd.exists() {
        return None;
    }

    let contained =
        proc.dir("self/ns").link("pid").is_ok_and(|namespace| namespace != HOST_PID_NAMESPACE);
    let gaps = [
        (denied, "other users' processes cannot be read without root"),
        (!has_open_files, "the snapshot has only KFD's processes"),
        (contained, "processes outside this container are not in view"),
        (settings.whole_machine && !proc.has("1"), "/proc hides other users' processes"),
    ];
    let mut warnings = reader.take_warnings();
    let gaps = gaps.into_iter().filter(|gap| gap.0);
    warnings.extend(gaps.map(|(_, reason)| {
        Warning::incomplete(format_args!("the list may be incomplete: {reason}"))
    }));
    let named = |user: GpuUser| GpuUser {
        name: names.get(&user.pid).cloned().flatten().map(|name| name.to_string()),
        ..user
    };
    Some(Processes {
        users: users.0.into_values().map(named).collect(),
        complete: warnings.is_empty(),
        warnings,
    })
}

/// A process has files for every GPU that it may use; it uses those with memory or a queue.
/// Returns whether all could be read.
fn add_kfd_users(users: &mut Users, kfd: &Dir<'_>, topology: &Topology) -> bool {
    let gpus: BTreeMap<KfdGpuId, &GpuRecord> = topology
        .0
        .gpus
        .iter()
        .flat_map(|gpu| gpu.partitions.iter().filter_map(move |p| Some((p.kfd_gpu_id?, gpu))))
        .collect();
    let listed = kfd.numbered::<Pid>("");
    let mut all_read = listed != Err(Unknown::Denied);
    for (pid, name) in listed.unwrap_or_default() {
        let dir = kfd.dir(&name);
        let queues = dir.dir("queues");
        let queue_owner = |(_, name): (u32, String)| queues.dir(&name).value("gpuid").ok();
        let queued: BTreeSet<KfdGpuId> =
            queues.numbered("").into_iter().flatten().filter_map(queue_owner).collect();
        let with_file = dir.numbered::<KfdGpuId>("vram_");
        all_read &= with_file != Err(Unknown::Denied);
        let ids: BTreeSet<_> = with_file
            .into_iter()
            .flatten()
            .map(|(id, _)| id)
            .chain(queued.iter().copied())
            .collect();
        for (id, gpu) in ids.into_iter().filter_map(|id| Some((id, gpus.get(&id)?))) {
            let memory = dir.value::<Bytes>(&format!("vram_{id}"));
            all_read &= memory != Err(Unknown::Denied);
            if queued.contains(&id) || memory.is_ok_and(|memory| memory.0 > 0) {
                users.add(gpu, pid, Evidence::Kfd, memory.ok());
            }
        }
    }
    all_read
}

fn add_holder(
    users: &mut Users,
    pid: Pid,
    dir: &Dir<'_>,
    files: &[(String, String)],
    topology: &Topology,
) {
    let mut clients = BTreeSet::new();
    for (fd, path) in files.iter().filter(|(fd, _)| fd.parse::<u32>().is_ok()) {
        let by_path =
            topology.0.gpus.iter().find(|gpu| gpu.device_nodes.iter().any(|node| &**node == path));
        let info = dir
            .unless(!path.starts_with("/dev/dri/"), Unknown::Absent)
            .parse(&format!("fdinfo/{fd}"), |text| Ok(fdinfo::drm_client(text)));
        let client = info.ok().filter(|client| client.address.is_some() || client.id.is_some());
        let by_address =
            client.as_ref().and_then(|client| topology.gpu(client.address?)).map(|gpu| gpu.record);
        let Some(gpu) = by_address.or(by_path) else { continue };
        match client {
            Some(client) if clients.insert((gpu.label, client.id)) => {
                users.add(gpu, pid, Evidence::Drm, client.vram)
            }
            Some(_) => {}
            None => users.add(gpu, pid, Evidence::OpenFile, None),
        }
    }
}
