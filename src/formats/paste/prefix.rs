//! What mail, remote shells, container runtimes and loggers put before each line.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::character::complete::{char, digit1, one_of, space1};
use nom::combinator::{opt, recognize};

use crate::model::ParseError;

const QUOTE: &str = ">";

/// The prefixes that the lines of one text share, outermost first.
#[derive(Debug, Default)]
pub(crate) struct Prefixes(Vec<String>);

impl Prefixes {
    /// Learns them from the first lines of `text`.
    ///
    /// # Errors
    /// If they name several hosts.
    pub fn of(text: &str) -> Result<Self, ParseError> {
        const SAMPLE: usize = 400;
        // Quoted mail can hold the output of pdsh, and be quoted again.
        const LAYERS: usize = 4;
        let mut prefixes = Self::default();
        for _ in 0..LAYERS {
            let mut sample = Vec::new();
            for line in text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE) {
                sample.push(prefixes.strip(line)?);
            }
            sample.retain(|line| !line.trim().is_empty());
            match shared_prefix(&sample) {
                Some(prefix) => prefixes.0.push(prefix.into()),
                None => break,
            }
        }
        Ok(prefixes)
    }

    /// `line` as the program printed it.
    ///
    /// # Errors
    /// If its prefix names another host than the first lines' do.
    pub fn strip<'a>(&self, line: &'a str) -> Result<&'a str, ParseError> {
        let mut line = without_time(line);
        for own in &self.0 {
            if let Some(rest) = line.trim_start().strip_prefix(own) {
                line = without_time(rest.strip_prefix(' ').unwrap_or(rest));
            } else if own != QUOTE
                && let Some(other) = prefix(line.trim_end()).filter(|other| is_alike(own, other))
            {
                let [own, other] = [own, other].map(|name| name.trim_end_matches([':', ' ', '|']));
                return Err(ParseError::new(format_args!(
                    "it holds the output of several hosts or tasks ({own:.40}, {other:.40}); give \
                     one at a time"
                )));
            }
        }
        Ok(line)
    }
}

/// Whether one tool could have written both prefixes.
fn is_alike(a: &str, b: &str) -> bool {
    a.chars().next_back() == b.chars().next_back()
}

/// `None` unless nearly every line has a prefix. A prompt, or a greeting, has none.
fn shared_prefix<'a>(sample: &[&'a str]) -> Option<&'a str> {
    let prefixes: Vec<_> = sample.iter().filter_map(|line| prefix(line)).collect();
    let uses = |own: &str| prefixes.iter().filter(|other| **other == own).count();
    // No program's own line starts as these do, so one line is enough.
    let is_certain = |own: &str| own.starts_with('[') || own == QUOTE && uses(own) == sample.len();
    let first = prefixes.iter().copied().find(|own| is_certain(own) || uses(own) >= 3)?;
    if first == QUOTE {
        return (uses(first) * 2 > sample.len()).then_some(first);
    }
    if is_certain(first) {
        return Some(first);
    }
    // In a log without stamps, the kernel's subsystems look like hosts.
    if sample.iter().any(|line| starts_as_kernel_message(line)) {
        return None;
    }
    // A list of keys and values has many such words, each a few times and never in a run.
    let in_runs = prefixes.windows(2).filter(|pair| pair[0] == pair[1]).count();
    let is_on_all = prefixes.len() == sample.len() && uses(first) * 4 > sample.len();
    (in_runs * 2 > sample.len() || is_on_all).then_some(first)
}

fn prefix(line: &str) -> Option<&str> {
    let line = line.trim_start();
    if line.starts_with(QUOTE) {
        return Some(QUOTE);
    }
    // amd-smi heads the lines on each device so.
    if line.strip_prefix("GPU: ").is_some_and(|number| number.trim_end().parse::<u16>().is_ok()) {
        return None;
    }
    // `kubectl logs --prefix`.
    if line.starts_with("[pod/") {
        return Some(&line[..=line.find(']')?]);
    }
    // `mpirun --tag-output`.
    if let Some((rank, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once("]<stdout>:"))
        && rank.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
    {
        return Some(&line[..rank.len() + "[]<stdout>:".len()]);
    }
    // The `node17:` of pdsh, clush and `srun -l`, or the `service-1  |` of `docker compose logs`.
    let after_name =
        line.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || ".-_".contains(c));
    let rest = after_name
        .strip_prefix(':')
        // Some launchers name the stream, as in `node1 out:`.
        .or_else(|| after_name.strip_prefix(" out:"))
        .or_else(|| after_name.strip_prefix(' ')?.trim_start().strip_prefix('|'))?;
    let is_name = after_name.len() < line.len() && !starts_as_kernel_message(line);
    (is_name && (rest.is_empty() || rest.starts_with([' ', '\t'])))
        .then(|| &line[..line.len() - rest.len()])
}

/// The prefix of `line`, if it could only name a host, a task or a container, and is no tool's key.
pub(super) fn label(line: &str) -> Option<&str> {
    let own = prefix(line).filter(|own| *own != QUOTE)?;
    let is_host = own.contains(|c: char| c.is_ascii_digit()) && !own.contains(char::is_uppercase);
    (is_host || own.ends_with(']') || own.ends_with('|') && own.starts_with(char::is_lowercase))
        .then_some(own)
}

/// Whether `line` begins as those of a kernel log do, once they have lost their stamps.
fn starts_as_kernel_message(line: &str) -> bool {
    #[rustfmt::skip]
    const STARTS: [&str; 18] = [
        "NVRM:", "kernel:", "ERROR:", "AER:", "ACPI:", "PCI:", "BIOS-e820:", "Linux version ", "SXid ",
        "nvidia-nvswitch", "nvidia-modeset:", "nvidia-nvlink:", "nvidia-uvm:", "amdgpu", "[drm",
        "pcieport ", "mlx5_core ", "pci 0",
    ];
    let line = line.trim_start();
    STARTS.iter().any(|start| line.starts_with(start)) || line.contains("[Hardware Error]")
}

/// Whether `line` is stamped as `dmesg` and syslog stamp the kernel's, and so is no other tool's.
pub(crate) fn has_kernel_stamp(line: &str) -> bool {
    let is_bracketed = line.starts_with('[') && line.contains(']') && line.contains(['.', ':']);
    is_bracketed || time(line).is_some() || line.starts_with("kern  :")
}

/// `line` without its `[ 12.345678] `, or the journal's `Jan  2 10:00:00 node1 script[123]: `.
pub(crate) fn without_kernel_stamp(line: &str) -> &str {
    match line.split_once(']').filter(|_| has_kernel_stamp(line)) {
        Some((_, rest)) => {
            let rest = rest.strip_prefix(':').unwrap_or(rest);
            rest.strip_prefix(' ').unwrap_or(rest)
        }
        None => line,
    }
}

/// A time at the start of a line.
struct Time<'a> {
    /// It is written as by `dmesg --time-format=iso`.
    is_dmesgs: bool,
    rest: &'a str,
}

fn time(line: &str) -> Option<Time<'_>> {
    // Most lines are told from a time at a glance.
    let start = line.as_bytes().get(..21).unwrap_or(line.as_bytes());
    if !start.windows(4).any(|four| four[0] == b':' && four[3] == b':') {
        return None;
    }
    let digits = |count| take_while_m_n(count, count, |c: char| c.is_ascii_digit());
    let iso_date = (digits(4), one_of("-/"), digits(2), one_of("-/"), digits(2), one_of("T "));
    let month = take_while_m_n(3, 3, |c: char| c.is_ascii_alphabetic());
    let date = alt((recognize(iso_date), recognize((month, space1, digit1, char(' ')))));
    let clock = (digits(2), char(':'), digits(2), char(':'), digits(2));
    let fraction = recognize((one_of(".,"), digit1));
    let zone = alt((tag("Z"), recognize((one_of("+-"), digits(2), opt(char(':')), digits(2)))));
    let parsed: nom::IResult<_, _, ()> =
        (opt(char('[')), opt(date), clock, opt(fraction), opt(zone), opt(char(']'))).parse(line);
    let (rest, (open, _, _, fraction, zone, close)) = parsed.ok()?;
    if open.is_some() != close.is_some() {
        return None;
    }
    let is_microseconds = fraction.is_some_and(|text| text.starts_with(',') && text.len() == 7);
    Some(Time {
        is_dmesgs: is_microseconds && zone.is_some(),
        rest: if matches!(rest, "" | "\n") { rest } else { rest.strip_prefix(' ')? },
    })
}

/// `line` without the time that a logger gave it. A kernel message keeps the only time that it has.
fn without_time(line: &str) -> &str {
    let Some(Time { is_dmesgs, rest }) = time(line) else { return line };
    // A container runtime's own log file names the stream.
    let rest = rest.strip_prefix("stdout F ").or(rest.strip_prefix("stderr F ")).unwrap_or(rest);
    let has_own_stamp = rest.starts_with('[') && !rest.starts_with("[drm") || time(rest).is_some();
    // syslog has the host, and then `kernel:` or `program[pid]:`.
    let tag = rest.split(' ').nth(1).unwrap_or_default();
    let is_syslog = tag == "kernel:" || tag.ends_with("]:");
    let is_logged = is_dmesgs || is_syslog || starts_as_kernel_message(rest);
    if is_logged && !has_own_stamp { line } else { rest }
}
