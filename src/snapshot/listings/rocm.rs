//! ROCm's tools print many identities, so a capture keeps the parsed record in place of the text.

use crate::model::{Text, Uuid, hex};
use crate::parse::listings::rocm::{self, Card};
use crate::parse::smi::without_remark;
use crate::snapshot::redact::Redactor;

fn stored(text: &str, change: impl FnMut(&mut Card)) -> String {
    let mut record = rocm::parse_any(text).ok().flatten().unwrap_or_default();
    record.cards.values_mut().chain(&mut record.agents).for_each(change);
    rocm::STORED.to_owned() + &serde_json::to_string(&record).unwrap_or_default()
}

pub(super) fn cut(text: &str) -> String {
    stored(text, |card| {
        let texts = [
            &mut card.model,
            &mut card.vbios,
            &mut card.compute_partition,
            &mut card.memory_partition,
        ];
        for text in texts.into_iter().flatten() {
            *text = Text::new(without_remark(text));
        }
    })
}

pub(super) fn redact(text: &str, redactor: &mut Redactor) -> String {
    stored(text, |card| {
        let id = card.uuid.and_then(|uuid| hex(&uuid.to_string()["GPU-".len()..]));
        card.uuid = id.and_then(|id| Uuid::amd(redactor.id(id)));
    })
}
