//! The account of what a model made of each column.

use gpnd_core::data::{ColumnKind, EncodedColumn, Encoding, Preprocessing, printable};
use std::collections::BTreeMap;

/// Of each kind. The others are counted.
const MOST_NAMED: usize = 30;

/// A line for each kind of column. There are none for images, or for an array without names.
pub(super) fn account(preprocessing: &Preprocessing) -> Vec<String> {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    let has_names = preprocessing.columns().is_some() || !preprocessing.account().is_empty();
    for column in preprocessing.encoding().iter().filter(|_| has_names) {
        let kind = match column.encoding {
            Encoding::Number { .. } => ColumnKind::Number,
            Encoding::Category(_) => ColumnKind::Category,
        };
        by_kind.entry(kind).or_default().push(describe(column));
    }
    for column in preprocessing.account() {
        if !column.kind.is_fitted() {
            (by_kind.entry(column.kind).or_default()).push(column.name.clone());
        }
    }
    let line = |(kind, names): (ColumnKind, Vec<String>)| {
        let list = match names.len() {
            ..=MOST_NAMED => names.join(", "),
            len => format!(
                "{} and {} more",
                names[..MOST_NAMED].join(", "),
                len - MOST_NAMED
            ),
        };
        printable(&match kind {
            ColumnKind::Empty => format!("left out, being empty: {list}"),
            ColumnKind::Ignored => format!("left out, as asked: {list}"),
            _ if kind.is_fitted() => format!("{}: {list}", kind.contents()),
            _ => format!("left out as {}: {list}", kind.contents()),
        })
    };
    by_kind.into_iter().map(line).collect()
}

fn describe(column: &EncodedColumn) -> String {
    let mut facts = Vec::new();
    if let Encoding::Category(categories) = &column.encoding {
        facts.push(match categories.common().len() + categories.rare().len() {
            1 => "1 value".to_owned(),
            count if categories.expects_new() => format!("{count} values, and often new ones"),
            count => format!("{count} values"),
        });
    }
    if column.missing_share > 0.0 {
        let percent = (100.0 * column.missing_share).max(0.1);
        facts.push(format!("{percent:.1}% missing"));
    }
    match facts.is_empty() {
        true => column.name.clone(),
        false => format!("{} ({})", column.name, facts.join(", ")),
    }
}
