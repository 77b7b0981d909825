//! Whether a driver is new enough for a build.

use serde_json::json;

use crate::binaries::{Code, cubin, fatbin, judge, library, ptx, wheel};
use crate::common::nvidia::{A100, B200, H100, V100, with_driver, with_gpu};
use crate::common::{Tree, each};

fn code_on(gpu: &str, driver: &str, file: &[u8]) -> i32 {
    judge(&with_driver(gpu, driver), file, "").code
}

#[test]
fn code_from_cuda_13_needs_a_driver_of_its_major_version() {
    for name in ["sm_90a.fatbin", "sm_90a.cubin"] {
        let args = format!("arch --binary testdata/binaries/{name}");
        let under = |driver| with_driver(H100, driver).run(&args);
        for driver in ["535.104.05", "565.57.01", "575.57.08"] {
            let run = under(driver);
            assert!(run.code == 1 && run.out.contains("580 or later"), "{run:?}");
            assert!(run.out.contains("cuda-compat") && !run.out.contains("matches"), "{run:?}");
        }
        assert!(under("580.65.06").ok().contains("minor-version compatibility"));
        assert!(!under("595.45.04").ok().contains("note:"));

        let file = &with_driver(H100, "535.104.05").json(&args)["binaries"][0];
        assert_eq!(file["cuda"], "13.2");
        assert_eq!(each(&file["verdict"]["gpus"][0]["causes"], "/kind"), json!(["driver"]));
    }
}

#[test]
fn a_cubin_runs_on_any_driver_of_its_major_version() {
    for (toolkit, too_old, enough) in [
        (102, "418.87.01", "440.33.01"),
        (118, "450.51.06", "450.80.02"),
        (129, "520.61.05", "525.60.13"),
    ] {
        let file = fatbin(&[cubin(70, toolkit)]);
        assert_eq!([too_old, enough].map(|driver| code_on(V100, driver, &file)), [1, 0]);
    }
}

#[test]
fn ptx_needs_its_own_driver_only_where_no_cubin_fits() {
    let file = fatbin(&[cubin(80, 128), ptx(80, "8.7")]);
    assert_eq!(code_on(A100, "535.54.03", &file), 0);
    assert_eq!(code_on(H100, "570.26", &file), 0);
    let run = judge(&with_driver(H100, "565.57.01"), &file, "");
    assert!(run.code == 1 && run.out.contains("PTX 8.7, which needs driver 570"), "{run:?}");

    // CUDA 12.6 writes the PTX of 12.5.
    assert_eq!(code_on(H100, "555.42.02", &fatbin(&[cubin(80, 126), ptx(80, "8.5")])), 0);
}

#[test]
fn ptx_that_is_too_new_in_only_some_fatbins_leaves_the_verdict_open() {
    let file = [fatbin(&[cubin(90, 128)]), fatbin(&[cubin(80, 128), ptx(80, "8.7")])].concat();
    let run = judge(&with_driver(H100, "550.54.14"), &file, "");
    assert!(run.code == 2 && run.out.contains("for 1 of its 2 fatbins"), "{run:?}");
}

#[test]
fn the_toolkit_is_read_through_lz4_and_zstd_needs_the_driver_of_cuda_12_4() {
    let under = |drivers: [&str; 2], code: Code| {
        let file = fatbin(&[code]);
        drivers.map(|driver| code_on(A100, driver, &file))
    };
    assert_eq!(under(["470.57.02", "525.60.13"], cubin(80, 128).in_lz4()), [1, 0]);
    assert_eq!(under(["535.54.03", "550.54.14"], cubin(80, 128).in_zstd()), [1, 0]);
    assert_eq!(under(["575.51.03", "580.65.06"], cubin(80, 130).in_zstd()), [1, 0]);
}

#[test]
fn a_driver_that_is_unknown_is_not_judged() {
    let run = with_gpu(H100).run("arch --binary testdata/binaries/sm_90a.fatbin");
    assert!(run.code == 2 && run.out.contains("the driver was not judged"), "{run:?}");
    assert!(run.out.contains("580 or later") && !run.out.contains("too old"), "{run:?}");
    // No driver would give it the code that it lacks.
    assert_eq!(with_gpu(V100).run("arch --binary testdata/binaries/sm_90a.fatbin").code, 1);
}

#[test]
fn versions_newer_than_the_catalogue_raise_no_false_alarm() {
    let (known, later) = (fatbin(&[ptx(90, "9.0")]), fatbin(&[ptx(90, "19.0")]));
    assert!(!judge(&with_driver(B200, "990.10"), &known, "").ok().contains("note:"));
    assert_eq!(code_on(B200, "990.10", &later), 2);
    assert_eq!(code_on(B200, "580.65.06", &later), 1);
    assert_eq!(code_on(B200, "580.65.06", &fatbin(&[cubin(100, 139)])), 0);
}

#[test]
fn a_list_of_targets_is_judged_against_the_driver_once_its_toolkit_is_given() {
    let ask = |args| with_driver(H100, "535.54.03").run(&format!("arch --built-for {args}"));
    assert!(ask("sm_90").ok().contains("the driver was not judged"));
    let builds =
        ["sm_90 --cuda 12.8", "sm_90 --cuda 13.0", "8.0+PTX --cuda 12.2", "8.0+PTX --cuda 12.8"];
    assert_eq!(builds.map(|args| ask(args).code), [0, 1, 0, 1]);
    assert!(ask("sm_90 --cuda new").err.contains("such as 12.4"));
    assert!(!Tree::testdata("mi210").run("arch --built-for gfx90a").ok().contains("driver"));
}

#[test]
fn a_wheel_may_carry_one_library_for_each_toolkit() {
    let [old, new] = [124, 130].map(|toolkit| library(&fatbin(&[cubin(90, toolkit)])));
    let beside = |name| {
        let file = wheel(&[("p/libk_cuda124.so", &old), (name, &new)]);
        judge(&with_driver(H100, "550.54.14"), &file, "--json")
    };
    let twins = beside("p/libk_cuda130.so");
    assert_eq!(each(&twins.json()["binaries"], "/is_alternative"), json!([false, true]));
    assert_eq!([twins.code, beside("p/libother.so").code], [0, 1]);
}
