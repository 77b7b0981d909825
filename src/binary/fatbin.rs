//! CUDA's fatbins. Their headers name the targets, so nothing is decompressed.

use std::collections::BTreeSet;

use super::span::{Source, Span, number};
use super::{Binary, damaged};
use crate::model::{Error, limits};

const MAGIC: u64 = 0xba55_ed50;
const ONE_ARCHITECTURE: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;

pub(super) fn add_all(
    binary: &mut Binary,
    source: &mut dyn Source,
    mut rest: Span,
) -> Result<(), Error> {
    while let Some(span) = rest.unpadded(source)? {
        let header = span.head(source, 16)?;
        let header_size = number(&header, 6, 2)?;
        if number(&header, 0, 4)? != MAGIC || header_size < 16 {
            return Err(damaged("a fatbin has no header"));
        }
        let entries = span.part(header_size, number(&header, 8, 8)?)?;
        binary.add(targets(source, entries)?)?;
        rest = span.after(header_size + entries.size)?;
    }
    Ok(())
}

fn targets(source: &mut dyn Source, mut entries: Span) -> Result<BTreeSet<String>, Error> {
    let mut names = BTreeSet::new();
    while entries.size > 0 {
        let header = entries.head(source, 48)?;
        let (header_size, flags) = (number(&header, 4, 4)?, number(&header, 40, 8)?);
        if header_size < 48 {
            return Err(damaged("a fatbin's entry has no header"));
        }
        let suffix = if flags & ONE_ARCHITECTURE != 0 {
            "a"
        } else if flags & ONE_FAMILY != 0 {
            "f"
        } else {
            ""
        };
        let kind = match number(&header, 0, 2)? {
            1 => Some("compute"),
            2 => Some("sm"),
            _ => None,
        };
        let architecture = number(&header, 28, 4)?;
        names.extend(kind.map(|kind| format!("{kind}_{architecture}{suffix}")));
        limits::binary::TARGETS.check(names.len())?;
        entries = entries.after(header_size.saturating_add(number(&header, 8, 8)?))?;
    }
    Ok(names)
}
