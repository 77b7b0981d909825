//! What ROCr makes of an AMD GPU: its `sramecc` and `xnack` settings, and any override.

use crate::model::{AnyGpu, Arch, Error, Isa, KfdNodeKind, Topology, Vendor, View};

pub(super) fn has_sramecc(arch: Arch) -> bool {
    matches!(arch.0, Isa::Gfx(0x906 | 0x908 | 0x90a | 0x940..=0x950))
}

pub(super) fn has_xnack(arch: Arch) -> bool {
    matches!(arch.0, Isa::Gfx(0x801 | 0x810 | 0x900..=0x950 | 0x1010..=0x1013))
}

fn switch(view: &View, name: &str) -> Option<bool> {
    match view.variable(name)? {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    }
}

pub(super) fn sramecc(gpu: AnyGpu<'_>, view: &View) -> Option<bool> {
    switch(view, "HSA_ENABLE_SRAMECC").or(gpu.sramecc())
}

/// KFD settles XNACK for a whole process, over all GPUs that its cgroup allows, masked or not.
pub(super) fn xnack(topology: &Topology, view: &View) -> Option<bool> {
    let asked = switch(view, "HSA_XNACK");
    let grants = |gpu: AnyGpu<'_>| {
        let Isa::Gfx(name) = gpu.arch()?.0 else { return None };
        Some(match (name, topology.amdgpu_noretry()) {
            (..0x900, _) => true,
            (0x1000.., _) => false,
            (0x90a | 0x940..=0x950, _) if asked == Some(true) => true,
            (_, Some(noretry @ 0..)) => noretry == 0,
            _ => matches!(name, 0x902 | 0x904 | 0x909 | 0x90c),
        })
    };
    let gpus = topology.all_gpus().filter(|gpu| gpu.vendor() == Vendor::Amd && gpu.may_be_usable());
    let granted: Vec<_> = gpus.map(grants).collect();
    if asked == Some(false) || granted.contains(&Some(false)) {
        return Some(false);
    }
    (!granted.is_empty() && !granted.contains(&None)).then_some(true)
}

/// The processor that `HSA_OVERRIDE_GFX_VERSION`, or its form for one ROCr node, names.
pub(super) fn overridden(
    topology: &Topology,
    view: &View,
    gpu: AnyGpu<'_>,
) -> Result<Option<Arch>, Error> {
    const NAME: &str = "HSA_OVERRIDE_GFX_VERSION";
    let mut nodes =
        topology.kfd_nodes().iter().filter(|node| node.kind != Some(KfdNodeKind::Hidden));
    let own =
        gpu.partitions().first().and_then(|first| nodes.position(|node| node.id == first.kfd_node));
    let value = own.and_then(|at| view.variable(&format!("{NAME}_{at}"))).or(view.variable(NAME));
    let Some(value) = value.filter(|_| gpu.vendor() == Vendor::Amd) else { return Ok(None) };
    let arch = match value.split('.').map(str::parse::<u8>).collect::<Vec<_>>()[..] {
        [Ok(major), Ok(minor @ ..16), Ok(stepping @ ..16)] => Arch::from_gfx_target_version(
            u32::from(major) * 10_000 + u32::from(minor) * 100 + u32::from(stepping),
        ),
        _ => None,
    };
    arch.map(Some).ok_or_else(|| {
        Error::invalid(format!(
            "{NAME}={value:.40} names no processor; ROCm needs three decimal parts, such as 10.3.0"
        ))
    })
}
