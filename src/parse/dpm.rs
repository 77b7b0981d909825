//! amdgpu's `pp_dpm_sclk` and `pp_dpm_mclk`.

use nom::bytes::complete::{tag, tag_no_case};
use nom::character::complete::{alphanumeric1, space0, u32};
use nom::combinator::{opt, rest};
use nom::sequence::terminated;

use super::{trimmed, whole};
use crate::model::{Megahertz, ParseError};

/// The levels of one of a GPU's clocks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClockTable {
    /// The numbered rows, in the driver's order. Deep sleep is no level.
    pub levels: Vec<Megahertz>,
    /// The starred clock, unless stars mark different ones.
    pub starred: Option<Megahertz>,
    /// Three rows with the middle one starred: on a fine-grained chip that is the live clock.
    pub middle_may_be_live: bool,
}

/// `pp_dpm_sclk`, `pp_dpm_mclk` or another table of clocks.
///
/// ```
/// use gputopo::parse::dpm::clock_table;
///
/// let table = clock_table(b"0: 500Mhz\n1: 1700Mhz *\n")?;
/// assert_eq!(table.starred, Some(table.levels[1]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If a row has no clock.
pub fn clock_table(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<ClockTable, ParseError> {
    let text = &*trimmed(input.as_ref());
    let mut table = ClockTable::default();
    let mut stars = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !matches!(*line, "" | "unavailable")) {
        let row = (
            opt(terminated(alphanumeric1, (tag(":"), space0))),
            u32,
            space0,
            tag_no_case("mhz"),
            rest,
        );
        let (index, clock, _, _, tail) = whole("a row such as \"1: 1700Mhz *\"", line, row)?;
        let (clock, starred) = (Megahertz(clock), tail.contains('*'));
        // RDNA 4 prints its lowest level as an unstarred `S:` row.
        if index.is_some_and(|index| index != "S" || !starred) {
            table.levels.push(clock);
        }
        if starred {
            stars.push(clock);
        }
    }
    stars.dedup();
    table.starred = stars.first().copied().filter(|_| stars.len() == 1);
    table.middle_may_be_live = table.levels.len() == 3 && table.starred == Some(table.levels[1]);
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_sleep_is_a_clock_and_no_level() {
        let table = clock_table("S: 95Mhz *\n0: 500Mhz \n1: 2100MHz (DPM disabled)").unwrap();
        assert_eq!(
            (table.starred, table.levels),
            (Some(Megahertz(95)), vec![Megahertz(500), Megahertz(2100)])
        );
    }

    #[test]
    fn two_different_stars_name_no_clock() {
        assert_eq!(clock_table("0: 1690Mhz *\n1: 1700Mhz *").unwrap().starred, None);
        assert_eq!(
            clock_table("0: 400Mhz \n   700Mhz *\n1: 1600Mhz").unwrap().starred,
            Some(Megahertz(700))
        );
        assert_eq!(clock_table("unavailable"), Ok(ClockTable::default()));
        assert!(clock_table("0: fast").is_err());
    }
}
