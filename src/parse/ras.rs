//! amdgpu's `ras` folder.

use crate::model::ParseError;

/// One block's errors since the driver loaded.
#[derive(Debug, PartialEq)]
pub(crate) struct ErrorCounts {
    pub uncorrectable: u64,
    /// Older kernels, and most blocks, do not count these.
    pub deferred: Option<u64>,
}

/// A block's `_err_count` or `aca_` file, whose lines are `ue:`, `ce:` and perhaps `de:`.
pub(crate) fn error_counts(text: &str) -> Result<ErrorCounts, ParseError> {
    let count = |key| super::field(text, ':', key).map(super::integer).transpose();
    Ok(ErrorCounts {
        uncorrectable: count("ue")?.ok_or_else(|| ParseError::new("it has no `ue` line"))?,
        deferred: count("de")?,
    })
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct BadPages {
    pub retired: u64,
    pub pending: u64,
    pub failed: u64,
}

/// `gpu_vram_bad_pages`, whose lines are `0x<page> : 0x<size> : <flag>`.
pub(crate) fn bad_pages(text: &str) -> Result<BadPages, ParseError> {
    let mut pages = BadPages::default();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        match line.rsplit(':').next().map(str::trim) {
            Some("R") => pages.retired += 1,
            Some("P") => pages.pending += 1,
            Some("F") => pages.failed += 1,
            _ => return Err(ParseError::new("a page has no flag")),
        }
    }
    Ok(pages)
}
