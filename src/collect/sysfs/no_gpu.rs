//! "No GPUs" is an answer only where the files could have shown one.

use super::Settings;
use crate::evidence::{Account, IfNoGpu};
use crate::model::{Error, KfdNodeKind, Role, Warning, WarningKind};
use crate::parse;
use crate::source::Reader;

pub(super) fn meaning(reader: &Reader<'_>, settings: Settings, account: &Account) -> IfNoGpu {
    let refuse = |why: &str| IfNoGpu::Refuse(Error::incomplete(why));
    if reader.dir("/dev").has("dxg") {
        return refuse("this is WSL2, where GPUs cannot be listed from sysfs");
    }
    if let Some(cause) = lost_links(reader, account) {
        if account.functions.is_empty()
            && account.gpus.is_empty()
            && account.compute_nodes.is_empty()
        {
            return refuse(cause);
        }
        reader.warn(Warning::incomplete(cause));
    }
    let has_gpu = account.functions.iter().any(|function| function.record.role == Some(Role::Gpu));
    if !has_gpu && let Some(warning) = platform_gpu(reader) {
        return IfNoGpu::Warn(warning);
    }
    if account.functions.iter().any(|function| function.record.role.is_some()) {
        return IfNoGpu::ThereIsNone;
    }
    if account.kfd_nodes.iter().any(|node| node.kind != Some(KfdNodeKind::Cpu)) {
        return refuse("it has no PCI tree, and KFD's GPU nodes are hidden or unreadable");
    }
    if reader.dir("/sos_commands").exists() {
        if !account.gpus.is_empty() && !reader.dir("/sos_commands/pci").has("lspci_-nnvv") {
            reader.warn(Warning::incomplete(
                "this sosreport has no PCI tree, so only the GPUs that NVIDIA's driver lists are \
                 shown",
            ));
        }
        return refuse(
            "a sosreport has no PCI tree, and this one has neither lspci's output nor a GPU \
             driver's files; use `gputopo capture`",
        );
    }
    if settings.whole_machine {
        let warning = Warning::incomplete("no PCI devices are in view, so a GPU could be missed");
        return IfNoGpu::Warn(warning.at("/sys/bus/pci/devices"));
    }
    refuse(
        "it holds neither readable PCI devices nor a GPU driver's files, so its GPUs are unknown",
    )
}

/// The GPU of a system on a chip, such as a Jetson's, is in the device tree and not on PCI.
fn platform_gpu(reader: &Reader<'_>) -> Option<Warning> {
    const ENDINGS: [&str; 6] = [".gpu", ".ga10b", ".gv11b", ".gp10b", ".gm20b", ".mali"];
    let devices = reader.dir("/sys/bus/platform/devices");
    let is_gpu = |name: &str| {
        (name == "gpu.0" || ENDINGS.iter().any(|end| name.ends_with(end))).then_some(())
    };
    let (_, name) = devices.entries(is_gpu).ok()?.into_iter().next()?;
    let dir = devices.dir(&name);
    let compatible = dir
        .parse("uevent", |text| Ok(parse::field(text, '=', "OF_COMPATIBLE_0").map(String::from)));
    let what = match compatible.ok().flatten() {
        Some(chip) if chip.starts_with("nvidia,") => format!("a Tegra GPU ({chip:.40})"),
        Some(chip) => format!("a GPU ({chip:.40})"),
        None => "a GPU".into(),
    };
    let warning = Warning::new(
        WarningKind::Unsupported,
        format!("{what} is here, and is not supported: it is not on PCI"),
    );
    Some(warning.at(&format!("/sys/bus/platform/devices/{name}")))
}

/// The PCI tree is made of symbolic links, which some ways of archiving drop or follow.
fn lost_links(reader: &Reader<'_>, account: &Account) -> Option<&'static str> {
    if account.functions.iter().any(|function| function.record.path.is_some()) {
        return None;
    }
    let root_buses = reader
        .dir("/sys/devices")
        .entries(|name| name.parse::<crate::model::RootBus>().ok())
        .unwrap_or_default();
    if root_buses.is_empty() || account.functions.is_empty() && !account.kfd_nodes.is_empty() {
        return None;
    }
    if account.functions.is_empty() {
        return Some(
            "its PCI tree has no symbolic links, as in an archive of plain files only; use \
             `gputopo capture`",
        );
    }
    let followed = account.functions.iter().any(|function| {
        function.directory.as_ref().is_some_and(|path| path.starts_with("/sys/bus/"))
    });
    followed.then_some(
        "its symbolic links were followed, as by `tar -h` or `cp -L`, so the PCI layout is lost; \
         use `gputopo capture`",
    )
}
