//! The parsers, one input at a time: `cargo bench --bench parsers`.

#[path = "../tests/common/mod.rs"]
mod common;

use common::{Tree, V100_SAVED, tree::KFD};
use divan::{Bencher, black_box, counter::BytesCount};
use gputopo::parse::{KfdProperties, NvidiaInformation};
use gputopo::{CpuSet, Machine};

fn main() {
    divan::main();
}

fn parse<T: std::str::FromStr>(bencher: Bencher, text: &str) {
    bencher
        .counter(BytesCount::of_str(text))
        .bench(|| assert!(black_box(text).parse::<T>().is_ok()));
}

fn load(bencher: Bencher, bytes: &[u8]) {
    bencher
        .counter(BytesCount::of_slice(bytes))
        .bench(|| Machine::from_reader(black_box(bytes)).unwrap());
}

#[divan::bench]
fn kfd_properties(bencher: Bencher) {
    parse::<KfdProperties>(bencher, &Tree::testdata("mi250").text(&format!("{KFD}/8/properties")));
}

#[divan::bench]
fn nvidia_information(bencher: Bencher) {
    parse::<NvidiaInformation>(
        bencher,
        &Tree::testdata("v100").text("proc/driver/nvidia/gpus/0000:18:00.0/information"),
    );
}

#[divan::bench]
fn cpu_list(bencher: Bencher) {
    parse::<CpuSet>(
        bencher,
        &(0..208).step_by(2).map(|cpu| cpu.to_string()).collect::<Vec<_>>().join(","),
    );
}

#[divan::bench]
fn saved_nvidia_smi(bencher: Bencher) {
    load(bencher, &std::fs::read(V100_SAVED).unwrap());
}

#[divan::bench]
fn tar(bencher: Bencher) {
    load(bencher, &Tree::testdata("mi250").tar());
}

/// Every sysfs parser and the join, with no I/O.
#[divan::bench(args = ["mi250", "v100"])]
fn discovery(bencher: Bencher, name: &str) {
    let machine = Tree::testdata(name).machine().unwrap();
    bencher.bench(|| machine.topology().unwrap());
}

/// Loading a machine, beside choosing among its GPUs. It needs the corpus.
#[divan::bench_group]
mod allocation {
    use gputopo::{View, plan};

    use super::*;

    fn choose(bencher: Bencher, name: &str, count: usize) {
        let topology = Machine::open(common::corpus_archive(name)).unwrap().topology().unwrap();
        let options = plan::Options::default().gpus(count);
        bencher.bench(|| plan::allocate(&topology, &View::default(), &options).unwrap());
    }

    #[divan::bench]
    fn load_h100x8(bencher: Bencher) {
        let (_dir, root) = common::unpack(&common::corpus_archive("h100x8"));
        bencher.bench(|| Machine::open(&root).unwrap().topology().unwrap());
    }

    #[divan::bench]
    fn four_of_8_gpus(bencher: Bencher) {
        choose(bencher, "h100x8", 4);
    }

    #[divan::bench]
    fn eight_of_64_partitions(bencher: Bencher) {
        choose(bencher, "mi300x-cpx-kfd", 8);
    }
}
