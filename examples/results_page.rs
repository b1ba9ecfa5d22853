//! Writes the tables of `docs/results.md` and their plots from the runs in `docs/results`.
//! With `--check`, it only says whether they are up to date.

use gpnd_reproduce::Results;
use std::fs;
use std::path::Path;

const START: &str = "<!-- generated from ";
const END: &str = "<!-- end -->";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let update = |name: &str, text: &str| match fs::read_to_string(docs.join(name)) {
        Ok(old) if old == text => Ok(()),
        _ if std::env::args().any(|argument| argument == "--check") => {
            Err(std::io::Error::other(format!("docs/{name} is out of date")))
        }
        _ => fs::write(docs.join(name), text),
    };
    let old = fs::read_to_string(docs.join("results.md"))?;
    let mut parts = old.split(START);
    let mut page = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let ((name, _), (_, rest)) = part
            .split_once(".jsonl")
            .zip(part.split_once(END))
            .ok_or("a table's markers are broken")?;
        let results = Results::open(&docs.join(format!("{name}.jsonl")))?;
        update(&format!("{name}.svg"), &results.plot())?;
        page += &format!(
            "{START}{name}.jsonl -->\n{}\n[Plot]({name}.svg)\n{END}{rest}",
            results.tables()
        );
    }
    Ok(update("results.md", &page)?)
}
