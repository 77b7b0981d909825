//! The GPUs that a vendor's tool should have shown, and did not.

use super::latest::is_later;
use crate::catalog::Monitor;
use crate::evidence::{Account, Coverage, Scope};
use crate::model::{DeviceFiles, Gpu, GpuLabel, GpuRecord, GpuState, Unlisted};

/// Whether it gives the condition of each GPU that its tool could reach.
fn is_full_query(account: &Account) -> bool {
    account.coverage == Coverage::Addressed
        && account.expected_gpus.as_ref().is_some_and(|stated| stated.is_of_query)
}

/// Whether it gives the distance between each two GPUs that its tool could reach.
fn is_full_matrix(account: &Account) -> bool {
    let mut cells = account.matrix.iter().flat_map(|matrix| matrix.cells.iter().flatten());
    account.coverage == Coverage::AllNumbered
        && cells.any(|cell| cell.pci.is_some() || cell.nvlinks.is_some())
}

/// Whether the vendor's tool has been asked all that it can be, whatever it answered.
pub(super) fn has_asked_tool<'a>(accounts: impl Iterator<Item = &'a Account> + Clone) -> bool {
    let any = |test: fn(&Account) -> bool| accounts.clone().any(test);
    let lists_links = |account: &Account| match &account.expected_gpus {
        Some(stated) => !stated.is_of_query,
        None => account.scope == Scope::Driver && account.coverage == Coverage::SomeNumbered,
    };
    any(|account| account.is_own_run || !account.tool_failures.is_empty())
        || any(is_full_query) && any(is_full_matrix) && any(lists_links)
}

/// `None` unless output that lists every GPU that its tool could reach lacks this one.
pub(super) fn why_unlisted(
    gpu: Gpu<'_>,
    accounts: &[&Account],
    files: &DeviceFiles,
) -> Option<Unlisted> {
    let address = gpu
        .address()
        .filter(|_| gpu.vendor().has_monitor(Monitor::NvidiaSmi) && gpu.may_be_usable())?;
    let queries = || accounts.iter().copied().filter(|account| is_full_query(account));
    let names =
        |account: &Account| account.gpus.iter().any(|own| own.record.address == Some(address));
    let is_whole = |account: &Account| {
        account
            .expected_gpus
            .as_ref()
            .is_some_and(|stated| stated.gpu_count == Some(account.gpus.len()))
    };
    let node = gpu.device_nodes().next().map(|node| node.path());
    let node = node.as_deref();
    let why = |account: &Account| {
        let is_unconfined = node.is_some_and(|node| files.permitted.get(node) == Some(&true))
            || accounts
                .iter()
                .any(|other| is_full_matrix(other) && other.gpus.len() > account.gpus.len());
        if node.is_some_and(|node| files.bars(node)) {
            Some(Unlisted::Barred)
        } else if account.is_own_run && is_unconfined && gpu.state() == Some(GpuState::Ready) {
            Some(Unlisted::Unreached)
        } else {
            // Another job's output may show the rest.
            let is_shown =
                queries().any(|other| names(other) && !is_later(account.time, other.time));
            (!is_shown).then_some(Unlisted::Unexplained)
        }
    };
    queries().filter(|account| is_whole(account) && !names(account)).filter_map(why).max()
}

/// Output that is cut between two GPUs looks whole, and only the machine shows that it is not.
/// Returns why `account` is partial, if that is so. `order` has the GPUs that its tool numbered.
pub(super) fn shortfall(
    account: &Account,
    labels: &[Option<GpuLabel>],
    order: &[GpuLabel],
    gpus: &[GpuRecord],
    accounts: &[&Account],
) -> Option<String> {
    if account.coverage != Coverage::SomeNumbered || account.expected_gpus.is_none() {
        return None;
    }
    let shown = account.gpus.len();
    let mut placed = account.gpus.iter().zip(labels);
    if placed.any(|(report, label)| label.is_none() && report.health.is_some()) {
        let all = order.len();
        return Some(format!(
            "it numbers {shown} GPUs where there are {all}, and does not say which"
        ));
    }
    // In a job or a container, the tool's other output has as few.
    let sees_no_more = |other: &Account| match &other.expected_gpus {
        Some(stated) => stated.gpu_count == Some(shown),
        None => other.coverage == Coverage::AllNumbered && other.gpus.len() == shown,
    };
    if accounts.iter().copied().any(sees_no_more) {
        return None;
    }
    let record = |label: &GpuLabel| &gpus[label.position()];
    // A GPU of another model may have no NVLink, and then nothing is printed of it.
    let is_alike = |gpu: &GpuRecord| {
        labels.iter().flatten().map(record).any(|own| {
            own.device_id.value() == gpu.device_id.value()
                && (gpu.model.text().is_none() || own.model.text() == gpu.model.text())
        })
    };
    let mut missing = order.to_vec();
    missing.retain(|label| {
        !labels.contains(&Some(*label)) && record(label).may_be_usable() && is_alike(record(label))
    });
    (!missing.is_empty()).then(|| format!("it shows {shown} of {} GPUs", shown + missing.len()))
}
