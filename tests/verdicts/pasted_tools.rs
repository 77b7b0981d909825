//! Real pastes of ROCm's tools, lscpu and the RDMA tools.

use gputopo::Machine;

use crate::common::{corpus, invariants, run_from};

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn each_paste_has_the_gpus_that_its_index_counts_and_is_not_called_healthy() {
    let folders =
        ["amd-smi-other/", "rocm-smi-concise/", "lscpu/", "ibv-devinfo/", "ibdev2netdev/"];
    let index = std::fs::read_to_string(corpus("pastes/INDEX.tsv")).unwrap();
    let mut count = 0;
    for row in index.lines().filter(|row| folders.iter().any(|folder| row.starts_with(folder))) {
        let cells: Vec<_> = row.split('\t').collect();
        let path = corpus("pastes").join(cells[0]);
        let machine = Machine::open(&path).unwrap();
        let topology = machine.topology().unwrap();
        assert_eq!(topology.gpus().count(), cells[1].parse().unwrap_or(0), "{row}");
        assert!(topology.gpus().all(|gpu| gpu.model().unwrap_or("").contains(cells[2])), "{row}");
        assert_eq!(run_from(&path, "check").code, 2, "{row}");
        invariants::of_capture(&machine);
        count += 1;
    }
    assert!(count >= 13, "{count}");
}
