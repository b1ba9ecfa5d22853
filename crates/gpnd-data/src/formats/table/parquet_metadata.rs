//! What pandas and Arrow say of a Parquet file's columns, beyond their types.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{MessageHeaderRef, MessageRef, TimeUnit, TypeRef};

fn entry<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata
        .key_value_metadata()?
        .iter()
        .find(|entry| entry.key == key)?
        .value
        .as_deref()
}

/// The names of the columns that hold pandas' index.
pub(super) fn index_columns(metadata: &FileMetaData) -> Vec<String> {
    let pandas: serde_json::Value = entry(metadata, "pandas")
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let names = pandas["index_columns"].as_array().into_iter().flatten();
    names
        .filter_map(|name| Some(name.as_str()?.trim().to_owned()))
        .collect()
}

/// The steps in a second of each column of durations, which Parquet itself stores as plain integers.
pub(super) fn durations(metadata: &FileMetaData) -> Option<HashMap<String, i64>> {
    let bytes = BASE64_STANDARD
        .decode(entry(metadata, "ARROW:schema")?)
        .ok()?;
    // A marker and the length come first.
    let MessageHeaderRef::Schema(schema) = MessageRef::read_as_root(bytes.get(8..)?)
        .ok()?
        .header()
        .ok()??
    else {
        return None;
    };
    let durations = schema
        .fields()
        .ok()??
        .into_iter()
        .flatten()
        .filter_map(|field| {
            let TypeRef::Duration(duration) = field.type_().ok()?? else {
                return None;
            };
            let steps = match duration.unit().ok()? {
                TimeUnit::Second => 1,
                TimeUnit::Millisecond => 1_000,
                TimeUnit::Microsecond => 1_000_000,
                TimeUnit::Nanosecond => 1_000_000_000,
            };
            Some((field.name().ok()??.to_owned(), steps))
        });
    Some(durations.collect())
}
