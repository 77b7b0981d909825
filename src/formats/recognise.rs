//! Finding the formats in a text by their content. One paste can hold several commands' output.

use std::borrow::Cow;

use super::format::{Bundle, Format, JobLog, Log, Spot};
use super::{FORMATS, Saved, paste, unread, xml};
use crate::model::Error;

/// Each format with each of its spots, in the table's order.
pub(super) fn spots() -> impl Iterator<Item = (&'static dyn Format, &'static Spot)> {
    FORMATS.iter().flat_map(|format| format.spots().iter().map(move |spot| (*format, spot)))
}

pub(super) fn logs() -> impl Iterator<Item = (&'static dyn Format, &'static Log)> {
    spots().filter_map(|(format, spot)| match spot {
        Spot::Log(log) => Some((format, log)),
        _ => None,
    })
}

pub(super) fn job_logs() -> impl Iterator<Item = (&'static dyn Format, &'static JobLog)> {
    spots().filter_map(|(format, spot)| match spot {
        Spot::JobLog(log) => Some((format, log)),
        _ => None,
    })
}

pub(super) fn bundle_in(text: &str) -> Option<&'static Bundle> {
    spots().find_map(|(_, spot)| match spot {
        Spot::Bundle(bundle) if (bundle.begins_in)(text) => Some(bundle),
        _ => None,
    })
}

/// Adds every output in `text`, which has been cleaned.
pub(super) fn add(saved: &mut Saved, text: &str) -> Result<(), Error> {
    add_tools(saved, text)?;
    // A console or the journal stamps any program's lines as it does the kernel's.
    let mut bare = Cow::from(text);
    if saved.is_empty() {
        let unstamped: String =
            text.split_inclusive('\n').map(paste::without_kernel_stamp).collect();
        if unstamped.len() < text.len() && add_tools(saved, &unstamped).is_ok() && !saved.is_empty()
        {
            bare = unstamped.into();
        }
    }
    for (format, log) in logs() {
        if (log.is_in)(&bare) {
            saved.add(format, text)?;
        }
    }
    if saved.is_empty()
        && let Some(refusal) = unread::of_text(text)
    {
        return Err(refusal);
    }
    Ok(())
}

/// Adds every output but logs.
pub(super) fn add_tools(saved: &mut Saved, text: &str) -> Result<(), Error> {
    let Some((format, root)) = xml::find_root(text, format_of_xml) else {
        return add_plain_text(saved, text);
    };
    let (before, after) = text.split_once(root).unwrap_or_default();
    add_plain_text(saved, before)?;
    saved.add(format?, root)?;
    add_tools(saved, after)
}

/// `None` for a root element that nothing is known of.
fn format_of_xml(name: &str) -> Option<Result<&'static dyn Format, Error>> {
    match spots().find(|(_, spot)| matches!(spot, Spot::Xml(root) if *root == name)) {
        Some((format, _)) => Some(Ok(format)),
        None => unread::of_xml(name).map(Err),
    }
}

fn add_plain_text(saved: &mut Saved, text: &str) -> Result<(), Error> {
    let mut has_gpu_tables = false;
    for (format, spot) in spots() {
        match spot {
            Spot::Text => _ = saved.add(format, text)?,
            Spot::GpuTables if has_gpu_tables => {}
            Spot::GpuTables => {
                has_gpu_tables = saved.add(format, text)? && format.has_gpu_tables(text);
            }
            Spot::Xml(_) | Spot::Log(_) | Spot::JobLog(_) | Spot::Bundle(_) => {}
        }
    }
    Ok(())
}
