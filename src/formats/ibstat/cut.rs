//! What a capture keeps of `ibstat`.

use super::parse;
use crate::model::{Guid, Lid};
use crate::redact::Redactor;

/// With a `redactor`, names and GUIDs are replaced.
pub(super) fn cut(text: &str, mut redactor: Option<&mut Redactor>) -> String {
    // As infiniband-diags prints them.
    #[rustfmt::skip]
    const WORDS: [&str; 16] = [
        "Down", "Initializing", "Armed", "Active", "Sleep", "Polling", "Disabled",
        "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery", "PhyTest", "InfiniBand",
        "Infiniband", "Ethernet", "IB", "Unknown",
    ];
    let mut out = String::new();
    for line in text.lines().filter(|line| parse::is_line(line)).map(str::trim) {
        if let Some(name) = line.strip_prefix("CA '") {
            let name = name.trim_end_matches('\'');
            let name = redactor.as_mut().map_or(name.into(), |redactor| redactor.rdma_device(name));
            out += &format!("CA '{name}'\n");
            continue;
        }
        let Some((key, value)) = line.split_once(':').filter(|_| !out.is_empty()) else { continue };
        let value = value.split_whitespace().next().unwrap_or_default();
        if let ("Node GUID" | "Port GUID", Ok(guid)) = (key, value.parse::<Guid>()) {
            let guid = redactor.as_mut().map_or(guid, |redactor| redactor.guid(guid));
            out += &format!("\t\t{key}: {guid}\n");
            continue;
        }
        let is_number = value.starts_with(|c: char| c.is_ascii_digit());
        let is_known = match key {
            "Firmware version" | "Rate" => is_number,
            "Base lid" => Lid::assigned(value).is_ok(),
            _ => WORDS.contains(&value),
        };
        if is_known {
            out += &format!("\t\t{key}: {value}\n");
        } else if key.starts_with("Port ") && key != "Port GUID" {
            out += &format!("\t{key}:\n");
        }
    }
    out
}
