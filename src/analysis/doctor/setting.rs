//! A variable that is at fault: how a finding names it, and how it is changed where it was set.

use std::fmt;

use super::Fix;
use crate::analysis::nccl::place_of_variable;
use crate::model::{Enclosure, Text, VariableOrigin, View};

/// It prints as `NAME=value, set in PLACE,`, to be the subject of a sentence.
pub(super) struct Setting<'v> {
    pub name: &'v str,
    pub value: &'v str,
    origin: VariableOrigin,
}

impl<'v> Setting<'v> {
    pub fn of(view: &'v View, name: &'v str) -> Option<Self> {
        Some(Self { name, value: view.variable(name)?, origin: view.variable_origin(name)? })
    }

    pub fn removal(&self) -> Fix {
        let Self { name, origin, .. } = *self;
        let from_file = |file: &str| format!("sed -i '/^{name}=/d' {file}");
        match origin {
            VariableOrigin::Environment | VariableOrigin::SavedOutput => {
                let unset = format!("unset {name}");
                Fix::shell(&unset).under(
                    Enclosure::Kubernetes,
                    format!("{unset}  # or take it out of the pod's env"),
                )
            }
            VariableOrigin::ConfFile => Fix::shell(from_file("\"$NCCL_CONF_FILE\"")),
            VariableOrigin::NcclUser | VariableOrigin::RcclUser => {
                Fix::shell(from_file(&origin.to_string()))
            }
            // The environment overrules the file, and needs no root.
            VariableOrigin::NcclSystem | VariableOrigin::RcclSystem => match default_of(name) {
                Some(default) => Fix::export(name, default).remark(&format!("overrules {origin}")),
                None => Fix::shell(format!("sudo {}", from_file(&origin.to_string()))),
            },
        }
    }
}

/// The value that means the same as none, where there is one.
fn default_of(name: &str) -> Option<i32> {
    match name {
        "NCCL_IB_DISABLE" | "NCCL_P2P_DISABLE" | "NCCL_SHM_DISABLE" => Some(0),
        "NCCL_IB_GID_INDEX" => Some(-1),
        _ => None,
    }
}

impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = if self.value.is_empty() { "\"\"" } else { self.value };
        let place = place_of_variable(self.origin);
        write!(f, "{}={:.200}, set in {place},", self.name, Text::new(value))
    }
}
