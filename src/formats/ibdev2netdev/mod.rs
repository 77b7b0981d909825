//! `ibdev2netdev`, with or without `-v`: the network interface of each RDMA port.

mod parse;

use super::format::{Format, Spot, beside_gpus};
use super::paste::is_elision;
use crate::evidence::Account;
use crate::model::{
    Basis, Error, Fact, ImportKind, NicKind, NicRecord, Port, PortState, Text, Warning, join,
    limits,
};
use crate::redact::Redactor;
use parse::Row;

#[derive(Debug)]
pub(super) struct Ibdev2netdev;

impl Format for Ibdev2netdev {
    fn kind(&self) -> ImportKind {
        ImportKind::Ibdev2netdev
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let rows = parse::rows(text);
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        limits::NICS.check(rows.len())?;
        let mut account = beside_gpus("the saved ibdev2netdev output");
        let mut nics = Vec::new();
        rows.iter().for_each(|row| add(&mut nics, row));
        account.nics = Some(nics.into_iter().map(Into::into).collect());
        let down: Vec<_> = rows.iter().filter(|row| !row.is_up && row.state.is_none()).collect();
        if !down.is_empty() {
            account.warnings.push(Warning::incomplete(format!(
                "these interfaces are down, which their RDMA ports need not be: {}; `ibstat` shows the ports",
                join(down.iter().map(|row| row.interface), ", ")
            )));
        }
        if text.lines().any(is_elision) {
            account.partial = Some(Text::new("some of its lines were left out"));
        } else if parse::ends_inside_row(text) {
            account.partial = Some(Text::new("it is cut off"));
        }
        Ok(vec![account])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        parse::rows(text).iter().map(Row::to_string).collect()
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        let mut out = String::new();
        for row in parse::rows(text) {
            let device = &redactor.rdma_device(row.device);
            let interface = &redactor.interface(row.interface);
            out += &Row { device, interface, ..row }.to_string();
        }
        out
    }

    fn program(&self) -> Option<&'static str> {
        Some("ibdev2netdev")
    }
}

fn add(nics: &mut Vec<NicRecord>, row: &Row<'_>) {
    let label = Text::name(row.device);
    let position = nics.iter().position(|nic| nic.label == label).unwrap_or(nics.len());
    if position == nics.len() {
        let nic = NicRecord::new(label, row.address, NicKind::Rdma);
        let firmware = Fact::imported(row.firmware.map(Text::name));
        nics.push(NicRecord { basis: Basis::Imported, firmware, ..nic });
    }
    let nic = &mut nics[position];
    let interface = Text::name(row.interface);
    if !nic.stated_interfaces.contains(&interface) {
        nic.stated_interfaces.push(interface);
    }
    // An interface has a carrier only on an active port. Many are left down on ports that are.
    let state = row.state.or(row.is_up.then_some(PortState::Active));
    let ports = nic.ports.imported_list();
    match ports.iter_mut().find(|port| port.number == row.port) {
        Some(port) => port.state = port.state.or(state),
        None => ports.push(Port { state, ..Port::new(row.port) }),
    }
}
