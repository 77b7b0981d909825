//! Which slot each card is in. A name that could mean two places names neither.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog;
use crate::evidence::{Account, SlotReport};
use crate::model::{
    Basis, ByAddress, EmptySlot, Fact, FunctionRecord, Hop, PciAddress, Slot, SlotSource, hops,
};

pub(super) struct Slots<'a> {
    functions: &'a [FunctionRecord],
    /// By the function that each is tied to.
    names: BTreeMap<PciAddress, Vec<Name<'a>>>,
    /// The ports that state a slot, by the address of a card in it.
    ports: BTreeMap<PciAddress, PciAddress>,
    /// Why a card has none, if it has none.
    lack: Fact<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a> {
    source: SlotSource,
    basis: Basis,
    slot: &'a Slot,
}

impl<'a> Slots<'a> {
    pub fn of(accounts: &[&'a Account], functions: &'a [FunctionRecord]) -> Self {
        let reports = || accounts.iter().flat_map(|account| &account.slots);
        let ambiguous = ambiguous(reports());
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for account in accounts {
            for SlotReport { slot, address, .. } in &account.slots {
                if is_a_position(slot, *address, functions) && !ambiguous.contains(slot) {
                    let name = Name { source: slot.source, basis: account.basis, slot };
                    names.entry(*address).or_default().push(name);
                }
            }
        }
        let port_by_card = |port: &SlotReport| {
            let bus = port.bus_below.filter(|bus| *bus > port.address.bus())?;
            Some((PciAddress::new(port.address.domain(), bus, 0, 0)?, port.address))
        };
        let lack = if reports().next().is_some() { Fact::ABSENT } else { Fact::default() };
        Self { functions, names, ports: reports().filter_map(port_by_card).collect(), lack }
    }

    /// The slot of the card that has the function at `address`.
    pub fn of_function(&self, address: PciAddress) -> Fact<Slot> {
        if self.names.is_empty() {
            return self.lack.clone();
        }
        let Some(function) = self.functions.at(address) else {
            return self.best(self.names_at(address, None));
        };
        let hops = hops(self.functions, function);
        let shares_card = function.id().is_some_and(catalog::shares_its_card);
        let mut names = Vec::new();
        if !shares_card {
            names = self.names_at(hops[0].device, hops[0].port);
        }
        if let Some(&Hop { device: switch, port, .. }) = hops.get(1) {
            if shares_card {
                names = self.names_at(switch, port);
            } else if self.leads_only_to(switch, address) {
                // The switch may be the board's, and a port's number then names no card.
                let of_switch = self.names_at(switch, port).into_iter();
                names.extend(of_switch.filter(|name| name.source < SlotSource::Port));
            }
        }
        self.best(names)
    }

    /// The slots in which no device answers.
    pub fn empty(&self) -> Vec<EmptySlot> {
        let cards: BTreeSet<_> = self.names.keys().chain(self.ports.keys()).collect();
        let mut empty = Vec::new();
        for &address in cards.into_iter().filter(|card| self.functions.at(**card).is_none()) {
            let slot = self.of_function(address).into_value();
            empty.extend(slot.map(|slot| EmptySlot { address, slot }));
        }
        empty
    }

    /// What the link from `card` up to `port` is called.
    fn names_at(&self, card: PciAddress, port: Option<PciAddress>) -> Vec<Name<'a>> {
        let card = card.function_zero();
        let port = port.or(self.ports.get(&card).copied());
        let at = |address: Option<PciAddress>| {
            address.and_then(|address| self.names.get(&address)).into_iter().flatten().copied()
        };
        // The kernel's slot that holds a port is not the slot below that port.
        let of_port = at(port).filter(|name| name.source != SlotSource::Kernel);
        at(Some(card)).filter(|name| name.source != SlotSource::Port).chain(of_port).collect()
    }

    fn best(&self, mut names: Vec<Name<'_>>) -> Fact<Slot> {
        names.sort_unstable();
        let mut sources = names.chunk_by(|a, b| a.source == b.source);
        let agreed = sources.find(|names| names.iter().all(|name| name.slot == names[0].slot));
        agreed.map_or(self.lack.clone(), |names| Fact::Known(names[0].slot.clone(), names[0].basis))
    }

    /// Whether all that is below `switch`, but for bridges, is the device of `address`.
    fn leads_only_to(&self, switch: PciAddress, address: PciAddress) -> bool {
        let mut below = self.functions.iter().filter(|other| other.bridges().contains(&switch));
        below.all(|other| {
            other.address.shares_bus_with(address)
                || other.class.value().is_some_and(|class| class.subclass() == 0x0604)
        })
    }
}

fn is_a_position(slot: &Slot, address: PciAddress, functions: &[FunctionRecord]) -> bool {
    let vendor = functions.at(address).and_then(|function| function.vendor_id.value());
    let is_from_factory =
        |(vendor, number)| catalog::is_factory_slot_number(vendor, address, number);
    match slot.source {
        SlotSource::Smbios => true,
        SlotSource::Port if vendor.zip(slot.name().parse().ok()).is_some_and(is_from_factory) => {
            false
        }
        // 0 is what firmware leaves where it numbers no slot.
        SlotSource::Kernel | SlotSource::Port => slot.name() != "0",
        // Other labels, such as `Onboard - Other`, are often of the wrong device.
        SlotSource::Label => slot.name().to_ascii_lowercase().contains("slot"),
    }
}

/// The names that one source gives to several devices. The firmware's table is left out, since it
/// rightly names a slot once for each of the links that the slot is split into.
fn ambiguous<'a>(reports: impl Iterator<Item = &'a SlotReport>) -> BTreeSet<Slot> {
    let mut places = BTreeMap::new();
    let mut ambiguous = BTreeSet::new();
    for SlotReport { slot, address, .. } in reports {
        let place = match slot.source {
            SlotSource::Smbios => continue,
            SlotSource::Port => *address,
            SlotSource::Kernel | SlotSource::Label => address.function_zero(),
        };
        if *places.entry(slot).or_insert(place) != place {
            ambiguous.insert(slot.clone());
        }
        // The kernel adds `-1`, `-2` and so on to a name that it has already.
        if slot.source == SlotSource::Kernel
            && let Some((first, repeat)) = slot.name().rsplit_once('-')
            && repeat.parse::<u32>().is_ok()
        {
            ambiguous.extend([slot.clone(), Slot::new(first, slot.source)]);
        }
    }
    ambiguous
}
