//! What NVSHMEM and vLLM are told.

use gputopo::{View, export, plan};

use crate::common::{BIN, Tree, shell};

fn view(variables: &[(&str, &str)]) -> View {
    variables.iter().fold(View::default(), |view, (name, value)| view.with_variable(name, value))
}

#[test]
fn nvshmem_gets_a_ranks_own_nic_within_the_sites_list() {
    let topology = Tree::testdata("mi250").topology();
    let of_first_rank = |variables: &[(&str, &str)]| {
        let plan = plan::plan(&topology, &view(variables), &plan::Options::default()).unwrap();
        let own = plan.ranks[0].env().unwrap().filter(|(name, _)| name.starts_with("NVSHMEM"));
        own.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    };
    let both = ["NVSHMEM_HCA_LIST=mlx5_0:1", "NVSHMEM_ENABLE_NIC_PE_MAPPING=1"];
    assert_eq!(of_first_rank(&[]), both);
    assert_eq!(of_first_rank(&[("NVSHMEM_ENABLE_NIC_PE_MAPPING", "0")]), both[..1]);
    for list in ["mlx5_1,mlx5_0", "mlx5_0:1", "^mlx5_1", "^mlx5_0:2", ""] {
        assert_eq!(of_first_rank(&[("NVSHMEM_HCA_LIST", list)]), both, "{list}");
    }
    for list in ["mlx5", "mlx5_0:2", "^mlx5_0"] {
        assert!(of_first_rank(&[("NVSHMEM_HCA_LIST", list)]).is_empty(), "{list}");
    }
    assert!(of_first_rank(&[("NVSHMEM_HCA_PE_MAPPING", "mlx5_0:1:8")]).is_empty());
}

#[test]
fn vllm_lists_follow_the_mask() {
    let topology = Tree::testdata("mi250").topology();
    let address = |name| topology.find(name).unwrap().address().unwrap();
    let [first, last] = ["GPU0", "GPU7"].map(|name| topology.find(name).unwrap().as_gpu().unwrap());
    let mask = format!("{},{}", last.uuid().unwrap(), first.uuid().unwrap());
    let settings = export::vllm(&topology, &view(&[("ROCR_VISIBLE_DEVICES", &mask)])).unwrap();
    let nodes = [last, first].map(|gpu| gpu.numa_node().unwrap());
    let cpus = [last, first].map(|gpu| gpu.cpus().unwrap());
    assert_eq!(
        settings.arguments.join(" "),
        format!(
            "--numa-bind --numa-bind-nodes {} {} --numa-bind-cpus {} {}",
            nodes[0], nodes[1], cpus[0], cpus[1]
        )
    );
    assert_eq!(
        settings.variables["VLLM_GPU_NIC_PCIE_MAPPING"],
        format!(
            "{}={},{}={}",
            address("GPU0"),
            address("mlx5_0"),
            address("GPU7"),
            address("mlx5_3")
        )
    );
}

#[test]
fn vllm_keeps_the_sites_own_values() {
    let topology = Tree::testdata("mi250").topology();
    let under = |name, value| export::vllm(&topology, &view(&[(name, value)])).unwrap().variables;
    assert!(under("VLLM_GPU_NIC_PCIE_MAPPING", "15:00.0=16:00.0").is_empty());
    assert_eq!(under("VLLM_NIC_SELECTION_VARS", "NCCL_IB_HCA").len(), 1);
    assert_eq!(
        under("NVSHMEM_HCA_LIST", "^mlx5_9")["VLLM_NIC_SELECTION_VARS"],
        "UCX_NET_DEVICES:1"
    );
}

#[test]
fn vllm_gets_no_mapping_without_a_nic_for_every_gpu() {
    let run = Tree::testdata("mi210").set_variable("NCCL_IB_HCA", "none").run("export vllm");
    assert!(run.err.contains("has no NIC") && !run.out.contains("MAPPING"), "{run:?}");
}

#[test]
#[cfg(unix)]
fn a_shell_can_evaluate_the_export() {
    let line = format!(
        "eval \"$('{BIN}' export vllm --from example:mi250)\"; set -- $GPUTOPO_VLLM_ARGS; \
         echo $# $1 $VLLM_NIC_SELECTION_VARS"
    );
    assert_eq!(shell(&line).ok(), "19 --numa-bind UCX_NET_DEVICES:1,NVSHMEM_HCA_LIST:1\n");
}
