//! The topology file that NCCL or RCCL would load on this machine.

use super::nccl_settings::{self, KEPT_TOPO_FILE, Library, NcclSettings, TOPO_FILE};
use crate::evidence::{Account, Coverage, FunctionReport};
use crate::formats::{nccl, xml};
use crate::model::{Basis, FunctionRecord, Role};
use crate::source::Reader;

/// Both libraries load this where `NCCL_TOPO_FILE` is not set (`graph/topo.cc`).
const DEFAULT_FILE: &str = "/var/run/nvidia-topologyd/virtualTopology.xml";

/// Where the file puts the devices of `machine`.
///
/// Like NCCL, it passes over devices that are not there. It also leaves out the file's NVLinks and
/// ports: a file is written once, and says nothing of what works today.
pub(super) fn layout(reader: &Reader<'_>, machine: &Account) -> Option<Account> {
    if !machine.functions.iter().any(|function| function.record.role == Some(Role::Gpu)) {
        return None;
    }
    let settings = nccl_settings::read(reader);
    let bytes = contents(reader, &settings)?;
    let text = String::from_utf8_lossy(&bytes);
    let root = xml::root(&text, nccl::ROOT)?;
    let system = nccl::parse::parse(root).ok()?;
    // Each library refuses the other's version.
    if system.is_rccl != (settings.library == Library::Rccl) {
        return None;
    }

    let stated = nccl::collect::account(&system);
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, stated.name);
    for report in stated.functions {
        let address = report.record.address;
        if machine.functions.binary_search_by_key(&address, |own| own.record.address).is_ok() {
            let record = FunctionRecord {
                layout: report.record.layout,
                ..FunctionRecord::new(address, None)
            };
            account.functions.push(FunctionReport { record, ..report });
        }
    }
    if account.functions.is_empty() {
        return None;
    }
    #[cfg(feature = "archive")]
    reader.keep(KEPT_TOPO_FILE, || layout_alone(root));
    Some(account)
}

/// A file that cannot be read gets no warning here: the prediction says that it was not used.
fn contents(reader: &Reader<'_>, settings: &NcclSettings) -> Option<Vec<u8>> {
    let read = |path: &str| reader.read_named(path, KEPT_TOPO_FILE).ok().flatten();
    let path = settings.variables.get(TOPO_FILE).map_or(DEFAULT_FILE, |variable| &variable.value);
    if reader.is_live() {
        read(&nccl_settings::absolute(path))
    } else {
        read(KEPT_TOPO_FILE).or_else(|| read(path))
    }
}

/// The file without its comments, GUIDs, host hashes and names.
#[cfg(feature = "archive")]
fn layout_alone(text: &str) -> String {
    const ELEMENTS: [&str; 6] = ["cpu", "pci", "gpu", "c2c", "nic", "net"];
    const ATTRIBUTES: [&str; 13] = [
        "version",
        "numaid",
        "affinity",
        "busid",
        "class",
        "vendor",
        "device",
        "subsystem_vendor",
        "subsystem_device",
        "link_speed",
        "link_width",
        "dev",
        "gdr",
    ];
    let rewritten = xml::rewrite(
        text,
        &mut |_, name, value| match name {
            "name" => Some("net".into()),
            _ => ATTRIBUTES.contains(&name).then(|| value.into()),
        },
        |node| !ELEMENTS.contains(&node.tag_name().name()),
    );
    // NCCL reads no text between tags.
    let tags = rewritten.split_inclusive('>').filter_map(|part| Some(&part[part.find('<')?..]));
    crate::model::join(tags, "\n") + "\n"
}
