//! `NCCL_SOCKET_IFNAME` selects no interface, or one that other nodes cannot reach. NCCL starts every
//! job over a socket, and with the variable set it tries no other interface (`ncclFindInterfaces`).
//! Whether an interface has an address is not judged.

use super::{Fix, Job, Setting, Severity, Tally};
use crate::analysis::hca::List;
use crate::model::join;

const NAME: &str = "NCCL_SOCKET_IFNAME";
const LOOPBACK: &str = "lo";

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let may_need_nccl = job.local_gpu_count() > 1 || job.nodes > 1;
    // NCCL passes over a value of one character.
    let Some(setting) = Setting::of(job.view, NAME).filter(|setting| setting.value.len() > 1)
    else {
        if may_need_nccl {
            job.pass_variables(tally);
        }
        return;
    };
    let interfaces = &job.surroundings.host.interfaces;
    if interfaces.is_empty() {
        return tally.skip(NAME, "the network interfaces are not in view");
    }
    let mut up: Vec<&str> =
        interfaces.iter().filter(|own| own.may_be_up).map(|own| &*own.name).collect();
    // Every network namespace has one, whether or not a copy of its files shows it.
    if interfaces.iter().all(|own| &*own.name != LOOPBACK) {
        up.push(LOOPBACK);
    }
    let list = List::parse(setting.value);
    let (inward, outward): (Vec<&str>, Vec<&str>) =
        up.iter().filter(|name| list.selects(name)).partition(|name| stays_on_node(name));

    if inward.is_empty() && outward.is_empty() {
        let severity = if may_need_nccl { Severity::Error } else { Severity::Info };
        let message = format!("{setting} selects no interface that is up, so NCCL cannot start");
        job.find(tally, severity, message, &setting.removal());
    } else if !inward.is_empty() {
        // The job starts over the first, and the loopback is always that.
        let is_certain = outward.is_empty() || inward.contains(&LOOPBACK);
        let severity = if is_certain { Severity::Error } else { Severity::Warning };
        let message =
            format!("{setting} selects {}, which no other node can reach", join(&inward, ", "));
        let fix = match outward[..] {
            [] => setting.removal(),
            _ if list.excludes => {
                Fix::export(NAME, format!("{},{}", setting.value, join(inward, ",")))
            }
            _ => Fix::export(NAME, format!("={}", join(outward, ","))),
        };
        job.find_across_nodes(tally, severity, message, &fix);
    } else if let Some(overreach) = list.overreach(&up).filter(|_| !list.excludes) {
        let extras = join(overreach.extras, ", ");
        let message =
            format!("{setting} also selects {extras}, since it matches the start of a name");
        job.find_across_nodes(
            tally,
            Severity::Warning,
            message,
            &Fix::export(NAME, overreach.exact_list),
        );
    } else {
        tally.pass();
    }
}

/// Those that NCCL itself takes last: the loopback, and Docker's and libvirt's bridges.
fn stays_on_node(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    name == LOOPBACK || ["docker", "virbr"].contains(&stem)
}
