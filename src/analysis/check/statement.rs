//! A finding's message in pieces, so that it can be said of one device or of several.

use std::fmt::Display;

use super::cause::{Cause, Restart};
use super::{DeviceLabel, FaultKind, LoggedTime};
use crate::model::{Device, PciAddress, join};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Piece {
    /// Findings fold only where these are the same.
    Words(String),
    /// Words that depend on how many devices are meant.
    Either { one: String, several: &'static str },
    /// The device or devices.
    Subject,
    /// What may differ from one device to the next.
    Value(String),
    /// How often an event was logged.
    Repeats(u64, Unit),
    /// When it was last logged.
    Time(Option<LoggedTime>),
    /// A driver's own words.
    Quote(String),
}

/// What the repeats of an event are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unit {
    Times,
    Lines,
}

impl Unit {
    pub fn count(self, count: u64) -> String {
        match (self, count) {
            (Self::Times, 1) => "once".into(),
            (Self::Times, _) => format!("{count} times"),
            (Self::Lines, 1) => "in 1 line".into(),
            (Self::Lines, _) => format!("in {count} lines"),
        }
    }
}

/// What is known of a fault that is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Past {
    /// Such as "before the last restart".
    pub when: &'static str,
    /// Whether its remedy still asks for something.
    pub needs_follow_up: bool,
}

/// What a check says of a device, or of the machine.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(in crate::analysis) struct Statement {
    pub(super) device: Option<DeviceLabel>,
    pub(super) address: Option<PciAddress>,
    /// The device that the message names: its own, or for a bridge the one below it.
    pub(super) subject: Option<DeviceLabel>,
    /// How a message about one device names it.
    name: String,
    /// Where that device is, and which part.
    part: String,
    pub(super) pieces: Vec<Piece>,
    pub(super) kind: Option<FaultKind>,
    pub(super) past: Option<Past>,
    pub(super) restart: Option<Restart>,
    pub(super) cause: Option<Cause>,
}

impl Statement {
    /// One that starts with the name of `device`.
    pub(super) fn about<'t>(device: impl Into<Device<'t>>) -> Self {
        let device = device.into();
        let label = Some(DeviceLabel::from(device));
        Self {
            device: label.clone(),
            address: device.address(),
            subject: label,
            name: device.name(),
            pieces: vec![Piece::Subject],
            ..Self::default()
        }
    }

    /// One that starts with an address, which is no GPU's or NIC's.
    pub(super) fn about_function(address: PciAddress) -> Self {
        let label = Some(DeviceLabel::Function(address));
        Self {
            device: label.clone(),
            address: Some(address),
            subject: label,
            name: address.to_string(),
            pieces: vec![Piece::Subject],
            ..Self::default()
        }
    }

    /// One about the bridge at `address`, that starts with the label of a device below it.
    pub(super) fn about_bridge(address: PciAddress, below: Device<'_>) -> Self {
        Self { subject: Some(below.into()), name: below.label(), ..Self::about_function(address) }
    }

    /// One that names no device of its own accord, and folds with no other.
    pub(in crate::analysis) fn plain(message: impl Into<String>) -> Self {
        Self { pieces: vec![Piece::Words(message.into())], ..Self::default() }
    }

    /// Gives a [plain](Self::plain) one its address.
    pub(super) fn at(self, address: Option<PciAddress>) -> Self {
        Self { address, ..self }
    }

    /// Names the device without its address.
    pub(super) fn by_label(self) -> Self {
        Self { name: join(&self.subject, ""), ..self }
    }

    /// Puts words before all that it has so far.
    pub(super) fn after(mut self, one: impl Into<String>, several: &'static str) -> Self {
        self.pieces.insert(0, Piece::Either { one: one.into(), several });
        self
    }

    fn then(mut self, piece: Piece) -> Self {
        self.pieces.push(piece);
        self
    }

    pub(super) fn words(self, words: impl Display) -> Self {
        self.then(Piece::Words(words.to_string()))
    }

    pub(super) fn either(self, one: impl Into<String>, several: &'static str) -> Self {
        self.then(Piece::Either { one: one.into(), several })
    }

    pub(super) fn has(self) -> Self {
        self.either("has", "have")
    }

    pub(super) fn is(self) -> Self {
        self.either("is", "are")
    }

    pub(super) fn and_its_peers(self) -> Self {
        self.either(", and its peers", ", and their peers")
    }

    pub(super) fn value(self, value: impl Display) -> Self {
        self.then(Piece::Value(value.to_string()))
    }

    pub(super) fn repeated(self, count: u64, unit: Unit) -> Self {
        self.then(Piece::Repeats(count, unit))
    }

    pub(super) fn logged_at(self, time: Option<LoggedTime>) -> Self {
        self.then(Piece::Time(time))
    }

    pub(super) fn time(&self) -> Option<LoggedTime> {
        self.pieces.iter().find_map(|piece| match piece {
            Piece::Time(time) => time.clone(),
            _ => None,
        })
    }

    pub(super) fn add_to_name(&mut self, details: impl IntoIterator<Item = String>) {
        self.part = join(details, ", ");
    }

    pub(super) fn quoting(self, quote: impl Display) -> Self {
        self.then(Piece::Quote(quote.to_string()))
    }

    pub(super) fn of_kind(self, kind: FaultKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub(super) fn of_condition(self, name: &'static str) -> Self {
        self.of_kind(FaultKind::Condition(name))
    }

    pub(super) fn in_the_past(self, past: Past) -> Self {
        Self { past: Some(past), ..self }
    }

    /// For a fault whose remedy is a restart, and so mends the device's lesser faults too.
    pub(super) fn ended_by(self, restart: Restart) -> Self {
        Self { restart: Some(restart), ..self }
    }

    pub(super) fn caused_by(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// The message about its one device.
    pub(super) fn message(&self) -> String {
        let Self { name, part, .. } = self;
        if part.is_empty() {
            return self.naming(name);
        }
        if !self.pieces.contains(&Piece::Subject) {
            return format!("{} ({part})", self.naming(name));
        }
        // The name may end in an address in brackets.
        self.naming(&match name.strip_suffix(')') {
            Some(open) => format!("{open}, {part})"),
            None => format!("{name} ({part})"),
        })
    }

    /// The same, with `name` for that device.
    pub(super) fn naming(&self, name: &str) -> String {
        let mut sentence = Sentence::default();
        let is_repeated = self.pieces.iter().any(|piece| matches!(piece, Piece::Repeats(2.., _)));
        for piece in &self.pieces {
            match piece {
                Piece::Words(words) | Piece::Either { one: words, .. } | Piece::Value(words) => {
                    sentence.push(words);
                }
                Piece::Subject => sentence.push(name),
                Piece::Repeats(..=1, _) | Piece::Time(None) => {}
                Piece::Time(Some(time)) if is_repeated => sentence.push(&format!(", last {time}")),
                Piece::Time(Some(time)) => sentence.push(&time.to_string()),
                Piece::Repeats(count, unit) => sentence.push(&format!(", {}", unit.count(*count))),
                Piece::Quote(quote) => sentence.push(&format!(": \"{quote}\"")),
            }
        }
        sentence.0
    }

    /// What is left of its pieces without all that may differ between like findings.
    pub(super) fn pattern(&self) -> Vec<Piece> {
        let blank = |piece: &Piece| match piece {
            Piece::Words(_) | Piece::Subject => piece.clone(),
            Piece::Either { several, .. } => Piece::Either { one: String::new(), several },
            Piece::Value(_) => Piece::Value(String::new()),
            Piece::Repeats(_, unit) => Piece::Repeats(0, *unit),
            Piece::Time(_) => Piece::Time(None),
            Piece::Quote(_) => Piece::Quote(String::new()),
        };
        self.pieces.iter().map(blank).collect()
    }
}

/// Words with a space between them, and none before a mark.
#[derive(Default)]
pub(super) struct Sentence(pub String);

impl Sentence {
    pub fn push(&mut self, words: &str) {
        if !self.0.is_empty() && !words.is_empty() && !words.starts_with([',', ':', ';']) {
            self.0.push(' ');
        }
        self.0 += words;
    }
}
