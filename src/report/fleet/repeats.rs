//! Which captures are of one host.

use std::collections::{BTreeMap, HashMap};

use super::{Repeated, Visit};

/// `visits`, less those that a later capture of the same host supersedes.
pub(super) fn latest(visits: Vec<Visit>) -> (Vec<Visit>, Vec<Repeated>) {
    let mut by_host = BTreeMap::<String, Vec<Visit>>::new();
    let mut nodes = Vec::new();
    for visit in visits {
        match visit.host.clone() {
            Some(host) => by_host.entry(host).or_insert_with(|| Vec::with_capacity(1)).push(visit),
            None => nodes.push(visit),
        }
    }
    let mut repeated = Vec::new();
    for (host, namesakes) in by_host {
        for mut captures in by_machine(namesakes) {
            if !are_successive(&captures, &host) {
                nodes.append(&mut captures);
                continue;
            }
            // Where the times cannot tell, the worst stands.
            captures.sort_by_key(|visit| (visit.saved_at, visit.faults.len()));
            let Some(last) = captures.pop() else { continue };
            let mut superseded: Vec<_> = captures.into_iter().map(|visit| visit.path).collect();
            superseded.sort_unstable();
            repeated.push(Repeated { host: host.clone(), path: last.path.clone(), superseded });
            nodes.push(last);
        }
    }
    nodes.sort_by(|a, b| a.path.cmp(&b.path));
    (nodes, repeated)
}

/// Machines that were cloned from one image have one name, and no part in common.
fn by_machine(namesakes: Vec<Visit>) -> Vec<Vec<Visit>> {
    let mut machines: Vec<Vec<Visit>> = Vec::new();
    let mut owners = HashMap::new();
    let (unknown, known): (Vec<_>, Vec<_>) =
        namesakes.into_iter().partition(|it| it.part_hashes.is_empty());
    for visit in known {
        let owner = visit.part_hashes.iter().find_map(|part| owners.get(part).copied());
        let owner = owner.unwrap_or(machines.len());
        owners.extend(visit.part_hashes.iter().map(|part| (*part, owner)));
        machines.resize_with(machines.len().max(owner + 1), Vec::new);
        machines[owner].push(visit);
    }
    match &mut machines[..] {
        [only] => only.extend(unknown),
        _ => machines.push(unknown),
    }
    machines
}

/// Their times or their names must say so. Files that have neither may be copies of one capture,
/// standing in for a fleet.
fn are_successive(captures: &[Visit], host: &str) -> bool {
    let [first, _, ..] = captures else { return false };
    let short = host.split('.').next().unwrap_or(host);
    captures.iter().any(|visit| visit.saved_at != first.saved_at)
        || captures.iter().all(|visit| visit.name.to_string_lossy().contains(short))
}
