//! The C interface of gpnd. `include/gpnd.h` is its header, and states what every caller must keep to.

#![expect(unsafe_code, reason = "C passes pointers")]
#![expect(
    clippy::missing_safety_doc,
    reason = "the header states the one rule for all pointers"
)]

mod boundary;
mod input;
mod live;
mod model;
mod result;

pub use {boundary::*, input::*, live::*, model::*, result::*};

#[cfg(test)]
mod tests {
    use std::{env, fs, path::Path};

    #[test]
    fn the_header_is_that_of_the_source() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
        let bindings = cbindgen::Builder::new()
            .with_config(config)
            .with_src(folder.join("src/lib.rs"))
            .generate()
            .unwrap();
        let (mut header, path) = (Vec::new(), folder.join("include/gpnd.h"));
        bindings.write(&mut header);
        if env::var_os("WRITE_HEADER").is_some() {
            fs::write(&path, &header).unwrap();
        }
        assert!(
            fs::read(path).unwrap() == header,
            "run this test with WRITE_HEADER=1"
        );
    }
}
