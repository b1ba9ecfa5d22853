//! What `gpnd fit DATA -o MODEL` does, in a program.
//!
//! `cargo run --release --example fit -- DATA MODEL`

use gpnd_core::{Config, Detector, data};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [data, model] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: fit DATA MODEL".into());
    };
    let detector = Detector::fit(&data::open(data)?, &Config::default())?;
    detector.notes().iter().for_each(|note| eprintln!("{note}"));
    Ok(detector.save(model)?)
}
