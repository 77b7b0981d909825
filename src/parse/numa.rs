//! The files of NUMA nodes and CPUs.

use nom::character::complete::{space1, u32};
use nom::multi::separated_list1;

use super::{integer, trimmed, whole};
use crate::model::{Bytes, CpuId, CpuSet, NumaId, ParseError, hex, limits};

/// `cpumap` or another mask: comma-separated 32-bit hex words, highest first.
///
/// ```
/// use gputopo::parse::numa::cpu_mask;
///
/// assert_eq!(cpu_mask(b"1,00000003\n")?.to_string(), "0-1,32");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no mask, or names a CPU past the limit.
pub fn cpu_mask(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<CpuSet, ParseError> {
    let text = &*trimmed(input.as_ref());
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

/// A list of CPUs in a file that is never blank, such as `cpu/online`.
///
/// ```
/// use gputopo::parse::numa::some_cpus;
///
/// assert_eq!(some_cpus(b"0-3,8\n")?.len(), 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is blank or no list, or names a CPU past the limit.
pub fn some_cpus(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<CpuSet, ParseError> {
    let text = &*trimmed(input.as_ref());
    if text.is_empty() { Err(ParseError::expected("a list of CPUs", text)) } else { text.parse() }
}

/// A node's `cpulist`, in which a lone newline means no CPUs.
///
/// ```
/// use gputopo::parse::numa::node_cpus;
///
/// assert!(node_cpus(b"\n")?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no list, or has no bytes at all, as after a failed copy.
pub fn node_cpus(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<CpuSet, ParseError> {
    let bytes = input.as_ref();
    if bytes.is_empty() { some_cpus("") } else { trimmed(bytes).parse() }
}

/// A list of NUMA nodes, such as `node/online`.
///
/// ```
/// use gputopo::parse::numa::node_list;
///
/// assert_eq!(node_list(b"0-1,8\n")?.len(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is blank or no list, or names a node past the limit.
pub fn node_list(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Vec<NumaId>, ParseError> {
    let text = &*trimmed(input.as_ref());
    let nodes = some_cpus(text)?;
    match nodes.iter().all(|node| limits::NUMA_ID.allows(node.0)) {
        true => Ok(nodes.iter().map(|node| NumaId(node.0)).collect()),
        false => Err(ParseError::new(limits::NUMA_ID)),
    }
}

/// A node's `distance`: one number for each online node, in ascending order.
///
/// ```
/// use gputopo::parse::numa::distances;
///
/// assert_eq!(distances(b"10 21\n")?, [10, 21]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is not a row of numbers.
pub fn distances(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Vec<u32>, ParseError> {
    let text = &*trimmed(input.as_ref());
    whole("a row of distances", text, separated_list1(space1, u32))
}

/// The total in `/proc/meminfo`, or in a node's `meminfo`.
///
/// ```
/// use gputopo::parse::numa::memory_total;
///
/// assert_eq!(memory_total(b"Node 0 MemTotal: 4 kB\n")?.get(), 4096);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has no `MemTotal`, or that is too large to count in bytes.
pub fn memory_total(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Bytes, ParseError> {
    let text = &*trimmed(input.as_ref());
    let total =
        text.lines().find_map(|line| line.split_once("MemTotal:")?.1.trim().strip_suffix("kB"));
    kibibytes(total.ok_or_else(|| ParseError::expected("a MemTotal line", text))?.trim())
}

fn kibibytes(number: &str) -> Result<Bytes, ParseError> {
    let bytes = integer::<u64>(number)?.checked_mul(1024);
    bytes.map(Bytes).ok_or_else(|| ParseError::expected("a size that fits in 64 bits", number))
}

/// A cache's `size`.
///
/// ```
/// use gputopo::parse::numa::cache_size;
///
/// assert_eq!(cache_size(b"16384K\n")?.get(), 16 << 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no size in `K`, or is too large to count in bytes.
pub fn cache_size(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Bytes, ParseError> {
    let text = &*trimmed(input.as_ref());
    let kib = text.strip_suffix('K').ok_or_else(|| ParseError::expected("a size in K", text))?;
    kibibytes(kib)
}

/// Arm's `midr_el1`, which is equal on cores of one design.
///
/// ```
/// use gputopo::parse::numa::main_id;
///
/// assert_eq!(main_id(b"0x00000000410fd4f0\n")?, 0x410f_d4f0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no hex number.
pub fn main_id(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<u64, ParseError> {
    let text = &*trimmed(input.as_ref());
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
