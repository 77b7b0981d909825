//! Parsers for the kernel's and the drivers' formats. They take text or bytes, and open no file.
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

pub(crate) mod config_space;
pub(crate) mod cpuinfo;
pub(crate) mod dpm;
pub(crate) mod fdinfo;
pub(crate) mod gpu_metrics;
pub(crate) mod infiniband;
mod kfd;
pub(crate) mod numa;
pub(crate) mod nvidia;
pub(crate) mod pci;
pub(crate) mod ras;
pub(crate) mod status;

pub use kfd::KfdProperties;
pub use nvidia::NvidiaInformation;

use nom::Parser;
use nom::combinator::{all_consuming, map_res, recognize};

use crate::model::{ParseError, Text, thousandths};

type Failure<'a> = nom::error::Error<&'a str>;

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
