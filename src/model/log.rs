//! What the kernel logged.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{PciAddress, Text, Unknown, Uuid, Vendor};

/// The faults in one or several kernel logs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct KernelLog {
    pub events: Vec<KernelEvent>,
    /// The vendors whose GPUs' faults it would have shown. A filtered log shows only some.
    pub covers: BTreeSet<Vendor>,
    /// The GPUs that their driver has named.
    pub parts: BTreeMap<PciAddress, LoggedPart>,
    /// It reaches back to a boot, so no fault of this one has scrolled out of it.
    pub shows_boot: bool,
    pub last_boot: Option<WallClock>,
    pub gap: Option<LogGap>,
    /// Why the machine's own log could not be read.
    pub unread: Option<Unknown>,
}

impl KernelLog {
    /// The GPUs that are still off the bus where the log ends.
    pub fn lost_gpus(&self) -> impl Iterator<Item = PciAddress> {
        let losses = self.events.iter().filter(|event| event.cure.is_none() && event.is_loss());
        losses.filter_map(|event| event.address)
    }

    /// The GPU that was named at `address`, unless it may have been replaced since. `uuid` is that
    /// of the GPU which is there now.
    pub fn part_at(&self, address: PciAddress, uuid: Option<Uuid>) -> Option<&LoggedPart> {
        let part = self.parts.get(&address)?;
        let mut standing = self.events.iter().filter(|event| event.cure.is_none());
        let is_there = match uuid.zip(part.uuid) {
            Some((present, logged)) => present == logged,
            None => standing.any(|event| event.address == Some(address)),
        };
        is_there.then_some(part)
    }
}

/// What NVIDIA's driver says of a GPU before its first fault.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct LoggedPart {
    pub uuid: Option<Uuid>,
    pub serial: Option<Text>,
}

/// A sign that a log is not all that the kernel wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogGap {
    Cut,
    Elided,
    Refused,
    TooManyFaults,
    ClockFell,
    SeveralHosts,
}

impl LogGap {
    pub const ALL: [Self; 6] = [
        Self::Cut,
        Self::Elided,
        Self::Refused,
        Self::TooManyFaults,
        Self::ClockFell,
        Self::SeveralHosts,
    ];

    /// Captures store these words.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Cut => "a line of the log is cut off",
            Self::Elided => "lines of the log are left out",
            Self::Refused => "the tool that saved the log was not allowed to read it",
            Self::TooManyFaults => "the log has more unlike faults than are kept",
            Self::ClockFell => "the log's clock goes back, so a fault may be later than its cure",
            Self::SeveralHosts => "the log has the lines of several hosts",
        }
    }
}

/// The time since 1970. Classic syslog states no year, and is dated about [`Self::UNSTATED_YEAR`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WallClock(pub Duration);

impl WallClock {
    pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    /// A leap year, long before any log that states its own.
    pub const UNSTATED_YEAR: u64 = 1980;

    fn has_year(self) -> bool {
        self.0 > Self::DAY * 365 * 25
    }

    /// In ISO 8601, to the second and with no zone. Where the year is unstated, `-` stands for it.
    pub fn iso(self) -> String {
        // Years that start in March have their leap day last, and repeat after 400.
        const DAYS_IN_ERA: u64 = 146_097;
        const DAYS_TO_1970: u64 = 719_468;
        let (days, seconds) = (self.0.as_secs() / 86_400 + DAYS_TO_1970, self.0.as_secs() % 86_400);
        let of_era = days % DAYS_IN_ERA;
        let years = (of_era - of_era / 1460 + of_era / 36_524 - of_era / (DAYS_IN_ERA - 1)) / 365;
        let of_year = of_era - (years * 365 + years / 4 - years / 100);
        let months = (of_year * 5 + 2) / 153;
        let (month, day) = ((months + 2) % 12 + 1, of_year - (months * 153 + 2) / 5 + 1);
        let year = days / DAYS_IN_ERA * 400 + years + u64::from(month < 3);
        let year = if self.has_year() { year.to_string() } else { "-".into() };
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
    }

    /// Whether it is surely earlier than a time in another log.
    pub fn is_before(self, other: Self) -> bool {
        // Logs can be in different time zones, and those with no year can span a new year.
        let Some(lead) = other.0.checked_sub(self.0) else { return false };
        match (self.has_year(), other.has_year()) {
            (true, true) => lead > Self::DAY,
            (false, false) => !lead.is_zero() && lead < Self::DAY * 180,
            _ => false,
        }
    }
}

/// When a line was logged, as far as it says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub clock: Option<WallClock>,
    pub uptime: Option<Duration>,
}

impl Stamp {
    /// Whether two readings of a log show that they mean the same moment.
    pub fn is_same_moment(self, other: Self) -> bool {
        // `dmesg -T` works its clock out anew on each run.
        const JITTER: Duration = Duration::from_secs(1);
        let clocks = self.clock.zip(other.clock).map(|(a, b)| a.0.abs_diff(b.0) <= JITTER);
        let uptimes = self.uptime.zip(other.uptime).map(|(a, b)| a == b);
        clocks.or(uptimes).is_some() && clocks != Some(false) && uptimes != Some(false)
    }
}

/// A fault in the kernel's log, with all of its repeats.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct KernelEvent {
    /// `None` where the line names no device.
    pub address: Option<PciAddress>,
    pub driver: LogDriver,
    pub kind: EventKind,
    /// The driver's own words.
    pub quote: Text,
    /// What the log later shows to have ended it.
    pub cure: Option<Cure>,
    pub count: u64,
    pub last: Stamp,
    /// Its log states a time zone. Any other clock is the machine's own.
    pub is_in_utc: bool,
}

impl KernelEvent {
    pub fn is_loss(&self) -> bool {
        matches!(
            self.kind,
            EventKind::FellOffBus
                | EventKind::Refused(Refusal::OffTheBus)
                | EventKind::Xid(Xid::FELL_OFF_BUS, _)
        )
    }

    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.address == other.address && self.kind == other.kind
    }
}

/// The driver that a line names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LogDriver {
    Nvidia,
    Amdgpu,
    Mlx5,
    Nvme,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cure {
    Restart,
    DriverLoad,
    Reset,
    /// NVIDIA's recovery action went back to None.
    Recovery,
}

/// The number of an error in NVIDIA's catalogue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Xid(pub u32);

impl Xid {
    pub const REMAPPING_FAILED: Self = Self(64);
    pub const FELL_OFF_BUS: Self = Self(79);
    pub const CONTAINED: Self = Self(94);
    pub const RECOVERY_ACTION: Self = Self(154);
}

/// What an Xid's own line says of how bad it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum XidNote {
    Fatal,
    Nonfatal,
    AwaitsReset,
    Calls(RecoveryAction),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RecoveryAction {
    Reset,
    Reboot,
    DrainPeers,
    DrainAndReset,
    RecoverImexDomain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    Xid(Xid, Option<XidNote>),
    Sxid {
        number: u32,
        is_fatal: bool,
    },
    Refused(Refusal),
    Nvidia(NvidiaFault),
    Amd(AmdFault),
    Aer(AerSeverity),
    FellOffBus,
    /// The PCI core read all ones from it.
    Inaccessible,
    FailedToStart,
    NicFailure,
    /// Heat, or too little power from the slot.
    NicStrain,
}

/// What NVIDIA's driver reports without an Xid, and without naming the GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NvidiaFault {
    GpuLost,
    NeedsReset,
    NeedsReboot,
    LinkDetection,
    DisplayHang,
}

/// Why NVIDIA's driver says that it will not drive a GPU, or serve a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    OffTheBus,
    VersionMismatch,
    NeedsOpenModule,
    NeedsClosedModule,
    Unsupported,
    NeedsLegacyDriver,
    GuestUnlikeHost,
    InvalidBar,
    NoPowerCable,
    /// The kernel says so, and the driver may not have said why.
    ProbeFailed,
    /// The rest of the message is missing.
    Unstated,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AmdFault {
    Uncorrectable,
    FatalInterrupt,
    Deferred,
    PoisonConsumed,
    Corrected,
    /// A bank of the Accelerator Check Architecture was dumped, as it is for corrected errors too.
    CheckRecord,
    BadPageLimit,
    NearBadPageLimit,
    Hang,
    SoftRecovered,
    ResetBegun,
    ResetFailed,
    ResumeFailed,
    RingTestFailed,
    VideoTestFailed,
    PageFault,
    SmuSilent,
    Overheated,
    Xgmi,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AerSeverity {
    Correctable,
    NonFatal,
    Fatal,
}
