//! The list of NICs.

use super::{Draft, pci};
use crate::collect::{Account, Coverage};
use crate::model::{Error, limits};

pub(super) fn add(draft: &mut Draft, account: &mut Account) -> Result<(), Error> {
    let Some(listed) = account.nics.take() else { return Ok(()) };
    if draft.nics_settled {
        return Ok(());
    }
    let records = &mut draft.records;
    let earlier = records.nics.len();
    for mut nic in listed {
        let is_known = records.nics[..earlier].iter().any(|known| known.label == nic.label);
        if is_known || nic.address.is_some_and(|address| pci::is_shadowed(records, address)) {
            continue;
        }
        let function = nic.address.and_then(|address| records.function(address));
        nic.numa_node = function.and_then(|function| function.numa_node.value()).or(nic.numa_node);
        records.nics.push(nic);
        limits::NICS.check(records.nics.len())?;
    }
    if account.coverage == Coverage::Machine {
        draft.nics_settled = true;
        // By length before text, so that mlx5_2 comes before mlx5_10.
        records.nics.sort_by_key(|nic| {
            (nic.address.is_none(), nic.address, nic.label.len(), nic.label.clone())
        });
    }
    Ok(())
}
