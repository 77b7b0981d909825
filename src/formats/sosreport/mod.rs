//! The tools' output in a sosreport. It has no text of its own, and so no row in the table.

use super::Saved;
use crate::model::{Error, ImportKind, Input, Unknown};
use crate::source::{Reader, SOS_OUTPUTS};

pub(crate) const COMMANDS: &str = "sos_commands";
pub(crate) const LOG: &str = "sos_commands/kernel/dmesg";

/// The plugins whose output is read, each with the format that it is in.
const PLUGINS: [(&str, ImportKind); 7] = [
    ("hardware/", ImportKind::Dmidecode),
    ("pci/", ImportKind::Lspci),
    ("lstopo/", ImportKind::Hwloc),
    ("numa/", ImportKind::Numactl),
    ("nvidia/", ImportKind::Query),
    ("infiniband/", ImportKind::Ibstat),
    ("kernel/", ImportKind::KernelLog),
];

/// Empty for any other tree. `long_log` is its [`LOG`], where that had to be read as a stream.
pub(crate) fn read(
    reader: &Reader<'_>,
    mut long_log: Option<Result<Saved, Error>>,
) -> Result<Saved, Error> {
    let mut saved = Saved::default();
    if !reader.dir("/sos_commands").exists() {
        return Ok(saved);
    }
    let mut lspci = String::new();
    for output in SOS_OUTPUTS {
        let Some(&(_, kind)) = PLUGINS.iter().find(|(plugin, _)| output.starts_with(plugin)) else {
            continue;
        };
        let path = format!("{COMMANDS}/{output}");
        let mut section = Saved::default();
        if let Some(log) = long_log.take_if(|_| path == LOG) {
            match log {
                Ok(log) => section = log,
                Err(error) => section.leave_out(kind, error),
            }
        } else {
            match reader.dir("/").decode(&path, |bytes| Ok(bytes.to_vec())) {
                // One listing gives the tree and the other the details, so they are read as one.
                Ok(bytes) if kind == ImportKind::Lspci => {
                    lspci.extend(["lspci\n", &String::from_utf8_lossy(&bytes), "\n"]);
                }
                Ok(bytes) => section = Saved::of_section(kind, &String::from_utf8_lossy(&bytes)),
                Err(Unknown::Absent) => {}
                Err(reason) => {
                    section.leave_out(kind, format_args!("it cannot be read ({reason})"))
                }
            }
        }
        section.inputs.retain(Input::is_incomplete);
        saved.append(section.named(&path))?;
    }
    let mut section = Saved::of_section(ImportKind::Lspci, &lspci);
    section.inputs.retain(Input::is_incomplete);
    saved.append(section.named("sos_commands/pci"))?;
    Ok(saved.bundled())
}
