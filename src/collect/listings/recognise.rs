//! Telling the formats apart by content, and handing each to its parser and its collector.

use std::borrow::Cow;

use super::{Listing, Saved, damaged, host, hwloc, kernel_log, lspci, nccl, rocm};
use crate::collect::Account;
use crate::model::{Error, Import, ImportKind, ParseError};
use crate::parse::kernel_log::{events, is_log};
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

/// Adds every output in `text`, which has been cleaned. One paste can hold several commands'.
pub(super) fn add(saved: &mut Saved, text: &str) -> Result<(), Error> {
    add_tools(saved, text)?;
    // A console or the journal stamps any program's lines as it does the kernel's.
    let mut bare = Cow::from(text);
    if saved.is_empty() {
        let unstamped: String =
            text.split_inclusive('\n').map(paste::without_kernel_stamp).collect();
        if unstamped.len() < text.len() && add_tools(saved, &unstamped).is_ok() && !saved.is_empty()
        {
            bare = unstamped.into();
        }
    }
    if has_log(&bare) {
        add_listing(saved, ImportKind::KernelLog, text)?;
    }
    if saved.is_empty()
        && let Some(related) = RELATED.iter().find(|related| text.contains(related.sign))
    {
        return Err(Error::wrong_file(related.what, related.instead));
    }
    Ok(())
}

/// Whether `text` is a kernel log, or has one among other output.
pub(super) fn has_log(text: &str) -> bool {
    if !text.contains(FABRIC_MANAGER_SIGN) && is_log(text) {
        return true;
    }
    let is_kernels =
        |line: &&str| paste::has_kernel_stamp(line) && !line.contains(FABRIC_MANAGER_SIGN);
    is_log(&text.split_inclusive('\n').filter(is_kernels).collect::<String>())
}

/// Adds every output but a kernel log.
pub(super) fn add_tools(saved: &mut Saved, text: &str) -> Result<(), Error> {
    let Some((name, root)) = xml::root(text) else { return add_plain_text(saved, text) };
    let (before, after) = text.split_once(root).unwrap_or_default();
    add_plain_text(saved, before)?;
    match name {
        "topology" => add_listing(saved, ImportKind::Hwloc, root)?,
        "system" => add_listing(saved, ImportKind::Nccl, root)?,
        "graphs" => {
            return Err(Error::wrong_file("an NCCL graph file", "NCCL_TOPO_DUMP_FILE=topo.xml"));
        }
        _ => saved.add_nvidia_smi(root)?,
    }
    add_tools(saved, after)
}

fn add_plain_text(saved: &mut Saved, text: &str) -> Result<(), Error> {
    let known = saved.accounts.len();
    add_listing(saved, ImportKind::Rocm, text)?;
    // rocm-smi's tables have the header of nvidia-smi's matrix.
    if saved.accounts.len() == known {
        saved.add_nvidia_smi(text)?;
    }
    for kind in [ImportKind::Lspci, ImportKind::Numactl, ImportKind::Ibstat] {
        add_listing(saved, kind, text)?;
    }
    Ok(())
}

/// Adds nothing where `text` holds no output of that kind.
pub(super) fn add_listing(saved: &mut Saved, kind: ImportKind, text: &str) -> Result<(), Error> {
    // A capture must not keep a line that is cut short, and read it later as a whole one.
    let text: Cow<'_, str> = match kind {
        ImportKind::Lspci => parse::lspci::with_cut_marked(text),
        ImportKind::Ibstat => parse::ibstat::without_cut_line(text).into(),
        ImportKind::Numactl => parse::numactl::without_cut_line(text).into(),
        _ => text.into(),
    };
    let accounts = accounts(kind, &text).map_err(damaged)?;
    accounts.iter().try_for_each(kernel_log::require_one_host)?;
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
        ImportKind::KernelLog => vec![kernel_log::account(events(text))],
        ImportKind::ReportFiles => Vec::from_iter(host::of_files(&bug_report::files(text))),
        ImportKind::Numactl => Vec::from_iter(host::of_numactl(text)),
        ImportKind::Ibstat => Vec::from_iter(host::of_ibstat(text)),
        _ => Vec::new(),
    })
}
