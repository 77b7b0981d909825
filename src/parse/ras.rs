//! amdgpu's `ras` folder.

use super::trimmed;
use crate::model::{ParseError, hex};

/// One block's errors since the driver loaded.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ErrorCounts {
    /// `ue`.
    pub uncorrectable: u64,
    /// `ce`.
    pub correctable: Option<u64>,
    /// `de`. Older kernels, and most blocks, do not count these.
    pub deferred: Option<u64>,
}

/// A block's `_err_count` or `aca_` file, whose lines are `ue:`, `ce:` and perhaps `de:`.
///
/// ```
/// use gputopo::parse::ras::error_counts;
///
/// assert_eq!(error_counts(b"ue: 1\nce: 0\n")?.uncorrectable, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has no `ue` line, or a count is no number or is given twice.
pub fn error_counts(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<ErrorCounts, ParseError> {
    let text = &*trimmed(input.as_ref());
    let count = |key: &str| {
        let mut lines = super::fields(text, ':').filter(|(own, _)| *own == key);
        match (lines.next(), lines.next()) {
            (first, None) => first.map(|(_, count)| super::integer(count)).transpose(),
            (_, Some(_)) => Err(ParseError::new(format!("it has two `{key}` lines"))),
        }
    };
    Ok(ErrorCounts {
        uncorrectable: count("ue")?.ok_or_else(|| ParseError::new("it has no `ue` line"))?,
        correctable: count("ce").unwrap_or_default(),
        deferred: count("de")?,
    })
}

/// How many pages of video memory are bad.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadPages {
    /// Those that are out of use.
    pub retired: u64,
    /// Those that are yet to be retired.
    pub pending: u64,
    /// Those that could not be retired.
    pub failed: u64,
}

/// `gpu_vram_bad_pages`, whose lines are `0x<page> : 0x<size> : <flag>`.
///
/// ```
/// use gputopo::parse::ras::bad_pages;
///
/// assert_eq!(bad_pages(b"0x00000001 : 0x00001000 : R\n")?.retired, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If a line is not a page, a size and a known flag.
pub fn bad_pages(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<BadPages, ParseError> {
    let text = &*trimmed(input.as_ref());
    let is_hex = |number: &str| number.strip_prefix("0x").and_then(hex::<u64>).is_some();
    let mut pages = BadPages::default();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let columns: Vec<_> = line.splitn(4, ':').map(str::trim).collect();
        let flag = match columns[..] {
            [page, size, flag] if is_hex(page) && is_hex(size) => Some(flag),
            _ => None,
        };
        match flag {
            Some("R") => pages.retired += 1,
            Some("P") => pages.pending += 1,
            Some("F") => pages.failed += 1,
            _ => return Err(ParseError::expected("a page, its size and its flag", line)),
        }
    }
    Ok(pages)
}
