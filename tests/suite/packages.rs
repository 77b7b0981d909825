//! One verdict for a folder such as `site-packages/torch`, and the build to install in its place.

use std::os::unix::fs::symlink;

use gputopo::View;
use gputopo::target::targets;
use serde_json::json;
use tempfile::TempDir;

use crate::binaries::{cubin, fatbin, judge, library, wheel};
use crate::common::nvidia::{A100, B200, H100, K80, RTX_5090, V100, with_driver, with_gpu};
use crate::common::{Run, Tree, each, entries};

const TORCH: &str = "torch/lib/libtorch_cuda.so";

fn cuda(toolkit: usize, capabilities: &[usize]) -> Vec<u8> {
    fatbin(&Vec::from_iter(capabilities.iter().map(|own| cubin(*own, toolkit))))
}

fn built_for(capabilities: &[usize]) -> Vec<u8> {
    library(&cuda(124, capabilities))
}

fn testdata(name: &str) -> Vec<u8> {
    std::fs::read(format!("testdata/binaries/{name}")).unwrap()
}

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

fn on(gpu: &str, folder: &TempDir, args: &str) -> Run {
    let path = folder.path().display();
    with_driver(gpu, "580.65.06").run(&format!("arch --binary {path} {args}"))
}

#[test]
fn pytorchs_own_library_decides_and_special_kernels_raise_no_alarm() {
    let files: [(&str, &[u8]); 6] = [
        ("torch/__init__.py", b"import os"),
        ("torch/lib/libc10.so", &library(b"")),
        (TORCH, &built_for(&[70, 80, 90])),
        ("flash/fa2.so", &built_for(&[80, 90])),
        ("flash/fa3.so", &library(&testdata("sm_90a.fatbin"))),
        ("other/blackwell.so", &built_for(&[120])),
    ];
    let site = folder(&files);
    let volta = on(V100, &site, "").ok();
    assert_eq!(volta.matches("GPU0").count(), 1, "{volta}");
    assert!(volta.contains("what uses fa2.so, fa3.so, blackwell.so will not run"), "{volta}");

    let run = on(RTX_5090, &site, "");
    assert!(run.code == 1 && run.out.contains("libtorch_cuda.so: the build (sm_70,"), "{run:?}");
    assert!(run.out.contains("a cu128 to cu130 build"), "{run:?}");
    assert_eq!(on(RTX_5090, &site, "--json").json()["verdict"]["runs"], false);

    let packed = |gpu| judge(&with_driver(gpu, "580.65.06"), &wheel(&files), "").code;
    assert_eq!([V100, RTX_5090].map(packed), [0, 1]);
}

#[test]
fn pytorch_is_judged_by_the_targets_of_most_of_its_source_files() {
    let mixed = [cuda(124, &[80, 90]).repeat(9), cuda(124, &[100]).repeat(5)].concat();
    let site = folder(&[(TORCH, &library(&mixed))]);
    assert_eq!([A100, B200].map(|gpu| on(gpu, &site, "").code), [0, 1]);

    // Two bundles have code for this Radeon, and one is for an Instinct alone.
    let radeon = crate::discovery::kfd(&["gfx_target_version 100300"]);
    let mut bundles = Vec::new();
    for name in ["gfx90a-gfx1030.hipfb", "gfx90a-gfx1030.hipfb", "compressed-3.hipfb"] {
        bundles.extend(testdata(name));
        bundles.resize(bundles.len().next_multiple_of(4096), 0);
    }
    let code = |name| {
        let site = folder(&[(name, &bundles)]);
        radeon.run(&format!("arch --binary {}", site.path().display())).code
    };
    assert_eq!(["libtorch_hip.so", "libmine.so"].map(code), [0, 1]);
}

#[test]
fn nccl_counts_where_it_is_in_the_folder_and_of_pytorchs_cuda() {
    let torch = library(&cuda(128, &[90, 100]));
    let beside = |toolkit| {
        let nccl = library(&cuda(toolkit, &[80, 90]));
        folder(&[(TORCH, &torch), ("nvidia/nccl/lib/libnccl.so.2", &nccl)])
    };
    assert_eq!([124, 130].map(|toolkit| on(B200, &beside(toolkit), "").code), [1, 0]);
    let site = beside(124);
    let alone = format!("arch --binary {}/torch", site.path().display());
    with_driver(B200, "580.65.06").run(&alone).ok();
}

#[test]
fn without_pytorch_only_a_library_for_newer_gpus_is_excused() {
    let beside = |other: &[u8]| folder(&[("a.so", &built_for(&[70, 80, 90])), ("b.so", other)]);
    assert_eq!(on(V100, &beside(&built_for(&[80, 90])), "").code, 0);
    assert_eq!(on(A100, &beside(&library(&testdata("sm_90a.fatbin"))), "").code, 0);
    assert_eq!(on(H100, &beside(&built_for(&[70])), "").code, 1);
    let helper = folder(&[("helper.so", &built_for(&[70])), ("main.so", &built_for(&[80, 90]))]);
    assert_eq!(on(V100, &helper, "").code, 1);
}

#[test]
fn of_twins_that_run_the_one_that_asks_least_of_the_driver_decides() {
    let [old, new] = [121, 128].map(|toolkit| library(&cuda(toolkit, &[90])));
    let site = folder(&[("libx_cuda121.so", &old), ("libx_cuda128.so", &new)]);
    let args = format!("arch --binary {}", site.path().display());
    let answer = with_driver(H100, "535.54.03").run(&args).ok();
    assert!(answer.contains("libx_cuda121.so") && !answer.contains("note:"), "{answer}");
}

#[test]
fn pytorch_for_the_cpu_or_the_other_vendor_will_not_run() {
    let cublas = built_for(&[90]);
    let cpu = folder(&[("torch/lib/libtorch_cpu.so", &library(b"")), ("libcublas.so.12", &cublas)]);
    let run = on(H100, &cpu, "");
    assert!(run.code == 1 && run.out.contains("for the CPU only"), "{run:?}");
    let hip = testdata("gfx90a-gfx1030.hipfb");
    let rocm = folder(&[("torch/lib/libtorch_hip.so", &hip), ("libcublas.so.12", &cublas)]);
    assert_eq!(on(H100, &rocm, "").code, 1);
}

#[test]
fn a_folder_that_shows_too_little_is_unknown() {
    assert_eq!(on(H100, &folder(&[]), "").code, 2);
    assert_eq!(on(H100, &folder(&[("weights.pt", b"PK\x03\x04")]), "").code, 2);
    let good = built_for(&[90]);
    let cut = &good[..good.len() - 9];
    for broken in [cut, b""] {
        let run = on(H100, &folder(&[(TORCH, broken), ("other.so", &good)]), "");
        assert!(run.code == 2 && run.out.contains("cut off or damaged"), "{run:?}");
    }
    let stray = on(H100, &folder(&[(TORCH, &good), ("tests/bad\x1b.so", cut)]), "").ok();
    assert!(stray.contains("could not be read") && !stray.contains('\x1b'), "{stray}");
}

#[test]
fn links_to_files_are_read_once_and_links_to_folders_are_not_followed() {
    let store = folder(&[("libtorch_cuda.so", &built_for(&[90]))]);
    let site = folder(&[("libx.so.1", &built_for(&[90]))]);
    let link = |target: &std::path::Path, name| symlink(target, site.path().join(name)).unwrap();
    link("libx.so.1".as_ref(), "libx.so");
    link(".".as_ref(), "loop");
    link("nowhere".as_ref(), "dangling");
    crate::common::shell(&format!("mkfifo {}/pipe.so", site.path().display())).ok();
    assert_eq!(each(&on(H100, &site, "--json").json()["binaries"], "/targets"), json!([["sm_90"]]));

    link(store.path(), "lib");
    assert_eq!(on(H100, &site, "").code, 2);
    link(&store.path().join("libtorch_cuda.so"), "libtorch_cuda.so");
    assert_eq!([H100, A100].map(|gpu| on(gpu, &site, "").code), [0, 1]);
}

#[test]
fn the_build_to_install_follows_the_gpu_and_its_driver() {
    let advice = |tree: Tree| {
        let targets = targets(&tree.topology(), &View::default()).unwrap();
        targets.suitable_builds().remove(0).description
    };
    assert_eq!(advice(with_gpu(RTX_5090)), "a cu128 or later build");
    for (gpu, driver, expected) in [
        (B200, "550.54.14", "a cu128 or later build, with driver 570 or later"),
        (B200, "575.57.08", "a cu128 to cu129 build"),
        (
            H100,
            "535.54.03",
            "a cu118 to cu122 build, or a later cu12x by minor-version compatibility",
        ),
        (
            V100,
            "580.65.06",
            "a cu129 or earlier build (PyTorch's builds after cu126 may leave out sm_70)",
        ),
        (
            K80,
            "470.256.02",
            "a cu114 or earlier build, or a later cu11x by minor-version compatibility",
        ),
    ] {
        assert_eq!(advice(with_driver(gpu, driver)), expected);
    }
}

#[test]
fn pytorchs_list_is_taken_as_it_is_pasted() {
    let targets = targets(&with_gpu(RTX_5090).topology(), &View::default()).unwrap();
    let judge = |list: &str| targets.judge(&list.parse().unwrap());
    for list in ["['sm_90', 'compute_120']", "[\"sm_90\",\r\n\t\"sm_120\"]", "[‘sm_90’, ‘sm_120’]"]
    {
        assert_eq!(judge(list).runs, Some(true), "{list}");
    }
    // The list names its PTX, so none is suggested.
    let old = judge("['sm_80', 'sm_90', 'sm_90a']");
    assert!(old.runs == Some(false) && !old.gpus[0].causes[0].remedy.contains("PTX"), "{old:?}");
    Tree::testdata("mi210").run("arch --built-for ['gfx90a:xnack-','gfx942']").ok();
    let empty = Tree::testdata("mi210").run("arch --built-for []");
    assert!(empty.code == 2 && empty.err.contains("CPU only"), "{empty:?}");
    assert_eq!(judge(">>> torch.cuda.get_arch_list()\n['sm_120']\n>>>").runs, Some(true));
}

#[test]
fn doctor_gives_one_verdict_and_the_line_that_installs_a_build_that_runs() {
    let site = folder(&[(TORCH, &built_for(&[70, 80, 90])), ("fa.so", &built_for(&[80, 90]))]);
    let flag = format!("doctor --binary {}", site.path().display());
    let build = |tree: Tree, args: &str| entries(&tree.json(args), "findings", "build");

    let sound = with_driver(H100, "580.65.06").json(&flag);
    assert!(sound["passed"].as_array().unwrap().contains(&json!("build")), "{sound}");
    assert_eq!(each(&build(with_driver(V100, "580.65.06"), &flag), "/severity"), json!(["info"]));
    for (gpu, driver, remedy) in [
        (RTX_5090, "575.57.08", "uv pip install --reinstall torch --torch-backend=cu129 "),
        (A100, "470.256.02", "uv pip install --reinstall torch --torch-backend=cu118 "),
        (B200, "550.54.14", "install PyTorch again, as a cu128 or later build, with driver 570"),
    ] {
        let findings = build(with_driver(gpu, driver), &flag);
        assert_eq!(each(&findings, "/severity"), json!(["error"]), "{findings}");
        assert!(findings[0]["remedy"].as_str().unwrap().starts_with(remedy), "{findings}");
    }

    let own = build(with_gpu(H100), "doctor --built-for sm_70");
    assert!(own[0]["remedy"].as_str().unwrap().starts_with("rebuild with -gencode"), "{own}");
    let mut masked = with_gpu(H100);
    masked.set_variable("CUDA_VISIBLE_DEVICES", "-1");
    assert_eq!(each(&build(masked, "doctor --built-for sm_70"), "/severity"), json!(["error"]));

    let empty = folder(&[]);
    let unread = with_gpu(H100).json(&format!("doctor --binary {}", empty.path().display()));
    assert_ne!(entries(&unread, "not_checked", "build"), json!([]));
}
