//! A topology that was read in less detail gives the answer that the whole one gives, or none.

use std::panic::catch_unwind;

use gputopo::export::SlurmCores;
use gputopo::{
    Detail, Health, Machine, Topology, View, check, compare, export, nccl, plan, report, target,
};
use serde_json::json;

type Question = fn(&Topology) -> Option<String>;

/// Each question, with the least detail that answers it.
#[rustfmt::skip]
const QUESTIONS: &[(&str, Detail, Question)] = &[
    ("matrix", Detail::Distances, |it| Some(json!(report::Matrix::of(it)).to_string())),
    ("links", Detail::Distances, |it| Some(json!(report::Links::of(it)).to_string())),
    ("targets", Detail::Distances, |it| Some(format!("{:?}", target::targets(it, &View::default()).ok()?))),
    ("check", Detail::Links, |it| Some(format!("{:?}", check::check(it, &Health::default(), &Default::default())))),
    ("diff", Detail::Links, |it| Some(format!("{:?}", compare::diff(it, it)))),
    ("dot", Detail::Links, |it| Some(export::dot(it))),
    ("labels", Detail::Links, |it| Some(export::labels(it))),
    ("prometheus", Detail::Links, |it| Some(export::prometheus(it, None))),
    ("interfaces", Detail::Links, |it| Some(it.nics().next()?.interfaces().collect())),
    ("bandwidth", Detail::Links, |it| Some(format!("{:?}", it.route(it.gpus().next()?, it.nics().next()?).bandwidth()))),
    ("narrowest", Detail::Links, |it| Some(format!("{:?}", it.route(it.gpus().next()?, it.nics().next()?).narrowest()))),
    ("choice", Detail::Cores, |it| Some(format!("{:?}", plan::plan(it, &View::default(), &plan::Options::default().gpus(2)).ok()?))),
    ("vllm", Detail::Ranks, |it| Some(format!("{:?}", export::vllm(it, &View::default()).ok()?))),
    ("plan", Detail::Ranks, |it| Some(format!("{:?}", plan::plan(it, &View::default(), &Default::default()).ok()?))),
    ("nccl", Detail::Links, |it| Some(format!("{:?}", nccl::predict(it, &View::default(), &Health::default())))),
    ("slurm", Detail::Full, |it| Some(format!("{:?}", export::slurm(it, SlurmCores::Socket).ok()?))),
    ("tree", Detail::Full, |it| Some(json!(report::Tree::of(it, true)).to_string())),
    ("dump", Detail::Full, |it| serde_json::to_string(it).ok()),
];

#[test]
fn less_detail_gives_the_same_answer_or_refuses() {
    for name in ["mi250", "v100"] {
        let machine = Machine::example(name).unwrap();
        let whole = machine.topology().unwrap();
        for detail in [Detail::Distances, Detail::Ranks, Detail::Links, Detail::Cores] {
            let topology = machine.topology_with(detail).unwrap();
            assert_eq!(machine.health(&topology).is_ok(), detail >= Detail::Links);
            for (question, least, ask) in QUESTIONS {
                let expected = Some(ask(&whole).unwrap()).filter(|_| detail >= *least);
                let answer = catch_unwind(|| ask(&topology)).ok().flatten();
                assert_eq!(answer, expected, "{question} of {name} with {detail:?}");
            }
        }
    }
}

#[test]
fn readings_are_the_same_for_an_earlier_topology_and_follow_a_later_import() {
    let saved = || std::fs::File::open("testdata/v100.nvidia-smi.txt").unwrap();
    let bare = Machine::example("v100").unwrap();
    let earlier = bare.topology().unwrap();
    let machine = bare.clone().import(saved()).unwrap();
    let placed_anew = machine.telemetry(&earlier).unwrap();
    assert!(placed_anew.gpus.iter().all(|gpu| gpu.graphics.current.is_some()));
    assert_eq!(machine.telemetry(&machine.topology().unwrap()).unwrap(), placed_anew);
    assert!(bare.telemetry(&earlier).unwrap().gpus.iter().all(|gpu| gpu.basis.is_none()));
}
