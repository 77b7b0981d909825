//! The files of NUMA nodes and CPUs.

use nom::character::complete::{space1, u32};
use nom::multi::separated_list1;

use super::{integer, whole};
use crate::model::{Bytes, CpuId, CpuSet, NumaId, ParseError, hex, limits};

/// Comma-separated 32-bit hex words, highest first.
pub(crate) fn cpu_mask(text: &str) -> Result<CpuSet, ParseError> {
    let mut cpus = Vec::new();
    for (at, word) in text.rsplit(',').enumerate() {
        let word: u32 = hex(word).ok_or_else(|| ParseError::expected("a hex CPU mask", text))?;
        if word != 0 && !limits::CPU_ID.allows(at * 32) {
            return Err(ParseError::new(limits::CPU_ID));
        }
        cpus.extend(
            (0..32).filter(|bit| word >> bit & 1 == 1).map(|bit| CpuId(at as u32 * 32 + bit)),
        );
    }
    Ok(cpus.into_iter().collect())
}

/// A list of CPUs in a file that is never blank.
pub(crate) fn some_cpus(text: &str) -> Result<CpuSet, ParseError> {
    if text.is_empty() { Err(ParseError::expected("a list of CPUs", text)) } else { text.parse() }
}

/// A node's `cpulist`: a lone newline means no CPUs, where no bytes at all means a failed copy.
pub(crate) fn node_cpus(bytes: &[u8]) -> Result<CpuSet, ParseError> {
    if bytes.is_empty() { some_cpus("") } else { String::from_utf8_lossy(bytes).trim().parse() }
}

pub(crate) fn node_list(text: &str) -> Result<Vec<NumaId>, ParseError> {
    let nodes = some_cpus(text)?;
    match nodes.iter().all(|node| limits::NUMA_ID.allows(node.0)) {
        true => Ok(nodes.iter().map(|node| NumaId(node.0)).collect()),
        false => Err(ParseError::new(limits::NUMA_ID)),
    }
}

/// One number for each online node, in ascending order.
pub(crate) fn distances(text: &str) -> Result<Vec<u32>, ParseError> {
    whole("a row of distances", text, separated_list1(space1, u32))
}

/// `Node 0 MemTotal: 1024 kB`.
pub(crate) fn memory_total(text: &str) -> Result<Bytes, ParseError> {
    let total =
        text.lines().find_map(|line| line.split_once("MemTotal:")?.1.trim().strip_suffix("kB"));
    let kib: u64 =
        integer(total.ok_or_else(|| ParseError::expected("a MemTotal line", text))?.trim())?;
    Ok(Bytes(kib.saturating_mul(1024)))
}

/// A cache's `size`, such as `16384K`.
pub(crate) fn cache_size(text: &str) -> Result<Bytes, ParseError> {
    let kib = text.strip_suffix('K').ok_or_else(|| ParseError::expected("a size in K", text))?;
    Ok(Bytes(integer::<u64>(kib)?.saturating_mul(1024)))
}

/// Arm's `midr_el1`, which is equal on cores of one design.
pub(crate) fn main_id(text: &str) -> Result<u64, ParseError> {
    text.strip_prefix("0x").and_then(hex).ok_or_else(|| ParseError::expected("a register", text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_word_of_a_mask_is_the_highest() {
        assert_eq!(cpu_mask("3,00000000,0000000f").unwrap().to_string(), "0-3,64-65");
        assert!(cpu_mask("").is_err());
    }

    #[test]
    fn an_emptied_list_is_not_a_node_without_cpus() {
        assert_eq!(node_cpus(b"\n"), Ok(CpuSet::default()));
        assert!(node_cpus(b"").is_err());
    }
}
