//! Which process uses which GPU: KFD's `proc` folder, DRM clients and open NVIDIA files.

use std::collections::{BTreeMap, BTreeSet};

use super::{Settings, is_asleep, kfd};
use crate::model::{
    Basis, Bytes, Gpu, GpuLabel, GpuUser, KfdGpuId, Percent, Pid, ProcessEvidence, Processes,
    Topology, Unknown, Warning,
};
use crate::parse::{self, fdinfo};
use crate::source::{Dir, Reader};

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
    fn add(&mut self, gpu: Gpu<'_>, pid: Pid, evidence: ProcessEvidence, memory: Option<Bytes>) {
        let user = GpuUser {
            gpu: gpu.label(),
            address: gpu.address(),
            pid,
            name: None,
            memory,
            share: None,
            memory_busy: None,
            evidence,
            basis: Basis::Observed,
        };
        let known =
            self.0.entry((gpu.label(), pid)).or_insert(GpuUser { memory: None, ..user.clone() });
        if evidence < known.evidence {
            *known = user;
        } else if evidence == known.evidence
            && let Some(more) = memory
        {
            let before = known.memory.map_or(0, Bytes::get);
            known.memory = Some(Bytes(before.saturating_add(more.get())));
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

    if settings.poll || !reader.is_live() {
        add_shares(&mut users, reader, settings, &kfd, topology);
    }

    let mut pids: BTreeSet<Pid> = match reader.is_live() {
        true => reader.processes_holding(is_gpu_file).into_iter().collect(),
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
        let is_user = topology.gpus().any(|gpu| users.0.contains_key(&(gpu.label(), pid)));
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
    for (applies, reason) in gaps {
        if applies {
            warnings
                .push(Warning::incomplete(format_args!("the list may be incomplete: {reason}")));
        }
    }
    for user in users.0.values_mut() {
        user.name = names.get(&user.pid).and_then(|name| name.as_deref().map(String::from));
    }
    Some(Processes {
        users: users.0.into_values().collect(),
        complete: warnings.is_empty(),
        warnings,
    })
}

/// A process has files for every GPU that it may use; it uses those with memory or a queue.
/// Returns whether all could be read.
fn add_kfd_users(users: &mut Users, kfd: &Dir<'_>, topology: &Topology) -> bool {
    let mut gpus = BTreeMap::new();
    for gpu in topology.gpus() {
        gpus.extend(
            gpu.partitions().iter().filter_map(|partition| Some((partition.kfd_gpu_id?, gpu))),
        );
    }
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
        let mut ids = queued.clone();
        ids.extend(with_file.unwrap_or_default().into_iter().map(|(id, _)| id));
        for id in ids {
            let Some(&gpu) = gpus.get(&id) else { continue };
            let memory = dir.value::<Bytes>(&format!("vram_{id}"));
            all_read &= memory != Err(Unknown::Denied);
            if queued.contains(&id) || memory.is_ok_and(|memory| memory.0 > 0) {
                users.add(gpu, pid, ProcessEvidence::Kfd, memory.ok());
            }
        }
    }
    all_read
}

/// `cu_occupancy` counts a process's waves in the GPU's registers, and only gfx9 has it.
fn add_shares(
    users: &mut Users,
    reader: &Reader<'_>,
    settings: Settings,
    kfd: &Dir<'_>,
    topology: &Topology,
) {
    for user in users.0.values_mut() {
        let Some(gpu) = topology.labelled(user.gpu) else { continue };
        let Some(device) = gpu.sysfs_path().map(|path| reader.dir(path)) else { continue };
        let process = settings.gate(&kfd.dir(&user.pid.to_string()), is_asleep(&device).ok());
        user.share = share(gpu, &process);
    }
}

fn share(gpu: Gpu<'_>, process: &Dir<'_>) -> Option<Percent> {
    let (mut occupied, mut all) = (None, 0u32);
    for partition in gpu.partitions() {
        let units = partition.compute_units?;
        all = all.checked_add(units)?;
        let id = partition.kfd_gpu_id?;
        match process.parse(&format!("stats_{id}/cu_occupancy"), parse::integer::<u32>) {
            Ok(count) => occupied = Some(occupied.unwrap_or(0) + count.min(units)),
            // A process has no files for a partition that its cgroup bars.
            Err(Unknown::Absent) => {}
            Err(_) => return None,
        }
    }
    Percent::of(occupied?, all)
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
            topology.gpus().find(|gpu| gpu.device_nodes().any(|node| node.path() == *path));
        let info = dir
            .unless(!path.starts_with("/dev/dri/"), Unknown::Absent)
            .parse(&format!("fdinfo/{fd}"), |text| Ok(fdinfo::drm_client(text)));
        let client = info.ok().filter(|client| client.address.is_some() || client.id.is_some());
        let by_address = client.as_ref().and_then(|client| topology.gpu(client.address?));
        let Some(gpu) = by_address.or(by_path) else { continue };
        match client {
            Some(client) if clients.insert((gpu.label(), client.id)) => {
                users.add(gpu, pid, ProcessEvidence::Drm, client.vram)
            }
            Some(_) => {}
            None => users.add(gpu, pid, ProcessEvidence::OpenFile, None),
        }
    }
}
