//! The parsed records that releases 0278dad and fb12205 stored in place of a tool's text.
//!
//! These forms are fixed, and never gain a key. Each is a [`Format`] that is read only from a
//! manifest, so that a capture of such a capture is cut and redacted like any other.

/// A stored struct, and its conversion to the parser's struct of today. A field keeps its name, and
/// is converted by `Into` or by the expression after it. `..` gives the fields that came later.
macro_rules! record {
    (@convert $field:ident) => { $field.into() };
    (@convert $field:ident $converted:expr) => { $converted };
    ($($(#[$attribute:meta])* $stored:ident => $today:ty {
        $($(#[$field_attribute:meta])* $field:ident: $type:ty $(= $converted:expr)?,)*
        $(..$later:expr)?
    })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        struct $stored {
            $($(#[$field_attribute])* $field: $type,)*
        }

        impl From<$stored> for $today {
            fn from($stored { $($field),* }: $stored) -> Self {
                Self { $($field: record!(@convert $field $($converted)?),)* $(..$later)? }
            }
        }
    )*};
}

mod nvidia_smi;
#[cfg(feature = "listings")]
mod rocm;

pub(super) use nvidia_smi::add_outputs;

use crate::formats::Format;

/// The line that each kind of record follows in a listing, and its reader.
const RECORDS: &[(&str, &dyn Format)] = &[
    (nvidia_smi::HEADER, &nvidia_smi::Records),
    #[cfg(feature = "listings")]
    (rocm::HEADER, &rocm::Record),
];

/// The reader of a listing's `text`, if that is a record.
pub(super) fn format_of(text: &str) -> Option<&'static dyn Format> {
    RECORDS.iter().find(|(header, _)| text.starts_with(header)).map(|(_, format)| *format)
}
