//! `NCCL_IB_HCA`: a list of `name[:port[:rail[:plane]]]`, after `^` to exclude them and `=` to match
//! whole names. `NCCL_SOCKET_IFNAME` has the same form.

use crate::model::{View, join};

/// NCCL reads no more of the list.
const MOST_ITEMS: usize = 32;

pub(super) struct List<'v> {
    pub excludes: bool,
    is_exact: bool,
    items: Vec<&'v str>,
}

impl<'v> List<'v> {
    fn of(view: &'v View) -> Option<Self> {
        view.variable("NCCL_IB_HCA").map(Self::parse)
    }

    pub fn parse(list: &'v str) -> Self {
        let (excludes, list) = list.strip_prefix('^').map_or((false, list), |rest| (true, rest));
        let (is_exact, list) = list.strip_prefix('=').map_or((false, list), |rest| (true, rest));
        let is_named = |item: &&str| !item.is_empty() && !item.starts_with(':');
        let items = list.split(',').filter(is_named).take(MOST_ITEMS).collect();
        Self { excludes, is_exact, items }
    }

    fn matches(&self, item: &str, name: &str) -> bool {
        name == stem(item) || !self.is_exact && name.starts_with(stem(item))
    }

    /// Whether it selects the interface `name`, which has no ports.
    pub fn selects(&self, name: &str) -> bool {
        let is_listed = self.items.iter().any(|item| self.matches(item, name));
        (self.items.is_empty() || is_listed) != self.excludes
    }

    /// The names in it that match none of `names`.
    pub fn unmatched(&self, names: &[&str]) -> Vec<&'v str> {
        let is_idle = |item: &&str| !names.iter().any(|name| self.matches(item, name));
        self.items.iter().copied().filter(is_idle).map(stem).collect()
    }

    /// Where a whole name also matches those with a longer number, as `mlx5_1` does `mlx5_10`.
    pub fn overreach<'n>(&self, names: &[&'n str]) -> Option<Overreach<'n>> {
        let (mut meant, mut items, mut extras) = (Vec::new(), Vec::new(), Vec::new());
        for item in &self.items {
            let (own, port) = item.split_at(stem(item).len());
            for name in names.iter().copied().filter(|name| self.matches(item, name)) {
                let goes_on = name[own.len()..].starts_with(|c: char| c.is_ascii_digit());
                if goes_on && names.contains(&own) {
                    extras.push(name);
                } else {
                    meant.push(name);
                    items.push(format!("{name}{port}"));
                }
            }
        }
        extras.retain(|name| !meant.contains(name));
        let signs = if self.excludes { "^=" } else { "=" };
        let exact_list = format!("{signs}{}", join(items, ","));
        (!extras.is_empty()).then_some(Overreach { extras, exact_list })
    }

    /// NCCL goes by the first item that matches.
    fn item_for(&self, name: &str, port: u32) -> Option<&'v str> {
        self.items.iter().copied().find(|item| {
            let wanted_port = item.split(':').nth(1).filter(|port| !port.is_empty());
            self.matches(item, name) && wanted_port.is_none_or(|wanted| names_port(wanted, port))
        })
    }
}

pub(super) struct Overreach<'n> {
    pub extras: Vec<&'n str>,
    /// The list that matches the others alone.
    pub exact_list: String,
}

fn stem(item: &str) -> &str {
    item.split(':').next().unwrap_or(item)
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
