//! What a finding is about, and which fault it is.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Serialize, Serializer};

use crate::model::{Device, GpuLabel, PciAddress, Topology, join};

/// The device of a finding, by the name that `list` and `tree` give it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceLabel {
    /// A GPU.
    Gpu(GpuLabel),
    /// A NIC, by the kernel's name for it.
    Nic(String),
    /// A bridge or any other function, which only its address names.
    Function(PciAddress),
}

impl DeviceLabel {
    pub(super) fn at(address: PciAddress, topology: &Topology) -> Self {
        let device = topology.devices().find(|device| device.address() == Some(address));
        device.map_or(Self::Function(address), Self::from)
    }

    /// Several labels as one short list, each once and in order.
    ///
    /// ```
    /// use gputopo::check::DeviceLabel;
    ///
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// let mut labels: Vec<_> = topology.devices().map(DeviceLabel::from).collect();
    /// labels.remove(1);
    /// assert_eq!(DeviceLabel::fold(&labels), "GPU0,2-7, mlx5_0-3");
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn fold<'a>(labels: impl IntoIterator<Item = &'a Self>) -> String {
        let mut gpus = BTreeSet::new();
        let mut nics = BTreeMap::<&str, BTreeSet<usize>>::new();
        let mut others = BTreeSet::new();
        for label in labels {
            match label {
                Self::Gpu(gpu) => _ = gpus.insert(gpu.position()),
                Self::Nic(name) => match stem_and_number(name) {
                    Some((stem, number)) => _ = nics.entry(stem).or_default().insert(number),
                    None => _ = others.insert(label),
                },
                Self::Function(_) => _ = others.insert(label),
            }
        }
        let mut lists = Vec::new();
        if !gpus.is_empty() {
            lists.push(format!("GPU{}", ranges(&gpus)));
        }
        for (stem, numbers) in &nics {
            lists.push(format!("{stem}{}", ranges(numbers)));
        }
        lists.extend(others.iter().map(ToString::to_string));
        join(lists, ", ")
    }
}

/// `mlx5_` and 3 of `mlx5_3`. A number with a leading zero would not read back.
fn stem_and_number(name: &str) -> Option<(&str, usize)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &name[stem.len()..];
    let number: usize = digits.parse().ok()?;
    (number.to_string() == digits).then_some((stem, number))
}

fn ranges(numbers: &BTreeSet<usize>) -> String {
    let numbers = Vec::from_iter(numbers.iter().copied());
    let runs = numbers.chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => join(run, ""),
    });
    join(runs, ",")
}

impl From<Device<'_>> for DeviceLabel {
    fn from(device: Device<'_>) -> Self {
        match (device.as_gpu(), device.as_nic(), device.address()) {
            (Some(gpu), ..) => Self::Gpu(gpu.label()),
            (None, None, Some(address)) => Self::Function(address),
            _ => Self::Nic(device.label()),
        }
    }
}

impl fmt::Display for DeviceLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(label) => label.fmt(f),
            Self::Nic(name) => f.pad(name),
            Self::Function(address) => address.fmt(f),
        }
    }
}

impl Serialize for DeviceLabel {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

/// Which fault it is, of the several that one check can find. Two findings with the same check and
/// kind are the same fault, on whatever device or node. It prints as `xid-79` or `symbol_error`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An error of an NVIDIA GPU, by its number.
    Xid(u32),
    /// An error of an NVSwitch, by its number.
    Sxid(u32),
    /// A counter that is above zero or has grown, by its name.
    Counter(&'static str),
    /// Any other event or state, such as `fell-off-bus`.
    Condition(&'static str),
}

impl FaultKind {
    /// Its name in a sentence, such as `Xid 79`.
    pub fn name(self) -> String {
        match self {
            Self::Xid(number) => format!("Xid {number}"),
            Self::Sxid(number) => format!("SXid {number}"),
            Self::Counter(name) | Self::Condition(name) => name.into(),
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Xid(number) => write!(f, "xid-{number}"),
            Self::Sxid(number) => write!(f, "sxid-{number}"),
            Self::Counter(name) | Self::Condition(name) => f.pad(name),
        }
    }
}

impl Serialize for FaultKind {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nics(names: &[&str]) -> String {
        DeviceLabel::fold(&Vec::from_iter(
            names.iter().map(|name| DeviceLabel::Nic((*name).into())),
        ))
    }

    #[test]
    fn numbers_fold_in_their_own_order_and_once() {
        let gpus = [5, 0, 2, 2].map(|position| DeviceLabel::Gpu(GpuLabel::at(position)));
        assert_eq!(DeviceLabel::fold(&gpus), "GPU0,2,5");
        assert_eq!(nics(&["mlx5_10", "mlx5_9", "mlx5_0", "mlx5_11"]), "mlx5_0,9-11");
    }

    #[test]
    fn a_name_that_would_not_read_back_stays_whole() {
        assert_eq!(nics(&["ib01", "ib02", "ib3", "hfi"]), "ib3, hfi, ib01, ib02");
        assert_eq!(nics(&["ibp24s0", "ibp25s0"]), "ibp24s0, ibp25s0");
    }
}
