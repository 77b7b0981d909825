//! What a capture keeps of ROCm's tools: their own lines, and their JSON.

use serde_json::Value;

use super::parse::{self, Table, json, ras, rocminfo, summary, tables};
use crate::formats::json::cell;
use crate::formats::paste::{is_elision, without_remark};
use crate::model::{hex, join};
use crate::redact::Redactor;

/// rocm-smi's fields that identify no one, by the start of their key in lower case.
#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "(topology) numa", "average graphics package power", "card model", "card series", "card sku",
    "card vendor", "compute partition", "current socket graphics package power", "device id",
    "device name", "device rev", "driver version", "fan rpm", "fan speed", "gpu id", "gpu memory use",
    "gpu memory read/write", "vram total",
    "gpu use", "max graphics package power", "mclk clock", "memory partition", "pci bus",
    "pcie clock level", "pcie replay count", "performance level", "sclk clock", "subsystem id",
    "temperature (sensor", "vbios version",
];

/// rocminfo's keys that a redacted capture keeps.
#[rustfmt::skip]
const AGENT_KEYS: [&str; 15] = [
    "Name", "Uuid", "Marketing Name", "Vendor Name", "Node", "Device Type", "Chip ID", "ASIC Revision",
    "Max Clock Freq. (MHz)", "BDFID", "Compute Unit", "SIMDs per CU", "Wavefront Size", "Segment", "Size",
];

/// The titles of rocm-smi's banner and tables, and of amd-smi's tables.
#[rustfmt::skip]
const TITLES: [&str; 18] = [
    "ROCm System Management Interface", "End of ROCm SMI Log", "Weight between two GPUs",
    "Hops between two GPUs", "Link Type between two GPUs", "Link accessibility between two GPUs",
    "Bandwidth", "Numa Nodes", "ACCESS TABLE:", "WEIGHT TABLE:", "HOPS TABLE:", "LINK TYPE TABLE:",
    "NUMA BW TABLE:", "CACHE COHERANCY TABLE:", "ATOMICS TABLE:", "DMA TABLE:",
    "BI-DIRECTIONAL TABLE:", "LINK METRIC TABLE:",
];

/// The words in tables and in rocminfo's values, beside figures and the names of GPUs.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "AMD", "C", "COARSE", "CPU", "DISABLED", "ENABLED", "EXTENDED", "FALSE", "FINE", "FLAGS:", "False",
    "GB", "GLOBAL;", "GPU", "GRAINED", "GROUP", "Gb/s", "KB", "MB", "N/A", "NC", "PCIE", "Read", "SELF",
    "TB", "TRUE", "True", "Write", "XGMI", "bdf", "bit_rate", "link_type", "max_bandwidth",
];

/// Stands for a word that is not known, and keeps the cells after it in their columns.
const OTHER_WORD: &str = "?";
const RULE: &str = "========";

/// With a `redactor`, whatever is not known is dropped.
pub(super) fn rewrite(text: &str, redactor: Option<&mut Redactor>) -> String {
    let mut cutter = Cutter { redactor };
    let mut documents = String::new();
    for document in json::documents(text).unwrap_or_default() {
        documents += &format!("{:#}\n", cutter.json("", document).unwrap_or_default());
    }
    if !parse::has_sign(text) {
        return documents;
    }
    let kept = cutter.agents(text) + &summaries(text) + &ras_tables(text) + &cutter.tables(text);
    let sign = format!("{RULE} {} {RULE}\n", parse::SIGNS[0]);
    documents + if parse::has_sign(&kept) { "" } else { &sign } + &kept
}

/// The tables with a row for each device. A cell that states nothing is kept as `N/A`.
fn summaries(text: &str) -> String {
    #[rustfmt::skip]
    const COLUMNS: [&str; 17] = [
        "GPU", "Device", "IDs", "DID", summary::MODEL, "Temp", "Power", "AvgPwr", "Partitions", "SCLK",
        "MCLK", "Fan", "Perf", "PwrCap", "GPU%", "VBIOS", "BUS",
    ];
    let mut out = String::new();
    for line in summary::lines(text) {
        out += &match line {
            summary::Line::Header(columns) => {
                let shown = columns.iter().map(|column| match &**column {
                    "PARTITIONID" => "PARTITION ID",
                    own if COLUMNS.contains(&own) => own,
                    _ => OTHER_WORD,
                });
                join(shown, "  ")
            }
            summary::Line::Row(number, cells) => {
                let mut row = number.to_string();
                for (column, cell) in &cells {
                    let (card, condition) = &mut Default::default();
                    let is_read = summary::describe(card, condition, column, cell);
                    row += &format!("  {}", if is_read { cell } else { "N/A" });
                }
                row
            }
            summary::Line::Name(name) => name.into(),
        };
        out += "\n";
    }
    if out.is_empty() { out } else { format!("{RULE} Concise Info {RULE}\n{out}{RULE}\n") }
}

fn ras_tables(text: &str) -> String {
    let mut out = String::new();
    for line in ras::lines(text) {
        out += &match line {
            ras::Line::Title(number) => format!("GPU[{number}]: \tRAS INFO\n"),
            ras::Line::Block { name, status, counts: None } => format!("{name} {status}\n"),
            ras::Line::Block { name, status, counts: Some([correctable, uncorrectable]) } => {
                format!("{name} {status} {correctable} {uncorrectable}\n")
            }
            ras::Line::Page { address, status } => format!("{address:#x} ? {status}\n"),
        };
    }
    if out.is_empty() { out } else { format!("{out}{RULE}\n") }
}

struct Cutter<'a> {
    redactor: Option<&'a mut Redactor>,
}

impl Cutter<'_> {
    /// The value of one of rocm-smi's fields, if the field is kept.
    fn field(&mut self, key: &str, value: &str) -> Option<String> {
        let (key, value) = (key.to_ascii_lowercase(), without_remark(value));
        if key.starts_with("pid") || key.contains("process") {
            return None;
        }
        let Some(redactor) = &mut self.redactor else { return Some(value.into()) };
        match key.as_str() {
            "unique id" => Some(format!("{:#x}", redactor.id(hex(value.strip_prefix("0x")?)?))),
            "serial number" => Some(redactor.serial(&parse::condition::stated(value)?)),
            _ if FIELDS.iter().any(|known| key.starts_with(known)) => Some(redactor.tokens(value)),
            _ => None,
        }
    }

    /// A serial number looks like any long figure, so a redacted capture keeps only short ones.
    fn is_own_word(&self, word: &str) -> bool {
        let most_digits = if self.redactor.is_some() { 7 } else { 20 };
        let is_figure = word.splitn(2, ['-', '.']).all(|part| {
            (1..=most_digits).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit())
        });
        is_figure || WORDS.contains(&word) || tables::names_gpu(word)
    }

    fn row(&self, line: &str) -> String {
        let words = without_remark(line).split_whitespace();
        join(words.map(|word| if self.is_own_word(word) { word } else { OTHER_WORD }), " ")
    }

    fn tables(&mut self, text: &str) -> String {
        let mut kept: Vec<String> = Vec::new();
        let mut is_in_table = false;
        let mut has_last_line = false;
        for line in text.lines().map(str::trim) {
            let mut words = line.split_whitespace();
            let (first, second) = (words.next().unwrap_or_default(), words.next());
            let own = if tables::is_title(line) {
                let title = title(line);
                is_in_table = title.is_some();
                Some(match title {
                    Some(title) if title.ends_with(':') => title.into(),
                    Some(title) => format!("{RULE} {title} {RULE}"),
                    None => RULE.into(),
                })
            } else if let Some((number, rest)) = tables::card_line(line) {
                self.card_line(number, line, rest)
            } else if is_elision(line) {
                Some("...".into())
            } else if let Some(version) = line.strip_prefix("Driver version: ") {
                let version = version.split(' ').next().filter(|word| is_version(word));
                version.map(|version| format!("Driver version: {version}"))
            } else if is_in_table && (tables::names_gpu(first) || WORDS.contains(&first))
                || tables::is_address_header(line)
                || tables::names_gpu(first) && second.and_then(tables::address).is_some()
                || first == "Read"
            {
                Some(self.row(line))
            } else {
                None
            };
            has_last_line = own.is_some();
            kept.extend(own);
        }
        kept.dedup_by(|line, before| {
            line == before && (line == RULE || line.ends_with("N/A: N/A"))
        });
        // A last line with no end may be cut inside a cell, and must still show that.
        let is_open = kept.is_empty() || has_last_line && !text.ends_with('\n');
        kept.join("\n") + if is_open { "" } else { "\n" }
    }

    /// `GPU[0] : key: value`, where `rest` follows the first colon.
    fn card_line(&mut self, number: u16, line: &str, rest: &str) -> Option<String> {
        let (key, value) = rest.split_once(':')?;
        let key = key.trim();
        // A person writes `GPU0:`, and only what is read of that is kept.
        let is_own = line.starts_with("GPU[") || tables::KEYS.contains(&&*key.to_ascii_lowercase());
        Some(match self.field(key, value.trim()).filter(|_| is_own) {
            Some(value) => format!("GPU[{number}]\t\t: {key}: {value}"),
            // The line still shows that the card is there.
            None => format!("GPU[{number}]\t\t: N/A: N/A"),
        })
    }

    fn agents(&mut self, text: &str) -> String {
        let mut out = String::new();
        let agents = rocminfo::split(text).into_iter().filter(|it| it.contains("Device Type"));
        for (number, agent) in (1..).zip(agents) {
            out += &format!("Agent {number}\n");
            let mut has_ended = false;
            for line in agent.lines() {
                has_ended |= line.contains(rocminfo::END);
                out.extend(self.agent_line(line, has_ended));
            }
        }
        match text.rfind(rocminfo::START) {
            Some(at) if text[at..].contains(rocminfo::END) => {
                format!("{}\n{out}{}\n", rocminfo::START, rocminfo::END)
            }
            Some(_) => format!("{}\n{out}", rocminfo::START),
            None => out,
        }
    }

    fn agent_line(&mut self, line: &str, has_ended: bool) -> Option<String> {
        let (key, padded) = line.split_once(':')?;
        let (key, value) = (key.trim(), without_remark(padded).trim());
        // A number is followed by its hex form: `64(0x40)`.
        let is_own = |word: &&str| {
            let (number, in_hex) = word.split_once('(').unwrap_or((word, ""));
            let is_hex = in_hex.bytes().all(|b| b.is_ascii_hexdigit() || b"x)".contains(&b));
            number.parse::<u32>().is_ok() && is_hex || WORDS.contains(word)
        };
        let figures = || join(value.split_whitespace().take_while(is_own), " ");
        let value = match key {
            // The name of a GPU or of an instruction set. A mail has a `Name:` too.
            "Name" => {
                let is_target = value.starts_with("gfx") || value.starts_with("amdgcn-");
                value.split(' ').next().filter(|_| is_target).unwrap_or_default().into()
            }
            "Marketing Name" => value.into(),
            "Uuid" => match (value.strip_prefix("GPU-").and_then(hex), &mut self.redactor) {
                (Some(id), Some(redactor)) => format!("GPU-{:016x}", redactor.id(id)),
                (Some(_), None) => value.into(),
                (None, _) => String::new(),
            },
            _ if AGENT_KEYS.contains(&key) => figures(),
            // A later release's key is told from prose by its layout, and by its plain value.
            _ => {
                let is_laid_out = line.starts_with("  ") && padded.starts_with("  ");
                if self.redactor.is_some() || has_ended || !is_laid_out {
                    return None;
                }
                Some(figures()).filter(|figures| !figures.is_empty())?
            }
        };
        Some(format!("  {key}:  {value}\n"))
    }

    /// `key` is the one that `value` stands under.
    fn json(&mut self, key: &str, value: Value) -> Option<Value> {
        let is_kept = !key.to_ascii_lowercase().contains("process")
            && (self.redactor.is_none() || is_of_topology(key));
        match value {
            Value::Object(entries) if is_kept => Some(Value::from_iter(
                (entries.into_iter())
                    .filter_map(|(key, value)| self.json(&key, value).map(|value| (key, value))),
            )),
            Value::Array(items) if is_kept => {
                Some(Value::from_iter(items.into_iter().filter_map(|item| self.json(key, item))))
            }
            Value::Object(_) | Value::Array(_) => None,
            _ if is_of_topology(key) => {
                Some(if self.is_own_word(&cell(&value)) { value } else { OTHER_WORD.into() })
            }
            Value::String(text) => self.field(key, &text).map(Value::from),
            _ => self.field(key, "").filter(|_| self.redactor.is_none()).map(|_| value),
        }
    }
}

/// The title that stands for `line`; `None` for a section that holds no table.
fn title(line: &str) -> Option<&'static str> {
    let name = line.trim_matches(['=', ' ']);
    let table = Table::named(&name.to_ascii_lowercase());
    let is_alike = |title: &&str| {
        Table::named(&title.to_ascii_lowercase()) == table
            && title.ends_with(':') == name.ends_with(':')
            && (table.is_some() || name.contains(title))
    };
    TITLES.into_iter().find(|title| *title == name).or_else(|| TITLES.into_iter().find(is_alike))
}

fn is_version(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

/// Whether a JSON key names a GPU, a link or a measure of one.
fn is_of_topology(key: &str) -> bool {
    #[rustfmt::skip]
    const KEYS: [&str; 16] = [
        "", "bandwidth", "bdf", "card", "gpu", "gpu_", "gpu_data", "hops", "link_accessibility",
        "link_status", "link_type", "links", "num_hops", "numa_bandwidth", "system", "weight",
    ];
    let stem = key.trim_end_matches(|c: char| c.is_ascii_digit());
    KEYS.contains(&stem) && key.len() <= stem.len() + 3 || key.contains(" between DRM devices ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_kept_of_any_start_of_a_text_reads_as_that_does() {
        let rocm_smi = std::fs::read_to_string("testdata/listings/rocm.txt").unwrap();
        let amd_smi = "WEIGHT TABLE:\n  0000:0c:00.0 0000:22:00.0\n0000:0c:00.0 0 15\n\
                       0000:22:00.0 15 0\nLINK METRIC TABLE:\n bdf link_type 0000:0c:00.0 \
                       0000:22:00.0\nGPU0 0000:0c:00.0 XGMI\n Read N/A 2 KB\n Write N/A 1 KB\n\
                       GPU1 0000:22:00.0 XGMI\n Read 2 KB N/A\n Write 1 KB N/A\n";
        let json = r#"[{"gpu": 0, "bdf": "0000:0c:00.0", "links": [{"gpu": 1, "weight": 15}]},
                       {"gpu": 1, "link_type": {"gpu_0": "XGMI"}}]"#;
        let table = std::fs::read_to_string("testdata/listings/rocm-smi-table.txt").unwrap();
        for whole in [&*rocm_smi, amd_smi, json, &table] {
            let all = parse::parse_any(whole).unwrap().unwrap();
            assert!(!all.pairs.is_empty() || !all.conditions.is_empty());
            for end in (0..=whole.len()).filter(|end| whole.is_char_boundary(*end)) {
                let text = &whole[..end];
                let Ok(Some(read)) = parse::parse_any(text) else { continue };
                assert_eq!(parse::parse_any(&rewrite(text, None)), Ok(Some(read)), "{text}");
            }
        }
    }
}
