//! `lscpu`.

mod parse;

use std::borrow::Cow;

use super::format::{Format, Spot, beside_gpus};
use crate::evidence::Account;
use crate::model::{Error, Fact, ImportKind, Warning};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct Lscpu;

impl Format for Lscpu {
    fn kind(&self) -> ImportKind {
        ImportKind::Lscpu
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let Some(summary) = parse::parse(text) else { return Ok(Vec::new()) };
        let mut account = beside_gpus("the saved lscpu output");
        // It is no partial input, since the rest could show no fault.
        if summary.lacks_nodes {
            account.warnings.push(Warning::incomplete(
                "the saved lscpu output is cut off, or lacks the CPUs of some NUMA node",
            ));
        }
        let host = &mut account.host;
        host.cpu_arch = Fact::imported(summary.arch);
        host.cpu_model = Fact::imported(summary.model);
        host.virtual_machine = Fact::imported(summary.has_hypervisor.then_some(true));
        host.cpus = Fact::imported(summary.cpus);
        host.numa_nodes = Fact::imported(summary.nodes);
        Ok(vec![account])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        parse::fields(text).map(|(key, value)| format!("{key}: {value}\n")).collect()
    }

    fn redact(&self, text: &str, _redactor: &mut Redactor) -> String {
        // Only numbers and the makers' names are left.
        text.into()
    }

    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        parse::without_cut_line(text).into()
    }

    fn can_show_faults(&self) -> bool {
        false
    }

    fn program(&self) -> Option<&'static str> {
        Some("lscpu")
    }
}
