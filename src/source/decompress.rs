//! Compressed streams, told by content and read to the end of their last member.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use crate::model::limits::archive::{MEMBERS, SIZE, WINDOW};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => return None,
        })
    }

    pub fn reader<'a>(self, input: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        match self {
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(
                input,
                true,
                (WINDOW.max >> 10) as u32 + 1024,
            )),
            _ => Box::new(Members { format: self, state: Some(State::Between(input)), count: 0 }),
        }
    }
}

/// The libraries' own readers stop silently after one member, or choke on the NULs that tar and
/// tape-like transports pad with.
struct Members<R: BufRead> {
    format: Compression,
    state: Option<State<R>>,
    count: u64,
}

enum State<R: BufRead> {
    Between(R),
    Gzip(Box<flate2::bufread::GzDecoder<R>>),
    Bzip2(bzip2::bufread::BzDecoder<R>),
    Zstd(Box<StreamingDecoder<R, FrameDecoder>>),
}

impl<R: BufRead> Members<R> {
    fn next_member(&mut self, mut input: R) -> io::Result<Option<State<R>>> {
        let mut padding = 0;
        loop {
            let buffer = input.fill_buf()?;
            let zeros = buffer.iter().take_while(|byte| **byte == 0).count();
            match (buffer.len(), zeros) {
                (0, _) => return Ok(None),
                (_, 0) => break,
                _ => input.consume(zeros),
            }
            padding += zeros as u64;
            SIZE.check(padding).map_err(io::Error::other)?;
        }
        self.count += 1;
        MEMBERS.check(self.count).map_err(io::Error::other)?;
        Ok(Some(match self.format {
            Compression::Bzip2 => State::Bzip2(bzip2::bufread::BzDecoder::new(input)),
            Compression::Zstd => return zstd_frame(input).map(Some),
            _ => State::Gzip(Box::new(flate2::bufread::GzDecoder::new(input))),
        }))
    }
}

fn zstd_frame<R: BufRead>(mut input: R) -> io::Result<State<R>> {
    let mut decoder = FrameDecoder::new();
    if matches!(input.fill_buf()?, [0x50..=0x5f, ..]) {
        return match decoder.init(&mut input) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                io::copy(&mut input.by_ref().take(length.into()), &mut io::sink())?;
                Ok(State::Between(input))
            }
            _ => Err(io::ErrorKind::InvalidData.into()),
        };
    }
    match StreamingDecoder::new_with_max_window_size(input, WINDOW.max) {
        Ok(frame) => Ok(State::Zstd(Box::new(frame))),
        Err(FrameDecoderError::WindowSizeTooBig { .. }) => Err(io::Error::other(WINDOW.error())),
        Err(error) => Err(io::Error::other(error)),
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(state) = &mut self.state {
            let count = match state {
                State::Between(_) => 0,
                State::Gzip(member) => member.read(buffer)?,
                State::Bzip2(member) => member.read(buffer)?,
                State::Zstd(member) => member.read(buffer)?,
            };
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let input = match self.state.take() {
                Some(State::Between(input)) => input,
                Some(State::Gzip(member)) => member.into_inner(),
                Some(State::Bzip2(member)) => member.into_inner(),
                Some(State::Zstd(member)) => {
                    let (input, frame) = member.into_parts();
                    if frame
                        .get_checksum_from_data()
                        .is_some_and(|sum| Some(sum) != frame.get_calculated_checksum())
                    {
                        return Err(io::Error::other("the zstd checksum does not match"));
                    }
                    input
                }
                None => break,
            };
            self.state = self.next_member(input)?;
        }
        Ok(0)
    }
}
