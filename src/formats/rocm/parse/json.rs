//! `amd-smi topology --json`, in both of its shapes, and all of `rocm-smi --json`.

use serde_json::Value;

use super::{Rocm, Table, tables};
use crate::formats::json::{self, cell};
use crate::model::ParseError;

fn may_be_own(text: &str) -> bool {
    let names_card = |(at, start): (usize, &str)| {
        text[at + start.len()..].starts_with(|c: char| c.is_ascii_digit())
    };
    text.match_indices("\"card").any(names_card) && text.contains("\": {")
        || text.contains("\"card0\"")
        || text.contains("between DRM devices")
        || text.contains("\"gpu\"") && text.contains("\"link")
}

fn card_number(name: &str) -> Option<u16> {
    name.strip_prefix("card")?.parse().ok()
}

fn is_rocm_smi(document: &Value) -> bool {
    let mut entries = document.as_object().into_iter().flatten();
    entries
        .any(|(name, keys)| keys.is_object() && (name == "system" || card_number(name).is_some()))
}

fn amd_smi_gpus(document: &Value) -> impl Iterator<Item = &Value> {
    document.get("gpu_data").unwrap_or(document).as_array().into_iter().flatten()
}

fn is_amd_smi(document: &Value) -> bool {
    let mut keys = amd_smi_gpus(document).filter_map(Value::as_object).flatten();
    keys.any(|(key, _)| key.starts_with("link"))
}

/// The documents of either tool in `text`.
pub(crate) fn documents(text: &str) -> Result<Vec<Value>, ParseError> {
    if !may_be_own(text) {
        return Ok(Vec::new());
    }
    let Ok(mut documents) = json::documents(text, may_be_own) else {
        return Err(ParseError::new(
            "it is JSON from amd-smi or rocm-smi that is cut off or edited; send the whole output",
        ));
    };
    documents.retain(|document| is_rocm_smi(document) || is_amd_smi(document));
    Ok(documents)
}

pub(super) fn read(rocm: &mut Rocm, text: &str) -> Result<(), ParseError> {
    for document in documents(text)? {
        if is_rocm_smi(&document) {
            read_rocm_smi(rocm, &document)?;
        } else {
            read_amd_smi(rocm, &document)?;
        }
    }
    Ok(())
}

fn read_amd_smi(rocm: &mut Rocm, document: &Value) -> Result<(), ParseError> {
    let index = |entry: &Value| u16::try_from(entry["gpu"].as_u64()?).ok();
    for gpu in amd_smi_gpus(document) {
        let Some(from) = index(gpu) else { continue };
        let card = rocm.card(from)?;
        card.address = gpu["bdf"].as_str().and_then(tables::address).or(card.address);
        // The older shape has a map for each measure.
        for (key, measures) in gpu.as_object().into_iter().flatten() {
            for (label, value) in measures.as_object().into_iter().flatten() {
                if let (Some(table), Some(Ok(to))) =
                    (Table::named(key), label.strip_prefix("gpu_").map(str::parse))
                {
                    rocm.add(from, to, table, &cell(value))?;
                }
            }
        }
        for link in gpu["links"].as_array().into_iter().flatten() {
            for (key, value) in link.as_object().into_iter().flatten() {
                if let Some((table, to)) = Table::named(key).zip(index(link)) {
                    rocm.add(from, to, table, &cell(value))?;
                }
            }
        }
    }
    Ok(())
}

fn read_rocm_smi(rocm: &mut Rocm, document: &Value) -> Result<(), ParseError> {
    for (name, keys) in document.as_object().into_iter().flatten() {
        if let Some(index) = card_number(name) {
            rocm.card(index)?;
        }
        for (key, value) in keys.as_object().into_iter().flatten() {
            let (key, value) = (key.to_ascii_lowercase(), cell(value));
            if let Some(index) = card_number(name) {
                tables::describe(rocm.card(index)?, &key, value.trim());
                rocm.condition(index)?.describe(&key, value.trim());
            } else if let Some((measure, pair)) = key.split_once(" between drm devices ")
                && let Some((from, to)) = pair.split_once(" and ")
                && let (Some(table), Ok(from), Ok(to)) =
                    (Table::named(measure), from.parse(), to.parse())
            {
                rocm.add(from, to, table, &value)?;
            }
        }
    }
    Ok(())
}
