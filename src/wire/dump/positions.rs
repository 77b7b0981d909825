//! A dump's slots and pods.

use serde::{Deserialize, Serialize};

use crate::model::{EmptySlot, PciAddress, Pod, PodKind, Slot, SlotSource, Text};
use crate::wire::later::{Losses, Word};

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredSlot {
    name: Text,
    source: Word<SlotSource>,
}

impl StoredSlot {
    pub fn of(slot: Slot) -> Self {
        Self { name: slot.name, source: slot.source.into() }
    }

    pub fn load(self, losses: &mut Losses) -> Option<Slot> {
        Some(Slot { name: self.name, source: losses.word("slot source", self.source)? })
    }
}

/// A slot in which no device answers.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredEmptySlot {
    /// What a card in it would have.
    address: PciAddress,
    slot: StoredSlot,
}

impl StoredEmptySlot {
    pub fn of(empty: EmptySlot) -> Self {
        Self { address: empty.address, slot: StoredSlot::of(empty.slot) }
    }

    pub fn load(self, losses: &mut Losses) -> Option<EmptySlot> {
        Some(EmptySlot { address: self.address, slot: self.slot.load(losses)? })
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredPod {
    kind: Word<PodKind>,
    id: Text,
    partition: Option<u32>,
}

impl StoredPod {
    pub fn of(pod: Pod) -> Self {
        Self { kind: pod.kind.into(), id: pod.id, partition: pod.partition }
    }

    pub fn load(self, losses: &mut Losses) -> Option<Pod> {
        let kind = losses.word("pod kind", self.kind)?;
        Some(Pod { kind, id: self.id, partition: self.partition })
    }
}
