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

fn without_address_range(settings: &str) -> String {
    let mut out = String::new();
    for line in settings.split_inclusive('\n') {
        match line.trim_end().split_once('=') {
            Some((ADDRESS_RANGE, range)) if !range.is_empty() => {
                out += &format!("{ADDRESS_RANGE}=redacted\n")
            }
            _ => out += line,
        }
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
                Some(_) if names_devices(&path) => {
                    let text = without_address_range(&String::from_utf8_lossy(&bytes));
                    Entry::File(redactor.device_names(&text).into())
                }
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
        if name == ADDRESS_RANGE && !mask.is_empty() {
            *mask = "redacted".into();
        }
        *mask = join(mask.split(',').map(|item| redactor.mask_item(item, topology)), ",");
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
