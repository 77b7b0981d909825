//! `arch`.

use serde_json::json;

use crate::common::nvidia::{H100, with_driver};
use crate::common::{corpus, each, run, run_from};

fn binary(path: &str) -> String {
    format!("arch --json --binary {}", corpus(path).display())
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn ptx_from_cuda_13_3_is_too_new_for_the_driver_of_13_0() {
    let machine = corpus("reports/gb10-ptx-too-new/machine.tar.gz");
    let judge = |name| run_from(&machine, &binary(&format!("reports/gb10-ptx-too-new/{name}")));
    let kernels = judge("kernels.fatbin");
    let causes = &kernels.json()["binaries"][0]["verdict"]["gpus"][0]["causes"];
    assert_eq!((kernels.code, each(causes, "/kind")), (1, json!(["driver"])));
    assert!(kernels.out.contains("PTX 9.3, which needs driver 610"), "{kernels:?}");
    assert_eq!(judge("control.fatbin").code, 0);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn code_is_found_wherever_a_runtime_loads_it() {
    let on_mi210 = |name| {
        let run = run(&format!("{} --from example:mi210", binary(&format!("verdicts/{name}"))));
        (run.code, each(&run.json()["binaries"], "/targets/0"))
    };
    assert_eq!(on_mi210("openmp-linked.elf"), (0, json!(["gfx90a"])));
    assert_eq!(on_mi210("gfx12-5.co").0, 1);
    assert!(on_mi210("gfx12-5.co").1[0].as_str().unwrap().starts_with("gfx12-5-generic"));
    assert_eq!(on_mi210("static-lib.whl"), (0, json!(["gfx1030", "compute_90a"])));
    assert_eq!(with_driver(H100, "595.45.04").run(&binary("verdicts/static-lib.whl")).code, 0);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn tegras_targets_stand_apart() {
    for (machine, build, code) in [
        ("b300", "sm_101", 1),
        ("b300", "sm_100", 0),
        ("l40", "sm_87", 1),
        ("l40", "sm_86", 0),
        ("thor", "sm_101", 0),
        ("thor", "sm_110", 0),
        ("thor", "sm_100", 1),
    ] {
        let saved = corpus(&format!("verdicts/{machine}.txt"));
        let run = run_from(saved, &format!("arch --built-for {build}"));
        assert_eq!(run.code, code, "{build} on {machine}: {run:?}");
    }
}
