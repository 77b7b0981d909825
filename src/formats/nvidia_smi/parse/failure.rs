//! What nvidia-smi, or the shell that ran it, prints in place of an answer.
//!
//! A message counts only at the start of a line, so that prose and other programs' logs that
//! mention one are not taken for it.

use crate::model::{PciAddress, Text, ToolFailure, ToolFailureCause as Cause, limits};

const NOT_INSTALLED: &str = "nvidia-smi: command not found";
const INITIALISATION: &str = "Failed to initialize NVML";
const DEVICE_HANDLE: &str = "Unable to determine the device handle for";
const INFOROM: &str = "WARNING: infoROM is corrupted at gpu";
const LIBRARY_VERSION: &str = "NVML library version: ";
const NO_PERMISSION: &str = "Insufficient Permissions";

/// Messages that never vary, each with the advice that may follow it.
const SENTENCES: [(&str, &str, Cause); 5] = [
    (
        "NVIDIA-SMI has failed because it couldn't communicate with",
        " the NVIDIA driver. Make sure that the latest NVIDIA driver is installed and running.",
        Cause::NoDriver,
    ),
    ("NVIDIA-SMI couldn't find libnvidia-ml.so", " library in your system.", Cause::NotInstalled),
    ("Mismatch in versions between nvidia-smi and NVML", ".", Cause::VersionMismatch),
    ("No devices were found", "", Cause::NoDevices),
    (NOT_INSTALLED, "", Cause::NotInstalled),
];

/// NVML's words for its error codes, and what each means when NVML cannot start.
const REASONS: [(&str, Cause); 18] = [
    ("Driver/library version mismatch", Cause::VersionMismatch),
    ("Function Not Found", Cause::VersionMismatch),
    ("Driver Not Loaded", Cause::NoDriver),
    ("NVML Shared Library Not Found", Cause::NotInstalled),
    (NO_PERMISSION, Cause::NoAccess),
    ("GPU access blocked by the operating system", Cause::NoAccess),
    // This is what a container prints once its device cgroup has lost the GPUs.
    ("Unknown Error", Cause::NoAccess),
    ("GPU is lost.  Reboot the system to recover this GPU", Cause::Other),
    ("GPU is lost", Cause::Other),
    ("GPU requires reset", Cause::Other),
    ("GPU requires restart", Cause::Other),
    ("Insufficient External Power", Cause::Other),
    ("Insufficient Memory", Cause::Other),
    ("Interrupt Request Issue", Cause::Other),
    ("Corrupted infoROM", Cause::Other),
    ("Not Found", Cause::Other),
    ("Not Supported", Cause::Other),
    ("Timeout", Cause::Other),
];

/// A failure, as one line tells it.
pub(crate) struct Message<'a> {
    cause: Cause,
    address: Option<PciAddress>,
    /// The words that are known to be the tool's own.
    pub known: String,
    /// A reason that this release does not know, which could be anyone's words.
    unknown_reason: Option<&'a str>,
    /// It tells only how the run ended.
    is_bare_status: bool,
}

impl<'a> Message<'a> {
    fn new(cause: Cause, known: impl Into<String>) -> Self {
        Self {
            cause,
            address: None,
            known: known.into(),
            unknown_reason: None,
            is_bare_status: false,
        }
    }

    /// Whatever follows a known reason is someone's remark.
    fn with_reason(mut self, reason: &'a str) -> Self {
        match known_reason(reason) {
            Some((words, _)) => self.known += &format!(": {words}"),
            None => self.unknown_reason = Some(reason).filter(|reason| !reason.is_empty()),
        }
        self
    }

    pub fn line(&self) -> String {
        match self.unknown_reason {
            Some(reason) => format!("{}: {reason:.200}", self.known),
            None => self.known.clone(),
        }
    }
}

fn known_reason(reason: &str) -> Option<(&'static str, Cause)> {
    REASONS.into_iter().find(|(words, _)| reason.starts_with(words))
}

pub(crate) fn message(line: &str) -> Option<Message<'_>> {
    let line = super::without_remark(line);
    if let Some((start, end, cause)) = SENTENCES.iter().find(|row| line.starts_with(row.0)) {
        return Some(Message::new(*cause, format!("{start}{end}")));
    }
    if let Some(rest) = line.strip_prefix(INITIALISATION) {
        let reason = rest.trim_start_matches([':', ' ']);
        let cause = known_reason(reason).map_or(Cause::Other, |(_, cause)| cause);
        return Some(Message::new(cause, INITIALISATION).with_reason(reason));
    }
    if let Some(rest) = line.strip_prefix(INFOROM) {
        let address = rest.split_whitespace().next().and_then(|word| word.parse().ok());
        let known = format!("{INFOROM} {}", address.map_or(String::new(), upper_case));
        return Some(Message { address, ..Message::new(Cause::Other, known.trim_end()) });
    }
    if let Some(message) = unreachable_gpu(line).or_else(|| unfinished_run(line)) {
        return Some(message);
    }
    is_missing_command(line).then(|| Message::new(Cause::NotInstalled, NOT_INSTALLED))
}

fn upper_case(address: PciAddress) -> String {
    address.to_string().to_ascii_uppercase()
}

/// `Unable to determine the device handle for GPU0000:86:00.0: Unknown Error`. Drivers also write
/// `GPU 0000:…` and `GPU2: 0000:…`. The address makes it unmistakable anywhere in a line.
fn unreachable_gpu(line: &str) -> Option<Message<'_>> {
    let (before, rest) = line.split_once(DEVICE_HANDLE)?;
    let Some((word, address)) = rest.split_whitespace().find_map(|word| {
        let address = word.trim_start_matches("GPU").trim_start_matches("gpu");
        Some((word, address.trim_end_matches(':').parse().ok().filter(|_| word.contains('.'))?))
    }) else {
        return before
            .is_empty()
            .then(|| Message::new(Cause::Other, format!("{DEVICE_HANDLE} GPU")));
    };
    let reason = rest.split_once(word)?.1.trim();
    let is_denied =
        reason.contains(NO_PERMISSION) || !reason.is_empty() && NO_PERMISSION.starts_with(reason);
    let cause = if is_denied { Cause::NoAccess } else { Cause::Other };
    let known = format!("{DEVICE_HANDLE} GPU {}", upper_case(address));
    Some(Message { address: Some(address), ..Message::new(cause, known) }.with_reason(reason))
}

/// The GPU that `line` says is lost. Being kept from a GPU says nothing of its health.
pub(crate) fn lost_gpu(line: &str) -> Option<PciAddress> {
    unreachable_gpu(line).filter(|message| message.cause != Cause::NoAccess)?.address
}

/// What `gputopo --nvidia-smi` writes of a run: `nvidia-smi -q did not answer within 10 s`, or
/// `nvidia-smi -q ended with status 255: its last words`.
fn unfinished_run(line: &str) -> Option<Message<'_>> {
    const ENDINGS: [(&str, Cause); 4] = [
        (" did not answer within ", Cause::Hang),
        (" ended with status ", Cause::Other),
        (" ended with signal ", Cause::Other),
        (" could not start, with errno ", Cause::NotInstalled),
    ];
    let rest = line.strip_prefix("nvidia-smi ")?;
    let (outcome, reason) = rest.split_once(": ").unwrap_or((rest, ""));
    let (ending, cause) = ENDINGS.into_iter().find(|(ending, _)| outcome.contains(ending))?;
    let (arguments, amount) = outcome.split_once(ending)?;
    let is_number = amount.trim_end_matches(" s").parse::<f64>().is_ok();
    if !is_number || !arguments.split(' ').all(super::prompt::is_argument) {
        return None;
    }
    let message = Message::new(cause, format!("nvidia-smi {outcome}")).with_reason(reason);
    Some(Message { is_bare_status: cause == Cause::Other, ..message })
}

/// The words of bash, dash, zsh, sudo, env, Ubuntu's handler and container runtimes.
fn is_missing_command(line: &str) -> bool {
    const ENDINGS: [&str; 7] = [
        "nvidia-smi: command not found",
        "nvidia-smi: not found",
        "nvidia-smi: No such file or directory",
        "nvidia-smi': No such file or directory",
        "nvidia-smi’: No such file or directory",
        "command not found: nvidia-smi",
        "nvidia-smi: Command not found.",
    ];
    // A shell begins with its own name. A log's line begins with a time.
    let is_shells = line.split_once(": ").is_some_and(|(program, _)| !program.contains(' '));
    is_shells && ENDINGS.iter().any(|ending| line.trim_end_matches("...").ends_with(ending))
        || line.starts_with("Command 'nvidia-smi' not found")
        || line.starts_with("OCI runtime") && line.contains("\"nvidia-smi\": executable file not")
}

/// The line that follows a mismatch of versions.
pub(crate) fn library_version(line: &str) -> Option<String> {
    let version = line.strip_prefix(LIBRARY_VERSION)?.split_whitespace().next()?;
    let is_version = version.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_version.then(|| format!("{LIBRARY_VERSION}{version:.16}"))
}

/// Each distinct failure: every query of a broken driver prints the same one.
pub(crate) fn parse(lines: &[&str]) -> Vec<ToolFailure> {
    let mut failures = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        let Some(message) = message(line) else { continue };
        // Where nvidia-smi has said why it failed, its status adds nothing.
        if message.is_bare_status && !failures.is_empty() {
            continue;
        }
        let mut quote = message.line();
        if let Some(version) = lines.get(number + 1).and_then(|next| library_version(next)) {
            quote += &format!(" ({version})");
        }
        let failure =
            ToolFailure { cause: message.cause, address: message.address, quote: Text::new(quote) };
        if !failures.contains(&failure) {
            failures.push(failure);
        }
        if !limits::GPUS.allows(failures.len()) {
            break;
        }
    }
    failures
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_has_its_cause_and_reads_back_the_same() {
        for (line, cause) in [
            ("Failed to initialize NVML: Driver/library version mismatch", Cause::VersionMismatch),
            ("Failed to initialize NVML: Unknown Error", Cause::NoAccess),
            ("Failed to initialize NVML: Something New", Cause::Other),
            ("NVIDIA-SMI has failed because it couldn't communicate with NVIDIA", Cause::NoDriver),
            ("NVIDIA-SMI couldn't find libnvidia-ml.so library", Cause::NotInstalled),
            ("No devices were found", Cause::NoDevices),
            ("sh: 1: nvidia-smi: not found", Cause::NotInstalled),
            ("-bash: /usr/bin/nvidia-smi: No such file or directory", Cause::NotInstalled),
            ("WARNING: infoROM is corrupted at gpu 0000:B3:00.0", Cause::Other),
            (
                "Unable to determine the device handle for GPU2: 0000:86:00.0: Not Found",
                Cause::Other,
            ),
            ("Unable to determine the device handle for GPU0000:86:00.0: Insuff", Cause::NoAccess),
            ("nvidia-smi nvlink -e did not answer within 0.5 s", Cause::Hang),
        ] {
            let failures = parse(&[line]);
            assert_eq!(failures[0].cause, cause, "{line}");
            assert_eq!(parse(&[&failures[0].quote]), failures);
        }
    }

    #[test]
    fn a_mention_is_no_failure() {
        let lines = [
            "Last week it said Failed to initialize NVML: Unknown Error",
            "Jan 02 10:00:00 n1 cron[7]: sh: nvidia-smi: command not found",
            "nvidia-smi on the old node did not answer within 10 s",
        ];
        assert_eq!(parse(&lines), []);
    }
}
