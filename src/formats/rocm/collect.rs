//! Saved output of `rocm-smi`, `amd-smi` and `rocminfo`.

use std::collections::BTreeMap;

use super::devices;
use super::parse::{Card, Measure, Rocm};
use crate::evidence::device_numbers::Owner;
use crate::evidence::{
    Account, Coverage, ExpectedGpus, GpuReport, MatrixDevice, MatrixReport, ToolIndex,
};
use crate::model::{
    Basis, Bytes, Error, Fact, GpuRecord, KfdLink, KfdLinkKind, KfdNodeId, Link,
    MegabytesPerSecond, StatedPair, Text, Vendor, Warning, Weight,
};

const NAME: &str = "the saved ROCm output";

pub(crate) fn accounts(rocm: Rocm) -> Result<Vec<Account>, Error> {
    let mut accounts = Vec::new();
    if !rocm.cards.is_empty() {
        accounts.push(of_devices(&rocm, NAME)?);
    }
    if !rocm.agents.is_empty() {
        accounts
            .push(Account { partial: rocm.shortfall.map(Text::new), ..of_agents(&rocm.agents) });
    }
    Ok(accounts)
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

/// The account of the devices that a tool numbers, with one report for each GPU.
pub(crate) fn of_devices(rocm: &Rocm, name: &'static str) -> Result<Account, Error> {
    /// Few machines have more GPUs than this, and most partitioned ones have more devices.
    const USUAL_GPUS: usize = 8;
    let has_addresses = rocm.cards.values().all(|card| card.address.is_some());
    let coverage = match (has_addresses, rocm.pairs.is_empty()) {
        (true, _) => Coverage::Addressed,
        (false, false) => Coverage::AllNumbered,
        (false, true) => Coverage::SomeNumbered,
    };
    let mut account = Account::new(Basis::Imported, coverage, name);
    account.partial = rocm.shortfall.map(Text::new);
    let gpus = devices::by_gpu(rocm, has_addresses);
    let mut is_partitioned = gpus.len() < rocm.cards.len();
    // A GPU stands in the tables as its first partition.
    let mut positions = BTreeMap::new();
    for (position, numbers) in (0..).zip(&gpus) {
        let mut record = record(&rocm.cards[&numbers[0]]);
        record.address = record.address.filter(|_| has_addresses);
        let index =
            ToolIndex(if is_partitioned || rocm.has_card_numbers { position } else { numbers[0] });
        let owner = record.address.map_or(Owner::Numbered(index), Owner::At);
        if has_addresses || is_partitioned {
            account.device_owners.extend(numbers.iter().map(|number| (ToolIndex(*number), owner)));
        }
        positions.insert(numbers[0], account.gpus.len());
        let report = devices::report(rocm, numbers, record);
        account.gpus.push(GpuReport { index: (!has_addresses).then_some(index), ..report });
    }

    let tells_partitions = |(number, card): (&u16, &Card)| {
        devices::partition(rocm, *number).is_some()
            || card.compute_partition.as_deref() == Some("SPX")
    };
    if !has_addresses && !is_partitioned && !rocm.cards.iter().all(tells_partitions) {
        account.may_number_partitions = rocm.pairs.is_empty();
        if gpus.len() > 1 && rocm.cards.values().any(devices::has_partition_mode) {
            return Err(Error::incomplete(format!(
                "{name} has a row for each partition, and does not say which share a GPU; ask for \
                 it together with `rocm-smi --showbus`"
            )));
        }
        if gpus.len() > USUAL_GPUS {
            account.warnings.push(Warning::incomplete(format!(
                "{name} has a row for each partition, and without `rocm-smi --showbus` or `amd-smi \
                 list` beside it, each counts as a GPU"
            )));
            is_partitioned = true;
        }
    }
    if rocm.pairs.is_empty() {
        account.expected_gpus = Some(ExpectedGpus {
            shortfall: "the saved ROCm output covers",
            gpu_count: None,
            shows_first_gpus: !is_partitioned
                && rocm.cards.keys().copied().eq(0..gpus.len() as u16),
            only_names_them: has_addresses,
            is_of_query: true,
        });
    } else {
        account.matrix = Some(matrix(rocm, &positions, is_partitioned));
    }
    Ok(account)
}

/// `positions` has the place of each device that stands for a GPU.
fn matrix(rocm: &Rocm, positions: &BTreeMap<u16, usize>, is_partitioned: bool) -> MatrixReport {
    let size = positions.len();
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
    MatrixReport { devices: (0..size).map(MatrixDevice::Gpu).collect(), cells }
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
