//! Notes the optimisation level. With the `cuda` feature, compiles the kernels to PTX, which the driver finishes for its GPU.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    let level = std::env::var("OPT_LEVEL").expect("cargo sets OPT_LEVEL");
    println!("cargo::rustc-env=OPT_LEVEL={level}");
    if std::env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    let folder = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    let status = Command::new("nvcc")
        .args([
            "-std=c++17",
            "-ptx",
            "-arch=compute_80",
            "-Werror=all-warnings",
            "cuda/all.cu",
            "-o",
        ])
        .arg(format!("{folder}/all.ptx"))
        .status()
        .expect("the cuda feature needs the CUDA toolkit's nvcc on PATH");
    assert!(status.success(), "nvcc could not compile the kernels");
}
