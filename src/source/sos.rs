//! Where a sosreport keeps each command's output.

/// The output that a sosreport holds and that gputopo reads, below `sos_commands`.
pub(crate) const SOS_OUTPUTS: [&str; 11] = [
    "hardware/dmidecode",
    "pci/lspci_-nnvv",
    "pci/lspci_-tv",
    "lstopo/lstopo.xml",
    "numa/numactl_--hardware",
    "nvidia/nvidia-smi_-q",
    "nvidia/nvidia-smi_--list-gpus",
    "nvidia/nvidia-smi_nvlink_-s",
    "nvidia/nvidia-smi_nvlink_-e",
    "infiniband/ibstat",
    "kernel/dmesg",
];

pub(super) fn is_sos_output(dir: &str, name: &str) -> bool {
    let (above, plugin) = super::split_last(dir);
    above.ends_with("sos_commands")
        && SOS_OUTPUTS.iter().any(|path| path.split_once('/') == Some((plugin, name)))
}
