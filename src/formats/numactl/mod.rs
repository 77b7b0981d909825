//! `numactl --hardware`.

mod cut;
mod parse;

use std::borrow::Cow;

use super::format::{Format, Spot, beside_gpus};
use crate::evidence::Account;
use crate::model::{Error, Fact, ImportKind, NumaNode};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct Numactl;

impl Format for Numactl {
    fn kind(&self) -> ImportKind {
        ImportKind::Numactl
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let nodes = parse::parse(text);
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        let mut account = beside_gpus("the saved numactl output");
        account.host.cpus = Fact::imported(NumaNode::cpus_of_all(&nodes));
        account.host.numa_nodes = Fact::imported(Some(nodes));
        Ok(vec![account])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut(text)
    }

    fn redact(&self, text: &str, _redactor: &mut Redactor) -> String {
        // Only numbers are left.
        text.into()
    }

    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        parse::without_cut_line(text).into()
    }

    fn can_show_faults(&self) -> bool {
        false
    }

    fn program(&self) -> Option<&'static str> {
        Some("numactl")
    }
}
