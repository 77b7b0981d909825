//! The `NCCL_*` variables, parsed as `misc/param.cc` and `graph/paths.cc` parse them.

use super::PathType;
use crate::model::{Text, VariableOrigin, View};

/// The network that `NCCL_NET` names. NCCL takes no other, and fails if that one has no device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NamedNetwork {
    Socket,
    Verbs,
    Plugin,
}

impl NamedNetwork {
    fn of(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "socket" => Self::Socket,
            "ib" => Self::Verbs,
            _ => Self::Plugin,
        }
    }
}

/// What the variables that the prediction honours come to.
pub(super) struct Variables {
    pub network: Option<NamedNetwork>,
    pub disables_verbs: bool,
    pub uses_data_direct: bool,
    pub uses_pxn: bool,
    pub allows_gdr_over_c2c: bool,
    /// NCCL goes on without P2P where the driver refuses it over NVLink.
    pub ignores_refused_p2p: bool,
    pub p2p_level: Option<PathType>,
    pub gdr_level: Option<PathType>,
}

impl Variables {
    pub fn of(view: &View, is_rccl: bool) -> Self {
        let number = |name, default| view.variable(name).and_then(integer).unwrap_or(default);
        let level = |name| level(view.variable(name)?, is_rccl);
        // Some switches take any number but 0, and others only 1.
        let disables_p2p = number("NCCL_P2P_DISABLE", 0) == 1;
        let network = view.variable("NCCL_NET").map(NamedNetwork::of);
        Self {
            network,
            disables_verbs: number("NCCL_IB_DISABLE", 0) != 0
                || network == Some(NamedNetwork::Socket),
            uses_data_direct: !is_rccl && number("NCCL_IB_DATA_DIRECT", 1) > 0,
            uses_pxn: number("NCCL_PXN_DISABLE", i64::from(is_rccl)) != 1,
            allows_gdr_over_c2c: number("NCCL_NET_GDR_C2C", 1) != 0,
            ignores_refused_p2p: number("NCCL_IGNORE_DISABLED_P2P", 0) != 0,
            p2p_level: if disables_p2p { Some(PathType::Loc) } else { level("NCCL_P2P_LEVEL") },
            gdr_level: level("NCCL_NET_GDR_LEVEL"),
        }
    }
}

/// C's `strtoll` with base 0, which stops at the first stray character: `true` is 0. It is `None`
/// where NCCL keeps its default: for no text, and for a number that overflows.
pub(in crate::analysis) fn integer(text: &str) -> Option<i64> {
    if text.is_empty() {
        return None;
    }
    let signed = text.trim_ascii_start();
    let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let (radix, rest) = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(rest) => (16, rest),
        None if unsigned.starts_with('0') => (8, unsigned),
        None => (10, unsigned),
    };
    let digits = &rest[..rest.find(|c: char| !c.is_digit(radix)).unwrap_or(rest.len())];
    if digits.is_empty() {
        return Some(0);
    }
    let magnitude = i64::from_str_radix(digits, radix).ok()?;
    Some(if signed.starts_with('-') { -magnitude } else { magnitude })
}

/// A level is one of the library's own names for a type, or a number from before types had names.
fn level(text: &str, is_rccl: bool) -> Option<PathType> {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return Some(match integer(text) {
            Some(0) => PathType::Loc,
            Some(1) => PathType::Pix,
            Some(2) => PathType::Pxb,
            Some(3) => PathType::Phb,
            _ => PathType::Sys,
        });
    }
    // C2C comes just after NVB, and is never the type of a route to a GPU or a NIC.
    if text == "C2C" && !is_rccl {
        return Some(PathType::Nvb);
    }
    match text.parse().ok()? {
        PathType::Xgmi if !is_rccl => None,
        PathType::Nvl | PathType::P2c if is_rccl => None,
        level => Some(level),
    }
}

/// A sentence for each of them that is set, with where.
pub(super) fn notes(view: &View) -> Vec<String> {
    const NAMES: [&str; 10] = [
        "NCCL_IB_DATA_DIRECT",
        "NCCL_IB_DISABLE",
        "NCCL_IB_HCA",
        "NCCL_IGNORE_DISABLED_P2P",
        "NCCL_NET",
        "NCCL_NET_GDR_C2C",
        "NCCL_NET_GDR_LEVEL",
        "NCCL_P2P_DISABLE",
        "NCCL_P2P_LEVEL",
        "NCCL_PXN_DISABLE",
    ];
    let mut notes = Vec::new();
    for name in NAMES {
        if let (Some(value), Some(origin)) = (view.variable(name), view.variable_origin(name)) {
            notes.push(format!("{name}={} is set in {}.", Text::new(value), place(origin)));
        }
    }
    notes
}

/// As in `it is set in the environment`.
pub(in crate::analysis) fn place(origin: VariableOrigin) -> String {
    match origin {
        VariableOrigin::Environment => "the environment".into(),
        file => file.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_c_reads_them() {
        for (text, number) in [
            ("1", Some(1)),
            (" +2 # why", Some(2)),
            ("-1", Some(-1)),
            ("0x10", Some(16)),
            ("010", Some(8)),
            ("08", Some(0)),
            ("true", Some(0)),
            ("\"1\"", Some(0)),
            ("", None),
            ("99999999999999999999", None),
        ] {
            assert_eq!(integer(text), number, "{text:?}");
        }
    }

    #[test]
    fn each_library_knows_only_its_own_names_for_levels() {
        assert_eq!([level("NVL", false), level("NVL", true)], [Some(PathType::Nvl), None]);
        assert_eq!([level("XGMI", false), level("XGMI", true)], [None, Some(PathType::Xgmi)]);
        assert_eq!(level("0x2", false), Some(PathType::Pxb));
        assert_eq!([level("sys", false), level("+5", false)], [None, None]);
    }
}
