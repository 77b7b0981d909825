//! What the exports say. `tests/consumers.rs` feeds them to the programs that read them.

use gputopo::testing::{Model, Server};

use crate::common::{Tree, V100_SAVED, run};

#[test]
fn slurm_gets_minors_logical_cores_and_only_known_links() {
    let v100 = Tree::testdata("v100");
    let last_line = |args: &str| {
        v100.run(&format!("export slurm {args}")).ok().lines().last().unwrap().to_owned()
    };
    assert_eq!(
        last_line(""),
        "Name=gpu Type=tesla_v100-sxm2-32gb File=/dev/nvidia1 Cores=6-11 Flags=nvidia_gpu_env"
    );
    assert!(last_line(&format!("--with {V100_SAVED}")).contains(" Links=2,2,2,-1 "));
    v100.clone()
        .set("proc/driver/nvidia/gpus/0000:18:00.0/information", "Model: V100")
        .run("export slurm")
        .refused("device file of GPU0");
}

#[test]
fn slurm_cores_are_not_cpu_numbers() {
    let server = Server::new(Model::V100Pcie).cores_per_socket(64).switches_per_socket(1);
    let mut tree = Tree::made_up(&server);
    tree.set_pci(server.gpus().unwrap()[0].address, "local_cpulist=48-63,176-191");
    assert!(tree.run("export slurm").ok().contains("File=/dev/nvidia0 Cores=0-63 "));
    assert!(tree.run("export slurm --cores local").ok().contains("File=/dev/nvidia0 Cores=48-63 "));
}

#[test]
fn prometheus_leaves_unknown_values_out() {
    let text =
        Tree::testdata("v100").set_pci("18:00.0", "numa_node=-1").run("export prometheus").ok();
    assert!(text.contains("gputopo_numa_node{device=\"GPU1\",address=\"0000:3b:00.0\"} 0\n"));
    assert!(
        !text.contains("gputopo_numa_node{device=\"GPU0\"")
            && !text.contains("memory_bytes")
            && !text.contains("gputopo_fabric")
    );
}

#[test]
fn dot_draws_each_direct_link_by_its_bandwidth() {
    let text = Tree::testdata("mi250").run("export dot").ok();
    let count = |part: &str| text.matches(part).count();
    assert_eq!(
        ["subgraph cluster", "penwidth=6.0", "penwidth=3.0", "penwidth=1.5"].map(count),
        [4, 4, 2, 6]
    );
}

#[test]
fn labels_say_what_is_known_and_health_expires() {
    let labels = run("export labels --from example:mi250").ok();
    let (lasting, health) = labels.split_once("# +expiry-time=2").unwrap();
    assert!(
        lasting.contains("/gpu.target=gfx90a\n")
            && lasting.contains("/fabric=xgmi\n")
            && health.ends_with("/health=partly-checked\n")
    );
    assert!(!run("export labels --from example:v100").ok().contains("/fabric="));
}

#[test]
fn a_warning_in_gres_conf_is_also_given_apart_from_it() {
    let run = Tree::testdata("v100").run("export slurm");
    assert!(run.err.starts_with("warning: without Links"), "{run:?}");
    let (warning, _) = run.err.split_once(" (use --with)").unwrap();
    assert!(run.out.contains(&format!("# {warning}\n")), "{run:?}");
}
