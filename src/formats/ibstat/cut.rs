//! What a capture keeps of `ibstat`.

use super::parse;

/// `rename` gives the name under which a device is kept.
pub(super) fn cut(text: &str, rename: &mut dyn FnMut(&str) -> String) -> String {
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
            out += &format!("CA '{}'\n", rename(name.trim_end_matches('\'')));
            continue;
        }
        let Some((key, value)) = line.split_once(':').filter(|_| !out.is_empty()) else { continue };
        let value = value.split_whitespace().next().unwrap_or_default();
        let is_number = value.starts_with(|c: char| c.is_ascii_digit());
        let is_known = match key {
            "Firmware version" | "Rate" => is_number,
            _ => WORDS.contains(&value),
        };
        if is_known {
            out += &format!("\t\t{key}: {value}\n");
        } else if key.starts_with("Port ") {
            out += &format!("\t{key}:\n");
        }
    }
    out
}
