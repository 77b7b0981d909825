/// Serialises a type through `Display`, and validates it through `FromStr` on load.
macro_rules! serde_as_text {
    ($name:ident $(, $known:literal)*) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        #[cfg(test)]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let known: &[&str] = &[$($known),*];
                if known.is_empty() {
                    return schemars::json_schema!({ "type": "string" });
                }
                // Later releases may add values, so the list binds no reader.
                schemars::json_schema!({ "anyOf": [{ "enum": known }, { "type": "string" }] })
            }
        }
    };
}

/// An integer with a meaning. It prints with `$unit`, and parses with or without it.
macro_rules! number {
    ($(#[$doc:meta])* $vis:vis $name:ident($int:ty) $(, $unit:literal)?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $vis struct $name(pub(crate) $int);

        #[allow(dead_code)] // crate-private numbers need not use both
        impl $name {
            /// Wraps a raw value.
            pub const fn new(value: $int) -> Self {
                Self(value)
            }

            /// The raw value.
            pub const fn get(self) -> $int {
                self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!(concat!("{}" $(, " ", $unit)?), self.0))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::model::ParseError;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let digits = text $(.trim_end_matches($unit))?;
                digits.trim().parse().map(Self).map_err(|_| Self::Err::expected("a number", text))
            }
        }
    };
}

/// An enum whose variants have one spelling in text, in JSON and on the command line.
macro_rules! keywords {
    ($(#[$doc:meta])* $vis:vis $name:ident {
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        $vis enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            #[allow(dead_code)] // only some are ever listed
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::model::ParseError;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(Self::Err::expected(&[$($word),*].join(" or "), text)),
                }
            }
        }

        serde_as_text!($name $(, $word)*);
    };
}
