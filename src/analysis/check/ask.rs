//! What would let a check run, in words that fit where the evidence came from.

use super::Subject;
use crate::model::{ImportKind, join};

/// Evidence that a check lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ask {
    Log,
    /// The log, which this user may not read.
    LogAsRoot,
    /// The log, where `/dev/kmsg` does not give it.
    Journal,
    /// More than the log that was given.
    WholeLog,
    /// All of config space.
    ConfigSpace,
    NvidiaSmi,
    AmdSmi,
    /// The files that are read only by polling a device.
    Poll,
    PortStates,
    OutsideJob,
    OutsideContainer,
}

impl Ask {
    /// `None` where all that could be asked for has been given.
    pub(super) fn remedy(self, machine: &Subject<'_>) -> Option<String> {
        if self == Self::NvidiaSmi && machine.health.has_asked_tool {
            return None;
        }
        if machine.health.is_live {
            return Some(self.on_the_machine().into());
        }
        Some(format!("ask the sender for {}", self.of_the_sender(machine)))
    }

    fn on_the_machine(self) -> &'static str {
        match self {
            Self::Log => "run it as root on the node, or add --with <(sudo dmesg)",
            Self::LogAsRoot => "run it as root (in a pod, privileged), or add --with <(sudo dmesg)",
            Self::Journal => "add --with <(sudo journalctl -k)",
            Self::WholeLog => "give the whole log, unfiltered, as root reads it",
            Self::ConfigSpace => "run as root",
            Self::NvidiaSmi => "add --nvidia-smi",
            Self::AmdSmi => "add --with <(amd-smi metric; amd-smi bad-pages)",
            Self::Poll => "run it without --no-poll",
            Self::PortStates => "add --with <(ibstat)",
            Self::OutsideJob => "run outside any job or container",
            Self::OutsideContainer => "run outside any container, or with --root",
        }
    }

    fn of_the_sender(self, machine: &Subject<'_>) -> String {
        let has = |kind| machine.topology.has_import(kind);
        match self {
            Self::Log | Self::LogAsRoot => "the output of `sudo dmesg`",
            Self::Journal => "the output of `sudo journalctl -k`",
            Self::WholeLog => "the whole log, uncut and unfiltered",
            Self::ConfigSpace => "`sudo gputopo capture`",
            Self::NvidiaSmi => {
                let commands = [
                    (ImportKind::Query, "`nvidia-smi -q`"),
                    (ImportKind::Topo, "`nvidia-smi topo -m`"),
                    (ImportKind::Nvlink, "`nvidia-smi nvlink --status`"),
                ];
                // A lone GPU has no matrix or links worth asking for.
                let wanted = if machine.topology.gpus().len() > 1 { commands.len() } else { 1 };
                let missing = commands[..wanted].iter().filter(|(kind, _)| !has(*kind));
                let missing = join(missing.map(|(_, command)| command), ", ");
                let or = if missing.is_empty() { "" } else { " or " };
                return format!("{missing}{or}`gputopo capture --nvidia-smi`");
            }
            Self::AmdSmi if has(ImportKind::AmdSmi) => "`gputopo capture`",
            Self::AmdSmi => "all of `amd-smi metric; amd-smi bad-pages`, or `gputopo capture`",
            Self::Poll if machine.topology.is_only_saved_output() => "`gputopo capture`",
            Self::Poll => "`sudo gputopo capture`, without --no-poll",
            Self::PortStates if has(ImportKind::Ibstat) => "`gputopo capture`",
            Self::PortStates => "the output of `ibstat`",
            Self::OutsideJob | Self::OutsideContainer => {
                "a capture made outside any job or container"
            }
        }
        .into()
    }
}
