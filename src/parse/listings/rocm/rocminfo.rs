//! `rocminfo`.

use super::Card;
use crate::model::{Bytes, DeviceId, ParseError, PciAddress, Text, limits};

/// The GPU agents. CPUs are agents too.
pub(super) fn agents(text: &str) -> Result<Vec<Card>, ParseError> {
    let mut gpus = Vec::new();
    for agent in text.split("Agent ").skip(1) {
        let get = |key| crate::parse::field(agent, ':', key);
        // A number is followed by its hex form: `64(0x40)`.
        let number = |key| get(key)?.split('(').next()?.trim().parse::<u32>().ok();
        if get("Device Type") != Some("GPU") {
            continue;
        }
        gpus.push(Card {
            address: number("BDFID").map(|location| PciAddress::from_location(0, location)),
            uuid: get("Uuid").and_then(|uuid| uuid.parse().ok()),
            device_id: number("Chip ID").and_then(|id| id.try_into().ok()).map(DeviceId),
            model: get("Marketing Name").filter(|name| !name.is_empty()).map(Text::name),
            arch: get("Name").and_then(|name| name.parse().ok()),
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
