//! What ROCm makes of a GPU's features, and what a build that fails is told to do.

use gputopo::target::{Build, CauseKind, Verdict, targets};

use crate::common::Tree;
use crate::common::nvidia::{GB10, H100, V100, with_driver};
use crate::discovery::kfd;
use crate::sketch::view;

fn amd(versions: &[u32]) -> Tree {
    let nodes: Vec<_> = versions.iter().map(|own| format!("gfx_target_version {own}")).collect();
    kfd(&nodes.iter().map(String::as_str).collect::<Vec<_>>())
}

fn judge(tree: &Tree, variables: &str, build: &Build) -> Verdict {
    targets(&tree.topology(), &view(variables)).unwrap().judge(build)
}

fn build(list: &str) -> Build {
    list.parse().unwrap()
}

fn remedy(tree: &Tree, variables: &str, build: &Build) -> String {
    judge(tree, variables, build).gpus.remove(0).causes.remove(0).remedy
}

#[test]
fn xnack_follows_the_variable_the_drivers_parameter_and_every_gpu() {
    for (versions, variables, noretry, expected) in [
        (&[90_010][..], "", "-1", false),
        (&[90_010], "", "0", true),
        (&[90_010], "HSA_XNACK=0", "0", false),
        (&[90_010], "HSA_XNACK=1", "1", true),
        // Only the later chips can switch it for each process.
        (&[90_008], "HSA_XNACK=1", "-1", false),
        (&[90_008], "HSA_XNACK=1", "0", true),
        (&[90_008], "", "1", false),
        // A Radeon without it vetoes it, and a GPU from before Vega does not.
        (&[90_010, 100_300], "HSA_XNACK=1", "-1", false),
        (&[90_010, 80_003], "HSA_XNACK=1", "-1", true),
    ] {
        let topology =
            amd(versions).set("sys/module/amdgpu/parameters/noretry", noretry).topology();
        let found = targets(&topology, &view(variables)).unwrap().gpus[0].predicted_xnack;
        assert_eq!(found, Some(expected), "{versions:?} {variables} {noretry}");
    }
}

#[test]
fn code_for_either_setting_of_a_feature_runs_where_the_setting_is_unknown() {
    let runs = |variables, list| judge(&amd(&[90_010]), variables, &build(list)).runs;
    assert_eq!(runs("", "gfx90a:sramecc+,gfx90a:sramecc-"), Some(true));
    assert_eq!(runs("", "gfx90a:sramecc-,gfx90a:xnack+"), None);
    assert_eq!(runs("", "gfx90a:sramecc+:xnack+"), Some(false));
    assert_eq!(runs("HSA_ENABLE_SRAMECC=1", "gfx90a:sramecc+"), Some(true));
    assert_eq!(runs("HSA_ENABLE_SRAMECC=0", "gfx90a:sramecc+"), Some(false));
}

#[test]
fn the_variable_for_xnack_is_suggested_only_where_that_is_what_differs() {
    let advice = |variables, list| remedy(&amd(&[90_010]), variables, &build(list));
    assert!(advice("", "gfx90a:xnack+").ends_with("or try HSA_XNACK=1"));
    assert!(advice("HSA_XNACK=1", "gfx90a:xnack-").ends_with("or try HSA_XNACK=0"));
    assert!(advice("HSA_ENABLE_SRAMECC=0", "gfx90a:sramecc+:xnack-").ends_with("either setting"));
}

#[test]
fn an_override_is_spelled_as_rocm_reads_it_and_is_never_offered_for_cuda_code() {
    for (gpu, list, version) in [
        (100_302, "gfx1036", "10.3.6"),
        (120_000, "gfx1201", "12.0.1"),
        (90_012, "gfx900", "9.0.0"),
    ] {
        let advice = remedy(&amd(&[gpu]), "", &build(list));
        assert!(advice.contains(&format!("HSA_OVERRIDE_GFX_VERSION={version},")), "{advice}");
    }
    assert_eq!(remedy(&amd(&[90_010]), "", &build("sm_80")), "rebuild with --offload-arch=gfx90a");

    let overridden =
        |list| remedy(&amd(&[90_010]), "HSA_OVERRIDE_GFX_VERSION=10.3.0", &build(list));
    assert_eq!(overridden("gfx90a"), "unset HSA_OVERRIDE_GFX_VERSION");
    assert!(overridden("gfx1030").ends_with("and rebuild with --offload-arch=gfx90a"));
}

#[test]
fn an_override_can_name_one_node_and_must_name_a_processor() {
    let topology = amd(&[100_302, 100_302]).topology();
    let found = targets(&topology, &view("HSA_OVERRIDE_GFX_VERSION_2=10.3.1")).unwrap();
    assert_eq!([0, 1].map(|gpu| found.gpus[gpu].runs_as.to_string()), ["gfx1032", "gfx1031"]);
    assert_eq!(found.warnings.len(), 1);
    for bad in ["10.3", "gfx1030", "10.16.0"] {
        assert!(targets(&topology, &view(&format!("HSA_OVERRIDE_GFX_VERSION={bad}"))).is_err());
    }
    let nvidia = with_driver(V100, "550.54").topology();
    assert_eq!(targets(&nvidia, &view("HSA_OVERRIDE_GFX_VERSION=10.3.0")).unwrap().warnings, []);
}

#[test]
fn wave64_mode_is_offered_only_on_a_radeon_that_has_it() {
    let offers = |tree: &Tree, threads| {
        remedy(tree, "", &Build::default().assuming_wavefront_size(threads)).contains("-mwavefront")
    };
    assert!(offers(&amd(&[110_000]), 64));
    assert!(!offers(&amd(&[90_010]), 32) && !offers(&with_driver(V100, "550.54"), 64));
}

#[test]
fn an_old_driver_is_told_each_way_out_that_its_gpu_has() {
    let from = |list, cuda: &str| build(list).compiled_by(cuda.parse().unwrap());
    let too_new = judge(&with_driver(H100, "535.54.03"), "", &from("sm_90", "13.0"));
    let cause = &too_new.gpus[0].causes[0];
    assert!(cause.message.contains("from CUDA 13.0") && cause.message.contains("is insufficient"));
    assert!(
        cause
            .remedy
            .starts_with("upgrade the driver to 580 or later, or take a build from CUDA 12.2")
    );
    let built_in = remedy(&with_driver(GB10, "570.26"), "", &from("sm_121", "13.0"));
    assert!(!built_in.contains("cuda-compat"), "{built_in}");

    let notes =
        |cuda| judge(&with_driver(H100, "535.54.03"), "", &from("sm_90", cuda)).gpus[0].notes.len();
    assert_eq!(["12.1", "12.2", "12.3"].map(notes), [0, 0, 1]);
    let dropped = |cuda| {
        remedy(&with_driver(V100, "580.65.06"), "", &from("sm_80", cuda)).contains("has dropped")
    };
    assert_eq!(["12.9", "13.0"].map(dropped), [false, true]);
}

#[test]
fn two_builds_together_fail_if_either_does_and_give_each_kind_of_cause_once() {
    let of = |build: Build| judge(&amd(&[90_010]), "", &build);
    let both = |first, second| {
        let verdict = of(first).and(of(second));
        let kinds: Vec<_> = verdict.gpus[0].causes.iter().map(|cause| cause.kind).collect();
        assert_eq!((verdict.gpus.len(), verdict.gpus[0].runs), (1, verdict.runs));
        (verdict.runs, kinds)
    };
    assert_eq!(both(build("gfx90a"), build("gfx90a")), (Some(true), vec![]));
    assert_eq!(both(build("gfx90a"), build("gfx90a:sramecc+")), (None, vec![CauseKind::Feature]));
    assert_eq!(
        both(build("gfx908"), build("gfx942").assuming_wavefront_size(32)),
        (Some(false), vec![CauseKind::Arch, CauseKind::WavefrontSize])
    );
}
