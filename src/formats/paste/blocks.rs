//! A ticket's blocks of output, told from the text around them.
//!
//! People break Markdown's rules, and Slack and Jira have their own, so a fence is taken wherever
//! its writer meant one.

use super::prefix::label;

/// Text that is read by itself, with prefixes of its own.
#[derive(Default)]
pub(crate) struct Block {
    /// Where it starts, counting from 1.
    pub line: usize,
    /// The word after its fence, such as `python`.
    pub language: String,
    /// The last line above it, which may name its command.
    pub caption: String,
    pub text: String,
}

pub(crate) struct Blocks {
    pub fenced: Vec<Block>,
    /// Prose, and output that has no fence. Each line keeps its number.
    pub outside: String,
}

struct Fence<'a> {
    closing: &'a str,
    /// How many of mail's `>` are before it.
    quotes: usize,
    block: Block,
}

/// `line` without up to `most` of mail's `>`, and how many it had.
fn unquoted(mut line: &str, most: usize) -> (&str, usize) {
    let mut count = 0;
    while count < most
        && let Some(rest) = line.trim_start_matches(' ').strip_prefix('>')
    {
        line = rest.strip_prefix(' ').unwrap_or(rest);
        count += 1;
    }
    (line, count)
}

fn is_language(word: &str) -> bool {
    word.len() <= 16 && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-_#".contains(c))
}

impl<'a> Fence<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let (line, quotes) = unquoted(line, usize::MAX);
        let run =
            |start: &'a str, mark| &start[..start.len() - start.trim_start_matches(mark).len()];
        let bare = line.trim_start();
        let (closing, rest) = if let Some(start) = line.find("```") {
            // Within a sentence, it opens a block only where nothing but a language follows.
            let closing = run(&line[start..], '`');
            let rest = &line[start + closing.len()..];
            if rest.contains("```") || !bare.starts_with('`') && !is_language(rest.trim()) {
                return None;
            }
            (closing, rest)
        } else if bare.starts_with("~~~") {
            // Buildkite heads a group so, and programs underline with a long row.
            let closing = run(bare, '~');
            let rest = &bare[closing.len()..];
            if closing.len() > 4 || !is_language(rest.trim_end()) {
                return None;
            }
            (closing, rest)
        } else if let Some(rest) = bare.strip_prefix("{noformat}") {
            ("{noformat}", rest)
        } else if bare.starts_with("{code}") || bare.starts_with("{code:") {
            ("{code}", bare.split_once('}')?.1)
        } else {
            let rest = bare.strip_prefix("<pre>")?;
            ("</pre>", rest.strip_prefix("<code>").unwrap_or(rest))
        };
        if rest.contains(closing) {
            return None;
        }
        let mut block = Block::default();
        if is_language(rest.trim()) {
            block.language = rest.trim().to_ascii_lowercase();
        } else {
            block.text = rest.into();
        }
        Some(Self { closing, quotes, block })
    }

    /// Returns true for its last line.
    fn push(&mut self, line: &str) -> bool {
        let (line, _) = unquoted(line, self.quotes);
        let Some((last, _)) = line.split_once(self.closing) else {
            self.block.text += line;
            return false;
        };
        let last = last.trim_end_matches("</code>");
        if !last.trim().is_empty() {
            self.block.text.extend([last, "\n"]);
        }
        true
    }

    fn close(self) -> Block {
        Block { text: dedented(&self.block.text), ..self.block }
    }
}

/// `text` without the spaces that all of its lines start with, as those in a list's item do.
fn dedented(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let shared = lines.map(indent).min().unwrap_or(0);
    text.split_inclusive('\n').map(|line| &line[indent(line).min(shared)..]).collect()
}

impl Blocks {
    /// `text` is [plain](super::plain).
    pub fn of(text: &str) -> Self {
        let mut blocks = Self { fenced: Vec::new(), outside: String::new() };
        let mut open: Option<Fence<'_>> = None;
        let mut caption = "";
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            if let Some(fence) = &mut open {
                if fence.push(line) {
                    blocks.fenced.extend(open.take().map(Fence::close));
                }
                blocks.outside.push('\n');
            } else if let Some(mut fence) = Fence::opened_by(line) {
                fence.block.line = number;
                fence.block.caption = std::mem::take(&mut caption).into();
                open = Some(fence);
                blocks.outside.push('\n');
            } else {
                let (line, _) = unquoted(line, usize::MAX);
                caption = if line.trim().is_empty() { caption } else { line };
                blocks.outside += line;
            }
        }
        blocks.fenced.extend(open.map(Fence::close));
        blocks
    }
}

/// The label that three lines in a row start with, such as `node17:` or `trainer-1  |`.
pub(crate) fn repeated_label(text: &str) -> Option<&str> {
    let (mut last, mut count) = (None, 0);
    for own in text.lines().map(label) {
        count = if own == last { count + 1 } else { 1 };
        if own.is_some() && count == 3 {
            return own;
        }
        last = own;
    }
    None
}

/// The lines of `text` with a label of the same style as `like`, and the others.
pub(crate) fn split_labelled(text: &str, like: &str) -> (Block, String) {
    // Many a program's own lines start with a word and a colon, so hosts must differ only in number.
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let is_alike = |own: &str| match like.chars().last() {
        Some(':') => stem(own) == stem(like),
        mark => own.chars().last() == mark,
    };
    let (mut block, mut others) = (Block::default(), String::new());
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        if !label(line.trim_end()).is_some_and(is_alike) {
            others += line;
            continue;
        }
        if block.text.is_empty() {
            block.line = number;
        }
        block.text += line;
        others.push('\n');
    }
    (block, others)
}
