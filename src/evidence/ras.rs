//! amdgpu's error counts and bad pages, whether its files or one of ROCm's tools state them.

use crate::model::GpuHealth;
use crate::parse::ras::ErrorCounts;

/// Sets the counts of `health` from those of each block, by its name in lower case.
pub(crate) fn add_blocks<'a>(
    health: &mut GpuHealth,
    blocks: impl IntoIterator<Item = (&'a str, &'a ErrorCounts)>,
) {
    let add = |total: &mut Option<u64>, count: u64| {
        *total = Some(total.unwrap_or(0).saturating_add(count));
    };
    let mut counts_memory = false;
    for (block, counts) in blocks {
        counts_memory |= block == "umc";
        if block.starts_with("xgmi") {
            add(&mut health.link_failures, counts.uncorrectable);
        } else {
            add(&mut health.uncorrectable_errors, counts.uncorrectable);
        }
        if let Some(correctable) = counts.correctable {
            add(&mut health.correctable_errors, correctable);
        }
        if let Some(deferred) = counts.deferred {
            add(&mut health.deferred_errors, deferred);
        }
    }
    // The other blocks' zeros say nothing of the memory.
    if !counts_memory {
        health.uncorrectable_errors.take_if(|count| *count == 0);
    }
}

pub(crate) fn pending_repairs(pages: u64) -> Vec<&'static str> {
    Vec::from_iter((pages > 0).then_some("a page retirement"))
}

pub(crate) fn failed_repairs(pages: u64) -> Vec<&'static str> {
    Vec::from_iter((pages > 0).then_some("a bad page that could not be retired"))
}
