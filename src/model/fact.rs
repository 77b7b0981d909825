//! How a fact is known, or why it is not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

keywords! {
    /// How a fact is known.
    pub Basis {
        /// It is in the kernel's files.
        Observed = "observed",
        /// It is in saved vendor output.
        Imported = "imported",
        /// It follows from a documented rule.
        Inferred = "inferred",
    }
}

keywords! {
    /// Why a fact is not known.
    pub Unknown {
        /// No file states it.
        Absent = "absent",
        /// Reading it was not permitted.
        Denied = "denied",
        /// The file exists, and reading it failed.
        Unreadable = "unreadable",
        /// The file is empty or garbled.
        Malformed = "malformed",
        /// Reading it would have woken the device.
        Asleep = "asleep",
        /// Reading it, or another file of the same device, blocked.
        TimedOut = "timed-out",
        /// It was not asked for.
        NotCollected = "not-collected",
    }
}

keywords! {
    /// A fact about a device, for [`Gpu::basis`](crate::Gpu::basis) and
    /// [`Function::basis`](crate::Function::basis). Each is named for its accessor.
    #[allow(missing_docs)]
    pub Field {
        VendorId = "vendor_id",
        DeviceId = "device_id",
        Class = "class",
        Driver = "driver",
        Link = "link",
        MaxLink = "max_link",
        IommuGroup = "iommu_group",
        Bars = "bars",
        Model = "model",
        Arch = "arch",
        WavefrontSize = "wavefront_size",
        ComputeUnits = "compute_units",
        Memory = "memory",
        Uuid = "uuid",
        Minor = "minor",
        NumaNode = "numa_node",
        MemoryNode = "memory_node",
        Cpus = "cpus",
        SlotLink = "slot_link",
        Asleep = "asleep",
    }
}

/// The outcome of reading one value.
pub(crate) type Reading<T> = Result<T, Unknown>;

/// A value with its basis, or the reason that there is none.
pub(crate) type Fact<T> = Result<(T, Basis), Unknown>;

pub(crate) fn observed<T>(reading: Reading<T>) -> Fact<T> {
    reading.map(|value| (value, Basis::Observed))
}

pub(crate) fn inferred<T>(value: Option<T>) -> Fact<T> {
    value.map(|value| (value, Basis::Inferred)).ok_or(Unknown::Absent)
}

/// The first known value; else the first reason that says more than "absent".
pub(crate) fn first<T, const N: usize>(candidates: [Reading<T>; N]) -> Reading<T> {
    let mut reason = Unknown::Absent;
    for candidate in candidates {
        match candidate {
            Ok(value) => return Ok(value),
            Err(other) if reason == Unknown::Absent => reason = other,
            Err(_) => {}
        }
    }
    Err(reason)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
enum Origin {
    Known(Basis),
    Unknown(Unknown),
}

/// For each field of one device, its basis or the reason that it is unknown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Provenance(BTreeMap<Field, Origin>);

impl Provenance {
    /// Notes where `fact` came from, and hands back its value.
    pub fn keep<T>(&mut self, field: Field, fact: Fact<T>) -> Option<T> {
        let origin = fact.as_ref().map_or_else(|why| Origin::Unknown(*why), |f| Origin::Known(f.1));
        self.0.insert(field, origin);
        fact.ok().map(|(value, _)| value)
    }

    pub fn basis(&self, field: Field) -> Result<Basis, Unknown> {
        match self.0.get(&field) {
            Some(Origin::Known(basis)) => Ok(*basis),
            Some(Origin::Unknown(reason)) => Err(*reason),
            None => Err(Unknown::NotCollected),
        }
    }

    /// The inverse of [`keep`](Self::keep).
    pub fn fact<T>(&self, field: Field, value: Option<T>) -> Fact<T> {
        let basis = self.basis(field)?;
        Ok((value.ok_or(Unknown::Absent)?, basis))
    }
}
