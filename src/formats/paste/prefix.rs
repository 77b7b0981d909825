//! What mail, remote shells, container runtimes and loggers put before each line.

use std::borrow::Cow;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::character::complete::{char, digit1, one_of, space1};
use nom::combinator::{opt, recognize};

use crate::formats::recognise::bundle_in;
use crate::model::ParseError;

const QUOTE: &str = ">";

/// The prefixes that the first lines of one text share.
#[derive(Debug, Default)]
pub(crate) struct Prefixes {
    /// Outermost first.
    layers: Vec<String>,
    /// The host or task that they name.
    sender: Option<String>,
}

/// A line, and who printed it.
pub(crate) struct Labelled<'a> {
    /// The host or task that its prefix names.
    pub sender: Option<Cow<'a, str>>,
    /// That is not the one of the first lines.
    pub is_of_another: bool,
    /// As the program printed it.
    pub text: &'a str,
}

impl Prefixes {
    /// Learns them from the first lines of `text`.
    pub fn of(text: &str) -> Self {
        const SAMPLE: usize = 400;
        // Quoted mail can hold the output of pdsh, and be quoted again.
        const LAYERS: usize = 4;
        let mut prefixes = Self::default();
        for _ in 0..LAYERS {
            let lines = text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE);
            let lines: Vec<_> = lines.map(|line| prefixes.split(line)).collect();
            // Each host's lines are looked at again, by themselves.
            if lines.iter().any(|line| line.is_of_another) {
                break;
            }
            let sample = lines.iter().map(|line| line.text).filter(|text| !text.trim().is_empty());
            let Some(prefix) = shared_prefix(&Vec::from_iter(sample)).map(String::from) else {
                break;
            };
            prefixes.layers.push(prefix);
            prefixes.sender = sender(prefixes.layers.iter().map(String::as_str));
        }
        prefixes
    }

    pub fn sender(&self) -> Option<&str> {
        self.sender.as_deref()
    }

    /// Whether they name the services or the steps of one job, of which most print no tool's output.
    pub fn name_services(&self) -> bool {
        self.layers.last().is_some_and(|own| own.ends_with(['|', ')']) || is_step(own))
    }

    /// Whether the lines of `text` are labelled with several hosts or tasks.
    pub fn are_several_in(&self, text: &str) -> bool {
        self.sender.is_some() && text.lines().any(|line| self.split(line).is_of_another)
    }

    pub fn split<'a>(&'a self, line: &'a str) -> Labelled<'a> {
        let mut text = without_time(line);
        let (mut is_labelled, mut others) = (false, Vec::new());
        for (depth, own) in self.layers.iter().enumerate() {
            let found = match text.trim_start().starts_with(own) {
                true => Some(own.as_str()),
                false if own == QUOTE => None,
                false => prefix(text.trim_end()).filter(|other| is_alike(own, other)),
            };
            let Some(found) = found else { continue };
            if found != own && others.is_empty() {
                others.extend(self.layers[..depth].iter().map(String::as_str));
            }
            if found != own || !others.is_empty() {
                others.push(found);
            }
            is_labelled |= own != QUOTE;
            let rest = &text.trim_start()[found.len()..];
            text = without_time(rest.strip_prefix(' ').unwrap_or(rest));
        }
        let is_of_another = !others.is_empty();
        let sender = match is_of_another {
            true => sender(others.into_iter()).map(Cow::from),
            false => self.sender().filter(|_| is_labelled).map(Cow::from),
        };
        Labelled { sender, is_of_another, text }
    }

    /// `line` as the program printed it.
    ///
    /// # Errors
    /// If its prefix names another host than the first lines' do.
    pub fn strip<'a>(&'a self, line: &'a str) -> Result<&'a str, ParseError> {
        let line = self.split(line);
        match self.sender().zip(line.sender).filter(|_| line.is_of_another) {
            Some((own, other)) => Err(ParseError::new(format_args!(
                "it holds the output of several hosts or tasks ({own:.40}, {other:.40}); give one \
                 at a time"
            ))),
            None => Ok(line.text),
        }
    }
}

/// What `prefixes` call a line's host or task, such as `node17`, `task3` or `pod-a/main`.
fn sender<'a>(prefixes: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut names = Vec::new();
    for prefix in prefixes.filter(|prefix| *prefix != QUOTE) {
        let name = prefix.trim_end_matches("<stdout>:").trim_matches([':', ' ', '|', '[', ']']);
        let name =
            name.strip_prefix('(').and_then(|it| it.split([',', ')']).next()).unwrap_or(name);
        // Open MPI numbers the job, and then the rank.
        let name = name.strip_prefix("pod/").or(name.rsplit(',').next()).unwrap_or(name);
        names.push(if is_number(name) { format!("task{name}") } else { format!("{name:.256}") });
    }
    (!names.is_empty()).then(|| names.join("/"))
}

fn is_number(prefix: &str) -> bool {
    prefix.trim_end_matches(':').bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether one tool could have written both prefixes. Beside its tasks' numbers, `srun:` is none.
fn is_alike(a: &str, b: &str) -> bool {
    a.chars().next_back() == b.chars().next_back() && is_number(a) == is_number(b)
}

/// `None` unless nearly every line has a prefix. A prompt, or a greeting, has none.
fn shared_prefix<'a>(sample: &[&'a str]) -> Option<&'a str> {
    let prefixes: Vec<_> = sample.iter().filter_map(|line| prefix(line)).collect();
    let uses = |own: &str| prefixes.iter().filter(|other| **other == own).count();
    // No program's own line starts as these do, so one line is enough.
    let is_certain = |own: &str| {
        own.starts_with('[') && !is_step(own) || own == QUOTE && uses(own) == sample.len()
    };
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
    // A bundle quotes logs that have such words of their own, as the driver's `CONFTEST:`.
    if sample.iter().any(|line| prefix(line).is_none() && bundle_in(line).is_some()) {
        return None;
    }
    // So do programs, as in `WARNING:` and `[pip3]`, but not on all of their lines.
    let is_word = first.contains(char::is_uppercase) && !first.contains(char::is_numeric);
    if (is_word || is_step(first)) && prefixes.len() * 10 < sample.len() * 9 {
        return None;
    }
    // A list of keys and values has many such words, each a few times and never in a run.
    let in_runs = prefixes.windows(2).filter(|pair| pair[0] == pair[1]).count();
    let is_on_all = prefixes.len() == sample.len() && uses(first) * 4 > sample.len();
    (in_runs * 2 > sample.len() || is_on_all || are_of_one_cluster(first, &prefixes, sample.len()))
        .then_some(first)
}

/// Tekton's `[step-test]`, or a parallel branch of Jenkins.
fn is_step(prefix: &str) -> bool {
    let name = prefix.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    name.is_some_and(|name| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
    })
}

/// Hosts that print at once take turns, and have names that differ only in their numbers.
fn are_of_one_cluster(first: &str, prefixes: &[&str], line_count: usize) -> bool {
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let alike = prefixes.iter().filter(|other| stem(other) == stem(first)).count();
    alike * 10 >= line_count * 9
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
    if let Some(word) = line.split(' ').next().filter(|word| is_step(word))
        && !starts_as_kernel_message(line)
    {
        return Some(word);
    }
    // Ray's `(Worker pid=123, ip=10.0.0.1)`.
    if let Some((inside, _)) = line.strip_prefix('(').and_then(|rest| rest.split_once(')'))
        && inside.contains("pid=")
    {
        return Some(&line[..inside.len() + "()".len()]);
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
    let own = prefix(line).filter(|own| *own != QUOTE && !is_step(own))?;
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
    let Some(Time { is_dmesgs, rest }) = time(line) else {
        return without_build_step(line).unwrap_or(line);
    };
    let rest = without_level(rest).unwrap_or(rest);
    // A container runtime's own log file names the stream.
    let rest = rest.strip_prefix("stdout F ").or(rest.strip_prefix("stderr F ")).unwrap_or(rest);
    let has_own_stamp = rest.starts_with('[') && !rest.starts_with("[drm") || time(rest).is_some();
    // syslog has the host, and then `kernel:` or `program[pid]:`.
    let tag = rest.split(' ').nth(1).unwrap_or_default();
    let is_syslog = tag == "kernel:" || tag.ends_with("]:");
    let is_logged = is_dmesgs || is_syslog || starts_as_kernel_message(rest);
    if is_logged && !has_own_stamp { line } else { rest }
}

/// What follows the `INFO - ` of Python's loggers, or Airflow's `{subprocess.py:93} INFO - `.
fn without_level(text: &str) -> Option<&str> {
    let after_source = text.strip_prefix('{').and_then(|rest| Some(rest.split_once("} ")?.1));
    let rest = after_source.or(text.strip_prefix("- ")).unwrap_or(text).strip_prefix("INFO -")?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

/// What follows the `#12 0.532 ` of `docker build`: the step, and the seconds since it began.
fn without_build_step(line: &str) -> Option<&str> {
    let parsed: nom::IResult<_, _, ()> =
        (char('#'), digit1, char(' '), digit1, char('.'), digit1, opt(char(' '))).parse(line);
    Some(parsed.ok()?.0)
}
