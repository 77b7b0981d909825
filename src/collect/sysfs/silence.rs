//! "No GPUs" is an answer only where the files could have shown one.

use super::Settings;
use crate::collect::{Account, Silence};
use crate::model::{Error, KfdNodeKind, Warning};
use crate::source::Reader;

pub(super) fn meaning(reader: &Reader<'_>, settings: Settings, account: &Account) -> Silence {
    let refuse = |why: &str| Silence::Refusal(Error::incomplete(why));
    if reader.dir("/dev").has("dxg") {
        return refuse("this is WSL2, where GPUs cannot be listed from sysfs");
    }
    if account.functions.iter().any(|function| function.record.role.is_some()) {
        return Silence::Proof;
    }
    if account.kfd_nodes.iter().any(|node| node.kind != Some(KfdNodeKind::Cpu)) {
        return refuse("it has no PCI tree, and KFD's GPU nodes are hidden or unreadable");
    }
    if reader.dir("/sos_commands").exists() {
        if !account.gpus.is_empty() {
            reader.warn(Warning::incomplete(
                "a sosreport has no PCI tree, so only the GPUs that NVIDIA's driver lists are \
                 shown",
            ));
        }
        return refuse(
            "a sosreport has no PCI tree, and this one has no GPU driver's files; use `gputopo \
             capture`",
        );
    }
    if settings.whole_machine {
        let warning = Warning::incomplete("no PCI devices are in view, so a GPU could be missed");
        return Silence::Doubt(warning.at("/sys/bus/pci/devices"));
    }
    refuse(
        "it holds neither readable PCI devices nor a GPU driver's files, so its GPUs are unknown",
    )
}
