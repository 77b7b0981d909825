//! The reports of PyTorch's, vLLM's and SGLang's scripts.

use std::io::Read;

use gputopo::software::Framework;
use gputopo::{CaptureOptions, Machine};
use serde_json::{Value, json};

use crate::common::tree::capture;
use crate::common::{each, invariants, run_on};

const VLLM: &str = include_str!("../../testdata/listings/collect-env.txt");

const SGLANG: &str = "Python: 3.12.3 (main)\nCUDA available: True\nGPU 0,1: NVIDIA H200\n\
    GPU 0,1 Compute Capability: 9.0\nCUDA_HOME: /home/alice/cuda\nCUDA Driver Version: 580.105.08\n\
    PyTorch: 2.9.1+cu129\nsglang: 0.5.10.post1\nvllm: Module Not Found\n";

const ROCM: &str = "PyTorch version: 2.7.0a0+git3a58512\nCUDA used to build PyTorch: N/A\n\
    ROCM used to build PyTorch: 6.3.42133-1b9c17779\nIs CUDA available: True\n\
    GPU models and configuration: AMD Instinct MI300X (gfx942:sramecc+:xnack-)\n\
    Nvidia driver version: Could not collect\n";

const CPU: &str = "PyTorch version: 2.3.0\nCUDA used to build PyTorch: None\n\
    Is CUDA available: False\nGPU models and configuration: No CUDA\nNvidia driver version: No CUDA\n";

fn machine(text: &str) -> Machine {
    Machine::from_reader(text.as_bytes()).unwrap()
}

fn list(text: &str) -> Value {
    run_on(text.as_bytes(), "list --json").json()
}

/// SGLang's report from a job with two of three GPUs.
fn with_matrix(cell: &str) -> String {
    format!(
        "{SGLANG}NVIDIA Topology: \n\tGPU0\tGPU1\tGPU2\tCPU Affinity\nGPU0\tX\t{cell}\t{cell}\t0-7\n\
         GPU1\t{cell}\tX\t{cell}\t0-7\nGPU2\t{cell}\t{cell}\tX\t0-7\n"
    )
}

#[test]
fn each_report_names_its_framework_and_its_build() {
    let cases = [
        (VLLM, Framework::Vllm, "0.9.1.dev5+g0123abcde", "CUDA 12.6", true),
        (SGLANG, Framework::Sglang, "0.5.10.post1", "CUDA 12.9", true),
        (ROCM, Framework::PyTorch, "2.7.0a0+git3a58512", "ROCm 6.3", true),
        (CPU, Framework::PyTorch, "2.3.0", "CPU only", false),
    ];
    for (text, framework, version, toolkit, finds_gpu) in cases {
        let software = machine(text).software().unwrap();
        assert_eq!((software.framework(), software.version()), (framework, Some(version)));
        assert_eq!(software.toolkit().unwrap().to_string(), toolkit);
        assert_eq!(software.finds_gpu(), Some(finds_gpu));
    }
    assert!(Machine::from_reader(&b"PyTorch version: 2.3.0\nCUDA available: True\n"[..]).is_err());
}

#[test]
fn each_report_gives_its_gpus_and_driver() {
    assert_eq!(each(&list(VLLM)["gpus"], "/model"), json!(["NVIDIA L40S", "NVIDIA L40S"]));
    assert_eq!(each(&list(VLLM)["gpus"], "/numa_node"), json!([0, 1]));
    assert_eq!(each(&list(SGLANG)["gpus"], "/arch"), json!(["sm_90", "sm_90"]));
    assert_eq!(machine(SGLANG).topology().unwrap().nvidia_driver(), Some("580.105.08"));
    assert_eq!(each(&list(ROCM)["gpus"], "/arch"), json!(["gfx942"]));
    assert!(list(ROCM)["warnings"].to_string().contains("only the job's first GPU"));
    assert_eq!(list(CPU)["gpus"], json!([]));
    let twice = VLLM.to_owned() + &VLLM.replace("L40S", "L4");
    run_on(twice.as_bytes(), "list").refused("several machines");
}

#[test]
fn a_jobs_gpus_are_placed_among_more_only_where_a_fabric_makes_them_alike() {
    let linked = list(&with_matrix("NV18"));
    assert_eq!(linked["gpus"][2]["model"], "NVIDIA H200");
    assert_eq!(linked["gpus"][2]["provenance"]["model"], "inferred");
    assert_eq!(each(&list(&with_matrix("PHB"))["gpus"], "/model"), json!([null, null, null]));
}

#[test]
fn nccl_and_plan_follow_the_jobs_variables() {
    assert_eq!(run_on(VLLM.as_bytes(), "nccl --json").json()["pairs"][0]["p2p"], false);
    let masked = VLLM.replace("NCCL_P2P_DISABLE=1", "CUDA_VISIBLE_DEVICES=1");
    let plan = run_on(masked.as_bytes(), "plan --json").json();
    assert_eq!(each(&plan["ranks"], "/gpu"), json!(["GPU1"]));
}

#[test]
fn variables_around_the_report_are_not_the_jobs() {
    let without_any = &VLLM[..VLLM.find("=====").unwrap()];
    let texts = [
        format!("NCCL_IB_DISABLE=1\n{VLLM}"),
        format!("{VLLM}\nNCCL_IB_DISABLE=1\n"),
        format!("{VLLM}NCCL_IB_DISABLE=1 vllm serve\n"),
        format!("{without_any}```\nNCCL_IB_DISABLE=1\n"),
        format!("{without_any}I also tried:\nNCCL_IB_DISABLE=1\n"),
    ];
    for text in texts {
        assert_eq!(machine(&text).view().unwrap().variable("NCCL_IB_DISABLE"), None, "{text}");
    }
}

#[test]
fn a_line_that_is_cut_short_is_not_believed() {
    let cut = &VLLM[..VLLM.find("S\n\nNvidia").unwrap()];
    assert_eq!(each(&list(cut)["gpus"], "/model"), json!(["NVIDIA L40S"]));
    assert!(list(cut)["warnings"].to_string().contains("cut off"));
}

#[test]
fn a_capture_answers_alike_and_keeps_no_other_variable() {
    for text in [VLLM, SGLANG, ROCM, CPU, &with_matrix("NV18"), &with_matrix("PHB")] {
        let source = machine(text);
        invariants::of_capture(&source);
        let stored =
            Machine::from_reader(&capture(&source, CaptureOptions::default())[..]).unwrap();
        assert_eq!(stored.software(), source.software());
        assert_eq!(stored.view().unwrap(), source.view().unwrap());
    }
    let kept = |redact| {
        let stored = capture(&machine(VLLM), CaptureOptions::default().redact(redact));
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(&stored[..]).read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    assert!(kept(false).contains("acmefabric0") && !kept(false).contains("alice"));
    let redacted = kept(true);
    assert!(redacted.contains("NCCL_IB_HCA=^mlx5,rdma"));
    assert!(!redacted.contains("acme") && !redacted.contains("7e57da7"));
}
