//! A whole ticket: prose, and blocks of output that are each read, or accounted for.

use super::paste::{self, Block, Blocks};
use super::{FORMATS, Saved, stream, unread};
use crate::model::{Error, ErrorKind, Input, InputStatus, Reason, limits};

/// Fences with these languages hold what their sender wrote, and no output.
#[rustfmt::skip]
const SOURCE_LANGUAGES: [&str; 15] = [
    "python", "py", "c", "cpp", "c++", "cuda", "rust", "go", "yaml", "yml", "toml", "dockerfile",
    "cmake", "makefile", "diff",
];

/// Every output in `text`, told apart by content. It is empty where `text` is something else.
pub(crate) fn read(text: &str) -> Result<Saved, Error> {
    let text = paste::plain(text);
    let Blocks { fenced, mut outside } = Blocks::of(&text);
    limits::ENTRIES.check(fenced.len())?;
    let mut blocks = by_label(fenced);
    // Labels that only some lines have are not taken off the text as a whole.
    if let Ok(clean) = paste::clean(&outside)
        && let Some(label) = paste::repeated_label(&clean)
    {
        let (block, others) = paste::split_labelled(&clean, label);
        if !stream::read(&block.text).is_ok_and(|saved| saved.is_empty()) {
            blocks.push(block);
            blocks = by_label(blocks);
            outside = others;
        }
    }
    if blocks.is_empty() {
        let mut saved = stream::read(&outside)?;
        if !saved.is_empty() {
            saved.inputs.extend(unread_beside(&saved, &outside, 1));
        } else if let Some(refusal) = unread::of_bare_numbers(&outside) {
            return Err(refusal);
        }
        return Ok(saved);
    }
    let mut ticket = Ticket::default();
    for block in &blocks {
        ticket.add_block(block)?;
    }
    ticket.add_outside(&outside)?;
    ticket.finish()
}

/// Joins the blocks whose lines are labelled in one style, so that two hosts are seen to be two.
fn by_label(blocks: Vec<Block>) -> Vec<Block> {
    let mut joined: Vec<Block> = Vec::new();
    let mut place_of_style = std::collections::BTreeMap::new();
    for block in blocks {
        let style = paste::repeated_label(&block.text).and_then(|label| label.chars().last());
        let place = style.map(|style| *place_of_style.entry(style).or_insert(joined.len()));
        match place.and_then(|place| joined.get_mut(place)) {
            Some(first) => first.text += &block.text,
            None => joined.push(block),
        }
    }
    joined
}

#[derive(Default)]
struct Ticket {
    saved: Saved,
    /// The blocks that were read, as one input.
    whole: Option<Input>,
    /// Why the first block of a known kind was not read.
    refusal: Option<Error>,
}

impl Ticket {
    fn add_block(&mut self, block: &Block) -> Result<(), Error> {
        let prompt = command_in(&block.caption).map(|command| format!("$ {command}\n"));
        match stream::read(&(prompt.unwrap_or_default() + &block.text)) {
            Ok(saved) if !saved.is_empty() => return self.add(saved, &block.text, block.line + 1),
            Ok(_) if SOURCE_LANGUAGES.contains(&block.language.as_str()) => {}
            Ok(_) if may_hold_fault(&block.text) => {
                self.saved.inputs.push(left_out(block.line, Input::unread(unread::UNKNOWN)));
            }
            Ok(_) => {}
            Err(error) => self.refuse(block.line, error)?,
        }
        Ok(())
    }

    fn add_outside(&mut self, text: &str) -> Result<(), Error> {
        match stream::read(text) {
            Ok(saved) => self.add(saved, text, 1),
            // Prose can name what a refused file is known by.
            Err(error) if error.kind() == ErrorKind::UnknownFormat => {
                self.refusal.get_or_insert(error);
                self.add(Saved::default(), text, 1)
            }
            Err(error) => self.refuse(1, error),
        }
    }

    fn add(&mut self, mut saved: Saved, text: &str, first_line: usize) -> Result<(), Error> {
        if saved.inputs.first().is_some_and(|own| own.status != InputStatus::Unread) {
            let own = saved.inputs.remove(0);
            let whole = self.whole.get_or_insert_with(|| own.clone());
            if let Some(reason) = own.reason() {
                whole.mark_partial(reason);
            }
        }
        saved.inputs.extend(unread_beside(&saved, text, first_line));
        self.saved.append(saved)
    }

    fn refuse(&mut self, line: usize, error: Error) -> Result<(), Error> {
        if error.is(Reason::SeveralMachines) || error.kind() == ErrorKind::Limit {
            return Err(error);
        }
        self.saved.inputs.push(left_out(line, Input::refused(&error)));
        self.refusal.get_or_insert(error);
        Ok(())
    }

    fn finish(self) -> Result<Saved, Error> {
        let Self { mut saved, whole, refusal } = self;
        if saved.is_empty() {
            return refusal.map_or(Ok(Saved::default()), Err);
        }
        for format in FORMATS {
            let own = saved.listings.iter().filter(|it| it.format.kind() == format.kind());
            format.require_one_machine(&Vec::from_iter(own.map(|listing| &*listing.text)))?;
        }
        saved.inputs.splice(..0, whole);
        Ok(saved)
    }
}

fn left_out(line: usize, mut input: Input) -> Input {
    input.place_in(&format!("line {line}"));
    if input.may_hide_faults { input.of_kind("pasted") } else { input }
}

/// The command that a line such as ``Output of `nvidia-smi -q -i 0`:`` names.
fn command_in(caption: &str) -> Option<&str> {
    let is_known =
        |span: &&str| FORMATS.iter().filter_map(|row| row.program()).any(|it| span.contains(it));
    caption.split('`').skip(1).step_by(2).filter(is_known).last()
}

/// The outputs in `text` that could show a fault, and are no part of `saved`, which was read from it.
fn unread_beside(saved: &Saved, text: &str, first_line: usize) -> Vec<Input> {
    // A bundle runs many tools, and accounts for its own sections.
    let Some(text) = paste::clean(text).ok().filter(|_| !saved.has_bundle()) else {
        return Vec::new();
    };
    let mut inputs = Vec::new();
    for (offset, error) in unread::with_faults_in(&text) {
        inputs.push(left_out(first_line + offset, Input::refused(&error)));
    }
    let lines: Vec<_> = text.lines().collect();
    let mut line = first_line;
    for run in lines.chunk_by(|_, next| paste::typed_command(next).is_none()) {
        if inputs.len() < 16 && is_unknown_run(run) {
            inputs.push(left_out(line, Input::unread(unread::UNKNOWN)));
        }
        line += run.len();
    }
    inputs
}

/// Whether `lines` are a prompt, and then an unknown program's output that may hold a fault.
fn is_unknown_run(lines: &[&str]) -> bool {
    let Some(command) = lines.first().and_then(|line| paste::typed_command(line)) else {
        return false;
    };
    if FORMATS.iter().filter_map(|row| row.program()).any(|program| command.contains(program)) {
        return false;
    }
    // With no fence, nothing else shows where the sender's own words begin again.
    let printed: Vec<_> =
        lines[1..].iter().copied().filter(|line| !paste::is_prose(line)).collect();
    may_hold_fault(&printed.join("\n"))
        && stream::read(&(lines.join("\n") + "\n")).is_ok_and(|saved| saved.is_empty())
}

/// Whether unknown output speaks of devices and of trouble, or is a table of devices. Commands,
/// settings and lists of packages do neither.
fn may_hold_fault(text: &str) -> bool {
    #[rustfmt::skip]
    const DEVICES: [&str; 16] = [
        "gpu", "gpus", "cuda", "hip", "nvlink", "nvswitch", "xgmi", "pcie", "ecc", "xid", "hbm",
        "device", "port", "link", "nic", "mlx",
    ];
    #[rustfmt::skip]
    const TROUBLE: [&str; 15] = [
        "err", "fail", "fault", "fatal", "critical", "uncorrect", "unhealthy", "degraded", "lost",
        "fallen", "timeout", "down", "bad", "xid", "warn",
    ];
    let (mut device_lines, mut device_rows, mut has_trouble) = (0, 0, false);
    for line in text.lines().filter(|line| paste::typed_command(line).is_none()) {
        let line = line.trim().to_ascii_lowercase();
        // A flag, a variable or a package is one word, and so none of these.
        let words = || line.split(|c: char| !c.is_ascii_alphabetic() && c != '-' && c != '_');
        let is_trouble = |word: &str| {
            word.ends_with("error")
                || word != "download" && TROUBLE.iter().any(|start| word.starts_with(start))
        };
        has_trouble |= words().any(is_trouble);
        if words().any(|word| DEVICES.contains(&word)) {
            device_lines += 1;
            device_rows += usize::from(line.trim_start_matches(['|', ' ']).starts_with("gpu"));
        }
    }
    device_lines > 0 && has_trouble || device_rows > 1
}
