//! `dmidecode`, as a bug report and a sosreport hold it.

mod parse;

use std::borrow::Cow;

use super::format::{Format, Spot, beside_gpus};
use crate::evidence::{Account, SlotReport};
use crate::model::{Error, Fact, ImportKind, SlotSource};
use crate::parse::dmi;
use crate::redact::Redactor;
use parse::Table;

#[derive(Debug)]
pub(super) struct Dmidecode;

impl Format for Dmidecode {
    fn kind(&self) -> ImportKind {
        ImportKind::Dmidecode
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let entries = parse::entries(text);
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let stated = |table, key| {
            dmi::stated(entries.iter().find(|entry| entry.table == table)?.value(key)?)
        };
        let model = dmi::Model {
            vendor: stated(Table::System, "Manufacturer"),
            product: stated(Table::System, "Product Name"),
            board_vendor: stated(Table::Board, "Manufacturer"),
            board: stated(Table::Board, "Product Name"),
        }
        .or_board();
        let mut account = beside_gpus("the saved dmidecode output");
        account.host.vendor = Fact::imported(model.vendor);
        account.host.product = Fact::imported(model.product);
        account.host.bios = Fact::imported(stated(Table::Firmware, "Version"));
        let slot = |entry: &parse::Entry<'_>| {
            let name = dmi::stated(entry.value("Designation")?)?;
            let address = entry.value("Bus Address")?.parse().ok()?;
            Some(SlotReport::new(&name, SlotSource::Smbios, address))
        };
        account.slots = entries.iter().filter_map(slot).collect();
        Ok(vec![account])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        parse::entries(text).iter().map(ToString::to_string).collect()
    }

    fn redact(&self, text: &str, _redactor: &mut Redactor) -> String {
        // The serial numbers and asset tags have been cut.
        text.into()
    }

    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // In a whole entry, other lines follow a maker, a model and a version.
        match text.rsplit_once('\n') {
            Some((before, last)) if !last.contains("Bus Address") => before.into(),
            _ => text.into(),
        }
    }

    fn is_privileged(&self, text: &str) -> bool {
        text.contains("Bus Address")
    }

    fn can_show_faults(&self) -> bool {
        false
    }

    fn program(&self) -> Option<&'static str> {
        Some("dmidecode")
    }
}
