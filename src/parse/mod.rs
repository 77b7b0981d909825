//! Parsers for the kernel's and the drivers' formats. They open no file.
//!
//! Each function takes a file's bytes or text as they were read, and gives a typed record. It never
//! panics, and white space, a byte order mark and an archiver's padding around a text do no harm.
//!
//! ```
//! use gputopo::parse;
//!
//! let speed = parse::pci::link_speed(b"16.0 GT/s PCIe\n")?;
//! assert_eq!(speed.map(|speed| speed.get()), Some(16_000));
//! assert!(parse::pci::link_speed(b"\xff").is_err());
//! # Ok::<(), gputopo::ParseError>(())
//! ```
//!
//! A file that holds one value, such as `vendor` or `gids/0`, is parsed by its type's `FromStr`, and
//! so are these two:
//!
//! ```
//! use gputopo::parse::{KfdProperties, NvidiaInformation};
//!
//! let node: KfdProperties = "simd_count 416\nsimd_per_cu 4\n".parse()?;
//! assert_eq!(node.get("simd_count"), Some(416));
//!
//! let gpu: NvidiaInformation = "Model: \t\t Tesla V100-SXM2-32GB\nDevice Minor: \t 2\n".parse()?;
//! assert_eq!(gpu.minor.map(|minor| minor.get()), Some(2));
//! # Ok::<(), gputopo::ParseError>(())
//! ```

pub mod config_space;
pub mod cpuinfo;
pub mod dmi;
pub mod dpm;
pub mod fdinfo;
pub mod gpu_metrics;
pub mod infiniband;
pub mod kfd;
pub mod numa;
pub mod nvidia;
pub mod pci;
pub mod ras;
pub mod status;

pub use kfd::KfdProperties;
pub use nvidia::NvidiaInformation;

pub use crate::model::Text;

use std::borrow::Cow;

use nom::Parser;
use nom::combinator::{all_consuming, map_res, recognize};

use crate::model::{ParseError, thousandths};

type Failure<'a> = nom::error::Error<&'a str>;

/// A text file's content, less what the kernel, an editor or GNU tar put around it.
fn trimmed(bytes: &[u8]) -> Cow<'_, str> {
    fn trim(text: &str) -> &str {
        text.trim_start_matches('\u{feff}').trim_end_matches('\0').trim()
    }
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => trim(text).into(),
        Cow::Owned(text) => trim(&text).to_owned().into(),
    }
}

/// Runs `parser` over all of `text`. `what` names the format for the error.
pub(crate) fn whole<'a, T>(
    what: &str,
    text: &'a str,
    parser: impl Parser<&'a str, Output = T, Error = Failure<'a>>,
) -> Result<T, ParseError> {
    all_consuming(parser)
        .parse(text)
        .map(|(_, value)| value)
        .map_err(|_| ParseError::expected(what, text))
}

/// A decimal such as `2.5`, in thousandths.
pub(crate) fn decimal(text: &str) -> nom::IResult<&str, u32> {
    map_res(recognize(nom::bytes::complete::is_a("0123456789.")), thousandths).parse(text)
}

/// The `key<separator>value` lines of `text`, trimmed.
fn fields(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> + Clone {
    text.lines()
        .filter_map(move |line| line.split_once(separator))
        .map(|(key, value)| (key.trim(), value.trim()))
}

pub(crate) fn field<'a>(text: &'a str, separator: char, key: &str) -> Option<&'a str> {
    fields(text, separator).find(|field| field.0 == key).map(|field| field.1)
}

pub(crate) fn integer<T: std::str::FromStr>(text: &str) -> Result<T, ParseError> {
    text.parse().map_err(|_| ParseError::expected("a number", text))
}

/// A name or a keyword.
pub(crate) fn word(text: &str) -> Result<Text, ParseError> {
    if text.is_empty() { Err(ParseError::expected("a word", text)) } else { Ok(Text::name(text)) }
}

/// For files that drivers leave blank when they have no value.
pub(crate) fn or_blank<T>(
    parse: impl Fn(&str) -> Result<T, ParseError>,
) -> impl Fn(&str) -> Result<Option<T>, ParseError> {
    move |text| if text.is_empty() { Ok(None) } else { parse(text).map(Some) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_copy_parses_as_the_kernels_own_file() {
        for saved in [&b"16\n"[..], b"16\r\n", b"\xef\xbb\xbf16", b"16\n\0\0\0"] {
            assert_eq!(pci::link_width(saved).unwrap().map(|lanes| lanes.get()), Some(16));
        }
        assert!(pci::link_width(b"1\xff6").is_err());
    }
}
