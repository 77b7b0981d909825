//! The records of clang's newer offload driver, as LLVM's `OffloadBinary.h` lays them out.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::span::{Source, Span, number};
use super::{Binary, damaged, elf};
use crate::model::{Error, ErrorKind, Text, limits};

const MAGIC: u64 = 0xad10_ff10;
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: usize = 40;
const PTX: u64 = 5;
/// A record's entries and strings come before its images, and fit in this.
const TABLE_SIZE: u64 = 32 << 10;

/// The start of a record.
struct Table(Vec<u8>);

pub(super) fn add_all(
    binary: &mut Binary,
    source: &mut dyn Source,
    mut rest: Span,
) -> Result<(), Error> {
    let mut names = BTreeSet::new();
    while let Some(record) = rest.unpadded(source)? {
        let table = Table(record.head(source, TABLE_SIZE)?);
        if number(&table.0, 0, 4)? != MAGIC {
            return Err(damaged("an offload record has no header"));
        }
        // Version 2 allows several entries, and stores the length of each string's value.
        let (entries, pair_size) = match number(&table.0, 4, 4)? {
            1 => (1, 16),
            2 => (table.size(24)?, 24),
            version => {
                return Err(Error::new(
                    ErrorKind::NewerFormat,
                    format!("it has an offload record of version {version}; upgrade gputopo"),
                ));
            }
        };
        for position in 0..entries {
            let entry = table.size(16)? + ENTRY_SIZE * position;
            names.extend(table.target(entry, pair_size)?);
            limits::binary::TARGETS.check(names.len())?;
            let image =
                record.part(number(&table.0, entry + 24, 8)?, number(&table.0, entry + 32, 8)?)?;
            binary.toolkit = binary.toolkit.max(elf::cubin_toolkit(source, image));
        }
        rest = record.after(number(&table.0, 8, 8)?.max(HEADER_SIZE))?;
    }
    binary.add_targets(names)
}

impl Table {
    /// The count, or the offset into the table, that is stored at `at`.
    fn size(&self, at: usize) -> Result<usize, Error> {
        Ok(number(&self.0, at, 8)?.min(TABLE_SIZE) as usize)
    }

    /// The string whose offset is stored at `at`.
    fn text(&self, at: usize) -> Result<Cow<'_, str>, Error> {
        let rest = self.0.get(self.size(at)?..).unwrap_or_default();
        Ok(String::from_utf8_lossy(rest.split(|byte| *byte == 0).next().unwrap_or_default()))
    }

    fn target(&self, entry: usize, pair_size: usize) -> Result<Option<String>, Error> {
        for position in 0..self.size(entry + 16)?.min(64) {
            let pair = self.size(entry + 8)? + pair_size * position;
            if self.text(pair)? != "arch" {
                continue;
            }
            let mut name = Text::name(&self.text(pair + 8)?).to_string();
            if number(&self.0, entry, 2)? == PTX {
                name = name.replace("sm_", "compute_");
            }
            return Ok(Some(name).filter(|name| !name.is_empty()));
        }
        Ok(None)
    }
}
