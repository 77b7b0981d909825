//! Real libraries from Debian and PyPI, against the vendors' listing tools and published support.

mod common;

use std::collections::BTreeSet;

use common::nvidia::{A100, B200, GB10, H100, K80, L40S, P100, RTX_5090, T4, V100, with_driver};
use common::{run, shell};
use gputopo::View;
use gputopo::target::targets;

/// `.ci/fetch-binaries` fills this folder.
fn folder() -> String {
    std::env::var("GPUTOPO_BINARIES")
        .expect("set GPUTOPO_BINARIES to a folder that .ci/fetch-binaries has filled")
}

fn ours(path: &str) -> BTreeSet<String> {
    gputopo::binary::open(path).unwrap()[0].targets().into_iter().map(String::from).collect()
}

#[test]
#[ignore = "needs the libraries, llvm-objdump and cuobjdump"]
fn the_targets_are_those_that_the_vendors_tools_list() {
    let folder = folder();
    for file in ["usr/lib/x86_64-linux-gnu/librocrand.so.1.1", "jax_rocm7_plugin/_solver.so"] {
        // It writes each entry to a file beside its input.
        let listed = shell(&format!(
            "cd $(mktemp -d -p {folder}) && cp {folder}/{file} copy && llvm-objdump-22 \
             --offloading copy | grep -o 'gfx.*'"
        ))
        .ok();
        assert_eq!(
            ours(&format!("{folder}/{file}")),
            listed.lines().map(String::from).collect(),
            "{file}"
        );
    }
    for file in ["nvidia/cu13/lib/libnvjpeg.so.13", "nvidia/nvjpeg/lib/libnvjpeg.so.12"] {
        let names = r"s/.*\.sm_(\w+)\.cubin$/sm_\1/p; s/.*\.sm_(\w+)\.ptx$/compute_\1/p";
        let listed = shell(&format!(
            "{folder}/cuda/bin/cuobjdump -lelf -lptx {folder}/{file} | sed -nE '{names}'"
        ))
        .ok();
        // Its list leaves out the `f` of a family.
        let ours: BTreeSet<_> = ours(&format!("{folder}/{file}"))
            .iter()
            .map(|name| name.trim_end_matches('f').to_owned())
            .collect();
        assert_eq!(ours, listed.lines().map(String::from).collect(), "{file}");
    }
}

#[test]
#[ignore = "needs the libraries"]
fn a_wheel_is_judged_for_the_machine() {
    let wheel = shell(&format!("ls {}/jax_rocm7_plugin-*.whl", folder())).ok();
    let code = |machine| run(&format!("arch --from example:{machine} --binary {wheel}")).code;
    assert_eq!(["mi250", "v100"].map(code), [0, 1]);
}

/// Reads the wheel once, and judges it for each GPU and driver.
fn assert_support(wheel: &str, cuda_major: &str, expected: &[(&str, &str, bool)]) {
    let path = shell(&format!("ls {}/wheels/{wheel}-*.whl", folder())).ok();
    let files = gputopo::binary::open(path.trim()).unwrap();
    for file in &files {
        let cuda = file.cuda().unwrap().to_string();
        assert!(cuda.starts_with(cuda_major), "{:?} is from {cuda}", file.member());
    }
    for &(gpu, driver, is_supported) in expected {
        let targets = targets(&with_driver(gpu, driver).topology(), &View::default()).unwrap();
        for file in &files {
            let verdict = file.judge(&targets).unwrap();
            let name = file.member().unwrap();
            assert_eq!(verdict.runs, Some(is_supported), "{name}, {gpu}, {driver}: {verdict:?}");
        }
    }
}

/// By NVIDIA's release notes, CUDA 12 takes GPUs from Maxwell on, and drivers from 525.60.13.
const CUDA_12: [(&str, &str, bool); 10] = [
    (K80, "470.256.02", false),
    (V100, "470.256.02", false),
    (A100, "520.61.05", false),
    (P100, "525.60.13", true),
    (V100, "535.104.05", true),
    (T4, "550.54.14", true),
    (A100, "525.60.13", true),
    (L40S, "535.104.05", true),
    (H100, "535.104.05", true),
    (H100, "595.45.04", true),
];

/// CUDA 13 takes GPUs from Turing on, and drivers from 580.
const CUDA_13: [(&str, &str, bool); 10] = [
    (P100, "580.65.06", false),
    (V100, "580.65.06", false),
    (H100, "535.104.05", false),
    (B200, "575.57.08", false),
    (T4, "580.65.06", true),
    (L40S, "580.65.06", true),
    (H100, "580.65.06", true),
    (B200, "580.65.06", true),
    (RTX_5090, "595.45.04", true),
    (GB10, "580.95.05", true),
];

#[test]
#[ignore = "needs the libraries"]
fn cublas_runs_where_nvidia_supports_it() {
    assert_support("nvidia_cublas_cu12", "12", &CUDA_12);
}

#[test]
#[ignore = "needs the libraries"]
fn nccl_runs_where_nvidia_supports_it() {
    // NCCL 2.21 has no PTX to carry it to Blackwell.
    let blackwell = [(B200, "570.124.06", false)];
    assert_support("nvidia_nccl_cu12", "12", &[&CUDA_12[..], &blackwell].concat());
    assert_support("nvidia_nccl_cu13", "13", &CUDA_13);
}

#[test]
#[ignore = "needs the libraries"]
fn cupy_runs_where_its_toolkit_does() {
    let by_ptx = [(RTX_5090, "570.124.06", true)];
    assert_support("cupy_cuda12x", "12", &[&CUDA_12[..], &by_ptx].concat());
    assert_support("cupy_cuda13x", "13", &CUDA_13);
}
