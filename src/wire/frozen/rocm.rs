//! The record of `rocm-smi`, `amd-smi` and `rocminfo`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::evidence::Account;
use crate::formats::rocm::{collect, parse};
use crate::formats::{Format, Spot, without_remark};
use crate::model::{
    Arch, Bytes, DeviceId, Error, ImportKind, MegabytesPerSecond, NumaId, ParseError, PciAddress,
    Text, Uuid, Weight, hex, limits,
};
use crate::redact::Redactor;

pub(super) const HEADER: &str = "gputopo rocm 1\n";

#[derive(Debug)]
pub(super) struct Record;

impl Format for Record {
    fn kind(&self) -> ImportKind {
        ImportKind::Rocm
    }

    fn spots(&self) -> &'static [Spot] {
        &[]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let Rocm { cards, pairs, agents } = load(text).map_err(Error::damaged)?;
        collect::accounts(parse::Rocm {
            cards: cards.into_iter().map(|(index, card)| (index, card.into())).collect(),
            pairs: pairs.into_iter().map(Into::into).collect(),
            agents: agents.into_iter().map(Into::into).collect(),
            ..parse::Rocm::default()
        })
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        rewrite(text, |card| {
            let Card { model, vbios, compute_partition, memory_partition, .. } = card;
            for text in [model, vbios, compute_partition, memory_partition].into_iter().flatten() {
                *text = Text::new(without_remark(text));
            }
        })
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        rewrite(text, |card| {
            let id = card.uuid.and_then(|uuid| hex(&uuid.to_string()["GPU-".len()..]));
            card.uuid = id.and_then(|id| Uuid::amd(redactor.id(id)));
        })
    }
}

fn load(text: &str) -> Result<Rocm, ParseError> {
    let json = text.strip_prefix(HEADER).unwrap_or(text);
    let rocm: Rocm = serde_json::from_str(json).map_err(ParseError::new)?;
    if rocm.cards.keys().any(|index| !limits::IMPORTED_COLUMNS.allows(*index)) {
        return Err(ParseError::new(limits::IMPORTED_COLUMNS));
    }
    Ok(rocm)
}

fn rewrite(text: &str, change: impl FnMut(&mut Card)) -> String {
    let mut rocm = load(text).unwrap_or_default();
    rocm.cards.values_mut().chain(&mut rocm.agents).for_each(change);
    HEADER.to_owned() + &serde_json::to_string(&rocm).unwrap_or_default()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Rocm {
    cards: BTreeMap<u16, Card>,
    pairs: Vec<Pair>,
    agents: Vec<Card>,
}

record! {
    Card => parse::Card {
        address: Option<PciAddress>,
        uuid: Option<Uuid>,
        device_id: Option<DeviceId>,
        model: Option<Text>,
        arch: Option<Arch>,
        compute_units: Option<u32>,
        wavefront_size: Option<u32>,
        memory_bytes: Option<Bytes>,
        numa_node: Option<NumaId>,
        vbios: Option<Text>,
        compute_partition: Option<Text>,
        memory_partition: Option<Text>,
    }
}

#[derive(Serialize, Deserialize)]
struct Pair {
    from: u16,
    to: u16,
    measure: Measure,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Measure {
    Weight(Weight),
    IsXgmi(bool),
    Access(bool),
    Bandwidth { one: MegabytesPerSecond, all: MegabytesPerSecond },
}

impl From<Pair> for parse::Pair {
    fn from(Pair { from, to, measure }: Pair) -> Self {
        let measure = match measure {
            Measure::Weight(weight) => parse::Measure::Weight(weight),
            Measure::IsXgmi(is_xgmi) => parse::Measure::IsXgmi(is_xgmi),
            Measure::Access(access) => parse::Measure::Access(access),
            Measure::Bandwidth { one, all } => parse::Measure::Bandwidth { one, all },
        };
        Self { from, to, measure }
    }
}
