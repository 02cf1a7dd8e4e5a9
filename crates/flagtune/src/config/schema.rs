//! The JSON schema of `flagtune.toml`, derived from the types that read it.

use std::borrow::Cow;

use flagtune_toolchain::Class;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use super::{Bytes, FILE_NAME, Options, Share, Span};
use crate::objective::{Limit, Quantity};
use crate::recipe::Kind;

impl Options {
    /// A JSON schema of `flagtune.toml`, for editors. It checks keys and types, not what they mean.
    pub fn schema() -> serde_json::Value {
        // An old draft with no references asks the least of an editor.
        let settings = SchemaSettings::draft07()
            .with(|settings| settings.inline_subschemas = true)
            .with_transform(RecursiveTransform(as_toml));
        let mut schema = settings.into_generator().into_root_schema_for::<Self>();
        schema.insert("title".into(), FILE_NAME.into());
        schema.insert("description".into(), "What flagtune tunes, and how.".into());
        schema.to_value()
    }
}

/// TOML has no null, and one string stands for any list of strings.
fn as_toml(schema: &mut Schema) {
    if schema.get("default").is_some_and(|default| default.is_null()) {
        schema.remove("default");
    }
    if schema.pointer("/items/type") == Some(&json!("string")) {
        schema.insert("type".into(), json!(["array", "string"]));
    }
}

pub(super) fn classes(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array", "items": { "type": "string", "enum": Class::OPTIONAL } })
}

pub(super) fn kinds(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array", "items": { "type": "string", "enum": Kind::ALL } })
}

pub(super) fn statuses(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": ["array", "integer"], "items": { "type": "integer" } })
}

/// For types that are read through `FromStr`.
macro_rules! spelled_as {
    ($($name:ident: $kinds:tt, $examples:tt;)+) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $kinds, "examples": $examples })
            }
        }
    )+};
}

spelled_as! {
    Span: ["string", "number"], ["90s", "1h30m"];
    Bytes: ["string", "number"], ["64KiB", "2GB"];
    Share: ["string", "number"], [1e-9, "2%"];
    Quantity: "string", ["time", "size", "ram", "memory", "metric", "counter:instructions"];
    Limit: "string", ["size=64KiB", "time=1.1x"];
}
