//! A stretch of a file, read a few bytes at a time.

use std::io::{Read, Seek, SeekFrom};

use super::damaged;
use crate::model::Error;

pub(super) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub start: u64,
    pub size: u64,
}

impl Span {
    pub fn part(self, offset: u64, size: u64) -> Result<Self, Error> {
        let fits = offset.checked_add(size).is_some_and(|end| end <= self.size);
        if fits {
            Ok(Self { start: self.start + offset, size })
        } else {
            Err(damaged("a part of it lies past its end"))
        }
    }

    pub fn after(self, offset: u64) -> Result<Self, Error> {
        self.part(offset, self.size.saturating_sub(offset))
    }

    /// At most its first `count` bytes.
    pub fn head(self, source: &mut dyn Source, count: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; count.min(self.size) as usize];
        source
            .seek(SeekFrom::Start(self.start))
            .and_then(|_| source.read_exact(&mut bytes))
            .map_err(Error::io)?;
        Ok(bytes)
    }

    /// What follows its padding, if anything does.
    pub fn unpadded(mut self, source: &mut dyn Source) -> Result<Option<Self>, Error> {
        while self.size > 0 {
            let bytes = self.head(source, 4096)?;
            let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
            self = self.after(zeros as u64)?;
            if zeros < bytes.len() {
                return Ok(Some(self));
            }
        }
        Ok(None)
    }
}

/// The little-endian number of `width` bytes at `offset`.
pub(super) fn number(bytes: &[u8], offset: usize, width: usize) -> Result<u64, Error> {
    let field = bytes
        .get(offset..)
        .and_then(|rest| rest.get(..width))
        .ok_or_else(|| damaged("a header ends early"))?;
    Ok(field.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)))
}
