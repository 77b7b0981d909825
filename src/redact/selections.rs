//! NCCL's lists of devices, whose items can be the start of a name, or name what the machine lacks.

use super::{Redactor, names};
use crate::model::join;

impl Redactor {
    /// A value of `NCCL_IB_HCA` that selects the stand-ins of the same devices.
    pub fn hca_list(&mut self, value: &str) -> String {
        let mut items = Vec::new();
        for item in value.split(',') {
            let replaced = self.device_names(item);
            items.push(if replaced == item { self.hca_item(item) } else { replaced });
        }
        items.join(",")
    }

    /// The same for `NCCL_SOCKET_IFNAME`. Stand-ins share no start, so each is then listed in full.
    pub fn interface_list(&mut self, value: &str) -> String {
        // NCCL passes over a value of one character.
        if value.len() < 2 {
            return value.into();
        }
        let (negation, list) = value.split_at(usize::from(value.starts_with('^')));
        let (exactness, list) = list.split_at(usize::from(list.starts_with('=')));
        let items: Vec<_> = list.split(',').filter(|item| !item.is_empty()).collect();
        let known: Vec<_> = self.interfaces.union(&self.given_interfaces).cloned().collect();
        let mut is_unchanged = true;
        let mut listed = Vec::new();
        for item in items {
            let start = item.split(':').next().unwrap_or(item);
            let is_match =
                |name: &&String| *name == start || exactness.is_empty() && name.starts_with(start);
            let matching: Vec<_> = known.iter().filter(is_match).collect();
            let is_plain = names::begins_given_interface(item);
            is_unchanged &= is_plain;
            if matching.is_empty() {
                listed.push(if is_plain { item.into() } else { self.interface(item) });
            }
            for name in matching {
                let stand_in = self.interface(name);
                is_unchanged &= stand_in == *name;
                listed.push(stand_in);
            }
        }
        if is_unchanged {
            return value.into();
        }
        let exactness = if known.is_empty() { exactness } else { "=" };
        format!("{negation}{exactness}{}", join(listed, ","))
    }
}
