//! `rocminfo`.

use super::Card;
use crate::model::{Bytes, DeviceId, ParseError, PciAddress, Text, limits};

pub(crate) const START: &str = "HSA Agents";
pub(crate) const END: &str = "*** Done ***";

/// Each agent's lines, from its name on. Its heading is often among the lines that people leave out.
pub(crate) fn split(text: &str) -> Vec<&str> {
    let mut starts = Vec::new();
    let (mut offset, mut name) = (0, None);
    for line in text.split_inclusive('\n') {
        let key = line.split(':').next().unwrap_or_default().trim();
        // An instruction set has a `Name` too, which none of these follows.
        if matches!(key, "Uuid" | "Marketing Name" | "Vendor Name") {
            starts.extend(name);
        } else if key.starts_with("Agent ") {
            starts.push(offset);
        }
        name = (key == "Name").then_some(offset);
        offset += line.len();
    }
    starts.push(text.len());
    starts.windows(2).map(|bounds| &text[bounds[0]..bounds[1]]).collect()
}

/// The GPU agents. CPUs are agents too.
pub(crate) fn agents(text: &str) -> Result<Vec<Card>, ParseError> {
    let mut gpus = Vec::new();
    for agent in split(text) {
        let get = |key| crate::parse::field(agent, ':', key);
        // The sender may have written something after it.
        let word = |key| get(key)?.split_whitespace().next();
        // A number is followed by its hex form: `64(0x40)`.
        let number = |key| word(key)?.split('(').next()?.parse::<u32>().ok();
        if word("Device Type") != Some("GPU") {
            continue;
        }
        gpus.push(Card {
            address: number("BDFID").map(|location| PciAddress::from_location(0, location)),
            uuid: word("Uuid").and_then(|uuid| uuid.parse().ok()),
            device_id: number("Chip ID").and_then(|id| id.try_into().ok()).map(DeviceId),
            model: get("Marketing Name").filter(|name| !name.is_empty()).map(Text::name),
            arch: word("Name").and_then(|name| name.parse().ok()),
            compute_units: number("Compute Unit"),
            wavefront_size: number("Wavefront Size"),
            // The first pool is its own memory.
            memory_bytes: number("Size").map(|kibibytes| Bytes(u64::from(kibibytes) << 10)),
            ..Card::default()
        });
        if !limits::GPUS.allows(gpus.len()) {
            return Err(ParseError::new(limits::GPUS));
        }
    }
    Ok(gpus)
}
