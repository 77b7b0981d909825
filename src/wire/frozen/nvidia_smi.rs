//! The records of nvidia-smi's output, from `sections.imports.outputs`.

use serde::{Deserialize, Serialize};

use crate::evidence::Account;
use crate::formats::nvidia_smi::parse::{self, SmiIndex, nvlink, topo};
use crate::formats::nvidia_smi::{collect, without_pmon};
use crate::formats::{Format, Saved, Spot};
use crate::model::{
    Bytes, CpuSet, DeviceId, DeviceMinor, Error, ImportKind, Input, Lanes, MegabytesPerSecond,
    Megahertz, MegatransfersPerSecond, Millicelsius, Milliwatts, NumaId, ParseError, PciAddress,
    PciClass, PcieLink, Pid, Text, Uuid, Warning,
};
use crate::redact::Redactor;
use crate::wire::later::Losses;

/// A capture of such a capture keeps the records as a listing, after this line.
pub(super) const HEADER: &str = "gputopo nvidia-smi 1\n";

/// Adds the records of a manifest. One that is not known costs only itself.
pub(crate) fn add_outputs(saved: &mut Saved, stored: &[serde_json::Value], losses: &mut Losses) {
    let mut outputs = Vec::new();
    for value in stored {
        match Output::deserialize(value) {
            Ok(output) => outputs.push(output),
            Err(_) => {
                let kind = value.as_object().and_then(|object| object.keys().next());
                losses.note(format!("the saved output \"{:.40}\"", kind.map_or("", |kind| kind)));
            }
        }
    }
    let text = store(&outputs);
    // Those releases kept no list of inputs.
    for account in accounts(outputs) {
        if let (Some(import), Some(reason)) = (account.import, account.partial) {
            let mut input = Input::read(import.kind);
            input.mark_partial(&reason);
            saved.inputs.push(input);
        }
    }
    saved.add_or_leave_out(&Records, &text);
}

#[derive(Debug)]
pub(super) struct Records;

impl Format for Records {
    fn kind(&self) -> ImportKind {
        ImportKind::Query
    }

    fn spots(&self) -> &'static [Spot] {
        &[]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        load(text).map(accounts).map_err(Error::damaged)
    }

    fn cut(&self, text: &str, processes: bool) -> String {
        let mut outputs = load(text).unwrap_or_default();
        outputs.retain(|output| processes || !matches!(output, Output::Pmon(_)));
        for output in &mut outputs {
            if let Output::Query(query) = output {
                query
                    .gpus
                    .iter_mut()
                    .for_each(|(_, gpu)| _ = gpu.processes.take_if(|_| !processes));
            }
        }
        store(&outputs)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        let mut outputs = load(text).unwrap_or_default();
        for output in &mut outputs {
            output.redact(redactor);
        }
        store(&outputs)
    }

    fn warning_without_processes(&self, text: &str) -> Option<Warning> {
        load(text).ok()?.iter().any(|output| matches!(output, Output::Pmon(_))).then(without_pmon)
    }
}

fn load(text: &str) -> Result<Vec<Output>, ParseError> {
    serde_json::from_str(text.strip_prefix(HEADER).unwrap_or(text)).map_err(ParseError::new)
}

fn store(outputs: &[Output]) -> String {
    HEADER.to_owned() + &serde_json::to_string(outputs).unwrap_or_default()
}

fn accounts(outputs: Vec<Output>) -> Vec<Account> {
    outputs.into_iter().map(|output| collect::account(&output.into())).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Output {
    Topo(Topo),
    Nvlink(Vec<NvlinkGpu>),
    Query(Query),
    P2p(P2p),
    Pmon(Vec<(SmiIndex, Process)>),
}

impl From<Output> for parse::Output {
    fn from(output: Output) -> Self {
        match output {
            Output::Topo(topo) => Self::Topo(topo.into()),
            Output::Nvlink(gpus) => Self::Nvlink(each(gpus)),
            Output::Query(query) => Self::Query(query.into()),
            Output::P2p(table) => Self::P2p(table.into()),
            Output::Pmon(rows) => Self::Pmon(each_keyed(rows)),
        }
    }
}

impl Output {
    fn redact(&mut self, redactor: &mut Redactor) {
        let (mut uuids, mut processes) = (Vec::new(), Vec::new());
        match self {
            Self::Topo(topo) => {
                let nics = topo.matrix.labels.iter_mut().skip(topo.gpu_count);
                for label in nics.filter(|label| !parse::is_numbered_column(label)) {
                    *label = Text::new(redactor.rdma_device(label));
                }
            }
            Self::Nvlink(gpus) => uuids.extend(gpus.iter_mut().map(|gpu| &mut gpu.uuid)),
            Self::Query(query) => {
                for (_, gpu) in &mut query.gpus {
                    uuids.push(&mut gpu.uuid);
                    processes.extend(gpu.processes.iter_mut().flatten());
                }
            }
            Self::P2p(_) => {}
            Self::Pmon(rows) => processes.extend(rows.iter_mut().map(|(_, process)| process)),
        }
        for uuid in uuids {
            *uuid = uuid.and_then(|uuid| redactor.serial(&uuid.to_string()).parse().ok());
        }
        for name in processes.into_iter().filter_map(|process| process.name.as_mut()) {
            *name = Text::new(redactor.process(name));
        }
    }
}

fn each<Stored: Into<Today>, Today>(records: Vec<Stored>) -> Vec<Today> {
    records.into_iter().map(Into::into).collect()
}

fn each_keyed<Key, Stored: Into<Today>, Today>(records: Vec<(Key, Stored)>) -> Vec<(Key, Today)> {
    records.into_iter().map(|(key, record)| (key, record.into())).collect()
}

record! {
    Process => parse::SmiProcess {
        pid: Pid,
        name: Option<Text>,
        memory_bytes: Option<Bytes>,
        ..parse::SmiProcess::new(pid)
    }
    P2p => parse::P2p { cells: Vec<Vec<Option<bool>>>, }

    Topo => parse::Topo {
        gpu_count: usize,
        matrix: Matrix,
        affinities: Vec<Affinity> = each(affinities),
        partial: bool,
    }
    Matrix => topo::ImportedMatrix {
        labels: Vec<Text>,
        cells: Vec<Vec<Cell>> = cells.into_iter().map(each).collect::<Vec<_>>(),
    }
    Cell => topo::ImportedCell { pci: Option<PciClass>, nvlinks: Option<u8>, }
    Affinity => topo::Affinity {
        cpus: Option<CpuSet>,
        numa_node: Option<NumaId>,
        memory_node: Option<NumaId>,
    }

    NvlinkGpu => parse::NvlinkGpu {
        index: SmiIndex,
        model: Text,
        uuid: Option<Uuid>,
        links: Option<Vec<Status>> = links.map(each),
        partial: bool,
        #[serde(default)]
        remotes: Vec<Remote> = each(remotes),
        failures: Option<u64>,
        retries: Option<u64>,
        ..parse::NvlinkGpu::new(SmiIndex(0), Text::new(""))
    }
    Remote => nvlink::Remote { link: u16, address: Option<PciAddress>, }
    Status => nvlink::NvlinkStatus { active: bool, mb_s: Option<MegabytesPerSecond>, }

    #[derive(Default)]
    #[serde(default)]
    Query => parse::Query {
        timestamp: Option<Text>,
        driver: Option<Text>,
        attached: Option<usize>,
        gpus: Vec<(PciAddress, QueryGpu)> = each_keyed(gpus),
        elided: bool,
        lost: Vec<PciAddress>,
        ..Default::default()
    }
    #[derive(Default)]
    #[serde(default)]
    QueryGpu => parse::QueryGpu {
        model: Option<Text>,
        uuid: Option<Uuid>,
        minor: Option<DeviceMinor>,
        device_id: Option<DeviceId>,
        memory_bytes: Option<Bytes>,
        pstate: Option<Text>,
        throttle: Option<Vec<Text>>,
        graphics: Clock,
        memory: Clock,
        power_mw: Option<Milliwatts>,
        power_cap_mw: Option<Milliwatts>,
        temperature_millicelsius: Option<Millicelsius>,
        processes: Option<Vec<Process>> = processes.map(each),
        condition: Condition,
        ..Default::default()
    }
    #[derive(Default)]
    #[serde(default)]
    Clock => parse::QueryClock {
        current_mhz: Option<Megahertz>,
        max_mhz: Option<Megahertz>,
        default_mhz: Option<Megahertz>,
        application_mhz: Option<Megahertz>,
        supported_mhz: Vec<Megahertz>,
        supported_elided: bool,
    }
    #[derive(Default)]
    #[serde(default)]
    Condition => parse::Condition {
        vbios: Option<Text>,
        mig_enabled: Option<bool>,
        link: Link,
        max_link: Link,
        uncorrectable_errors: Option<u64>,
        sram_worn_out: Option<bool>,
        retired_pages: Option<u64>,
        retirement_pending: Option<bool>,
        remapped_rows: Option<u64>,
        remap_pending: Option<bool>,
        remap_failed: Option<bool>,
        repair_pending: Option<bool>,
        unrepairable: Option<bool>,
        recovery_action: Option<Text>,
        fabric_state: Option<Text>,
        fabric_status: Option<Text>,
        fabric_summary: Option<Text>,
        ..Default::default()
    }
    #[derive(Default)]
    Link => PcieLink {
        #[serde(rename = "mt_s")]
        speed: Option<MegatransfersPerSecond>,
        width: Option<Lanes>,
    }
}
