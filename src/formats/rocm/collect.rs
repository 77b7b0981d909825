//! Saved output of `rocm-smi`, `amd-smi` and `rocminfo`.

use std::collections::BTreeMap;

use super::parse::{Card, Measure, Rocm};
use crate::evidence::{Account, Coverage, GpuReport, MatrixDevice, MatrixReport, ToolIndex};
use crate::model::{
    Basis, Bytes, Fact, GpuRecord, KfdLink, KfdLinkKind, KfdNodeId, Link, MegabytesPerSecond,
    StatedPair, Text, Vendor, Warning, Weight,
};

const NAME: &str = "the saved ROCm output";

pub(crate) fn accounts(rocm: Rocm) -> Vec<Account> {
    let mut accounts = Vec::new();
    if !rocm.cards.is_empty() {
        accounts.push(of_cards(&rocm));
    }
    if !rocm.agents.is_empty() {
        accounts.push(of_agents(&rocm.agents));
    }
    for account in &mut accounts {
        account.partial = rocm.shortfall.map(Text::new);
    }
    accounts
}

fn record(card: &Card) -> GpuRecord {
    GpuRecord {
        device_id: Fact::imported(card.device_id),
        model: Fact::imported(card.model.clone()),
        arch: Fact::imported(card.arch),
        uuid: Fact::imported(card.uuid),
        compute_units: Fact::imported(card.compute_units),
        wavefront_size: Fact::imported(card.wavefront_size),
        memory: Fact::imported(card.memory_bytes),
        numa_node: Fact::imported(card.numa_node),
        vbios: Fact::imported(card.vbios.clone()),
        compute_partition: Fact::imported(card.compute_partition.clone()),
        memory_partition: Fact::imported(card.memory_partition.clone()),
        // A partition's number is in the function bits.
        ..GpuRecord::new(Vendor::Amd, card.address.map(|address| address.function_zero()))
    }
}

fn of_agents(agents: &[Card]) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, NAME);
    for agent in agents.iter().filter(|agent| agent.address.is_some()) {
        let record = record(agent);
        let Some(first) = account.gpus.iter_mut().find(|gpu| gpu.record.address == record.address)
        else {
            account.gpus.push(GpuReport { lacks_domain: true, ..GpuReport::new(record) });
            continue;
        };
        if agent.address == record.address && first.record.uuid.value() != agent.uuid {
            // As on an MI300A, where only the domain tells the GPUs apart.
            return of_unaddressed_agents(agents);
        }
        let whole = &mut first.record;
        whole.compute_units = Fact::imported(
            whole.compute_units.value().zip(agent.compute_units).map(|(a, b)| a.saturating_add(b)),
        );
        // Partitions may or may not share their memory.
        whole.memory = Fact::<Bytes>::default();
    }
    account
}

fn of_unaddressed_agents(agents: &[Card]) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::SomeNumbered, NAME);
    for (index, agent) in (0..).zip(agents) {
        account.gpus.push(GpuReport {
            index: Some(ToolIndex(index)),
            ..GpuReport::new(GpuRecord { address: None, ..record(agent) })
        });
    }
    account
}

/// What all tables say of one pair.
#[derive(Default, Clone, Copy)]
struct Measures {
    weight: Option<Weight>,
    is_xgmi: Option<bool>,
    access: Option<bool>,
    bandwidth: Option<(MegabytesPerSecond, MegabytesPerSecond)>,
}

fn of_cards(rocm: &Rocm) -> Account {
    let has_addresses = rocm.cards.values().all(|card| card.address.is_some());
    let mut account = Account::new(
        Basis::Imported,
        if has_addresses { Coverage::Addressed } else { Coverage::AllNumbered },
        NAME,
    );
    // A GPU stands in the tables as its first partition.
    let mut positions = BTreeMap::new();
    let mut is_partitioned = false;
    for (index, card) in &rocm.cards {
        let mut record = record(card);
        record.address = record.address.filter(|_| has_addresses);
        if has_addresses && account.gpus.iter().any(|gpu| gpu.record.address == record.address) {
            is_partitioned = true;
            continue;
        }
        positions.insert(*index, account.gpus.len());
        account.gpus.push(GpuReport {
            index: (!has_addresses).then_some(ToolIndex(*index)),
            ..GpuReport::new(record)
        });
    }
    if !has_addresses && rocm.cards.len() > 8 {
        account.warnings.push(Warning::incomplete(
            "rocm-smi has a row for each partition, and without `--showbus` each counts as a GPU",
        ));
        is_partitioned = true;
    }

    let size = account.gpus.len();
    let mut measures = vec![vec![Measures::default(); size]; size];
    for pair in &rocm.pairs {
        let Some((&from, &to)) = positions.get(&pair.from).zip(positions.get(&pair.to)) else {
            continue;
        };
        // JSON has each pair once.
        for (row, column) in [(from, to), (to, from)] {
            let cell = &mut measures[row][column];
            match pair.measure {
                Measure::Weight(weight) => cell.weight = Some(weight),
                Measure::IsXgmi(is_xgmi) => cell.is_xgmi = Some(is_xgmi),
                Measure::Access(access) => cell.access = Some(access),
                Measure::Bandwidth { one, all } => cell.bandwidth = Some((one, all)),
            }
        }
    }
    let cells = measures
        .iter()
        .map(|row| row.iter().map(|cell| stated_pair(cell, is_partitioned)).collect())
        .collect();
    account.matrix = (!rocm.pairs.is_empty())
        .then(|| MatrixReport { devices: (0..size).map(MatrixDevice::Gpu).collect(), cells });
    account
}

/// The tools print KFD's own figures, so KFD's rules apply.
fn stated_pair(measures: &Measures, is_partitioned: bool) -> StatedPair {
    let (one, all) = measures.bandwidth.filter(|(one, _)| one.get() > 0).unzip();
    // A bandwidth is printed only for xGMI, and is above 0 only for a direct link.
    let weight = measures.weight.or(one.map(|_| Weight::new(15)));
    let link = KfdLink {
        kind: KfdLinkKind::Xgmi,
        to: KfdNodeId::new(0),
        weight,
        min_bandwidth: one,
        max_bandwidth: all,
        enabled: None,
    };
    let xgmi = match measures.is_xgmi.or(measures.bandwidth.map(|_| true)) {
        Some(true) => Some(Link { basis: Basis::Imported, ..link.as_xgmi(is_partitioned) }),
        Some(false) => Some(Link::none(Basis::Imported)),
        None => None,
    };
    StatedPair { xgmi, weight: measures.weight, p2p: measures.access, ..StatedPair::default() }
}
