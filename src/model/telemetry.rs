use std::fmt;

use super::{
    Basis, Bytes, Gpu, GpuLabel, Megahertz, Millicelsius, Milliwatts, PciAddress, Percent,
    RevolutionsPerMinute, Text, Warning,
};

/// Load, memory in use, clocks, power and throttling at one moment.
///
/// ```
/// use gputopo::units::Percent;
///
/// let machine = gputopo::Machine::example("mi250")?;
/// let telemetry = machine.telemetry(&machine.topology()?)?;
/// let idle = telemetry.gpus.iter().filter(|gpu| gpu.busy == Some(Percent::new(0)));
/// assert_eq!(idle.count(), 8);
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Telemetry {
    /// One entry for each GPU, in order.
    pub gpus: Vec<GpuTelemetry>,
    /// The faults met while reading it.
    pub warnings: Vec<Warning>,
}

/// The readings of one GPU.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuTelemetry {
    /// The GPU's label.
    pub label: GpuLabel,
    /// The GPU's address.
    pub address: Option<PciAddress>,
    /// NVIDIA's performance state, such as `P0`, or amdgpu's performance level, such as `auto`.
    pub pstate: Option<String>,
    /// The shader clock.
    pub graphics: Clock,
    /// The memory clock.
    pub memory: Clock,
    /// The power drawn. An APU's includes its CPU, and an MI250's first die reports for both.
    pub power: Option<Milliwatts>,
    /// The power limit in force.
    pub power_cap: Option<Milliwatts>,
    /// The share of the last sampling period in which it ran work.
    pub busy: Option<Percent>,
    /// The same for its memory controller. It does not say how full the memory is.
    pub memory_busy: Option<Percent>,
    /// Its memory that is in use. An APU's includes the system memory that it has mapped.
    pub memory_used: Option<Bytes>,
    /// The memory that NVIDIA's driver keeps for itself, beside that in use.
    pub memory_reserved: Option<Bytes>,
    /// How hard its fan is driven. Most data-centre GPUs have none.
    pub fan: Option<Percent>,
    /// How fast its fan turns. Only amdgpu states it.
    pub fan_speed: Option<RevolutionsPerMinute>,
    /// The lowest power limit that can be set.
    pub power_cap_min: Option<Milliwatts>,
    /// The highest power limit that can be set.
    pub power_cap_max: Option<Milliwatts>,
    /// The power limit that it starts with.
    pub power_cap_default: Option<Milliwatts>,
    /// How many processes NVIDIA's driver lets compute on it.
    pub compute_mode: Option<ComputeMode>,
    /// The chip's temperature: at its edge, else at its hottest point.
    pub temperature: Option<Millicelsius>,
    /// The active throttle reasons, in words. Being idle is not one.
    pub throttle: Option<Vec<ThrottleReason>>,
    /// Whether the GPU is runtime-suspended.
    pub asleep: Option<bool>,
    /// Where the readings came from; `None` if there are none.
    pub basis: Option<Basis>,
    /// When imported readings were printed, in the output's own words.
    pub timestamp: Option<String>,
}

impl GpuTelemetry {
    pub(crate) fn unknown(gpu: Gpu<'_>) -> Self {
        Self {
            label: gpu.label(),
            address: gpu.address(),
            pstate: None,
            graphics: Clock::default(),
            memory: Clock::default(),
            power: None,
            power_cap: None,
            busy: None,
            memory_busy: None,
            memory_used: None,
            memory_reserved: None,
            fan: None,
            fan_speed: None,
            power_cap_min: None,
            power_cap_max: None,
            power_cap_default: None,
            compute_mode: None,
            temperature: None,
            throttle: None,
            asleep: gpu.asleep(),
            basis: None,
            timestamp: None,
        }
    }
}

keywords! {
    /// Who may compute on an NVIDIA GPU.
    pub ComputeMode {
        /// Any number of processes.
        Default = "default",
        /// One process at a time.
        ExclusiveProcess = "exclusive-process",
        /// One thread at a time. Only old drivers have it.
        ExclusiveThread = "exclusive-thread",
        /// No process.
        Prohibited = "prohibited",
    }
}

/// Why a GPU's clocks are held down. It prints in its source's words, such as `HW Slowdown`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThrottleReason {
    kind: ThrottleKind,
    words: Text,
}

/// What a [`ThrottleReason`] comes down to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ThrottleKind {
    /// A part is too hot.
    Thermal,
    /// The hardware has cut its clocks to protect itself, as under the power brake.
    Hardware,
    /// It has reached a limit on power or current, as a busy GPU does.
    PowerLimit,
    /// A clock setting, or a reason that this release does not know.
    Other,
}

impl ThrottleReason {
    pub(crate) fn new(kind: ThrottleKind, words: impl AsRef<str>) -> Self {
        Self { kind, words: Text::new(words) }
    }

    /// What it comes down to.
    pub fn kind(&self) -> ThrottleKind {
        self.kind
    }

    /// Whether it is a sign of bad cooling or power. Limits and settings slow a healthy GPU too.
    pub fn is_fault(&self) -> bool {
        match self.kind {
            ThrottleKind::Thermal | ThrottleKind::Hardware => true,
            ThrottleKind::PowerLimit | ThrottleKind::Other => false,
        }
    }
}

impl fmt::Display for ThrottleReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.words.fmt(f)
    }
}

/// One clock domain.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clock {
    /// What it runs at.
    pub current: Option<Megahertz>,
    /// The most that it may run at.
    pub max: Option<Megahertz>,
    /// NVIDIA's default application clock.
    pub default: Option<Megahertz>,
    /// NVIDIA's application clock.
    pub application: Option<Megahertz>,
    /// The levels that it can be set to, ascending.
    pub supported: Option<Vec<Megahertz>>,
    /// False where `supported` was elided or cut off, or is only the two ends of a range.
    pub supported_complete: Option<bool>,
}
