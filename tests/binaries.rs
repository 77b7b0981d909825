//! Real libraries from Debian and PyPI, against the vendors' own listing tools.

mod common;

use std::collections::BTreeSet;

use common::{run, shell};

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
