//! `NCCL_IB_HCA`: a list of `name[:port]`, after `^` to exclude them and `=` to match whole names.

use crate::model::View;

/// Whether the view's `NCCL_IB_HCA` lets NCCL use this port.
pub(super) fn allows(view: &View, name: &str, port: u32) -> bool {
    let Some(list) = view.variable("NCCL_IB_HCA") else { return true };
    let (excludes, list) = list.strip_prefix('^').map_or((false, list), |rest| (true, rest));
    let (is_exact, list) = list.strip_prefix('=').map_or((false, list), |rest| (true, rest));
    let mut items = list.split(',').filter(|item| !item.is_empty()).peekable();
    let matches = |item: &str| {
        let mut parts = item.split(':');
        let stem = parts.next().unwrap_or(item);
        (name == stem || !is_exact && name.starts_with(stem))
            && parts
                .next()
                .and_then(|port| port.parse().ok())
                .is_none_or(|wanted: u32| wanted == port)
    };
    (items.peek().is_none() || items.any(matches)) != excludes
}
