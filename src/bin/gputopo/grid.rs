//! A square table of short words, laid out in blocks that fit a terminal.

use std::collections::HashMap;
use std::ops::Range;

use crate::text::{self, BOLD, WIDTH, paint};

/// A word as it is printed, with any colour.
pub struct Word {
    pub text: String,
    width: usize,
}

impl Word {
    pub fn new(text: String) -> Self {
        Self { width: text::width(&text), text }
    }
}

/// A column that follows the cells in the last block.
pub struct Extra {
    pub heading: &'static str,
    pub values: Vec<Word>,
}

/// At the limits there are four million cells and only a few distinct words, so a cell is a number.
pub struct Grid {
    labels: Vec<Word>,
    pub headings: Vec<String>,
    pub extras: Vec<Extra>,
    /// The spaces between two columns.
    pub gap: usize,
    words: Vec<Word>,
    numbers: HashMap<String, u32>,
    /// By row, then by column.
    cells: Vec<u32>,
    /// The widest cell of each column.
    widths: Vec<usize>,
}

impl Grid {
    pub fn new(labels: &[String]) -> Self {
        Self {
            labels: labels.iter().cloned().map(Word::new).collect(),
            headings: labels.to_vec(),
            extras: Vec::new(),
            gap: 2,
            words: Vec::new(),
            numbers: HashMap::new(),
            cells: Vec::with_capacity(labels.len() * labels.len()),
            widths: vec![0; labels.len()],
        }
    }

    /// Adds the next cell. `style` is called once for each distinct word.
    pub fn push(&mut self, word: String, style: impl FnOnce(&str) -> String) {
        let number = *self.numbers.entry(word).or_insert_with_key(|word| {
            self.words.push(Word::new(style(word)));
            self.words.len() as u32 - 1
        });
        let column = self.cells.len() % self.labels.len();
        self.widths[column] = self.widths[column].max(self.words[number as usize].width);
        self.cells.push(number);
    }

    pub fn has_word_starting_with(&self, start: &str) -> bool {
        self.numbers.keys().any(|word| word.starts_with(start))
    }

    pub fn fits_one_block(&self) -> bool {
        self.blocks().len() <= 1
    }

    fn label_width(&self) -> usize {
        self.labels.iter().map(|label| label.width).max().unwrap_or(0)
    }

    fn column_width(&self, column: usize) -> usize {
        self.widths[column].max(self.headings[column].chars().count())
    }

    /// The columns of each block. The extras stay with the last column.
    fn blocks(&self) -> Vec<Range<usize>> {
        let label_width = self.label_width();
        let mut blocks = Vec::new();
        let (mut start, mut used) = (0, label_width);
        for column in 0..self.labels.len() {
            let is_last = column + 1 == self.labels.len();
            let mut width = self.gap + self.column_width(column);
            if is_last {
                width += self.extras.iter().map(|extra| self.gap + extra.width()).sum::<usize>();
            }
            if used + width > WIDTH && column > start {
                blocks.push(start..column);
                (start, used) = (column, label_width);
            }
            used += width;
            if is_last {
                blocks.push(start..column + 1);
            }
        }
        blocks
    }

    /// The text of each block, made when it is asked for.
    pub fn paragraphs(&self) -> impl Iterator<Item = String> {
        self.blocks().into_iter().map(|columns| self.block(columns))
    }

    fn block(&self, columns: Range<usize>) -> String {
        let size = self.labels.len();
        let extras = if columns.end == size { &self.extras[..] } else { &[] };
        let mut widths = vec![self.label_width()];
        let mut header = vec![Word::new(String::new())];
        for column in columns.clone() {
            widths.push(self.column_width(column));
            header.push(Word::new(paint(BOLD, &self.headings[column])));
        }
        for extra in extras {
            widths.push(extra.width());
            header.push(Word::new(paint(BOLD, extra.heading)));
        }

        let mut out = String::new();
        self.add_line(&mut out, header.iter(), &widths);
        for (row, label) in self.labels.iter().enumerate() {
            let mut line = vec![label];
            for number in &self.cells[row * size..][columns.clone()] {
                line.push(&self.words[*number as usize]);
            }
            line.extend(extras.iter().map(|extra| &extra.values[row]));
            self.add_line(&mut out, line.into_iter(), &widths);
        }
        out
    }

    fn add_line<'w>(
        &self,
        out: &mut String,
        words: impl Iterator<Item = &'w Word>,
        widths: &[usize],
    ) {
        let mut padding = 0;
        for (word, width) in words.zip(widths) {
            out.extend(std::iter::repeat_n(' ', padding));
            out.push_str(&word.text);
            padding = width.saturating_sub(word.width) + self.gap;
        }
        out.push('\n');
    }
}

impl Extra {
    fn width(&self) -> usize {
        self.values.iter().map(|value| value.width).fold(self.heading.len(), usize::max)
    }
}
