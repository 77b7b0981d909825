use gputopo::View;
use gputopo::target::targets;
use serde_json::json;

use crate::common::{Run, Tree, command, each, run};
use crate::discovery::kfd;

#[test]
fn plain_output_is_each_target_once() {
    let tree = kfd(&[
        "gfx_target_version 110000",
        "gfx_target_version 90010",
        "gfx_target_version 110000",
    ]);
    assert_eq!(tree.run("arch").ok(), "gfx1100\ngfx90a\n");
    assert_eq!(Tree::testdata("v100").run("arch").ok(), "sm_70\n");
}

#[test]
fn an_unknown_target_is_an_error_never_a_default() {
    kfd(&["gfx_target_version 90010", "device_id 1"]).run("arch").refused("GPU1");
    let mut none = Tree::default();
    none.add_pci("pci0000:00/0000:00:00.0", "8086:29c0", "060000", 0);
    none.run("arch").refused("no AMD or NVIDIA GPU");
}

#[test]
fn an_mi_build_on_a_radeon_has_both_causes_named() {
    let radeon = kfd(&["gfx_target_version 100302, wave_front_size 32"]);
    let outcome = |args| {
        let run = radeon.run(&format!("arch --json {args}"));
        (run.code, each(&run.json()["verdict"]["gpus"][0]["causes"], "/kind"))
    };
    assert_eq!(
        outcome("--built-for gfx90a,gfx942 --wave 64"),
        (1, json!(["arch", "wavefront-size"]))
    );
    assert_eq!(outcome("--built-for gfx1032 --wave 64"), (1, json!(["wavefront-size"])));
    assert_eq!(outcome("--built-for gfx10-3-generic --wave 32"), (0, json!([])));
    assert!(radeon.run("arch --built-for gfx90a").out.contains("--offload-arch=gfx1032"));
    assert!(radeon.run("arch --built-for gfx1032").ok().contains("look at the build"));
}

#[test]
fn an_uncovered_integrated_gpu_gets_a_mask_in_the_runtimes_order() {
    for (order, mask) in [([110_000, 100_306], "0"), ([100_306, 110_000], "1")] {
        let tree = kfd(&order
            .map(|version| format!("gfx_target_version {version}"))
            .each_ref()
            .map(String::as_str));
        let run = tree.run("arch --built-for gfx1100");
        assert!(
            run.code == 1 && run.out.contains(&format!("ROCR_VISIBLE_DEVICES={mask} ")),
            "{run:?}"
        );

        let masked =
            targets(&tree.topology(), &View::default().with_variable("ROCR_VISIBLE_DEVICES", mask))
                .unwrap();
        assert_eq!(masked.judge(&"gfx1100".parse().unwrap()).runs, Some(true));
    }
}

#[test]
fn features_follow_the_gpu_and_the_environment() {
    let topology = Tree::testdata("mi210").topology();
    let under =
        |name, value| targets(&topology, &View::default().with_variable(name, value)).unwrap();
    assert_eq!(
        under("HSA_XNACK", "").gpus[0].target_id,
        "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"
    );
    assert_eq!(
        under("HSA_XNACK", "1").gpus[0].target_id,
        "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack+"
    );
    let runs = |build: &str| under("HSA_XNACK", "0").judge(&build.parse().unwrap()).runs;
    assert_eq!(
        ["gfx90a:xnack+", "gfx90a:xnack-", "gfx90a:sramecc-", "gfx9-generic"].map(runs),
        [false, true, false, false].map(Some)
    );

    // Without KFD's capability bits, SRAM ECC is unknown.
    assert_eq!(kfd(&["gfx_target_version 90010"]).run("arch --built-for gfx90a:sramecc+").code, 2);
}

#[test]
fn cuda_builds_follow_cubin_and_ptx_rules() {
    let v100 = Tree::testdata("v100");
    assert_eq!(
        ["sm_70", "compute_60", "sm_60", "sm_80,compute_80", "gfx90a"]
            .map(|build| v100.run(&format!("arch --built-for {build}")).code),
        [0, 0, 1, 1, 1]
    );
    assert!(v100.run("arch --built-for sm_80").out.contains("-gencode arch=compute_70,code=sm_70"));
}

#[test]
fn a_mask_that_names_mig_instances_leaves_every_gpu_counted() {
    let view = View::default().with_variable("CUDA_VISIBLE_DEVICES", "MIG-1234");
    let found = targets(&Tree::testdata("v100").topology(), &view).unwrap();
    assert_eq!((found.gpus.len(), found.warnings.len()), (4, 1));
}

#[test]
fn recent_products_are_in_the_catalogue() {
    for (id, model, arch) in [
        ("1002:75a8", Some("AMD Instinct MI350P"), "gfx950"),
        ("10de:230e", Some("NVIDIA H20 NVL16"), "sm_90"),
        ("10de:3224", None, "sm_103"),
    ] {
        let mut tree = Tree::default();
        tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.0", id, "030200", 0);
        let gpu = &tree.json("list")["gpus"][0];
        assert_eq!(gpu["arch"], arch);
        assert!(model.is_none_or(|model| gpu["model"] == model), "{gpu}");
    }
}

#[test]
fn an_override_runs_only_code_of_the_same_instruction_set() {
    for (gpu, version, build, runs) in [
        (90_010, "10.3.0", "gfx1030", Some(false)),
        (90_010, "10.3.0", "gfx90a", Some(false)),
        (90_010, "9.0.8", "gfx908", Some(false)),
        (90_010, "9.0.10", "gfx90a", Some(true)),
        (100_100, "10.3.0", "gfx1030", Some(false)),
        (100_302, "10.3.0", "gfx1030", Some(true)),
        (110_003, "11.0.0", "gfx1100", None),
        (110_003, "11.0.0", "gfx11-generic", Some(true)),
    ] {
        let topology = kfd(&[&format!("gfx_target_version {gpu}")]).topology();
        let view = View::default().with_variable("HSA_OVERRIDE_GFX_VERSION", version);
        let verdict = targets(&topology, &view).unwrap().judge(&build.parse().unwrap());
        assert_eq!(verdict.runs, runs, "{gpu} {version} {build}");
        assert!(verdict.gpus[0].causes.iter().all(|cause| cause.remedy.starts_with("unset HSA")));
    }
}

#[test]
fn the_jit_variables_leave_only_ptx_or_only_cubins() {
    let root = Tree::testdata("v100").unpacked();
    for (variables, build, code) in [
        ("CUDA_FORCE_PTX_JIT=1", "sm_70", 1),
        ("CUDA_FORCE_PTX_JIT=1", "sm_70+PTX", 0),
        ("CUDA_FORCE_JIT=1", "sm_70", 1),
        ("CUDA_FORCE_JIT=1 CUDA_FORCE_PTX_JIT=0", "sm_70", 0),
        ("CUDA_DISABLE_PTX_JIT=1", "compute_60", 1),
        ("CUDA_DISABLE_JIT=1", "sm_60+PTX", 1),
        ("CUDA_DISABLE_PTX_JIT=1", "sm_70", 0),
        // Driver 450 loads this toolkit's cubins, and cannot compile its PTX.
        ("CUDA_FORCE_PTX_JIT=1", "sm_70+PTX --cuda 11.8", 1),
    ] {
        let mut arch = command(&format!("arch --built-for {build} --root"));
        arch.arg(root.path()).envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        let run = Run::of(&mut arch, &[]);
        assert_eq!(run.code, code, "{variables} {build}: {run:?}");
        assert_eq!(run.out.contains(variables), code == 1, "{run:?}");
    }
}

#[test]
fn the_remedy_for_a_bare_cubin_explains_ptx() {
    assert!(
        run("arch --built-for sm_60 --from testdata/v100.tree").out.contains("ask for sm_60+PTX")
    );
}
