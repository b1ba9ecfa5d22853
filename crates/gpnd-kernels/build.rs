//! Notes the optimisation level. With the `cuda` feature, compiles the kernels.

use std::env::{var, var_os};
use std::process::{Command, Stdio};

/// Machine code for one of these runs on every card of its major version, whose driver may be older
/// than the toolkit. For other cards the driver compiles the PTX.
const CARDS: [&str; 4] = ["sm_80", "sm_90", "sm_100", "sm_120"];

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    let level = var("OPT_LEVEL").expect("cargo sets OPT_LEVEL");
    println!("cargo::rustc-env=OPT_LEVEL={level}");
    if var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::rerun-if-env-changed=NVCC");
    let known = nvcc(&["--list-gpu-code"]);
    let cards = Vec::from_iter(known.split_whitespace().filter(|it| CARDS.contains(it)));
    let [folder, jobs] = ["OUT_DIR", "NUM_JOBS"].map(|name| var(name).expect("cargo sets it"));
    nvcc(&[
        "-std=c++17",
        "--fatbin",
        "--gpu-architecture=compute_80",
        &format!("--gpu-code=compute_80,{}", cards.join(",")),
        &format!("--threads={jobs}"),
        "cuda/all.cu",
        "-o",
        &format!("{folder}/all.fatbin"),
    ]);
}

/// What it prints. Candle's build reads the same variable.
fn nvcc(arguments: &[&str]) -> String {
    let output = Command::new(var_os("NVCC").unwrap_or("nvcc".into()))
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .expect("the cuda feature needs the CUDA toolkit's nvcc on PATH");
    assert!(output.status.success(), "nvcc failed on {arguments:?}");
    String::from_utf8_lossy(&output.stdout).into()
}
