//! Python wheels.

use std::collections::BTreeSet;
use std::io::{Cursor, Read, Seek};

use super::span::Span;
use super::{Binary, Format, damaged};
use crate::model::limits::{self, binary::MEMBER_SIZE, binary::WHEEL_SIZE};
use crate::model::{Error, Text};

struct Wheel<R> {
    zip: zip::ZipArchive<R>,
    unpacked: u64,
}

pub(super) fn read(input: impl Read + Seek) -> Result<Vec<Binary>, Error> {
    let mut wheel = Wheel { zip: zip::ZipArchive::new(input).map_err(damaged)?, unpacked: 0 };
    limits::ENTRIES.check(wheel.zip.len())?;
    let (mut binaries, mut code_objects) = (Vec::new(), Vec::new());
    for position in 0..wheel.zip.len() {
        let name = wheel.zip.name_for_index(position).unwrap_or_default();
        if [".co", ".hsaco", ".cubin"].iter().any(|ending| name.ends_with(ending)) {
            code_objects.push(position);
        } else {
            binaries.extend(wheel.member(position)?);
        }
    }
    if !binaries.is_empty() {
        return Ok(binaries);
    }

    // A library chooses among its bare code objects, which can number thousands. They speak for
    // the wheel only where it has no other code, and then one that fits the GPU is enough.
    let (mut together, mut images) = (Binary::default(), BTreeSet::new());
    for position in code_objects {
        let Some(member) = wheel.member(position)? else { continue };
        together.toolkit = together.toolkit.max(member.toolkit);
        images.extend(member.containers.into_keys().flatten());
        limits::binary::TARGETS.check(images.len())?;
    }
    together.add(images)?;
    Ok(vec![together])
}

impl<R: Read + Seek> Wheel<R> {
    /// `None` where it has no GPU code.
    fn member(&mut self, position: usize) -> Result<Option<Binary>, Error> {
        let mut entry = self.zip.by_index(position).map_err(damaged)?;
        let (name, size) = (Text::new(entry.name()), entry.size());
        let mut bytes = Vec::new();
        entry.by_ref().take(Format::MAGIC_SIZE).read_to_end(&mut bytes).map_err(damaged)?;
        let Some(format) = Format::of(&bytes) else { return Ok(None) };

        self.unpacked = self.unpacked.saturating_add(size);
        MEMBER_SIZE
            .check(size)
            .and(WHEEL_SIZE.check(self.unpacked))
            .map_err(|error| error.context(&name))?;
        entry.take(size).read_to_end(&mut bytes).map_err(damaged)?;

        let mut binary = Binary {
            member: Some(name.clone()),
            is_data_file: !matches!(format, Format::Elf | Format::Archive),
            ..Binary::default()
        };
        let span = Span { start: 0, size: bytes.len() as u64 };
        binary
            .add_file(&mut Cursor::new(bytes), span, format)
            .map_err(|error| error.context(&name))?;
        Ok((!binary.containers.is_empty() || binary.has_code_elsewhere).then_some(binary))
    }
}
