//! The variables that make NVIDIA's driver pass over a program's cubins, or its PTX.

use crate::model::View;

/// Each switch is the name of the variable that has turned it on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Jit {
    /// Cubins are ignored.
    pub forced_by: Option<&'static str>,
    /// PTX is ignored.
    pub disabled_by: Option<&'static str>,
}

impl Jit {
    pub fn of(view: &View) -> Self {
        // The name with `PTX` overrides the other.
        let switch = |names: [&'static str; 2]| {
            let name = names.into_iter().find(|name| view.variable(name).is_some())?;
            (view.variable(name)?.trim() == "1").then_some(name)
        };
        Self {
            forced_by: switch(["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"]),
            disabled_by: switch(["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"]),
        }
    }
}
