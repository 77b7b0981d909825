//! The records of `journalctl -o json` and `dmesg --json`, on one line or spread over many.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::model::{Stamp, WallClock};

pub(super) struct Record {
    pub message: String,
    pub stamp: Stamp,
    pub boot_id: Option<String>,
    pub host: Option<String>,
    /// `None` where the record does not say.
    pub is_kernel: Option<bool>,
}

type Object = Map<String, Value>;

const MESSAGE_KEYS: [&str; 4] = ["MESSAGE", "msg", "message", "log"];
const OTHER_KEYS: [&str; 9] = [
    "_HOSTNAME",
    "_BOOT_ID",
    "_TRANSPORT",
    "__REALTIME_TIMESTAMP",
    "__MONOTONIC_TIMESTAMP",
    "_SOURCE_MONOTONIC_TIMESTAMP",
    "pri",
    "fac",
    "time",
];

#[derive(Default)]
pub(super) struct Records {
    /// The fields so far of a record that has one on each line.
    fields: Object,
    /// A record started, and did not end.
    is_broken: bool,
}

impl Records {
    /// The records that `line` completes, or `None` if it is no JSON.
    pub fn read(&mut self, line: &str) -> Option<Vec<Record>> {
        let line = line.trim().trim_end_matches(',');
        if matches!(line, "{" | "}" | "},{" | "[" | "]" | "\"dmesg\": [") {
            return Some(Vec::from_iter(self.finish()));
        }
        if line.starts_with('"') {
            let field: Object = serde_json::from_str(&format!("{{{line}}}")).ok()?;
            let is_read = |key: &str| MESSAGE_KEYS.contains(&key) || OTHER_KEYS.contains(&key);
            self.fields.extend(field.into_iter().filter(|(key, _)| is_read(key)));
            return Some(Vec::new());
        }
        let start = line.find("{\"")?;
        let Ok(object) = serde_json::from_str::<Object>(&line[start..]) else {
            self.is_broken |= start == 0;
            return None;
        };
        if let Some(Value::Array(records)) = object.get("dmesg") {
            return Some(records.iter().filter_map(Value::as_object).filter_map(record).collect());
        }
        record(&object).map(|record| vec![record])
    }

    pub fn is_cut(&self) -> bool {
        self.is_broken || !self.fields.is_empty()
    }

    pub fn finish(&mut self) -> Option<Record> {
        record(&std::mem::take(&mut self.fields))
    }
}

fn record(object: &Object) -> Option<Record> {
    let text = |key: &str| object.get(key)?.as_str();
    let micros = |key| text(key)?.parse().ok().map(Duration::from_micros);
    let message = match MESSAGE_KEYS.iter().find_map(|key| object.get(*key))? {
        Value::String(message) => message.clone(),
        // The journal writes a message with a control character as an array of bytes.
        bytes => {
            let bytes: Vec<u8> = serde_json::from_value(bytes.clone()).ok()?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
    };
    let is_dmesg = object.contains_key("pri") && object.contains_key("msg");
    let seconds = object.get("time").and_then(Value::as_f64).filter(|_| is_dmesg);
    let uptime = seconds
        .map(|seconds| Duration::from_micros((seconds * 1e6).round() as u64))
        .or_else(|| micros("_SOURCE_MONOTONIC_TIMESTAMP"))
        .or_else(|| micros("__MONOTONIC_TIMESTAMP"));
    Some(Record {
        message,
        stamp: Stamp { clock: micros("__REALTIME_TIMESTAMP").map(WallClock), uptime },
        host: text("_HOSTNAME").map(String::from),
        boot_id: text("_BOOT_ID").map(String::from),
        is_kernel: text("_TRANSPORT").map(|name| name == "kernel").or(is_dmesg.then_some(true)),
    })
}
