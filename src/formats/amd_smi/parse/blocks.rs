//! `GPU: 0`, and the indented `KEY: value` lines below it.

use super::{Output, Shortfall};
use crate::formats::paste::without_remark;

struct Heading<'a> {
    indent: usize,
    name: &'a str,
}

/// The lines on one device.
struct Block<'a> {
    device: u16,
    indent: usize,
    headings: Vec<Heading<'a>>,
    keys: Vec<&'a str>,
    has_fields: bool,
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = without_remark(line).trim().trim_start_matches("- ").split_once(':')?;
    let is_key = key.starts_with(|c: char| c.is_ascii_uppercase())
        && key.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_');
    is_key.then_some((key, value.trim()))
}

impl<'a> Block<'a> {
    /// The heading of a line at `indent`. Where the indentation is lost, that is the last one.
    fn section(&mut self, indent: usize) -> &'a str {
        if indent > self.indent {
            self.headings.retain(|heading| heading.indent < indent);
        }
        self.headings.last().map_or("", |heading| heading.name)
    }

    /// Every device of one command has the same keys, and the output has no last line.
    fn stops_short_of(&self, before: &Self) -> bool {
        self.device > before.device
            && before.has_fields
            && self.keys.len() < before.keys.len()
            && before.keys.starts_with(&self.keys)
    }
}

pub(super) fn read(output: &mut Output, text: &str) {
    let (mut block, mut before): (Option<Block<'_>>, Option<Block<'_>>) = (None, None);
    let mut is_cut = false;
    for line in text.split_inclusive('\n') {
        let Some((key, value)) = key_and_value(line) else { continue };
        let indent = line.len() - line.trim_start().len();
        if matches!(key, "GPU" | "CPU" | "CORE") {
            is_cut |= end(&mut block, &mut before);
            let device = value.parse().ok().filter(|_| key == "GPU");
            is_cut |= key == "GPU" && value.is_empty() && text.trim_end().ends_with("GPU:");
            block = device.map(|device| Block {
                device,
                indent,
                headings: Vec::new(),
                keys: Vec::new(),
                has_fields: false,
            });
            continue;
        }
        let Some(block) = &mut block else { continue };
        let section = block.section(indent);
        // One GPU has more bad pages or processes than another.
        if !matches!(section, "RETIRED" | "PENDING" | "UN_RES") && !key.starts_with("PROCESS_INFO")
        {
            block.keys.push(key);
        }
        if value.is_empty() {
            block.headings.push(Heading { indent, name: key });
            is_cut |= !line.ends_with('\n') && block.has_fields;
            continue;
        }
        let Some(read) = output.add(block.device, section, key, value) else { continue };
        block.has_fields = true;
        if read.is_of_process() {
            block.keys.clear();
            before = None;
        }
        if !line.ends_with('\n') && read.has_open_end() {
            output.fields.pop();
            is_cut = true;
        }
    }
    is_cut |= end(&mut block, &mut before);
    if is_cut && !output.fields.is_empty() {
        output.shortfall = Some(Shortfall::CutOff);
    }
}

/// Returns whether the block that ends was cut short.
fn end<'a>(block: &mut Option<Block<'a>>, before: &mut Option<Block<'a>>) -> bool {
    let is_cut = block.as_ref().zip(before.as_ref()).is_some_and(|(a, b)| a.stops_short_of(b));
    *before = block.take();
    is_cut
}
