//! One sentence for several findings.

use crate::analysis::check::statement::{Piece, Sentence};
use crate::analysis::check::{DeviceLabel, FaultKind, Finding};
use crate::model::join;

/// A value, and the devices that have it.
struct Share<'f, T> {
    value: T,
    devices: Vec<&'f DeviceLabel>,
}

/// Each value once, in the order in which they first come.
fn shares<'f, T: PartialEq>(
    values: impl IntoIterator<Item = (T, Option<&'f DeviceLabel>)>,
) -> Vec<Share<'f, T>> {
    let mut shares: Vec<Share<'_, T>> = Vec::new();
    for (value, device) in values {
        match shares.iter_mut().find(|share| share.value == value) {
            Some(share) => share.devices.extend(device),
            None => shares.push(Share { value, devices: Vec::from_iter(device) }),
        }
    }
    shares
}

impl<T> Share<'_, T> {
    fn labels(&self) -> String {
        DeviceLabel::fold(self.devices.iter().copied())
    }
}

/// `alike` have one pattern.
pub(super) fn of_several(alike: &[&Finding]) -> String {
    let [first, _, ..] = alike else { return join(alike.iter().map(|one| &one.message), "") };
    let mut sentence = Sentence::default();
    for (at, piece) in first.statement.pieces.iter().enumerate() {
        let pieces = alike.iter().map(|own| (&own.statement.pieces[at], own.device.as_ref()));
        sentence.push(&match piece {
            Piece::Words(words) => words.clone(),
            Piece::Either { several, .. } => (*several).into(),
            Piece::Subject => subjects(alike),
            Piece::Time(_) => {
                let last = alike.iter().filter_map(|own| own.time.as_ref()).max();
                last.map(|time| format!(", last {time}")).unwrap_or_default()
            }
            Piece::Value(_) | Piece::Repeats(..) | Piece::Quote(_) => varying(&shares(pieces)),
        });
    }
    sentence.0
}

/// `GPU0-7`, and for a few their positions too: `GPU1,3 (module 4, module 3)`.
fn subjects(alike: &[&Finding]) -> String {
    const MOST_POSITIONS: usize = 4;
    let mut alike = alike.to_vec();
    alike.sort_by_key(|own| &own.statement.subject);
    let labels = DeviceLabel::fold(alike.iter().filter_map(|own| own.statement.subject.as_ref()));
    match alike.iter().map(|own| own.position.as_ref()).collect::<Option<Vec<_>>>() {
        Some(positions) if positions.len() <= MOST_POSITIONS => {
            format!("{labels} ({})", join(positions, ", "))
        }
        _ => labels,
    }
}

/// `x8`, or where the devices differ, `x8 (GPU0-2) or x4 (GPU3)`.
fn varying(shares: &[Share<'_, &Piece>]) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Value(text) | Piece::Quote(text) => text.clone(),
        Piece::Repeats(count, unit) => unit.count(*count),
        _ => String::new(),
    };
    let each = shares.iter().map(|share| format!("{} ({})", text(share.value), share.labels()));
    let first = &shares[0];
    match (first.value, shares.len()) {
        (Piece::Repeats(..=1, _), 1) => String::new(),
        (Piece::Repeats(..), 1) => format!(", {} each", text(first.value)),
        (Piece::Repeats(..), _) => format!(", {}", join(each, " or ")),
        (Piece::Quote(quote), 1) => format!(": \"{quote}\""),
        // Each quote has its own address in it, so no two are the same.
        (Piece::Quote(quote), _) => format!("; that of {} reads \"{quote}\"", first.labels()),
        (_, 1) => text(first.value),
        _ => join(each, " or "),
    }
}

/// `GPU0-3: Xid 43 (5 times); GPU4: Xid 31, Xid 45`.
pub(super) fn in_brief(findings: &[&Finding]) -> String {
    let mut by_device: Vec<(Option<&DeviceLabel>, Vec<String>)> = Vec::new();
    for finding in findings {
        let device = finding.device.as_ref();
        match by_device.iter_mut().find(|(known, _)| *known == device) {
            Some((_, names)) => names.push(name(finding)),
            None => by_device.push((device, vec![name(finding)])),
        }
    }
    by_device.sort_by_key(|(device, _)| (device.is_none(), *device));
    // The machine's own are never set down to a device that has the same.
    let lists = by_device.into_iter().map(|(device, names)| ((device.is_some(), names), device));
    let lists = shares(lists).into_iter().map(|share| match &share.value {
        (true, names) => format!("{} {}", share.labels(), join(names, ", ")),
        (false, names) => join(names, ", "),
    });
    join(lists, "; ")
}

fn name(finding: &Finding) -> String {
    let name = match finding.kind {
        Some(FaultKind::Counter(name)) if finding.history => name.into(),
        _ => finding.name(),
    };
    let count = finding.statement.pieces.iter().find_map(|piece| match piece {
        Piece::Repeats(count @ 2.., unit) => Some(unit.count(*count)),
        Piece::Value(total) if finding.history => Some(total.clone()),
        _ => None,
    });
    count.map_or(name.clone(), |count| format!("{name} ({count})"))
}
