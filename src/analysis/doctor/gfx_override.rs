//! `HSA_OVERRIDE_GFX_VERSION` makes ROCm load another processor's code, and translates none of it.

use std::collections::BTreeSet;

use super::{Job, Setting, Severity, Tally};
use crate::analysis::target::{overridden, override_name};
use crate::catalog::{Runtime, instruction_sets_clash, same_instruction_set};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    if !job.gpus.iter().any(|gpu| gpu.vendor().has_runtime(Runtime::Rocm)) {
        return;
    }
    let mut told = BTreeSet::new();
    for &gpu in &job.gpus {
        let Some(name) = override_name(job.topology, job.view, gpu) else { continue };
        let Some(setting) = Setting::of(job.view, &name) else { continue };
        let (severity, fault) = match (overridden(job.topology, job.view, gpu), gpu.arch()) {
            (Err(_), _) => (
                Severity::Error,
                "names no processor; ROCm needs three parts, such as 10.3.0".into(),
            ),
            (Ok(Some(other)), Some(own))
                if other == own || same_instruction_set(own).contains(&other) =>
            {
                continue;
            }
            (Ok(Some(other)), Some(own)) if instruction_sets_clash(own, other) => (
                Severity::Error,
                format!("makes a {own} load code for {other}, whose instruction set is another"),
            ),
            (Ok(Some(other)), Some(own)) => (
                Severity::Warning,
                format!(
                    "makes a {own} load code for {other}, so some kernels can crash or go wrong"
                ),
            ),
            _ => {
                tally.skip(gpu.label(), "its processor is unknown");
                continue;
            }
        };
        let message = format!("{setting} {fault}");
        if told.insert(message.clone()) {
            let fix = setting.removal().remark("the job then needs a build for this GPU");
            job.find(tally, severity, message, &fix);
        }
    }
    job.pass_variables(tally);
}
