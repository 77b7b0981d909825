//! Which names of interfaces and RDMA devices a person chose. Those can name a site or a customer.

/// Interface and RDMA names that end in a MAC address or a GUID.
const ADDRESSED_STEMS: [&str; 5] = ["enx", "wlx", "ibx", "rocex", "iwx"];
pub(super) const ADDRESS_DIGITS: std::ops::RangeInclusive<usize> = 12..=16;

#[rustfmt::skip]
const INTERFACE_STEMS: [&str; 18] = [
    "eth", "eno", "ens", "enp", "enP", "em", "ib", "ibs", "ibp", "ibP", "ibo", "hsn", "bond", "wlan",
    "wlp", "br", "docker", "virbr",
];

/// How the kernel's drivers, rdma-core's udev rules and Azure's images begin a device's name.
#[rustfmt::skip]
const RDMA_STEMS: [&str; 36] = [
    "mlx4_", "mlx5_", "mlx5_bond_", "mlx5_ib", "mlx5_an", "mthca", "hfi1_", "qib", "bnxt_re",
    "bnxt_re_bond", "irdma", "i40iw", "efa_", "cxi", "cxgb4_", "ionic_", "erdma_", "hns_", "mana_",
    "qedr", "rxe", "siw", "smi", "rdmap", "rdmaP", "rdmas", "ibp", "ibP", "ibs", "ibo", "rocep",
    "roceP", "roces", "roceo", "iwp", "opap",
];

/// Whether `name` is one of `stems`, and then a number or a place on the bus.
fn has_stem(name: &str, stems: &[&str]) -> bool {
    stems.iter().filter_map(|stem| name.strip_prefix(stem)).any(|rest| {
        !rest.starts_with(|c: char| !c.is_ascii_digit())
            && rest.bytes().all(|byte| byte.is_ascii_digit() || b".dfnpsuv".contains(&byte))
    })
}

/// Whether the kernel or udev would have given an interface this name.
pub(super) fn is_given_interface(name: &str) -> bool {
    name == "lo" || has_stem(name, &INTERFACE_STEMS) || is_addressed(name)
}

/// Whether such a name, with no address in it, starts so, as `enp1s0` does with `en`.
pub(super) fn begins_given_interface(start: &str) -> bool {
    start == "lo"
        || has_stem(start, &INTERFACE_STEMS)
        || INTERFACE_STEMS.iter().any(|stem| stem.starts_with(start))
}

/// The same for an RDMA device.
pub(super) fn is_given_rdma_device(name: &str) -> bool {
    has_stem(name, &RDMA_STEMS) || is_addressed(name)
}

/// Whether such a name starts so, as `mlx5_0` does with `mlx5`.
pub(super) fn begins_given_rdma_device(start: &str) -> bool {
    RDMA_STEMS.iter().any(|stem| stem.starts_with(start))
}

fn is_addressed(name: &str) -> bool {
    addressed_name(name).is_some_and(|(stem, digits)| stem.len() + digits.len() == name.len())
}

/// The stem and the address of a name such as `enx0123456789ab`, if `text` starts with one.
pub(super) fn addressed_name(text: &str) -> Option<(&str, &str)> {
    let (stem, rest) =
        ADDRESSED_STEMS.iter().find_map(|stem| Some((*stem, text.strip_prefix(stem)?)))?;
    let digits = rest.bytes().take_while(u8::is_ascii_hexdigit).count();
    ADDRESS_DIGITS.contains(&digits).then(|| (stem, &rest[..digits]))
}

/// `name` without the number that tells it from its siblings, and that number.
pub(super) fn split_number(name: &str) -> (&str, &str) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    // A longer number could be a serial or an asset tag.
    if name.len() - stem.len() > 2 { (name, "") } else { name.split_at(stem.len()) }
}
