//! What a GPU's driver says of its condition.

use super::{Milliwatts, PcieLink, Text, ThrottleReason};

/// What a GPU's driver says of its condition. Counts are since the driver loaded, and `None` is
/// unknown. [`Health::gpu`](crate::Health::gpu) gives it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuHealth {
    pub(crate) uncorrectable_errors: Option<u64>,
    pub(crate) correctable_errors: Option<u64>,
    /// The first count leaves out a kind of memory, so it cannot clear a whole one's errors.
    pub(crate) counts_only_a_part: bool,
    /// Uncorrectable errors in data that no program has read yet.
    pub(crate) deferred_errors: Option<u64>,
    /// Memory faults that only a new card mends, in words.
    pub(crate) failed_repairs: Option<Vec<&'static str>>,
    /// Repairs of memory that wait for a reset, in words.
    pub(crate) pending_repairs: Option<Vec<&'static str>>,
    /// The repairs that its source says nothing of, though those two lists lack them.
    pub(crate) unstated_repairs: Vec<&'static str>,
    pub(crate) retired_pages: Option<u64>,
    pub(crate) remapped_rows: Option<u64>,
    pub(crate) recovery: Option<Recovery>,
    pub(crate) fabric: Option<FabricRegistration>,
    /// Errors of its fabric links that lost data or took a link down.
    pub(crate) link_failures: Option<u64>,
    /// Errors of its fabric links that were mended by sending again.
    pub(crate) link_retries: Option<u64>,
    pub(crate) throttle: Option<Vec<ThrottleReason>>,
    pub(crate) has_ecc_on: Option<bool>,
    pub(crate) busy_percent: Option<u8>,
    /// The cap that is in force.
    pub(crate) power_limit: Option<Milliwatts>,
    /// Its slot's link and the best that both ends allow, where only the driver states them.
    pub(crate) slot: Option<(PcieLink, PcieLink)>,
    pub(crate) sensors: Option<Sensors>,
    /// Its board has fabric links, and the tool listed its peers' and none of its own.
    pub(crate) omits_links: bool,
}

impl GpuHealth {
    /// Whether its memory has ECC turned on.
    pub fn has_ecc_on(&self) -> Option<bool> {
        self.has_ecc_on
    }

    /// The errors that ECC could not correct.
    pub fn uncorrectable_errors(&self) -> Option<u64> {
        self.uncorrectable_errors
    }

    /// The errors that ECC did correct. A sound GPU has a few.
    pub fn correctable_errors(&self) -> Option<u64> {
        self.correctable_errors
    }

    /// Uncorrectable errors in data that no program has read yet. Only amdgpu counts them.
    pub fn deferred_errors(&self) -> Option<u64> {
        self.deferred_errors
    }

    /// The pages of memory that it has taken out of use, over its life.
    pub fn retired_pages(&self) -> Option<u64> {
        self.retired_pages
    }

    /// The rows of memory that it has replaced after uncorrectable errors, over its life.
    pub fn remapped_rows(&self) -> Option<u64> {
        self.remapped_rows
    }

    /// The memory faults that only a new card mends, in words. It is empty if there are none.
    pub fn failed_repairs(&self) -> Option<&[&'static str]> {
        self.failed_repairs.as_deref()
    }

    /// The repairs of memory that wait for a reset, in words. It is empty if there are none.
    pub fn pending_repairs(&self) -> Option<&[&'static str]> {
        self.pending_repairs.as_deref()
    }

    /// The errors of its NVLinks or xGMI links that lost data or took a link down.
    pub fn link_failures(&self) -> Option<u64> {
        self.link_failures
    }

    /// The errors of its NVLinks that were mended by sending again.
    pub fn link_retries(&self) -> Option<u64> {
        self.link_retries
    }

    /// Whether the driver asks for a reset, a reboot or the like.
    pub fn needs_recovery(&self) -> Option<bool> {
        self.recovery.as_ref().map(|recovery| *recovery != Recovery::NotNeeded)
    }

    /// What the driver asks for, if anything, in its own words, such as `Reset`.
    pub fn recovery_action(&self) -> Option<&str> {
        match self.recovery.as_ref()? {
            Recovery::NotNeeded => None,
            Recovery::Needed(action) => Some(action),
        }
    }

    /// False where the vendor's tool printed an error in place of a reading.
    pub fn sensors_answer(&self) -> Option<bool> {
        self.sensors.as_ref().map(|sensors| *sensors == Sensors::Answering)
    }

    /// Its standing with NVIDIA's fabric manager. It is `None` too for a GPU that has none.
    pub fn fabric(&self) -> Option<&FabricRegistration> {
        self.fabric.as_ref().filter(|fabric| !matches!(&*fabric.state, "Not Supported" | "N/A"))
    }

    /// Why its clocks are held down. It is empty if they are not.
    pub fn throttle(&self) -> Option<&[ThrottleReason]> {
        self.throttle.as_deref()
    }

    /// The power limit in force.
    pub fn power_cap(&self) -> Option<Milliwatts> {
        self.power_limit
    }
}

/// Whether the driver asks for a reset, a reboot or the like. Worse sorts last.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Recovery {
    NotNeeded,
    /// What to do, in the driver's words.
    Needed(Text),
}

/// Whether a GPU gives the values that a sound one always gives. Worse sorts last.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sensors {
    Answering,
    /// An error in place of a value that some sound GPUs cannot give either, such as the fan's.
    #[cfg_attr(not(feature = "listings"), allow(dead_code))]
    Incomplete(Text),
    /// The first line that has an error in place of its value.
    Failed(Text),
}

/// A GPU's standing with the fabric manager, in the driver's words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FabricRegistration {
    pub(crate) state: Text,
    pub(crate) status: Option<Text>,
    pub(crate) summary: Option<Text>,
    /// The rows of its health that say that traffic cannot pass.
    pub(crate) faults: Vec<Text>,
    /// Those that say that traffic is slowed or held up.
    pub(crate) impairments: Vec<Text>,
}

impl FabricRegistration {
    /// How far it has come, such as `Completed` or `In Progress`.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// Whether it has registered with success.
    pub fn has_joined(&self) -> bool {
        &*self.state == "Completed" && self.status.as_deref().is_none_or(|word| word == "Success")
    }

    /// The summary, where that is a bad one.
    pub(crate) fn bad_summary(&self) -> Option<&str> {
        self.summary
            .as_deref()
            .filter(|words| words.contains("Unhealthy") || words.contains("Limited"))
    }

    /// Whether it has joined, and nothing says that its traffic is stopped or slowed.
    pub fn is_sound(&self) -> bool {
        self.has_joined()
            && self.bad_summary().is_none()
            && self.faults.is_empty()
            && self.impairments.is_empty()
    }
}
