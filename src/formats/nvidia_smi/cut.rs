//! nvidia-smi's own lines, without the prose, prompts and remarks around them.
//!
//! What is kept reads as the whole text did, so a gap stays a gap.

use super::parse::query::Line;
use super::parse::{
    self, Output, Part, failure, fields, nvlink, program_name, prompt, query, topo, wrapped,
};
use crate::formats::paste::without_remark;
use crate::model::ImportKind;
use crate::redact::Redactor;

/// What to keep of an output.
pub(crate) struct Keep<'a> {
    pub processes: bool,
    /// When redacting. Whatever is not known is then dropped.
    pub redactor: Option<&'a mut Redactor>,
}

impl Keep<'_> {
    pub fn identity(&mut self, replace: fn(&mut Redactor, &str) -> String, value: &str) -> String {
        match &mut self.redactor {
            Some(redactor) if !matches!(value, "" | "N/A") => replace(redactor, value),
            _ => value.into(),
        }
    }

    /// A process's name, without its directory and its arguments.
    pub fn process(&mut self, command: &str) -> String {
        self.identity(Redactor::process, program_name(command).as_deref().unwrap_or_default())
    }

    pub fn is_redacting(&self) -> bool {
        self.redactor.is_some()
    }

    fn failure(&self, line: &str) -> Option<String> {
        let Some(message) = failure::message(line) else { return failure::library_version(line) };
        Some(if self.is_redacting() { message.known } else { message.line() })
    }
}

/// Stands for a heading that is not known, which still ends the section above it.
const OTHER_HEADING: &str = "    Other";
const GAP: &str = "...";

/// `text` has been [cleaned](crate::formats::paste::clean).
pub(crate) fn cut(text: &str, keep: &mut Keep<'_>) -> String {
    let whole_lines = parse::lines_of(text);
    let whole_lines: Vec<&str> = whole_lines.iter().map(AsRef::as_ref).collect();
    let lines: Vec<&str> = whole_lines.iter().map(|line| line.trim()).collect();
    // For each line, what is kept of it. Failures can come anywhere.
    let mut kept: Vec<Option<String>> = lines.iter().map(|line| keep.failure(line)).collect();
    for part in parse::parts(text, &lines).unwrap_or_default() {
        let Ok(Some(output)) = part.parse(&lines) else { continue };
        let body = &whole_lines[part.range.clone()];
        let mut own = match (&output, part.kind) {
            (Output::Pmon(_), _) if !keep.processes => continue,
            (Output::Pmon(rows), _) => vec![Some(of_pmon(rows, keep))],
            (_, ImportKind::Topo) => of_matrix(body, keep),
            (_, ImportKind::Nvlink) => of_nvlink(body, &part, keep),
            _ => of_query(body, keep),
        };
        if let (Some(command), Some(Some(first))) = (prompt::command(part.prompt), own.first_mut())
        {
            first.insert_str(0, &format!("{command}\n"));
        }
        for (slot, line) in kept[part.range].iter_mut().zip(own) {
            *slot = slot.take().or(line);
        }
    }
    let keeps_open_end = parse::has_open_end(text) && kept.last().is_some_and(Option::is_some);
    let mut kept: Vec<String> = kept.into_iter().flatten().collect();
    kept.dedup_by(|line, before| line == before && line == OTHER_HEADING);
    kept.join("\n") + if keeps_open_end || kept.is_empty() { "" } else { "\n" }
}

fn of_pmon(rows: &[(parse::SmiIndex, parse::SmiProcess)], keep: &mut Keep<'_>) -> String {
    let mut table = String::from("# gpu pid sm mem fb command");
    for (gpu, process) in rows {
        let memory =
            process.memory_bytes.map_or("-".into(), |bytes| (bytes.get() >> 20).to_string());
        let name = process.name.as_ref().map_or("-".into(), |name| keep.process(name));
        let [share, memory_busy] = [process.load.share, process.load.memory_busy]
            .map(|load| load.map_or("-".into(), |load| load.get().to_string()));
        table += &format!("\n{gpu} {} {share} {memory_busy} {memory} {name}", process.pid);
    }
    table
}

fn of_matrix(body: &[&str], keep: &mut Keep<'_>) -> Vec<Option<String>> {
    let lines: Vec<&str> = body.iter().map(|line| line.trim()).collect();
    let columns = topo::columns(&lines);
    let mut label = |name: &str| match parse::is_numbered_column(name) {
        true => name.into(),
        false => keep.identity(Redactor::rdma_device, name),
    };
    let mut header: Vec<String> = columns.iter().map(|name| label(name)).collect();
    for (sign, title) in [
        ("CPU Affinity", "CPU Affinity"),
        ("NUMA Affinity", "NUMA Affinity"),
        ("GPU NUMA", "GPU NUMA ID"),
    ] {
        header.extend(lines[0].contains(sign).then(|| title.into()));
    }
    let mut kept = vec![Some(format!("\t{}", header.join("\t")))];
    for line in &lines[1..] {
        let first = line.split_whitespace().next().unwrap_or_default();
        kept.push(if columns.contains(&first) {
            let cells = cells(&line[first.len()..]);
            (!cells.is_empty()).then(|| label(first) + cells)
        } else if let Some((column, name)) = topo::legend_entry(line) {
            columns.contains(&column).then(|| format!("  {column}: {}", label(name)))
        } else if line.starts_with("NV#") {
            Some("  NV#  = Connection traversing a bonded set of # NVLinks".into())
        } else {
            line.contains("Status Ok").then(|| "  OK   = Status Ok".into())
        });
    }
    kept
}

/// The start of `row` that is cells and affinities. Its tabs say which columns are empty.
fn cells(row: &str) -> &str {
    let mut rest = row;
    while let Some(word) = rest.split_whitespace().next() {
        if !(topo::is_cell(word)
            || topo::is_p2p_status(word)
            || wrapped::is_list(word)
            || word == "N/A")
        {
            break;
        }
        rest = &rest.trim_start()[word.len()..];
    }
    &row[..row.len() - rest.len()]
}

fn of_nvlink(body: &[&str], part: &Part<'_>, keep: &mut Keep<'_>) -> Vec<Option<String>> {
    let mut kept = Vec::new();
    for (number, line) in body.iter().enumerate() {
        let line = without_remark(line.trim());
        if let Some(gpu) = nvlink::heading(line) {
            let uuid = gpu.uuid.map(|uuid| uuid.to_string()).unwrap_or_default();
            let uuid = keep.identity(Redactor::serial, &uuid);
            kept.push(Some(format!("GPU {}: {} (UUID: {uuid})", gpu.index, gpu.model)));
            continue;
        }
        kept.push(match nvlink::Line::of(line, part.may_be_cut && number + 1 == body.len()) {
            nvlink::Line::Status { .. } => Some(format!("\t {line}")),
            nvlink::Line::Remote(remote) => {
                let device =
                    remote.address.map_or("FFFFFFFF:FF:FF.0".into(), |address| address.to_string());
                let far_link = line.rsplit(' ').next().filter(|word| wrapped::is_list(word));
                Some(format!(
                    "\t Link {}: Remote Device {device}: Link {}",
                    remote.link,
                    far_link.unwrap_or_default()
                ))
            }
            nvlink::Line::Counter(counter) => {
                let is_figure = counter.value.trim_end_matches(" KiB").parse::<f64>().is_ok();
                let value = if is_figure { counter.value } else { "N/A" };
                (counter.counts_errors() || is_figure && !keep.is_redacting())
                    .then(|| format!("\t Link {}: {}: {value}", counter.link, counter.name))
            }
            nvlink::Line::AllInactive => {
                Some("NVML: Unable to retrieve NVLink information as all links are inActive".into())
            }
            nvlink::Line::Unsupported => Some("Nvlink queries are not supported".into()),
            nvlink::Line::Gap => Some(GAP.into()),
            nvlink::Line::Foreign => None,
        });
    }
    kept
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Where the colon is, in a line whose key is padded as nvidia-smi pads it.
fn colon_column(line: &str) -> Option<usize> {
    line.find(':').filter(|column| line[..*column].ends_with(' '))
}

fn of_query(body: &[&str], keep: &mut Keep<'_>) -> Vec<Option<String>> {
    let mut cutter = QueryCutter {
        keep,
        is_padded: body.iter().any(|line| colon_column(line).is_some()),
        section: None,
        column: None,
    };
    let mut kept = Vec::new();
    for (number, line) in body.iter().enumerate() {
        kept.push(match Line::of(line.trim()) {
            _ if line.contains("NVSMI LOG") => Some("==============NVSMI LOG==============".into()),
            Line::Gpu(address) => {
                cutter.section = None;
                Some(format!("GPU {address}"))
            }
            Line::Heading(name) => Some(cutter.heading(line, &name, body.get(number + 1).copied())),
            Line::Field { key, value } => cutter.field(line, &key, value),
            Line::Elision => Some(GAP.into()),
            Line::Foreign => None,
        });
    }
    kept
}

struct QueryCutter<'k, 'r> {
    keep: &'k mut Keep<'r>,
    /// Its keys are padded, so a line whose key is not was written by someone else.
    is_padded: bool,
    /// The last known heading.
    section: Option<&'static str>,
    /// Where the last known key had its colon.
    column: Option<usize>,
}

impl QueryCutter<'_, '_> {
    fn is_in_processes(&self) -> bool {
        matches!(self.section, Some("Processes" | "Compute Processes"))
    }

    /// A later driver's key is told from prose by its layout.
    fn keeps_unknown(&self, line: &str) -> bool {
        !self.keep.is_redacting()
            && !self.is_in_processes()
            && indentation(line) > 0
            && line.contains("  : ")
            && colon_column(line) == self.column
    }

    fn heading(&mut self, line: &str, name: &str, next: Option<&str>) -> String {
        let known = fields::heading(name);
        let heads_fields = indentation(line) > 0
            && next.is_some_and(|next| {
                indentation(next) > indentation(line) && self.keeps_unknown(next)
            });
        self.section = known.or(self.section);
        if known.is_some() || heads_fields {
            return format!("{}{name}", &line[..indentation(line)]);
        }
        OTHER_HEADING.into()
    }

    fn field(&mut self, line: &str, key: &str, value: &str) -> Option<String> {
        let label = &line[..line.find(':')?];
        let written = |value: &str| Some(format!("{label}: {value}"));
        if self.is_padded && colon_column(line).is_none() && !fields::is_plain(value) {
            return None;
        }
        if fields::key(key).is_none() {
            let is_read = query::is_open_ended(self.section.unwrap_or_default(), key, value);
            return written(value).filter(|_| is_read || self.keeps_unknown(line));
        }
        let is_of_process = matches!(key, "Process ID" | "Name" | "Used GPU Memory")
            || self.is_in_processes() && (key == "Type" || key.ends_with("instance ID"));
        if !is_of_process {
            self.column = colon_column(line);
        }
        match key {
            // That there are none is not known to a capture without processes.
            "Processes" | "Compute Processes" if !self.keep.processes => {
                Some(label.trim_end().into())
            }
            _ if is_of_process && !(self.keep.processes && self.is_in_processes()) => None,
            "Name" => written(&self.keep.process(value)),
            _ if fields::is_identity(key) => {
                let serial = value.split_whitespace().next().unwrap_or_default();
                written(&self.keep.identity(Redactor::serial, serial))
            }
            "Driver Version" | "KMD Version" | "CUDA Version" | "VBIOS Version"
                if !fields::is_plain(value) =>
            {
                written(value.split_whitespace().next().unwrap_or_default())
            }
            _ => written(value),
        }
    }
}
