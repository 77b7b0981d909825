//! Saved `nvidia-smi` output.

use std::collections::BTreeSet;

use super::parse::{
    Condition, NvlinkGpu, Output, P2p, Query, QueryClock, QueryGpu, SmiIndex, SmiProcess, Topo,
};
use crate::catalog;
use crate::evidence::{
    Account, Coverage, ExpectedGpus, GpuReport, IfNoGpu, MatrixDevice, MatrixReport, ProcessReport,
    Readings, Scope, ToolIndex,
};
use crate::formats::kernel_log::parse::time::ctime;
use crate::model::{
    Basis, Clock, Fact, GpuRecord, Import, NicKind, NicRecord, PciAddress, PciId, Percent,
    ProcessEvidence, StatedPair, StatedWire, Vendor, VendorId, Warning,
};
use crate::model::{
    FabricRegistration, FarEnd, GpuHealth, Recovery, Sensors, StatedEnd, Text, ThrottleKind,
    ThrottleReason, ToolFailure,
};

const NAME: &str = "the saved nvidia-smi output";

const CUT_OFF: &str = "it is cut off or elided";

pub(crate) fn account(output: &Output) -> Account {
    let mut timestamp = None;
    let account = match output {
        Output::Query(query) => {
            timestamp.clone_from(&query.timestamp);
            of_query(query)
        }
        Output::Topo(topo) => of_topo(topo),
        Output::Nvlink(gpus) => of_nvlink(gpus),
        Output::Pmon(rows) => of_pmon(rows),
        Output::P2p(table) => of_p2p(table),
        Output::Failures(failures) => of_failures(failures),
    };
    Account {
        import: Some(Import { kind: output.kind(), timestamp }),
        scope: Scope::Driver,
        ..account
    }
}

fn numbered(index: SmiIndex) -> GpuReport {
    GpuReport {
        index: Some(ToolIndex(index.0)),
        ..GpuReport::new(GpuRecord::new(Vendor::Nvidia, None))
    }
}

/// A failure says nothing of which GPUs there are, and is a finding even so.
fn of_failures(failures: &[ToolFailure]) -> Account {
    Account {
        tool_failures: failures.into(),
        if_no_gpu: IfNoGpu::Warn(Warning::incomplete("nvidia-smi failed, and so names no GPU")),
        ..Account::new(Basis::Imported, Coverage::Addressed, NAME)
    }
}

/// Why `query` is not all that nvidia-smi printed.
fn shortfall(query: &Query) -> Option<Text> {
    if query.gpus.is_empty() {
        return Some(Text::new(format!("{CUT_OFF} before its first GPU")));
    }
    if let Some((address, lack)) =
        query.gpus.iter().find_map(|(address, gpu)| Some((address, gpu.lack?)))
    {
        return Some(Text::new(format!("{CUT_OFF}: {address} lacks {lack}")));
    }
    let (shown, attached) = (query.gpus.len(), query.attached?);
    (shown < attached && !query.is_selection)
        .then(|| Text::new(format!("it shows {shown} of its {attached} attached GPUs")))
}

fn of_query(query: &Query) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, NAME);
    account.time = query.timestamp.as_deref().and_then(ctime);
    account.is_own_run = query.is_own_run;
    account.host.nvidia_driver = Fact::imported(query.driver.clone());
    account.gpus =
        query.gpus.iter().map(|(address, gpu)| queried_gpu(Some(*address), gpu)).collect();
    if !query.lost.is_empty() {
        account.unresponsive.clone_from(&query.lost);
        account.gpus.extend(
            query
                .lost
                .iter()
                .map(|address| GpuReport::new(GpuRecord::new(Vendor::Nvidia, Some(*address)))),
        );
        return account;
    }
    account.partial = shortfall(query);
    if query.gpus.is_empty() {
        return account;
    }
    account.expected_gpus = Some(ExpectedGpus {
        shortfall: "saved nvidia-smi -q output covers",
        gpu_count: query.attached,
        shows_first_gpus: query.elided,
        only_names_them: false,
        is_of_query: true,
    });
    account
}

pub(crate) fn queried_gpu(address: Option<PciAddress>, gpu: &QueryGpu) -> GpuReport {
    let id = gpu.device_id.map(|device| PciId { vendor: VendorId::NVIDIA, device });
    let name = gpu.model.as_deref();
    let is_module =
        catalog::board_nvlinks(id, name).is_some() || name.is_some_and(|name| name.contains("SXM"));
    let record = GpuRecord {
        serial: Fact::imported(gpu.identity.serial.clone()),
        part_number: Fact::imported(gpu.identity.part_number.clone()),
        module_id: Fact::imported(gpu.identity.module_id.filter(|_| is_module)),
        rack_place: Fact::imported(gpu.identity.rack_place()),
        pod: Fact::imported(gpu.identity.pod()),
        device_id: Fact::imported(gpu.device_id),
        model: Fact::imported(gpu.model.clone()),
        uuid: Fact::imported(gpu.uuid),
        memory: Fact::imported(gpu.memory_bytes),
        minor: Fact::imported(gpu.minor),
        slot_link: Fact::imported(gpu.condition.link.known()),
        vbios: Fact::imported(gpu.condition.vbios.clone()),
        mig_mode: Fact::imported(gpu.condition.mig_enabled),
        has_mig_devices: Fact::imported(gpu.condition.mig_devices.map(|count| count > 0)),
        ..GpuRecord::new(Vendor::Nvidia, address)
    };
    let readings = Readings {
        pstate: gpu.pstate.as_deref().map(String::from),
        graphics: clock(&gpu.graphics),
        memory: clock(&gpu.memory),
        power: gpu.power_mw,
        power_cap: gpu.power_cap_mw,
        busy: gpu.condition.busy_percent.map(Percent),
        fan_speed: None,
        memory_busy: gpu.memory_busy,
        memory_used: gpu.memory_used,
        memory_reserved: gpu.memory_reserved,
        fan: gpu.fan,
        power_cap_min: gpu.power_cap_min,
        power_cap_max: gpu.power_cap_max,
        power_cap_default: gpu.power_cap_default,
        compute_mode: gpu.compute_mode,
        temperature: gpu.temperature_millicelsius,
        throttle: gpu
            .throttle
            .as_ref()
            .map(|reasons| reasons.iter().map(throttle_reason).collect()),
    };
    let processes = gpu.processes.as_ref().map(|listed| listed.iter().map(process).collect());
    let mut health = GpuHealth {
        throttle: readings.throttle.clone(),
        power_limit: gpu.power_cap_mw,
        // Only output that asked for its sensors can show that a GPU answers again.
        sensors: (gpu.condition.failed_reading.clone().map(Sensors::Failed))
            .or(gpu.temperature_millicelsius.map(|_| Sensors::Answering)),
        ..health(&gpu.condition)
    };
    if gpu.lack.is_some() {
        keep_only_faults(&mut health);
    }
    GpuReport {
        readings: Some(readings),
        health: Some(health),
        processes,
        ..GpuReport::new(record)
    }
}

/// By the words of the name, so that a later driver's reasons are placed too.
fn throttle_reason(name: &Text) -> ThrottleReason {
    let words = name.to_ascii_lowercase();
    let kind = if words.contains("thermal") {
        ThrottleKind::Thermal
    } else if words.contains("slowdown") || words.contains("brake") {
        ThrottleKind::Hardware
    } else if words.contains("power cap") {
        ThrottleKind::PowerLimit
    } else {
        ThrottleKind::Other
    };
    ThrottleReason::new(kind, &**name)
}

/// Where a GPU's lines are missing, a fault among the rest is still one. A clean half proves nothing.
fn keep_only_faults(health: &mut GpuHealth) {
    health.uncorrectable_errors.take_if(|count| *count == 0);
    health.failed_repairs.take_if(|repairs| repairs.is_empty());
    health.pending_repairs.take_if(|repairs| repairs.is_empty());
    health.recovery.take_if(|recovery| *recovery == Recovery::NotNeeded);
    // An empty list comes only from a whole section.
    health
        .throttle
        .take_if(|reasons| !reasons.is_empty() && !reasons.iter().any(ThrottleReason::is_fault));
    health.sensors.take_if(|sensors| *sensors == Sensors::Answering);
    health.fabric.take_if(|fabric| fabric.is_sound());
}

fn health(condition: &Condition) -> GpuHealth {
    // The names of those that are set; unknown if the output has none of the flags.
    let named = |flags: &[(Option<bool>, &'static str)]| {
        let set = flags.iter().filter(|(flag, _)| *flag == Some(true)).map(|(_, name)| *name);
        flags.iter().any(|(flag, _)| flag.is_some()).then(|| set.collect())
    };
    let failed = [
        (condition.remap_failed, "a row that could not be remapped"),
        (condition.sram_worn_out, "SRAM errors past the threshold"),
        (condition.unrepairable, "unrepairable memory"),
    ];
    let pending = [
        (condition.remap_pending, "a row remapping"),
        (condition.retirement_pending, "a page retirement"),
        (condition.repair_pending, "a channel or TPC repair"),
    ];
    let unstated = failed.iter().chain(&pending).filter(|(flag, _)| flag.is_none());
    GpuHealth {
        uncorrectable_errors: condition
            .uncorrectable_errors
            .filter(|count| *count > 0 || !condition.may_hide_errors()),
        correctable_errors: condition.correctable_errors,
        counts_only_a_part: condition.counts_only_a_part(),
        failed_repairs: named(&failed),
        pending_repairs: named(&pending),
        unstated_repairs: unstated.map(|(_, name)| *name).collect(),
        retired_pages: condition.retired_pages,
        remapped_rows: condition.remapped_rows,
        recovery: condition.recovery_action.clone().map(|action| {
            if action.is_empty() { Recovery::NotNeeded } else { Recovery::Needed(action) }
        }),
        fabric: condition.fabric_state.clone().map(|state| FabricRegistration {
            state,
            status: condition.fabric_status.clone(),
            summary: condition.fabric_summary.clone(),
            faults: condition.fabric_faults.clone(),
            impairments: condition.fabric_impairments.clone(),
        }),
        slot: condition.link.known().zip(condition.max_link.known()),
        has_ecc_on: condition.ecc_enabled,
        busy_percent: condition.busy_percent,
        ..GpuHealth::default()
    }
}

fn of_p2p(table: &P2p) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::AllNumbered, NAME);
    let size = table.cells.len();
    account.gpus = (0..size).map(|position| numbered(SmiIndex(position as u16))).collect();
    let row = |row: &Vec<Option<bool>>| {
        row.iter().map(|p2p| StatedPair { p2p: *p2p, ..StatedPair::default() }).collect()
    };
    account.matrix = Some(MatrixReport {
        devices: (0..size).map(MatrixDevice::Gpu).collect(),
        cells: table.cells.iter().map(row).collect(),
    });
    account
}

/// Where the far ends are as many as the GPUs, and none is its own, they are those GPUs: nvidia-smi
/// numbers them in address order.
fn addresses_by_remotes(gpus: &[NvlinkGpu]) -> Option<Vec<PciAddress>> {
    let remotes: Option<BTreeSet<_>> =
        gpus.iter().flat_map(|gpu| &gpu.remotes).map(|remote| remote.address).collect();
    let addresses = Vec::from_iter(remotes?);
    let leads_to = |from: usize, to: usize| {
        gpus[from].remotes.iter().any(|remote| remote.address == Some(addresses[to]))
    };
    let all = 0..gpus.len();
    let fits = addresses.len() == gpus.len()
        && all
            .clone()
            .all(|a| !leads_to(a, a) && all.clone().all(|b| leads_to(a, b) == leads_to(b, a)));
    fits.then_some(addresses)
}

fn clock(clock: &QueryClock) -> Clock {
    let has_levels = !clock.supported_mhz.is_empty();
    Clock {
        current: clock.current_mhz,
        max: clock.max_mhz.filter(|max| max.get() > 0),
        default: clock.default_mhz,
        application: clock.application_mhz,
        supported: has_levels.then(|| clock.supported_mhz.clone()),
        supported_complete: has_levels.then_some(!clock.supported_elided),
    }
}

fn process(process: &SmiProcess) -> ProcessReport {
    ProcessReport {
        name: process.name.clone(),
        memory: process.memory_bytes,
        share: process.load.share,
        memory_busy: process.load.memory_busy,
        ..ProcessReport::new(process.pid, ProcessEvidence::NvidiaSmi)
    }
}

fn of_topo(topo: &Topo) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::AllNumbered, NAME);
    let mut devices = Vec::new();
    let mut nics = Vec::new();
    for (position, label) in topo.matrix.labels.iter().enumerate() {
        if position >= topo.gpu_count {
            nics.push(NicRecord {
                basis: Basis::Imported,
                ..NicRecord::new(label.clone(), None, NicKind::Rdma)
            });
            devices.push(MatrixDevice::Nic(label.clone()));
            continue;
        }
        let mut report = numbered(SmiIndex(position as u16));
        if let Some(affinity) = topo.affinities.get(position) {
            report.record.numa_node = Fact::imported(affinity.numa_node);
            report.record.memory_node = Fact::imported(affinity.memory_node);
            report.record.cpus = Fact::imported(affinity.cpus.clone());
        }
        account.gpus.push(report);
        devices.push(MatrixDevice::Gpu(position));
    }
    let mut cells = Vec::new();
    for row in &topo.matrix.cells {
        cells.push(
            row.iter()
                .map(|cell| StatedPair {
                    pci: cell.pci,
                    nvlinks: cell.nvlinks,
                    ..StatedPair::default()
                })
                .collect(),
        );
    }
    account.nics = Some(nics.into_iter().map(Into::into).collect());
    account.matrix = Some(MatrixReport { devices, cells });
    if topo.partial {
        account.partial = Some(Text::new("its matrix is cut off, elided or wrapped"));
        account.warnings.push(Warning::incomplete("the saved nvidia-smi topo matrix is cut off"));
    }
    account
}

/// With no other GPU to compare it with, the board tells how many links there should be.
fn lacks_board_links(gpu: &NvlinkGpu) -> bool {
    let listed = gpu.links.as_ref().map_or(gpu.counted_links, Vec::len);
    let board = catalog::board_nvlinks(None, Some(&gpu.model));
    listed > 0 && !gpu.is_one_links_counters() && board.is_some_and(|board| listed < board as usize)
}

/// A card without a bridge lists no link, but the GPUs of one board all do.
fn omits_links(gpu: &NvlinkGpu, all: &[NvlinkGpu]) -> bool {
    let is_silent = |gpu: &NvlinkGpu| {
        gpu.links.is_none()
            && gpu.counted_links == 0
            && gpu.remotes.is_empty()
            && !gpu.is_unsupported
    };
    catalog::board_nvlinks(None, Some(&gpu.model)).is_some()
        && all.iter().filter(|other| other.index == gpu.index).all(is_silent)
        && all.iter().any(|peer| {
            peer.model == gpu.model && peer.links.iter().flatten().any(|link| link.active)
        })
}

fn of_nvlink(gpus: &[NvlinkGpu]) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::SomeNumbered, NAME);
    for gpu in gpus {
        let is_partial = gpu.partial || gpus.len() == 1 && lacks_board_links(gpu);
        if is_partial {
            let reason = format!("{CUT_OFF}: its GPU {} lacks some of its links' lines", gpu.index);
            account.partial.get_or_insert(Text::new(reason));
        }
        let mut report = numbered(gpu.index);
        report.record.model = Fact::imported(Some(gpu.model.clone()));
        report.record.uuid = Fact::imported(gpu.uuid);
        if let Some(links) = &gpu.links {
            let wires =
                links.iter().map(|link| StatedWire { active: link.active, rate: link.mb_s });
            report.record.stated_wires = Some(wires.collect());
        }
        if !gpu.remotes.is_empty() {
            let ends = gpu.remotes.iter().map(|remote| StatedEnd {
                link: Some(remote.link),
                to: remote.address.map_or(FarEnd::Switch, FarEnd::Device),
            });
            report.record.stated_ends = Some(ends.collect());
        }
        // These are judged by their growth, which a sum of some of them would misstate.
        report.health = Some(GpuHealth {
            link_failures: gpu.failures.filter(|_| !is_partial),
            link_retries: gpu.retries.filter(|_| !is_partial),
            omits_links: omits_links(gpu, gpus),
            ..GpuHealth::default()
        });
        report.whole = (gpu.links.is_some() || gpu.counted_links > 0) && !is_partial;
        account.gpus.push(report);
    }
    if let Some(addresses) = addresses_by_remotes(gpus) {
        account.coverage = Coverage::Addressed;
        for (report, address) in account.gpus.iter_mut().zip(addresses) {
            report.record.address = Some(address);
        }
    }
    // A card that takes a bridge may rightly have no counters.
    let may_be_alone = |gpu: &NvlinkGpu| {
        gpu.is_selected
            || !gpu.remotes.is_empty()
            || gpu.is_one_links_counters() && gpus.len() == 1
            || gpu.failures.or(gpu.retries).is_some()
                && catalog::board_nvlinks(None, Some(&gpu.model)).is_none()
    };
    if gpus.iter().any(may_be_alone) {
        return account;
    }
    // `-L` has only headings, and promises no links.
    let is_list = gpus.iter().all(|gpu| gpu.links.is_none() && gpu.counted_links == 0);
    account.expected_gpus = Some(ExpectedGpus {
        only_names_them: is_list,
        is_of_query: false,
        shortfall: "saved nvidia-smi nvlink output gives all links of",
        gpu_count: None,
        shows_first_gpus: false,
    });
    account
}

fn of_pmon(rows: &[(SmiIndex, SmiProcess)]) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Mentioned, NAME);
    for (index, row) in rows {
        account.gpus.push(GpuReport { processes: Some(vec![process(row)]), ..numbered(*index) });
    }
    account
}
