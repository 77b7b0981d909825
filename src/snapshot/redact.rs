//! Redacting a capture: its files, their paths and its manifest.

use std::collections::BTreeMap;
use std::mem::take;

use crate::model::{Error, Topology, join};
use crate::redact::Redactor;
use crate::source::{Entry, Rule};
use crate::wire::manifest::Manifest;

/// Whether a file can hold the names of devices: a verbs device's `ibdev`, and NCCL's settings.
fn names_devices(path: &str) -> bool {
    ["/ibdev", ".conf", ".xml"].iter().any(|end| path.ends_with(end))
}

/// The setting that holds a network's address. The stand-ins for GIDs would not fall within it.
const ADDRESS_RANGE: &str = "NCCL_IB_ADDR_RANGE";

/// The new value of a variable that names a network or devices. `None` for any other.
fn network_setting(name: &str, value: &str, redactor: &mut Redactor) -> Option<String> {
    match name {
        _ if value.is_empty() => None,
        ADDRESS_RANGE => Some("redacted".into()),
        "NCCL_IB_HCA" => Some(redactor.hca_list(value)),
        "NCCL_SOCKET_IFNAME" => Some(redactor.interface_list(value)),
        _ => None,
    }
}

fn without_names(text: &str, redactor: &mut Redactor) -> String {
    let mut out = String::new();
    for line in text.split_inclusive('\n') {
        let (name, value) = line.trim_end_matches('\n').split_once('=').unwrap_or_default();
        out += &match network_setting(name, value, redactor) {
            Some(value) => format!("{name}={value}\n"),
            None => redactor.device_names(line),
        };
    }
    out
}

/// Returns the redactor, so that the listings get the same stand-ins. `manifest` has none yet.
pub(super) fn redact(
    entries: &mut BTreeMap<String, Entry>,
    manifest: &mut Manifest,
    topology: &Topology,
) -> Result<Redactor, Error> {
    let mut paths: Vec<&str> = manifest.faults.keys().map(|path| &**path).collect();
    for (path, entry) in &*entries {
        paths.push(path);
        // An interface that has gone may still be named by a link to it.
        if let Entry::Link(target) = entry {
            paths.push(target);
        }
    }
    let mut redactor =
        Redactor::new(paths, topology.records().nics.iter().map(|nic| &*nic.label).collect());
    for (path, entry) in take(entries) {
        let entry = match entry {
            Entry::File(bytes) => match Rule::of(&path) {
                Some(_) if names_devices(&path) => Entry::File(
                    without_names(&String::from_utf8_lossy(&bytes), &mut redactor).into(),
                ),
                Some(rule) => Entry::File(redactor.file(rule.redaction, bytes)),
                None => Entry::Unread,
            },
            Entry::Link(target) => Entry::Link(redactor.path(&target)),
            other => other,
        };
        entries.insert(redactor.path(&path), entry);
    }
    let faults = take(&mut manifest.faults);
    for (name, mask) in manifest.sections.view.iter_mut().flat_map(|view| &mut view.variables) {
        *mask = network_setting(name, mask, &mut redactor).unwrap_or_else(|| {
            join(mask.split(',').map(|item| redactor.mask_item(item, topology)), ",")
        });
    }
    // This already holds stand-ins, which must not be replaced again.
    let view = manifest.sections.view.take();
    let text = serde_json::to_string(manifest).map_err(Error::io)?;
    *manifest = serde_json::from_str(&redactor.tokens(&text)).map_err(Error::io)?;
    manifest.sections.view = view;
    manifest.faults =
        faults.into_iter().map(|(path, fault)| (redactor.path(&path), fault)).collect();
    Ok(redactor)
}
