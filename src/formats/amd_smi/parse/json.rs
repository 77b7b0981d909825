//! `--json`: a list with one object for each device, which ROCm 7 puts under `gpu_data`.

use serde_json::Value;

use super::{Output, Shortfall};
use crate::formats::json::{cell, documents};
use crate::model::ParseError;

/// Other programs have a `gpu` key too.
fn may_be_own(text: &str) -> bool {
    #[rustfmt::skip]
    const KEYS: [&str; 27] = [
        "gpu_data", "bdf", "asic", "vbios", "ifwi", "board", "limit", "ras", "partition", "numa", "vram",
        "usage", "power", "clock", "temperature", "pcie", "ecc", "ecc_blocks", "mem_usage", "throttle",
        "retired", "pending", "un_res", "process_list", "power_usage", "double_bit_ecc", "unit",
    ];
    text.contains("\"gpu\"") && KEYS.iter().any(|key| text.contains(&format!("\"{key}\"")))
}

pub(super) fn read(output: &mut Output, text: &str) -> Result<(), ParseError> {
    if !may_be_own(text) {
        return Ok(());
    }
    let Ok(documents) = documents(text, may_be_own) else {
        return Err(ParseError::new(
            "it is JSON from amd-smi that is cut off or edited; send the whole output",
        ));
    };
    for document in &documents {
        let devices = document.get("gpu_data").unwrap_or(document);
        for device in devices.as_array().map_or(std::slice::from_ref(devices), Vec::as_slice) {
            let Some((number, entries)) = device.get("gpu").zip(device.as_object()) else {
                continue;
            };
            let Ok(number) = cell(number).parse() else {
                output.shortfall = Some(Shortfall::Elided);
                continue;
            };
            // `amd-smi topology` and `xgmi` are another format's.
            if entries.keys().any(|key| key.starts_with("link")) {
                continue;
            }
            for (name, value) in entries {
                add(output, number, "", name, value);
            }
        }
    }
    Ok(())
}

fn add(output: &mut Output, device: u16, section: &str, name: &str, value: &Value) {
    match value {
        Value::Object(entries) if entries.contains_key("value") => {
            let unit = entries.get("unit").map(cell).unwrap_or_default();
            output.add(device, section, name, &format!("{} {unit}", cell(&value["value"])));
        }
        Value::Object(entries) => {
            // As in the text, a process's name and number come before the rest of it.
            let mut entries = Vec::from_iter(entries);
            entries.sort_by_key(|(key, _)| (*key != "name", *key != "pid"));
            for (key, value) in entries {
                add(output, device, name, key, value);
            }
        }
        Value::Array(items) => {
            for item in items.iter().filter(|item| item.is_object()) {
                add(output, device, section, name, item);
            }
        }
        _ => _ = output.add(device, section, name, &cell(value)),
    }
}
