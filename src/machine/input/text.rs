//! Text of any length: a `.tree` file, a dump or saved output.

use std::io::Read;
use std::sync::Arc;

use super::{Base, Opened, read_error, unknown_format};
use crate::formats::{self, Saved};
use crate::model::{Error, limits};
use crate::source::{Source, tree_file};
use crate::wire::dump;

const BLOCK: usize = 1 << 20;

/// Text in blocks of about a megabyte. Each ends where a line does, unless one line fills it.
struct Blocks<R> {
    input: R,
    /// The start of the next block.
    rest: Vec<u8>,
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<String, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = std::mem::take(&mut self.rest);
        match self.input.by_ref().take(BLOCK as u64).read_to_end(&mut bytes) {
            Err(error) => return Some(Err(read_error(error))),
            Ok(BLOCK) => self.rest = bytes.split_off(end_of_block(&bytes)),
            Ok(_) if bytes.is_empty() => return None,
            Ok(_) => {}
        }
        Some(Ok(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

fn end_of_block(bytes: &[u8]) -> usize {
    let last = |wanted: fn(&u8) -> bool| bytes.iter().rposition(wanted);
    let end = last(|byte| *byte == b'\n').or_else(|| last(|byte| *byte == b'\r'));
    end.or_else(|| last(u8::is_ascii)).map_or(bytes.len(), |end| end + 1)
}

/// Logs and bug reports are streamed. Anything else is read whole, within a lower limit.
pub(super) fn read(input: &mut dyn Read, size: Option<u64>) -> Result<Opened, Error> {
    #[cfg(feature = "listings")]
    let input = encoding_rs_io::DecodeReaderBytes::new(input);
    let mut blocks = Blocks { input, rest: Vec::new() };
    let mut text = blocks.next().transpose()?.unwrap_or_default();
    let mut latest = 0;
    while let Some(block) = blocks.next().transpose()? {
        // A picture or a core dump in a ticket is not worth reading to its end.
        if latest == 0 && text.matches(char::REPLACEMENT_CHARACTER).count() > BLOCK / 8 {
            return of_saved(Saved::default());
        }
        if !is_tree(&text) && formats::is_streamed(&text[latest..]) {
            let blocks = [Ok(text), Ok(block)].into_iter().chain(blocks);
            return of_saved(formats::read_blocks(blocks, size)?);
        }
        latest = text.len();
        limits::TEXT_SIZE.check(text.len() + block.len()).map_err(|error| {
            error.context(
                "it is no archive, kernel log or bug report, and is too long for other text",
            )
        })?;
        text += &block;
    }
    of_whole(&text)
}

fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_matches(['\0', ' ', '\t', '\r', '\n'])
}

fn is_tree(text: &str) -> bool {
    trimmed(text).starts_with(tree_file::MAGIC)
}

fn of_whole(whole: &str) -> Result<Opened, Error> {
    let text = trimmed(whole);
    if text.is_empty() {
        return Ok(Opened::default());
    }
    // Its byte order mark was no UTF-8, and to read on would lose the first line.
    #[cfg(not(feature = "listings"))]
    if text.starts_with("\u{fffd}\u{fffd}") {
        return Err(unknown_format("it is not UTF-8, and UTF-16 needs the `listings` feature"));
    }
    if is_tree(text) {
        return Opened::tree(Source::memory(tree_file::read(text)?)?);
    }
    let as_dump = || Ok(Opened::of_base(Base::Dump(Arc::new(dump::read(text)?)), "dump"));
    if text.starts_with('{') && text.contains("\"schema\"") {
        return as_dump();
    }
    let saved = formats::read(whole)?;
    // A dump that is cut off can have lost its `schema`.
    if saved.is_empty() && text.starts_with('{') && !text.ends_with('}') {
        return as_dump();
    }
    of_saved(saved)
}

fn of_saved(saved: Saved) -> Result<Opened, Error> {
    if !saved.is_empty() {
        return Ok(Opened { base: Base::None, saved });
    }
    let advice = if cfg!(all(feature = "archive", feature = "listings")) {
        "ask for `gputopo capture`, `nvidia-smi -q`, `amd-smi static` or `sudo lspci -nnvvv`"
    } else {
        "archives need the `archive` feature, and most tools' output the `listings` feature"
    };
    Err(unknown_format(&format!("{}; {advice}", formats::UNKNOWN)))
}
