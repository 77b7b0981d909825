//! The keys of the model's plain structs. A field that the model gains or renames stops the build
//! here, so that it changes no document by accident. The comments go into `docs/schema.json`.

/// Implements `Serialize` for each struct of the model, with the fields as they are listed.
macro_rules! printed {
    ($($(#[$doc:meta])* $name:ident $(as $title:literal)? { $($fields:tt)* })*) => {$(
        const _: () = { form!($(#[$doc])* $name $(as $title)? { $($fields)* }); };
    )*};
}

/// The same, with `Deserialize`.
macro_rules! stored {
    ($($(#[$doc:meta])* $name:ident $(as $title:literal)? { $($fields:tt)* })*) => {$(
        const _: () = {
            form!(#[derive(serde::Deserialize)] $(#[$doc])* $name $(as $title)? { $($fields)* });

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    Form::deserialize(input)
                }
            }
        };
    )*};
}

/// Declares `Form`, serde's remote twin of `$name`. `$title` is its name in the schema.
macro_rules! form {
    ($(#[$attribute:meta])* $name:ident $(as $title:literal)? {
        $($(#[$field_attribute:meta])* $field:ident: $type:ty,)*
    }) => {
        type Model = $name;

        #[derive(serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[$attribute])*
        #[serde(remote = "Model")]
        struct Form {
            $($(#[$field_attribute])* $field: $type,)*
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                let Self { $($field: _),* } = self;
                Form::serialize(self, out)
            }
        }

        #[cfg(test)]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                [$($title,)? stringify!($name)][0].into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <Form as schemars::JsonSchema>::json_schema(generator)
            }
        }
    };
}

mod nccl_log;
mod position;
mod printed;
mod stored;
