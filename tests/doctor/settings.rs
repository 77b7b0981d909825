//! The driver's libraries and the variables, with each line to paste run by a real shell.

use gputopo::testing::{Model, Server};

use crate::common::shell;
use crate::sandbox::Sandbox;

fn install(sandbox: &Sandbox, folder: &str, version: &str) {
    sandbox.change(&format!(
        "mkdir -p {folder}; echo 'int x;' | cc -shared -xc - -Wl,-soname,libcuda.so.1 \
         -o {folder}/libcuda.so.{version}; ln -sf libcuda.so.{version} {folder}/libcuda.so.1"
    ));
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn the_line_for_a_stale_library_on_the_path_takes_out_only_its_folder() {
    let mut sandbox = Sandbox::of(&Server::new(Model::L40s));
    install(&sandbox, "opt/driver", "550.54.15");
    install(&sandbox, "opt/cuda/compat", "535.104.05");
    sandbox.change(
        "mkdir opt/stubs; touch opt/stubs/libcuda.so; ln -s libcuda.so opt/stubs/libcuda.so.1",
    );
    for (folder, cause) in [("opt/cuda/compat", "535.104.05"), ("opt/stubs", "stubs")] {
        // The paths are relative, so that they are the same outside the sandbox.
        let path = format!("opt/other:{folder}:opt/driver");
        let found = sandbox.export("LD_LIBRARY_PATH", &path).finds("", "driver-library");
        assert!(found.message.contains(cause), "{found:?}");
        let (root, line) = (sandbox.path().display(), found.remedy);
        let mended =
            shell(&format!("cd {root}; LD_LIBRARY_PATH={path}; {line}; echo $LD_LIBRARY_PATH"))
                .ok();
        assert_eq!(mended.trim(), "opt/other:opt/driver");
        sandbox.export("LD_LIBRARY_PATH", mended.trim()).passes("", "driver-library");
    }
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn the_line_for_a_stale_library_in_an_image_mends_the_loaders_cache() {
    let sandbox = Sandbox::of(&Server::new(Model::L40s)).in_docker();
    install(&sandbox, "usr/driver", "550.54.15");
    install(&sandbox, "usr/cuda/compat", "535.104.05");
    sandbox
        .change("printf '/usr/cuda/compat\\n/usr/driver\\n' >etc/ld.so.conf; /sbin/ldconfig -r .");
    let line = sandbox.finds("", "driver-library").remedy;
    assert!(line.starts_with("find /usr "), "{line}");
    sandbox.change(&line.replace("/usr ", "usr ").replace("ldconfig", "/sbin/ldconfig -r ."));
    sandbox.passes("", "driver-library");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_variable_is_followed_from_the_environment_to_the_users_file() {
    let mut sandbox = Sandbox::of(&Server::new(Model::H100));
    sandbox.write("home/.nccl.conf", "NCCL_DEBUG=WARN\nNCCL_P2P_DISABLE=1\n");
    sandbox.export("HOME", "/home").export("NCCL_P2P_DISABLE", "1");
    assert_eq!(sandbox.finds("", "link-disabled").remedy, "unset NCCL_P2P_DISABLE");

    let found = sandbox.unset("NCCL_P2P_DISABLE").finds("", "link-disabled");
    assert!(found.message.contains("set in ~/.nccl.conf"), "{found:?}");
    sandbox.change(&format!("HOME=home; {}", found.remedy));
    sandbox.passes("", "link-disabled");
}
