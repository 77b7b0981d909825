//! Whether lspci's output stops short. It has no last line, so its earlier entries must tell.

use std::borrow::Cow;

use super::{heading, split_ids, tree};
use crate::formats::paste::{is_elision, typed_command};

/// Stands for lines that are missing.
pub(super) const MARK: &str = "...";

/// What a driver's name that is cut short would be the start of.
const DRIVERS: [&str; 7] =
    ["nvidia", "nouveau", "amdgpu", "vfio-pci", "mlx5_core", "pcieport", "gim"];

/// One function's lines.
struct Entry<'a> {
    heading: &'a str,
    last_detail: Option<&'a str>,
    /// A blank line follows it, as one does each entry of `-v` and `-x`.
    is_closed: bool,
    /// Its details go on after a line that is not indented, so its last one is not known.
    is_wrapped: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    InEntry,
    /// That is either prose after an entry, or the rest of a line that was wrapped.
    BelowOtherText,
}

/// `text` with [`MARK`] wherever lines are missing, and without a detail that is cut short.
pub(crate) fn with_cut_marked(text: &str) -> Cow<'_, str> {
    let (whole_lines, unended) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
    let (entries, ends_in_entry) = entries(text);
    let last_line = text.trim_end().lines().next_back().unwrap_or_default();
    // A prompt or prose may follow where the output stops.
    let last_own = text.lines().rfind(|line| tree::is_line(line) || heading(line).is_some());
    let kept = if is_tree_stub(last_line, whole_lines) {
        leaves_branch_open(last_line).then_some(text)
    } else if let Some(line) = last_own.filter(|line| tree::is_line(line)) {
        leaves_branch_open(line).then_some(text)
    } else if entries.is_empty() {
        None
    } else if heading(unended).is_some() && !is_whole_heading(&entries) {
        Some(text)
    } else if is_cut_address(unended) || ends_in_entry && is_cut_detail(unended, whole_lines) {
        Some(whole_lines)
    } else {
        lacks_details(&entries).then_some(text)
    };
    let has_output = !entries.is_empty() || text.lines().any(tree::is_line);
    if kept.is_none() && !(has_output && text.lines().any(is_elision)) {
        return text.into();
    }
    format!("{}\n{MARK}\n", kept.unwrap_or(text).trim_end_matches('\n')).into()
}

/// The entries, and whether the text ends within the last one.
fn entries(text: &str) -> (Vec<Entry<'_>>, bool) {
    let mut entries = Vec::<Entry<'_>>::new();
    let mut place = Place::Outside;
    for line in text.split_inclusive('\n') {
        if heading(line).is_some() {
            let heading = line.trim();
            entries.push(Entry { heading, last_detail: None, is_closed: false, is_wrapped: false });
            place = Place::InEntry;
            continue;
        }
        let Some(entry) = entries.last_mut() else { continue };
        let is_detail = line.starts_with([' ', '\t']) || is_hex_row(line);
        match place {
            Place::Outside => {}
            Place::InEntry if line.trim().is_empty() && !line.ends_with('\n') => {}
            _ if line.trim().is_empty() => {
                entry.is_closed = place == Place::InEntry;
                place = Place::Outside;
            }
            Place::InEntry if is_detail => entry.last_detail = Some(line.trim()),
            Place::BelowOtherText if is_detail => entry.is_wrapped = true,
            _ if typed_command(line).is_some() => place = Place::Outside,
            _ => place = Place::BelowOtherText,
        }
    }
    (entries, place == Place::InEntry)
}

fn key(detail: &str) -> &str {
    detail.split(':').next().unwrap_or_default()
}

fn is_hex_row(line: &str) -> bool {
    let offset = key(line);
    matches!(offset.len(), 2 | 3) && offset.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A tree's line that ends before its first device.
fn is_tree_stub(line: &str, earlier: &str) -> bool {
    let is_drawing = line.contains(['|', '+'])
        && line.chars().all(|c| " |+-\\[]:.".contains(c) || c.is_ascii_hexdigit());
    is_drawing && earlier.lines().next_back().is_some_and(tree::is_line)
}

/// The last line of a tree ends every branch, with `\-`.
fn leaves_branch_open(line: &str) -> bool {
    line.trim_start().starts_with('|') || line.contains("+-")
}

/// The start of a heading, up to its class.
fn is_cut_address(line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    let is_address = first.bytes().all(|byte| byte.is_ascii_hexdigit() || b":./".contains(&byte));
    let is_only_word = first == line && line.starts_with(|c: char| c.is_ascii_hexdigit());
    is_address
        && (is_only_word || first.contains(':') && first.contains('.'))
        && heading(line).is_none()
}

/// Whether the last heading, which has no line end, is whole. A paste often loses that end.
fn is_whole_heading(entries: &[Entry<'_>]) -> bool {
    let products: Vec<_> =
        entries.iter().filter_map(|entry| Some(heading(entry.heading)?.rest)).collect();
    let Some((last, earlier)) = products.split_last() else { return true };
    let is_balanced = |open, close| last.matches(open).count() == last.matches(close).count();
    let has_ids = |product: &str| split_ids(product).1.is_some();
    let is_start_of_earlier =
        !earlier.contains(last) && earlier.iter().any(|other| other.starts_with(last));
    // A lost GPU shows in its revision, and NVIDIA's always have one.
    let lacks_revision =
        last.starts_with("NVIDIA") && !last.contains("(rev ") && !earlier.contains(last);
    let ends_in_number = last.rsplit_once("Device ").is_some_and(|(_, id)| id.len() == 4);
    is_balanced('(', ')')
        && is_balanced('[', ']')
        && !is_start_of_earlier
        && !lacks_revision
        && (has_ids(last) || !earlier.iter().any(|other| has_ids(other)))
        && (last.ends_with([')', ']']) || ends_in_number || has_ids(last) || earlier.contains(last))
}

/// Whether a detail that has no line end is cut short, as `Width x1` is of `Width x16`.
fn is_cut_detail(line: &str, earlier: &str) -> bool {
    if line.is_empty() || heading(line).is_some() {
        return false;
    }
    let line = line.trim();
    if line.is_empty() {
        // Only its indentation is left. No detail follows those on the driver.
        let before = earlier.lines().next_back().unwrap_or_default();
        return before.starts_with([' ', '\t']) && !before.trim_start().starts_with("Kernel ");
    }
    if is_hex_row(line) {
        return line.split(' ').filter(|word| word.len() == 2).count() < 16;
    }
    if let Some((_, driver)) = line.split_once(": ").filter(|_| line.starts_with("Kernel ")) {
        return DRIVERS.iter().any(|known| known.starts_with(driver) && *known != driver);
    }
    !line.ends_with([')', ']', '>']) && !earlier.lines().any(|other| other.trim() == line)
}

/// Whether no blank line closes the last entry, and it ends sooner than earlier ones of its kind.
fn lacks_details(entries: &[Entry<'_>]) -> bool {
    let Some((last, earlier)) = entries.split_last() else { return false };
    if last.is_closed || last.is_wrapped {
        return false;
    }
    let class = |entry: &Entry<'_>| heading(entry.heading).map(|heading| heading.class.to_owned());
    let endings = |same_class: bool| -> Vec<_> {
        let closed = earlier.iter().filter(|entry| entry.is_closed);
        closed
            .filter(|entry| !same_class || class(entry) == class(last))
            .filter_map(|entry| entry.last_detail.map(key))
            .collect()
    };
    // Output that is terse, or was filtered by grep, has no closed entries with details.
    let all = endings(false);
    let is_verbose =
        earlier.last().is_some_and(|entry| entry.is_closed && entry.last_detail.is_some());
    if !is_verbose {
        return false;
    }
    let Some(ending) = last.last_detail.map(key) else { return true };
    if ending.starts_with("Kernel ") {
        return all.iter().all(|ending| is_hex_row(ending));
    }
    let is_gpu = ["VGA", "3D ", "Display", "Processing"]
        .iter()
        .any(|start| class(last).is_some_and(|class| class.starts_with(start)));
    let of_class = endings(true);
    let expected =
        if of_class.is_empty() && (!is_gpu || is_hex_row(ending)) { all } else { of_class };
    !expected.contains(&ending)
}
