//! The variables in saved output, on the view that the machine's files gave.

use crate::evidence::Account;
use crate::model::{Variable, VariableOrigin, View, Warning};

/// Saved output tells of the job in question, so it overrules the machine's files and the process
/// that took a snapshot. A live process's own environment stands: `exec` must keep to its mask.
pub(crate) fn with_saved_variables(mut view: View, accounts: &[Account], is_live: bool) -> View {
    for (name, value) in accounts.iter().flat_map(|account| account.variables.iter()) {
        let standing = view.variables.get(name).filter(|known| {
            known.origin == VariableOrigin::SavedOutput
                || is_live && known.origin == VariableOrigin::Environment
        });
        let Some(standing) = standing else {
            let variable = Variable { value: value.into(), origin: VariableOrigin::SavedOutput };
            view.variables.insert(name.into(), variable);
            continue;
        };
        let warning = Warning::incomplete(format!(
            "saved output has {name}={value}, but {name}={} is set too, and is used",
            standing.value
        ));
        if standing.value != value && !view.warnings.contains(&warning) {
            view.warnings.push(warning);
        }
    }
    view
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Coverage;
    use crate::model::Basis;

    fn stating(name: &str, value: &str) -> Account {
        let mut account = Account::new(Basis::Imported, Coverage::Addressed, "a log");
        account.variables.set(name, value);
        account
    }

    #[test]
    fn only_known_variables_reach_the_view() {
        let accounts = [stating("NCCL_P2P_DISABLE", "1"), stating("HF_TOKEN", "secret")];
        let view = with_saved_variables(View::default(), &accounts, false);
        assert_eq!(view.variable("NCCL_P2P_DISABLE"), Some("1"));
        assert_eq!(view.variable_origin("NCCL_P2P_DISABLE"), Some(VariableOrigin::SavedOutput));
        assert_eq!(view.variable("HF_TOKEN"), None);
    }

    #[test]
    fn saved_output_overrules_a_snapshot_but_not_a_live_environment() {
        const MASK: &str = "CUDA_VISIBLE_DEVICES";
        let (own, accounts) = (View::default().with_variable(MASK, "0"), [stating(MASK, "1")]);
        assert_eq!(with_saved_variables(own.clone(), &accounts, false).variable(MASK), Some("1"));
        let live = with_saved_variables(own, &accounts, true);
        assert_eq!((live.variable(MASK), live.warnings().len()), (Some("0"), 1));
    }
}
