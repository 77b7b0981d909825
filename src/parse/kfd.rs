//! KFD's `properties` files.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use nom::bytes::complete::take_while1;
use nom::character::complete::{space1, u64};
use nom::sequence::separated_pair;

use super::{trimmed, whole};
use crate::model::ParseError;

/// The `key value` lines of a KFD node, link, memory bank or cache.
///
/// A garbled line costs that one key. Parsing fails only where no line is sound.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KfdProperties {
    values: BTreeMap<String, u64>,
    fault: Option<ParseError>,
}

impl KfdProperties {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<u64> {
        self.values.get(key).copied()
    }

    /// Every key with its value, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.values.iter().map(|(key, value)| (key.as_str(), *value))
    }

    /// What is wrong with the first line that was skipped.
    pub fn fault(&self) -> Option<&ParseError> {
        self.fault.as_ref()
    }

    pub(crate) fn u32(&self, key: &str) -> Option<u32> {
        self.get(key)?.try_into().ok()
    }

    /// For keys where 0 means "not stated".
    pub(crate) fn nonzero(&self, key: &str) -> Option<u32> {
        self.u32(key).filter(|value| *value != 0)
    }
}

/// The `properties` of a node, a link, a memory bank or a cache.
///
/// ```
/// use gputopo::parse::kfd::properties;
///
/// assert_eq!(properties(b"simd_count 416\n")?.get("simd_count"), Some(416));
/// # Ok::<(), gputopo::ParseError>(())
/// ```
///
/// # Errors
/// If no line is a key and a number.
pub fn properties(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<KfdProperties, ParseError> {
    trimmed(input.as_ref()).parse()
}

impl FromStr for KfdProperties {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        const FORMAT: &str = "a key and a number";
        let mut properties = Self { values: BTreeMap::new(), fault: None };
        let lines = text.trim_end_matches('\0').lines().map(str::trim);
        // A cache's `sibling_map` is the one value that is no integer.
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with("sibling_map")) {
            let key = take_while1(|c: char| c.is_ascii_alphanumeric() || c == '_');
            match whole(FORMAT, line, separated_pair(key, space1, u64)) {
                Ok((key, value)) => drop(properties.values.insert(key.into(), value)),
                Err(error) => drop(properties.fault.get_or_insert(error)),
            }
        }
        match properties.values.is_empty() {
            true => Err(properties.fault.unwrap_or_else(|| ParseError::expected(FORMAT, ""))),
            false => Ok(properties),
        }
    }
}

impl fmt::Display for KfdProperties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|(key, value)| writeln!(f, "{key} {value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_garbled_line_costs_one_key() {
        let text = "simd_count 4x0\r\nhive_id 18446744073709551615\r\nsibling_map 1,0\r\n\0\0";
        let properties: KfdProperties = text.parse().unwrap();
        assert_eq!(properties.iter().collect::<Vec<_>>(), [("hive_id", u64::MAX)]);
        assert!(properties.fault().unwrap().to_string().contains("4x0"));
        assert!("".parse::<KfdProperties>().is_err());
    }
}
