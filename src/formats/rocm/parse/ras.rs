//! The tables of `rocm-smi --showrasinfo` and `--showpagesinfo`, one of each for each device.

use super::{Rocm, tables};
use crate::formats::paste::without_remark;
use crate::model::{ParseError, Text, hex};
use crate::parse::ras::ErrorCounts;

pub(crate) enum Line<'a> {
    /// `GPU[0]: RAS INFO` or `GPU[0]: ALL PAGES INFO`.
    Title(u16),
    /// The counts are of correctable errors, and then of uncorrectable ones.
    Block {
        name: &'a str,
        status: &'a str,
        counts: Option<[u64; 2]>,
    },
    Page {
        address: u64,
        status: &'a str,
    },
}

fn row<'a>(words: &[&'a str]) -> Option<Line<'a>> {
    let is_block = |name: &str| {
        name.len() <= 12
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
    };
    match *words {
        [address, _, status @ ("reserved" | "pending" | "unreservable")] => {
            Some(Line::Page { address: hex(address.strip_prefix("0x")?)?, status })
        }
        [name, status @ ("ENABLED" | "DISABLED")] if is_block(name) => {
            Some(Line::Block { name, status, counts: None })
        }
        [name, status, .., correctable, uncorrectable] if is_block(name) && is_block(status) => {
            let counts = Some([correctable.parse().ok()?, uncorrectable.parse().ok()?]);
            Some(Line::Block { name, status, counts })
        }
        _ => None,
    }
}

pub(crate) fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut is_in_table = false;
    for line in text.lines().map(|line| without_remark(line).trim()) {
        if let Some((number, title)) = tables::card_line(line) {
            is_in_table = title.ends_with("RAS INFO") || title.ends_with("PAGES INFO");
            lines.extend(is_in_table.then_some(Line::Title(number)));
        } else if line.starts_with("==") {
            is_in_table = false;
        } else if is_in_table {
            lines.extend(row(&Vec::from_iter(line.split_whitespace().take(8))));
        }
    }
    lines
}

pub(super) fn read(rocm: &mut Rocm, text: &str) -> Result<(), ParseError> {
    let mut number = 0;
    for line in lines(text) {
        if let Line::Title(own) = line {
            number = own;
        }
        let errors = &mut rocm.condition(number)?.errors;
        match line {
            Line::Title(_) => {}
            Line::Block { name, status, counts } => {
                if name == "UMC" && matches!(status, "ENABLED" | "DISABLED") {
                    errors.has_ecc_on = Some(status == "ENABLED");
                }
                let Some([corrected, count]) = counts else { continue };
                if status != "DISABLED" || count > 0 {
                    let block = errors.blocks.entry(name.to_ascii_lowercase());
                    let ErrorCounts { uncorrectable, correctable, .. } = block.or_default();
                    *correctable = Some(corrected).max(*correctable);
                    *uncorrectable = count.max(*uncorrectable);
                }
            }
            Line::Page { address, status } => {
                let pages = match status {
                    "reserved" => &mut errors.retired_pages,
                    "pending" => &mut errors.pending_pages,
                    _ => &mut errors.failed_pages,
                };
                pages.get_or_insert_default().insert(Text::new(address.to_string()));
            }
        }
    }
    Ok(())
}
