//! `NCCL_IB_HCA` matches nothing, or more than was meant: an item is the start of a name, unless the
//! list opens with `=`. With no list, NCCL takes any NIC that is near, even one for management.

use super::{Fix, Job, Setting, Severity, Tally};
use crate::analysis::hca::List;
use crate::analysis::plan::sound_nics;
use crate::model::{Nic, Text, View, join};

const NAME: &str = "NCCL_IB_HCA";

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let view = job.network_view();
    let bare = view.clone().without_variable(NAME);
    if job.outlook(&bare).verbs_nics().is_empty() {
        return;
    }
    let setting = Setting::of(&view, NAME);
    let fault = setting.as_ref().and_then(|setting| of_list(job, setting, &view, &bare));
    match fault.or_else(|| of_choice(job, setting.as_ref(), &view)) {
        Some((message, fix)) => job.find_across_nodes(tally, Severity::Warning, message, &fix),
        None => job.pass_variables(tally),
    }
}

fn of_list(
    job: &Job<'_>,
    setting: &Setting<'_>,
    view: &View,
    bare: &View,
) -> Option<(String, Fix)> {
    let list = List::parse(setting.value);
    let names: Vec<_> = job.topology.all_nics().map(Nic::label).collect();
    let sound = sound_nics(job.topology, bare)?;
    let to_sound = sound.hca_list.map_or_else(|| setting.removal(), |list| Fix::export(NAME, list));
    let outlook = job.outlook(view);
    let opened: Vec<_> = outlook.verbs_nics().into_iter().map(Nic::label).collect();
    if opened.is_empty() {
        let library = outlook.library();
        let effect = format!("selects no active port, so {library} uses sockets between nodes");
        return Some((format!("{setting} {effect}"), to_sound));
    }
    if let Some(overreach) = list.overreach(&names) {
        let verb = if list.excludes { "leaves out" } else { "selects" };
        let extras = join(overreach.extras, ", ");
        let message =
            format!("{setting} also {verb} {extras}, since it matches the start of a name");
        return Some((message, Fix::export(NAME, overreach.exact_list)));
    }
    let fastest = Job::fastest(&job.outlook(bare).verbs_nics());
    if fastest.iter().all(|nic| !opened.contains(&nic.label())) {
        let effect = "selects only NICs of under half the rate of the others here";
        return Some((format!("{setting} {effect}"), to_sound));
    }
    // One list can serve nodes that differ, so a name that is not here matters only if a NIC is lost.
    let unmatched = list.unmatched(&names);
    let lost: Vec<_> =
        sound.labels.iter().filter(|label| !opened.contains(&label.as_str())).collect();
    if list.excludes || unmatched.is_empty() || lost.is_empty() {
        return None;
    }
    let unmatched = Text::new(join(unmatched, ", "));
    let effect =
        format!("names {unmatched:.200}, which is not here, and leaves out {}", join(lost, ", "));
    Some((format!("{setting} {effect}"), to_sound))
}

/// The same NICs that `nccl` warns of.
fn of_choice(job: &Job<'_>, setting: Option<&Setting<'_>>, view: &View) -> Option<(String, Fix)> {
    let outlook = job.outlook(view);
    let sound = sound_nics(job.topology, view)?;
    let mut unwanted: Vec<_> = outlook.preferred_nics.iter().map(|nic| nic.label()).collect();
    unwanted.retain(|label| sound.labels.iter().all(|own| own != label));
    if unwanted.is_empty() || !outlook.knows_preferences {
        return None;
    }
    let cause = setting.map_or(format!("{NAME} is not set, which"), Setting::to_string);
    let message = format!(
        "{cause} lets {} use {}: for management, slower, or of another link layer than the rest",
        outlook.library(),
        join(unwanted, ", ")
    );
    Some((message, Fix::export(NAME, sound.hca_list?)))
}
