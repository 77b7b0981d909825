use std::fmt;

/// Text from an input, with everything that a terminal would act on escaped. It is used as a `str`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(String);

impl Text {
    pub(crate) fn new(text: impl AsRef<str>) -> Self {
        if text.as_ref().bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Self(text.as_ref().into());
        }
        let mut safe = String::with_capacity(text.as_ref().len());
        for c in text.as_ref().chars() {
            let reorders = matches!(c as u32, 0x200e | 0x200f | 0x2028..=0x202e | 0x2066..=0x2069);
            // XML cannot hold the last two.
            if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') {
                safe.extend(c.escape_default());
            } else {
                safe.push(c);
            }
        }
        Self(safe)
    }

    /// A name or a word. No kernel file holds a long one, so the excess is dropped.
    pub(crate) fn name(text: &str) -> Self {
        Self::new(format!("{text:.128}"))
    }
}

impl std::ops::Deref for Text {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl std::str::FromStr for Text {
    type Err = std::convert::Infallible;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::new(text))
    }
}

serde_as_text!(Text);

/// `text` in lines of at most `width` characters. A word is never split, nor a command in backticks.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut is_in_command = false;
    let is_a_break = |c: char| {
        is_in_command ^= c == '`';
        c == ' ' && !is_in_command
    };
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(is_a_break) {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.extend([" ", word])
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

/// `items`, separated by `separator`.
pub(crate) fn join<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
