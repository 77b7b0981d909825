//! amdgpu's `ras` folder.

use crate::model::ParseError;

/// The `ue:` line of a block's `_err_count`.
pub(crate) fn uncorrectable(text: &str) -> Result<u64, ParseError> {
    super::integer(
        super::field(text, ':', "ue").ok_or_else(|| ParseError::new("it has no `ue` line"))?,
    )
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
