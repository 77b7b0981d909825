//! `gputopo nccl` on a log.

use std::collections::{BTreeMap, BTreeSet};

use gputopo::nccl::{self, Comparison, Connection, ConnectionEnd, Log, LoggedGpu, Transport};
use gputopo::report::NcclJob;
use gputopo::{Detail, PciAddress};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, BOLD, count, known, paint};
use gputopo::report::NodeNames;

pub fn run(session: &mut Session, logs: Vec<Log>) -> Result<Status, Failure> {
    let mut comparison = None;
    if session.machine()?.shows_more_than_a_job() {
        let topology = session.topology(Detail::Links)?;
        let (view, health) = (session.view()?, session.machine()?.isolation(&topology)?);
        // Of several, none is this machine's.
        if let [log] = &logs[..] {
            let found = nccl::compare(log, &topology, &view, &health);
            session.warn(&found.prediction.warnings);
            comparison = Some(found);
        }
    }
    session.answer(&NcclJob::of(logs, comparison), render)
}

fn render(job: &NcclJob) -> String {
    // The hosts of a job are mostly alike, so each story is told once.
    let mut stories: Vec<(String, Vec<String>)> = Vec::new();
    for log in &job.logs {
        let (story, host) = (story(log), log.host.clone().unwrap_or("a host of no name".into()));
        match stories.iter_mut().find(|(known, _)| *known == story) {
            Some((_, hosts)) => hosts.push(host),
            None => stories.push((story, vec![host])),
        }
    }
    let mut blocks = Vec::new();
    for (story, hosts) in stories {
        blocks.push(format!(
            "{} {story}",
            paint(BOLD, format!("On {},", NodeNames::WHOLE.fold(&hosts)))
        ));
    }
    blocks.extend(job.comparison.as_ref().map(differences));
    text::paragraphs(blocks)
}

fn story(log: &Log) -> String {
    let library = log.library.map_or("NCCL or RCCL".into(), |library| library.to_string());
    let version = log.version.as_deref().unwrap_or("of unknown version");
    let mut head = format!("{library} {version} ran {}", count(log.gpus.len(), "GPU"));
    if log.gpus.is_empty() {
        head = format!("{library} {version} named no GPU");
    } else if let Some(ranks) = log.rank_count {
        head += &format!(" in a job of {}", count(ranks as usize, "rank"));
    }
    head += &format!(".\n{}", text::lines(facts(log)));
    let problems = log.problems.iter().map(|own| format!("  {}: {}", own.kind, own.message));
    let problems = text::lines(problems);
    let unfinished = log.gpus.iter().filter(|gpu| gpu.is_initialised == Some(false)).count();
    let mut notes = Vec::from_iter(log.gaps.iter().map(|gap| format!("Read only in part: {gap}.")));
    if unfinished > 0 {
        notes.push(format!(
            "The log does not show {} finishing initialisation.",
            count(unfinished, "GPU")
        ));
    }
    text::paragraphs([
        head,
        connections(log),
        paths(log),
        if problems.is_empty() {
            problems
        } else {
            format!("{}\n{problems}", paint(BOLD, "Problems"))
        },
        text::lines(notes),
    ])
}

fn facts(log: &Log) -> Vec<String> {
    let mut network = known(log.network.as_ref());
    if let Some(provider) = &log.provider.as_ref().filter(|_| !log.uses_sockets()) {
        network += &format!(" ({provider})");
    }
    if !log.nics.is_empty() {
        let nics = log.nics.iter().map(|nic| match nic.port.zip(nic.link_layer) {
            Some((port, layer)) => format!("{}:{port} ({})", nic.name, layer.name()),
            None => nic.name.clone(),
        });
        network += &format!(", over {}", text::join(nics, ", "));
    }
    if log.is_local() {
        network += "; unused, as the job keeps to this host";
    }
    let mut facts = vec![format!("Network: {network}")];
    facts.extend(log.bootstrap_interface.as_ref().map(|name| format!("Bootstrap: {name}")));
    let without_gdr = log.nics.iter().filter(|nic| nic.gdr == Some(false) && !log.uses_sockets());
    let without_gdr = text::join(without_gdr.map(|nic| &nic.name), ", ");
    if !without_gdr.is_empty() {
        facts.push(format!("No GPUDirect RDMA support: {without_gdr}"));
    }
    facts.extend(log.topology_file.as_ref().map(|file| format!("Topology file: {file}")));
    if !log.variables.is_empty() {
        let settings = log.variables.iter().map(|own| format!("{}={}", own.name, own.value));
        facts.push(format!("Variables: {}", text::join(settings, " ")));
    }
    facts
}

/// The log has only some of the machine's GPUs, so a label such as `GPU1` would mislead.
fn name(address: PciAddress) -> String {
    let whole = address.to_string();
    whole.strip_prefix("0000:").unwrap_or(&whole).into()
}

fn name_of_gpu(gpu: &LoggedGpu) -> String {
    gpu.address.map_or_else(|| format!("device {}", known(gpu.index)), name)
}

fn name_of_end(end: ConnectionEnd) -> String {
    end.address.map_or_else(|| format!("rank {}", end.rank), name)
}

/// `P2P`, and the peer; or `network, GPUDirect RDMA on`, and the NIC.
fn way(connection: &Connection) -> (String, String) {
    let Some(net) = &connection.net else {
        let way = match connection.transport {
            Transport::P2p => "P2P".into(),
            Transport::P2pIndirect => "P2P through another GPU".into(),
            Transport::SharedMemory => "shared memory".into(),
            other => other.to_string(),
        };
        return (way, name_of_end(connection.peer));
    };
    let direction = if net.sends { "sends" } else { "receives" };
    let through = if net.through_rank.is_some() { " through another GPU (PXN)" } else { "" };
    let gdr = if net.gdr { "on" } else { "off" };
    let nic = net.nic.clone().unwrap_or_else(|| format!("NET/{}", net.device));
    (format!("{direction}{through}, GPUDirect RDMA {gdr}"), nic)
}

/// For each GPU, the devices that it reaches in each way.
type Ways = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

fn table(title: &str, ways: Ways) -> String {
    let mut rows = Vec::new();
    for (gpu, ways) in ways {
        if ways.is_empty() {
            rows.push([gpu.clone(), "none in the log".into(), String::new()]);
        }
        rows.extend(ways.into_iter().map(|(way, ends)| [gpu.clone(), way, text::join(ends, ",")]));
    }
    text::table(["GPU", title, "With"], rows)
}

fn connections(log: &Log) -> String {
    let mut ways = Ways::new();
    for connection in &log.connections {
        let (way, end) = way(connection);
        ways.entry(name_of_end(connection.own)).or_default().entry(way).or_default().insert(end);
    }
    // Where the connections name ranks alone, a GPU's own row would seem to have none.
    if log.connections.iter().all(|connection| connection.own.address.is_some()) {
        for gpu in &log.gpus {
            ways.entry(name_of_gpu(gpu)).or_default();
        }
    }
    for own in ways.values_mut() {
        for state in ["GPUDirect RDMA on", "GPUDirect RDMA off"] {
            let (sends, receives) = (format!("sends, {state}"), format!("receives, {state}"));
            if own.get(&sends) == own.get(&receives)
                && let Some(nics) = own.remove(&sends).and(own.remove(&receives))
            {
                own.insert(format!("network, {state}"), nics);
            }
        }
    }
    table("Transport", ways)
}

fn paths(log: &Log) -> String {
    let mut ways = Ways::new();
    for path in &log.paths {
        let ends = ways.entry(name(path.from)).or_default().entry(path.kind.to_string());
        ends.or_default().extend(path.gpu.map(name).or(path.nic.clone()));
    }
    table("Route in its graph", ways)
}

fn differences(comparison: &Comparison) -> String {
    let Comparison { prediction, compared, differences, .. } = comparison;
    let head = match (*compared, differences.len()) {
        (0, _) => "The log and the machine state nothing that can be compared.".into(),
        (_, 0) => format!(
            "It did as predicted for this machine, in {} compared.",
            count(*compared, "point")
        ),
        _ => paint(
            BOLD,
            format!("Where that differs from the prediction for {}", prediction.library),
        ),
    };
    let rows = differences.iter().map(|own| {
        let devices = if own.devices.is_empty() {
            own.kind.to_string()
        } else {
            text::join(&own.devices, " to ")
        };
        [devices, own.predicted.clone(), own.logged.clone()]
    });
    let table = text::table(["Of", "Predicted", "In the log"], rows);
    text::paragraphs([format!("{head}\n{table}"), text::lines(&prediction.notes)])
}
