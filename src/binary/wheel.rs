//! Python wheels.

use std::io::{Cursor, Read, Seek};

use super::package::{self, Package};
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
    let (mut package, mut code_objects) = (Package::default(), Vec::new());
    for position in 0..wheel.zip.len() {
        let name = wheel.zip.name_for_index(position).unwrap_or_default();
        package.note(name);
        if package::is_code_object(name) {
            code_objects.push(position);
        } else {
            package.add(wheel.member(position)?);
        }
    }
    package.finish(code_objects.into_iter().map(|position| wheel.member(position)))
}

impl<R: Read + Seek> Wheel<R> {
    fn member(&mut self, position: usize) -> Result<Binary, Error> {
        let mut entry = self.zip.by_index(position).map_err(damaged)?;
        let (name, size) = (Text::new(entry.name()), entry.size());
        let mut bytes = Vec::new();
        entry.by_ref().take(Format::MAGIC_SIZE).read_to_end(&mut bytes).map_err(damaged)?;
        let Some(format) = Format::of(&bytes) else { return Ok(Binary::default()) };

        self.unpacked = self.unpacked.saturating_add(size);
        MEMBER_SIZE
            .check(size)
            .and(WHEEL_SIZE.check(self.unpacked))
            .map_err(|error| error.context(&name))?;
        entry.take(size).read_to_end(&mut bytes).map_err(damaged)?;

        let span = Span { start: 0, size: bytes.len() as u64 };
        Binary::of_member(name.clone(), &mut Cursor::new(bytes), span, format)
            .map_err(|error| error.context(&name))
    }
}
