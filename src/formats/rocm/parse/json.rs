//! `amd-smi topology --json`, in both of its shapes, and `rocm-smi --showtopo --json`.

use serde_json::Value;

use super::{Rocm, Table, tables};
use crate::model::ParseError;

pub(crate) fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn is_rocm_smi(text: &str) -> bool {
    text.contains("\"card0\"") || text.contains("between DRM devices")
}

/// `None` where `text` is neither tool's JSON.
pub(crate) fn document(text: &str) -> Result<Option<Value>, ParseError> {
    let is_amd_smi = text.contains("\"gpu\"") && text.contains("\"link");
    if !is_rocm_smi(text) && !is_amd_smi {
        return Ok(None);
    }
    let starts = text
        .split_inclusive('\n')
        .take_while(|line| !line.trim_start().starts_with(['[', '{']) || line.contains('$'));
    let json = &text[starts.map(str::len).sum::<usize>()..];
    let Some(Ok(document)) = serde_json::Deserializer::from_str(json).into_iter::<Value>().next()
    else {
        return Err(ParseError::new(
            "it is JSON from amd-smi or rocm-smi that is cut off or edited; send the whole output \
             of `amd-smi topology`",
        ));
    };
    Ok(Some(document))
}

pub(super) fn parse(text: &str) -> Result<Option<Rocm>, ParseError> {
    let Some(document) = document(text)? else { return Ok(None) };
    let mut rocm = Rocm::default();
    if is_rocm_smi(text) {
        read_rocm_smi(&mut rocm, &document)?;
    } else {
        read_amd_smi(&mut rocm, document.get("gpu_data").unwrap_or(&document))?;
    }
    Ok(Some(rocm))
}

fn read_amd_smi(rocm: &mut Rocm, gpus: &Value) -> Result<(), ParseError> {
    let index = |entry: &Value| u16::try_from(entry["gpu"].as_u64()?).ok();
    for gpu in gpus.as_array().into_iter().flatten() {
        let Some(from) = index(gpu) else { continue };
        rocm.card(from)?.address = gpu["bdf"].as_str().and_then(|address| address.parse().ok());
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
        for (key, value) in keys.as_object().into_iter().flatten() {
            let key = key.to_ascii_lowercase();
            if let Some(Ok(index)) = name.strip_prefix("card").map(str::parse) {
                tables::describe(rocm.card(index)?, &key, &cell(value));
            } else if let Some((measure, pair)) = key.split_once(" between drm devices ")
                && let Some((from, to)) = pair.split_once(" and ")
                && let (Some(table), Ok(from), Ok(to)) =
                    (Table::named(measure), from.parse(), to.parse())
            {
                rocm.add(from, to, table, &cell(value))?;
            }
        }
    }
    if rocm.pairs.is_empty() {
        return Err(ParseError::new(
            "it is rocm-smi's JSON of sensor readings, which has no topology; send `rocm-smi \
             --showtopo --shownodesbw --showbus`",
        ));
    }
    Ok(())
}
