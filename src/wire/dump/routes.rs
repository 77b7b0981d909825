//! What a dump keeps of the ways between devices: KFD's graph, and saved matrices.

use serde::{Deserialize, Serialize};

use crate::model::{
    Basis, Error, HiveId, KfdLink, KfdLinkKind, KfdNode, KfdNodeId, KfdNodeKind, Link, LinkKind,
    MegabytesPerSecond, PciClass, StatedPair, StatedPairs, Text, Weight, limits,
};
use crate::wire::later::{Losses, Word};

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredKfdNode {
    id: KfdNodeId,
    kind: Option<Word<KfdNodeKind>>,
    hive: Option<HiveId>,
    io_links: Vec<StoredKfdLink>,
    /// Whether every one of `io_links` was read, so that a missing link proves something.
    io_links_complete: bool,
    p2p_links: Vec<StoredKfdLink>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredKfdLink {
    kind: Word<KfdLinkKind>,
    to: KfdNodeId,
    weight: Option<Weight>,
    min_mb_s: Option<MegabytesPerSecond>,
    max_mb_s: Option<MegabytesPerSecond>,
    enabled: Option<bool>,
}

impl StoredKfdNode {
    pub fn of(node: &KfdNode) -> Self {
        let link = |link: &KfdLink| StoredKfdLink {
            kind: link.kind.into(),
            to: link.to,
            weight: link.weight,
            min_mb_s: link.min_bandwidth,
            max_mb_s: link.max_bandwidth,
            enabled: link.enabled,
        };
        Self {
            id: node.id,
            kind: node.kind.map(Word::from),
            hive: node.hive,
            io_links: node.io_links.iter().map(link).collect(),
            io_links_complete: node.io_links_complete,
            p2p_links: node.p2p_links.iter().map(link).collect(),
        }
    }

    pub fn load(self, losses: &mut Losses) -> KfdNode {
        let kind = losses.word("KFD node kind", self.kind);
        // A link of a later kind may be a fabric link, so the rest no longer prove its absence.
        let all_known = self.io_links.iter().all(|link| matches!(link.kind, Word::Known(_)));
        let mut link = |link: StoredKfdLink| KfdLink {
            kind: losses.word("KFD link kind", link.kind).unwrap_or(KfdLinkKind::Other),
            to: link.to,
            weight: link.weight,
            min_bandwidth: link.min_mb_s,
            max_bandwidth: link.max_mb_s,
            enabled: link.enabled,
        };
        KfdNode {
            id: self.id,
            kind,
            hive: self.hive,
            io_links: self.io_links.into_iter().map(&mut link).collect(),
            io_links_complete: self.io_links_complete && all_known,
            p2p_links: self.p2p_links.into_iter().map(link).collect(),
        }
    }
}

/// Saved matrices, under this topology's labels.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredMatrix {
    labels: Vec<Text>,
    cells: Vec<Vec<StoredCell>>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredCell {
    pci: Option<Word<PciClass>>,
    nvlinks: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    xgmi: Option<StoredXgmi>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weight: Option<Weight>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    p2p: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredXgmi {
    linked: bool,
    count: Option<u32>,
    hops: Option<u32>,
    min_mb_s: Option<MegabytesPerSecond>,
    max_mb_s: Option<MegabytesPerSecond>,
}

impl StoredXgmi {
    fn of(link: Link) -> Self {
        Self {
            linked: link.kind == LinkKind::Xgmi,
            count: link.count,
            hops: link.hops,
            min_mb_s: link.min_bandwidth,
            max_mb_s: link.max_bandwidth,
        }
    }

    fn load(self) -> Link {
        let kind = if self.linked { LinkKind::Xgmi } else { LinkKind::None };
        Link {
            kind,
            count: self.count,
            hops: self.hops,
            min_bandwidth: self.min_mb_s,
            max_bandwidth: self.max_mb_s,
            basis: Basis::Imported,
        }
    }
}

impl StoredMatrix {
    pub fn of(pairs: &StatedPairs) -> Option<Self> {
        if pairs.labels().is_empty() {
            return None;
        }
        let cell = |pair: &StatedPair| StoredCell {
            pci: pair.pci.map(Word::from),
            nvlinks: pair.nvlinks,
            xgmi: pair.xgmi.map(StoredXgmi::of),
            weight: pair.weight,
            p2p: pair.p2p,
        };
        let cells = pairs.rows().iter().map(|row| row.iter().map(cell).collect()).collect();
        Some(Self { labels: pairs.labels().into(), cells })
    }

    pub fn load(self, losses: &mut Losses) -> Result<StatedPairs, Error> {
        limits::NICS.check(self.labels.len())?;
        let mut pairs = StatedPairs::default();
        let positions: Vec<_> = self.labels.iter().map(|label| pairs.add(label)).collect();
        for (row, from) in self.cells.into_iter().zip(&positions) {
            for (cell, to) in row.into_iter().zip(&positions) {
                *pairs.cell_mut(*from, *to) = StatedPair {
                    pci: losses.word("PCI class", cell.pci),
                    nvlinks: cell.nvlinks,
                    xgmi: cell.xgmi.map(StoredXgmi::load),
                    weight: cell.weight,
                    p2p: cell.p2p,
                };
            }
        }
        Ok(pairs)
    }
}
