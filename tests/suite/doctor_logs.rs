//! `doctor` after the fact: on NCCL's log, and on the report of `collect_env`.

use gputopo::{CaptureOptions, Machine};
use serde_json::{Value, json};

use crate::common::tree::capture;
use crate::common::{Run, entries, run, run_on, severities};

/// Two ranks of a host that are set up, and then `lines`. One that begins with `!` is a warning.
fn log(host: &str, hosts: u32, lines: &[&str]) -> String {
    let ranks = hosts * 2;
    let mut messages = vec![
        "cudaDriverVersion 12040".into(),
        format!("comm 0x1 rank 0 nRanks {ranks} nNodes {hosts} localRanks 2 localRank 0 MNNVL 0"),
        format!("comm 0x1 rank 0 nranks {ranks} cudaDev 0 nvmlDev 0 busId 3000 - Init COMPLETE"),
        format!("comm 0x2 rank 1 nranks {ranks} cudaDev 1 nvmlDev 1 busId 4000 - Init COMPLETE"),
    ];
    messages.extend(lines.iter().map(|line| line.to_string()));
    let line = |message: &String| match message.strip_prefix('!') {
        Some(warning) => format!("{host}:7:8 [0] init.cc:1 NCCL WARN {warning}\n"),
        None => format!("{host}:7:8 [0] NCCL INFO {message}\n"),
    };
    messages.iter().map(line).collect()
}

fn doctor(text: &str) -> Run {
    run_on(text.as_bytes(), "doctor --json")
}

fn first(run: &Run, key: &str) -> String {
    run.json()["findings"][0][key].as_str().unwrap_or_default().into()
}

const NO_DEVICE: &str = "NET/IB : No device found.";
const SOCKETS: &str = "Using network Socket";
const OVER_IB: &str = "Using network IB";
const RECEIVES: &str = "Channel 00/0 : 3[1] -> 0[0] [receive] via NET/IB/0";
const SENDS: &str = "Channel 00/0 : 1[1] -> 2[0] [send] via NET/IB/0";
const SHARED: &str = "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct";
const FULL: &str = "!Error: failed to extend /dev/shm/nccl-a to 9637892 bytes";

#[test]
fn each_failure_has_one_cause_and_its_line_even_when_redacted() {
    #[rustfmt::skip]
    let cases: &[(&[&str], &str, &str)] = &[
        (&[FULL, "!Error while creating shared memory segment /dev/shm/nccl-a (size 1)"], "shm-size", "docker run --shm-size"),
        (&["!Error while attaching to shared memory segment /dev/shm/nccl- (size 0), error: No such file or directory (2)"], "nccl-error", "export NCCL_CUMEM_HOST_ENABLE=0"),
        (&["!Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"], "memlock", "ulimit -l unlimited"),
        (&["!Call to ibv_create_cq failed with error Cannot allocate memory"], "memlock", "ulimit -l unlimited"),
        (&["!Call to ibv_reg_mr failed with error Bad address"], "nccl-error", "export NCCL_NET_GDR_LEVEL=LOC"),
        (&["!NET/IB : Got completion from peer 192.0.2.1<1> with error 4, opcode 0, len 0, vendor err 81"], "nccl-error", "export NCCL_NET_GDR_LEVEL=LOC"),
        (&["!NET/IB : Got completion from peer 192.0.2.1<1> with status=12 opcode=0 len=0 vendor err 129"], "nccl-error", "gputopo check"),
        (&["NCCL_IB_GID_INDEX set by environment to 3.", "!Call to ibv_modify_qp failed with error Invalid argument"], "nccl-error", "unset NCCL_IB_GID_INDEX"),
        (&["!Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 3000"], "nccl-error", "torch.cuda.set_device"),
        (&["!Cuda failure 'named symbol not found'"], "build", "gputopo doctor --binary"),
        (&["!Cuda failure 802 'system not yet initialized'"], "nccl-error", "sudo systemctl restart nvidia-fab"),
        (&["!Failed to bind NVLink SHARP (NVLS) Multicast memory of size 1 : CUDA error 2 'out of memory'."], "nccl-error", "export NCCL_NVLS_ENABLE=0"),
        (&["!failed to peer with device 1(=4000): 217 peer access is not supported"], "nccl-error", "export NCCL_P2P_DISABLE=1"),
    ];
    for (lines, id, remedy) in cases {
        let text = log("n1", 2, lines);
        let machine = Machine::from_reader(text.as_bytes()).unwrap();
        let redacted = capture(&machine, CaptureOptions::default().redact(true));
        for run in [doctor(&text), run_on(&redacted, "doctor --json")] {
            assert_eq!((run.code, run.faults()), (1, vec![id.to_string()]), "{lines:?}");
            assert!(first(&run, "remedy").starts_with(remedy), "{run:?}");
        }
    }
}

#[test]
fn a_slow_way_is_named_with_its_cause() {
    #[rustfmt::skip]
    let cases: &[(u32, &[&str], &str)] = &[
        (2, &[NO_DEVICE, SOCKETS], "docker run --device /dev/infiniband"),
        (2, &["Failed to open libibverbs.so[.1]", SOCKETS], "apt install libibverbs1"),
        (2, &["NCCL_IB_DISABLE set by environment to 1.", SOCKETS], "unset NCCL_IB_DISABLE"),
        (2, &["NCCL_IB_HCA set to mlx9", NO_DEVICE, SOCKETS], "unset NCCL_IB_HCA"),
        (2, &["NET/OFI Selected Provider is tcp;ofi_rxm", "Using network Libfabric"], "fi_info"),
        (2, &[OVER_IB, RECEIVES, SENDS], "sudo modprobe nvidia-peermem"),
        (2, &["NCCL_NET_GDR_LEVEL set by environment to LOC", OVER_IB, RECEIVES], "unset NCCL_NET_GDR_LEVEL"),
        (1, &["NCCL_P2P_LEVEL set by environment to LOC", SHARED], "unset NCCL_P2P_DISABLE"),
    ];
    for (hosts, lines, remedy) in cases {
        let run = doctor(&log("n1", *hosts, lines));
        assert_eq!(run.faults(), ["nccl-transport"], "{lines:?}");
        assert!(first(&run, "remedy").starts_with(remedy), "{run:?}");
    }
}

#[test]
fn what_is_normal_raises_no_alarm_and_earns_no_ok() {
    let with_gdr = format!("{RECEIVES}/GDRDMA");
    let cases: &[(u32, &[&str])] = &[
        (1, &[NO_DEVICE, SOCKETS]),
        (1, &["NCCL_IB_DISABLE set by environment to 1.", SOCKETS, "Bootstrap : Using lo:1<0>"]),
        (1, &["P2P is disabled between connected GPUs 1 and 0.", SHARED]),
        (1, &["NCCL_P2P_DISABLE set by environment to 0.", SHARED]),
        (2, &[OVER_IB, &with_gdr, SENDS]),
        (2, &[OVER_IB, SENDS]),
        (2, &[NO_DEVICE, "Using network AWS Libfabric"]),
        (2, &[OVER_IB, "!NET/IB : mlx5_0:1 Got non-fatal async event: client reregistration(17)"]),
        (2, &[OVER_IB, "!NET/OFI aws-ofi-nccl initialization failed"]),
    ];
    for (hosts, lines) in cases {
        assert_eq!(doctor(&log("n1", *hosts, lines)).code, 2, "{lines:?}");
    }
}

#[test]
fn an_excerpt_that_may_be_of_one_host_is_only_remarked_on() {
    let excerpt = format!("n1:7:8 [0] NCCL INFO {NO_DEVICE}\nn1:7:8 [0] NCCL INFO {SOCKETS}\n");
    assert_eq!(severities(&doctor(&excerpt).json(), "nccl-transport"), json!(["info"]));
    assert_eq!(run_on(excerpt.as_bytes(), "doctor --nodes 2").code, 1);
    assert_eq!(run_on(excerpt.as_bytes(), "doctor --nodes 2 --ignore nccl-transport").code, 2);
}

#[test]
fn the_host_that_failed_first_is_named_and_its_peers_echoes_are_not() {
    let echo = log("n1", 2, &["!socketProgress: Connection closed by remote peer n2<1>"]);
    assert_eq!(severities(&doctor(&echo).json(), "nccl-error"), json!(["warning"]));
    let run = doctor(&(echo + &log("n2", 2, &[FULL])));
    assert_eq!(run.faults(), ["shm-size"]);
    assert!(first(&run, "message").starts_with("on n2, /dev/shm was full"), "{run:?}");
}

#[test]
fn a_log_is_also_read_beside_its_machine() {
    let tree = crate::common::Tree::testdata("v100");
    let text = format!("n1:7:8 [0] shm.cc:1 NCCL WARN {}\n", &FULL[1..]);
    assert_eq!(tree.run_with(&text, "doctor --json").faults(), ["shm-size"]);
    let sound = run("doctor --json testdata/listings/nccl-two-hosts.log");
    assert_eq!((sound.code, &sound.json()["doubt"]), (2, &json!("no-process")), "{sound:?}");
}

fn report(torch: &str, gpu: &str, driver: &str, is_available: &str) -> String {
    format!(
        "PyTorch version: {torch}\nCUDA used to build PyTorch: N/A\n\
         Is CUDA available: {is_available}\nGPU models and configuration: GPU 0: NVIDIA {gpu}\n\
         Nvidia driver version: {driver}\ncuDNN version: Could not collect\n"
    )
}

#[test]
fn collect_env_shows_a_build_that_cannot_run() {
    const H100: &str = "H100 80GB HBM3";
    #[rustfmt::skip]
    let cases = [
        ("2.4.0+cpu", H100, "550.54.14", "False", "the CPU only", "=cu124"),
        ("2.4.0+cpu", "Future 9000", "550.54.14", "False", "the CPU only", "=auto"),
        ("2.4.0+rocm6.1", H100, "550.54.14", "False", "not for NVIDIA", "=cu124"),
        ("2.9.0+cu130", H100, "535.54.03", "False", "needs driver 580", "=cu121"),
        ("2.6.0+cu124", "GeForce RTX 5090", "575.57.08", "True", "no code for sm_120", "=cu129"),
        ("2.9.0+cu130", "Tesla V100-SXM2-16GB", "580.65.06", "True", "dropped sm_70", "=cu126"),
    ];
    for (torch, gpu, driver, is_available, cause, remedy) in cases {
        let run = doctor(&report(torch, gpu, driver, is_available));
        assert_eq!(run.faults(), ["build"], "{torch} {gpu}");
        assert!(first(&run, "message").contains(cause), "{run:?}");
        assert!(first(&run, "remedy").contains(remedy), "{run:?}");
    }
}

#[test]
fn collect_env_alone_passes_no_build() {
    for (torch, gpu, driver) in [
        ("2.6.0+cu124", "H100 80GB HBM3", "535.54.03"),
        // It found its GPU, so a compatibility library is at work.
        ("2.6.0+cu124", "A100-SXM4-80GB", "470.256.02"),
        // sm_86's cubins run on it.
        ("1.13.1+cu117", "GeForce RTX 4090", "535.54.03"),
    ] {
        let run = doctor(&report(torch, gpu, driver, "True"));
        assert_eq!(run.code, 2, "{run:?}");
        assert_ne!(entries(&run.json(), "not_checked", "build"), Value::Array(Vec::new()));
    }
    let blind = doctor(&report("2.6.0+cu124", "H100 80GB HBM3", "550.54.14", "False"));
    assert_eq!(blind.faults(), ["framework-gpu"]);
}

#[test]
fn warnings_after_which_nccl_returns_an_error_are_errors() {
    for warning in [
        "!NET/IB : Attempted to connect incompatible devices: [0]mlx5_0:1/IB and [1]mlx5_1:1/RoCE.",
        "!Message truncated : received 128 bytes instead of 64",
    ] {
        assert_eq!(
            severities(&doctor(&log("n1", 2, &[warning])).json(), "nccl-error"),
            json!(["error"])
        );
    }
}

#[test]
fn isolated_gpus_of_one_host_are_not_taken_for_hosts() {
    let two_hosts = log("n1", 2, &["Using network Socket"]);
    assert!(doctor(&two_hosts).out.contains("between hosts went over TCP"));
    let one_host = two_hosts.replace("anks 4", "anks 2");
    assert!(!doctor(&one_host).out.contains("between hosts"));
}

#[test]
fn a_pytorch_whose_cuda_could_not_be_collected_has_none() {
    let report = "PyTorch version: 2.4.0\nIs debug build: False\n\
                  CUDA used to build PyTorch: Could not collect\nROCM used to build PyTorch: N/A\n\n\
                  Is CUDA available: False\nGPU models and configuration: GPU 0: NVIDIA L4\n\
                  Nvidia driver version: 550.54.15\ncuDNN version: Could not collect\n";
    assert!(first(&doctor(report), "message").contains("the CPU only"));
}
