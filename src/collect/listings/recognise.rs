//! Telling the formats apart by content, and handing each to its parser and its collector.

use super::{Listing, Saved, damaged, host, hwloc, kernel_log, lspci, nccl, rocm};
use crate::collect::Account;
use crate::model::{Error, Import, ImportKind, ParseError};
use crate::parse::listings::{self as parse, bug_report, xml};
use crate::parse::paste;

/// A file that people send by mistake.
struct Related {
    /// Text that it always holds.
    sign: &'static str,
    what: &'static str,
    instead: &'static str,
}

const FABRIC_MANAGER_SIGN: &str = "] [tid ";

const RELATED: [Related; 4] = [
    Related {
        sign: FABRIC_MANAGER_SIGN,
        what: "the fabric manager's log",
        instead: "nvidia-smi -q",
    },
    Related {
        sign: "ClusterUUID",
        what: "a part of `nvidia-smi -q` that names no GPU",
        instead: "nvidia-smi -q",
    },
    Related {
        sign: "NCCL INFO",
        what: "NCCL's log",
        instead: "NCCL_TOPO_DUMP_FILE=topo.xml` and that file, or `gputopo capture",
    },
    Related {
        sign: "| NVIDIA-SMI",
        what: "nvidia-smi's summary table",
        instead: "nvidia-smi topo -m; nvidia-smi -q",
    },
];

pub(super) fn add(saved: &mut Saved, text: &str) -> Result<(), Error> {
    if bug_report::is_report(text) {
        // A report is too large to clean whole, but its sections are found by their lines.
        let relined = (!text.contains('\n')).then(|| text.replace('\r', "\n"));
        for section in bug_report::sections(relined.as_deref().unwrap_or(text)) {
            saved.add_section(section.kind, &section.text);
        }
        *saved = std::mem::take(saved).bundled();
        return Ok(());
    }
    let text = paste::clean(text).map_err(damaged)?;
    match xml::root(&text) {
        Some(("topology", root)) => return add_listing(saved, ImportKind::Hwloc, root),
        Some(("system", root)) => return add_listing(saved, ImportKind::Nccl, root),
        Some(("graphs", _)) => {
            return Err(Error::wrong_file("an NCCL graph file", "NCCL_TOPO_DUMP_FILE=topo.xml"));
        }
        Some((_, root)) => return saved.add_nvidia_smi(root),
        None => {}
    }

    // One paste can hold the output of several commands.
    add_listing(saved, ImportKind::Rocm, &text)?;
    // rocm-smi's tables have the header of nvidia-smi's matrix.
    if saved.is_empty() {
        saved.add_nvidia_smi(&text)?;
    }
    for kind in [ImportKind::Lspci, ImportKind::Numactl, ImportKind::Ibstat] {
        add_listing(saved, kind, &text)?;
    }
    if parse::kernel_log::is_log(&text) && !text.contains(FABRIC_MANAGER_SIGN) {
        add_listing(saved, ImportKind::KernelLog, &text)?;
    }
    if saved.is_empty()
        && let Some(related) = RELATED.iter().find(|related| text.contains(related.sign))
    {
        return Err(Error::wrong_file(related.what, related.instead));
    }
    Ok(())
}

/// Adds nothing where `text` holds no output of that kind.
pub(super) fn add_listing(saved: &mut Saved, kind: ImportKind, text: &str) -> Result<(), Error> {
    let accounts = accounts(kind, text).map_err(damaged)?;
    if accounts.is_empty() {
        return Ok(());
    }
    saved.listings.push(Listing { kind, text: text.into() });
    saved.accounts.extend(
        accounts
            .into_iter()
            .map(|account| Account { import: Some(Import { kind, timestamp: None }), ..account }),
    );
    Ok(())
}

fn accounts(kind: ImportKind, text: &str) -> Result<Vec<Account>, ParseError> {
    let root = || xml::root(text).map_or(text, |(_, root)| root);
    Ok(match kind {
        ImportKind::Lspci => Vec::from_iter(parse::lspci::parse(text)?.map(lspci::account)),
        ImportKind::Hwloc => vec![hwloc::account(parse::hwloc::parse(root())?)],
        ImportKind::Nccl => vec![nccl::account(&parse::nccl::parse(root())?)],
        ImportKind::Rocm => parse::rocm::parse_any(text)?.map(rocm::accounts).unwrap_or_default(),
        ImportKind::KernelLog => vec![kernel_log::account(parse::kernel_log::events(text))],
        ImportKind::ReportFiles => Vec::from_iter(host::of_files(&bug_report::files(text))),
        ImportKind::Numactl => Vec::from_iter(host::of_numactl(parse::numactl::parse(text))),
        ImportKind::Ibstat => Vec::from_iter(host::of_ibstat(parse::ibstat::parse(text))),
        _ => Vec::new(),
    })
}
