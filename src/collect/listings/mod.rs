//! Collectors for other tools' saved output.

mod nvidia_smi;

use super::Account;
use crate::parse::smi::Output;

pub(crate) fn accounts(outputs: &[Output]) -> Vec<Account> {
    outputs.iter().map(nvidia_smi::account).collect()
}
