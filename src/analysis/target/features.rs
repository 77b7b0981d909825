//! What ROCr makes of an AMD GPU: its `sramecc` and `xnack` settings, and any override.

use std::fmt;

use crate::catalog::{self, Runtime, Xnack};
use crate::model::{Arch, Error, Gpu, KfdNodeKind, Topology, View};

/// A feature of LLVM's target ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Feature {
    Sramecc,
    Xnack,
}

/// A feature, on or off. It prints as `xnack-`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Setting {
    pub feature: Feature,
    pub is_on: bool,
}

impl Feature {
    /// Those that the processor has, in a target id's order.
    pub fn all_of(arch: Arch) -> impl Iterator<Item = Self> {
        [Self::Sramecc, Self::Xnack].into_iter().filter(move |feature| feature.exists_on(arch))
    }

    pub fn exists_on(self, arch: Arch) -> bool {
        match self {
            Self::Sramecc => arch.processor().has_sramecc,
            Self::Xnack => arch.processor().xnack != Xnack::Absent,
        }
    }

    pub fn set_to(self, is_on: bool) -> Setting {
        Setting { feature: self, is_on }
    }

    /// `text` as a setting of this feature.
    pub fn parse_setting(self, text: &str) -> Option<Setting> {
        match text.strip_prefix(&self.to_string())? {
            "+" => Some(self.set_to(true)),
            "-" => Some(self.set_to(false)),
            _ => None,
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sramecc => "sramecc",
            Self::Xnack => "xnack",
        })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.feature, if self.is_on { '+' } else { '-' })
    }
}

fn switch(view: &View, name: &str) -> Option<bool> {
    match view.variable(name)? {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    }
}

pub(super) fn sramecc(gpu: Gpu<'_>, view: &View) -> Option<bool> {
    switch(view, "HSA_ENABLE_SRAMECC").or(gpu.sramecc())
}

/// KFD settles XNACK for a whole process, over all GPUs that its cgroup allows, masked or not.
pub(super) fn xnack(topology: &Topology, view: &View) -> Option<bool> {
    let asked = switch(view, "HSA_XNACK");
    let gpus = topology
        .gpus()
        .filter(|gpu| gpu.vendor().has_runtime(Runtime::Rocm) && gpu.may_be_usable());
    let granted: Vec<_> = gpus.map(|gpu| grants_xnack(gpu, asked == Some(true))).collect();
    if asked == Some(false) || granted.contains(&Some(false)) {
        return Some(false);
    }
    (!granted.is_empty() && !granted.contains(&None)).then_some(true)
}

fn grants_xnack(gpu: Gpu<'_>, is_asked_for: bool) -> Option<bool> {
    let processor = gpu.arch()?.processor();
    if gpu.id().is_some_and(catalog::never_gets_xnack) {
        return Some(false);
    }
    let by_parameter =
        gpu.topology().amdgpu_noretry().filter(|noretry| *noretry >= 0).map(|noretry| noretry == 0);
    Some(match processor.xnack {
        Xnack::Unrestricted => true,
        // KFD lets a GPU from before Vega pass, and a later one without the feature veto it.
        Xnack::Absent => processor.wavefront_size == 64,
        Xnack::Never => false,
        Xnack::PerProcess if is_asked_for => true,
        Xnack::PerProcess | Xnack::OffByDefault => by_parameter.unwrap_or(false),
        Xnack::OnByDefault => by_parameter.unwrap_or(true),
    })
}

/// The name of the override that is set for `gpu`. The form for its own ROCr node comes first.
pub(in crate::analysis) fn override_name(
    topology: &Topology,
    view: &View,
    gpu: Gpu<'_>,
) -> Option<String> {
    const NAME: &str = "HSA_OVERRIDE_GFX_VERSION";
    let mut nodes =
        topology.kfd_nodes().iter().filter(|node| node.kind != Some(KfdNodeKind::Hidden));
    let position = gpu.kfd_node().and_then(|own| nodes.position(|node| node.id == own.id));
    let for_this_node = position.map(|position| format!("{NAME}_{position}"));
    let mut names = for_this_node.into_iter().chain([NAME.into()]);
    names.find(|name| view.variable(name).is_some() && gpu.vendor().has_runtime(Runtime::Rocm))
}

/// The processor that `HSA_OVERRIDE_GFX_VERSION`, or its form for one ROCr node, names.
pub(in crate::analysis) fn overridden(
    topology: &Topology,
    view: &View,
    gpu: Gpu<'_>,
) -> Result<Option<Arch>, Error> {
    let Some(name) = override_name(topology, view, gpu) else { return Ok(None) };
    let value = view.variable(&name).unwrap_or_default();
    let arch = match value.split('.').map(str::parse::<u8>).collect::<Vec<_>>()[..] {
        [Ok(major), Ok(minor @ ..16), Ok(stepping @ ..16)] => Arch::from_gfx_target_version(
            u32::from(major) * 10_000 + u32::from(minor) * 100 + u32::from(stepping),
        ),
        _ => None,
    };
    match arch {
        Some(arch) => Ok(Some(arch)),
        None => Err(Error::invalid(format!(
            "{name}={value:.40} names no processor; ROCm needs three decimal parts, such as 10.3.0"
        ))),
    }
}
