//! `NCCL_IB_HCA`: a list of `name[:port]`, after `^` to exclude them and `=` to match whole names.

use crate::model::View;

/// NCCL reads no more of the list.
const MOST_ITEMS: usize = 32;

/// Whether the view's `NCCL_IB_HCA` lets NCCL use this port.
pub(super) fn allows(view: &View, name: &str, port: u32) -> bool {
    let Some(list) = view.variable("NCCL_IB_HCA") else { return true };
    let (excludes, list) = list.strip_prefix('^').map_or((false, list), |rest| (true, rest));
    let (is_exact, list) = list.strip_prefix('=').map_or((false, list), |rest| (true, rest));
    let is_named = |item: &&str| !item.is_empty() && !item.starts_with(':');
    let mut items = list.split(',').filter(is_named).take(MOST_ITEMS).peekable();
    let matches = |item: &str| {
        let mut parts = item.split(':');
        let stem = parts.next().unwrap_or(item);
        let wanted_port = parts.next().filter(|port| !port.is_empty());
        (name == stem || !is_exact && name.starts_with(stem))
            && wanted_port.is_none_or(|wanted| names_port(wanted, port))
    };
    (items.peek().is_none() || items.any(matches)) != excludes
}

/// NCCL reads a port with `atoi`, which stops at the first stray character. −1 means any.
fn names_port(text: &str, port: u32) -> bool {
    let text = text.trim_ascii_start();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '-' && c != '+');
    let wanted: i64 = text[..end.unwrap_or(text.len())].parse().unwrap_or(0);
    wanted == -1 || wanted == i64::from(port)
}
