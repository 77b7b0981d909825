//! The tools' output in a sosreport.

use std::path::Path;

use super::{Nesting, Opened};
use crate::collect::listings::Saved;
use crate::model::{Error, ImportKind, Input, Unknown, limits};
use crate::source::{Reader, SOS_OUTPUTS};

pub(super) const COMMANDS: &str = "sos_commands";
pub(super) const LOG: &str = "sos_commands/kernel/dmesg";

fn kind_of(output: &str) -> ImportKind {
    match output.split('/').next() {
        Some("pci") => ImportKind::Lspci,
        Some("lstopo") => ImportKind::Hwloc,
        Some("numa") => ImportKind::Numactl,
        Some("infiniband") => ImportKind::Ibstat,
        Some("kernel") => ImportKind::KernelLog,
        _ => ImportKind::Query,
    }
}

/// The kernel log below `root`, if it is too long to be read as the tree's other files are.
pub(super) fn long_log_in(root: &Path) -> Option<Result<Opened, Error>> {
    let path = root.join(LOG);
    let metadata = path.symlink_metadata().ok()?;
    // A link could lead out of the tree.
    let has_link = path.ancestors().take(3).any(Path::is_symlink);
    if has_link || !metadata.is_file() || limits::FILE_SIZE.allows(metadata.len()) {
        return None;
    }
    Some(Opened::of_file(&path, &Nesting::default()))
}

/// Empty for any other tree.
pub(super) fn saved_output(
    reader: &Reader<'_>,
    mut long_log: Option<Result<Opened, Error>>,
) -> Result<Saved, Error> {
    let mut saved = Saved::default();
    if !reader.dir("/sos_commands").exists() {
        return Ok(saved);
    }
    let mut lspci = String::new();
    for output in SOS_OUTPUTS {
        let (path, kind) = (format!("{COMMANDS}/{output}"), kind_of(output));
        let mut section = Saved::default();
        if let Some(log) = long_log.take_if(|_| path == LOG) {
            match log {
                Ok(log) => section = log.saved,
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
