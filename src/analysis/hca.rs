//! `NCCL_IB_HCA`: a list of `name[:port[:rail[:plane]]]`, after `^` to exclude them and `=` to match
//! whole names.

use crate::model::View;

/// NCCL reads no more of the list.
const MOST_ITEMS: usize = 32;

struct List<'v> {
    excludes: bool,
    is_exact: bool,
    items: Vec<&'v str>,
}

impl<'v> List<'v> {
    fn of(view: &'v View) -> Option<Self> {
        let list = view.variable("NCCL_IB_HCA")?;
        let (excludes, list) = list.strip_prefix('^').map_or((false, list), |rest| (true, rest));
        let (is_exact, list) = list.strip_prefix('=').map_or((false, list), |rest| (true, rest));
        let is_named = |item: &&str| !item.is_empty() && !item.starts_with(':');
        let items = list.split(',').filter(is_named).take(MOST_ITEMS).collect();
        Some(Self { excludes, is_exact, items })
    }

    /// NCCL goes by the first item that matches.
    fn item_for(&self, name: &str, port: u32) -> Option<&'v str> {
        self.items.iter().copied().find(|item| {
            let mut parts = item.split(':');
            let stem = parts.next().unwrap_or(item);
            let wanted_port = parts.next().filter(|port| !port.is_empty());
            (name == stem || !self.is_exact && name.starts_with(stem))
                && wanted_port.is_none_or(|wanted| names_port(wanted, port))
        })
    }
}

/// Whether the view's `NCCL_IB_HCA` lets NCCL use this port.
pub(super) fn allows(view: &View, name: &str, port: u32) -> bool {
    List::of(view).is_none_or(|list| {
        (list.items.is_empty() || list.item_for(name, port).is_some()) != list.excludes
    })
}

/// The `rail[:plane]` that the view's `NCCL_IB_HCA` gives this port, as it was written.
pub(super) fn rail_and_plane<'v>(view: &'v View, name: &str, port: u32) -> Option<&'v str> {
    List::of(view)?.item_for(name, port)?.splitn(3, ':').nth(2)
}

/// NCCL reads a port with `atoi`, which stops at the first stray character. −1 means any.
pub(super) fn names_port(text: &str, port: u32) -> bool {
    let text = text.trim_ascii_start();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '-' && c != '+');
    let wanted: i64 = text[..end.unwrap_or(text.len())].parse().unwrap_or(0);
    wanted == -1 || wanted == i64::from(port)
}
