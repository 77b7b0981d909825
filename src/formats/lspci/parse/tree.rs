//! `lspci -t` and `-tv`. A device belongs to the nearest bus whose bracket is to its left.

use super::Lspci;
use crate::model::{ParseError, PciAddress, hex, limits};

#[derive(Default)]
pub(super) struct Tree {
    /// The buses that are open, from the left.
    buses: Vec<Bus>,
}

struct Bus {
    column: usize,
    domain: u32,
    number: u8,
    bridges: Vec<PciAddress>,
    /// The column of its devices, once the first has been seen.
    device_column: Option<usize>,
}

pub(super) fn is_line(line: &str) -> bool {
    let rest = line.trim_start_matches([' ', '\t', '|']);
    let after = rest.trim_start_matches(['+', '\\', '-']);
    after.len() < rest.len()
        && rest[..rest.len() - after.len()].ends_with('-')
        && (device(after).is_some() || bracket(after).is_some_and(|inside| inside.contains(':')))
}

/// The device and function numbers of `1c.0`.
fn device(text: &str) -> Option<(u8, u8)> {
    let (device, function) = text.get(..4)?.split_once('.')?;
    Some((
        hex(device).filter(|device| *device < 32)?,
        hex(function).filter(|function| *function < 8)?,
    ))
}

fn bracket(text: &str) -> Option<&str> {
    let (inside, _) = text.strip_prefix('[')?.split_once(']')?;
    inside.bytes().all(|byte| byte.is_ascii_hexdigit() || b":-".contains(&byte)).then_some(inside)
}

impl Tree {
    pub fn add_line(&mut self, listing: &mut Lspci, line: &str) -> Result<(), ParseError> {
        let mut column = 0;
        let mut last_device: Option<Vec<PciAddress>> = None;
        loop {
            let rest = &line[column..];
            // A name follows its device after a space.
            if let Some(chain) = last_device.as_ref().filter(|_| rest.starts_with([' ', '\t'])) {
                listing.functions.entry(chain[chain.len() - 1]).or_default().set_product(rest);
                return Ok(());
            }
            if let Some((device, function)) = device(rest) {
                let chain = self.add_device(column, device, function)?;
                listing.functions.entry(chain[chain.len() - 1]).or_default().chain =
                    Some(chain.clone());
                last_device = Some(chain);
                column += 4;
            } else if let Some(inside) = bracket(rest) {
                let above = last_device.take();
                if let Some(number) = self.open_bus(column, inside, above.as_deref())
                    && let Some(bridge) = above.as_ref().and_then(|chain| chain.last())
                {
                    listing.functions.entry(*bridge).or_default().secondary_bus = Some(number);
                }
                column += inside.len() + 2;
            } else if rest.starts_with([' ', '\t', '|', '+', '\\', '-']) {
                column += 1;
            } else {
                return Ok(());
            }
        }
    }

    fn add_device(
        &mut self,
        column: usize,
        device: u8,
        function: u8,
    ) -> Result<Vec<PciAddress>, ParseError> {
        self.buses.retain(|bus| bus.column < column);
        let misaligned = || {
            ParseError::new(
                "the columns of its lspci tree were lost in pasting; send it as a file, or send \
                 `lspci -nnvvv`",
            )
        };
        let bus = self.buses.last_mut().ok_or_else(misaligned)?;
        if *bus.device_column.get_or_insert(column) != column {
            return Err(misaligned());
        }
        if !limits::PCI_DEPTH.allows(bus.bridges.len() + 1) {
            return Err(ParseError::new(limits::PCI_DEPTH));
        }
        let address = PciAddress::from_location(
            bus.domain,
            u32::from_le_bytes([device << 3 | function, bus.number, 0, 0]),
        );
        Ok(bus.bridges.iter().copied().chain([address]).collect())
    }

    /// `inside` is `0000:3a` for a root bus, and `3b` or `3b-3f` below the bridge that ends `above`.
    fn open_bus(
        &mut self,
        column: usize,
        inside: &str,
        above: Option<&[PciAddress]>,
    ) -> Option<u8> {
        self.buses.retain(|bus| bus.column < column);
        let (domain, range) = match inside.split_once(':') {
            Some((domain, range)) => (hex(domain)?, range),
            None => (self.buses.last()?.domain, inside),
        };
        let number = hex(range.split('-').next()?)?;
        // Below a bridge with several buses, as one with many virtual functions has, each is named.
        let bridges = above
            .map(Vec::from)
            .or_else(|| Some(self.buses.last()?.bridges.clone()))
            .unwrap_or_default();
        self.buses.push(Bus { column, domain, number, bridges, device_column: None });
        Some(number)
    }
}
