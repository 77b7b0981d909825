//! Which of rdma-core's providers drives which NIC.

pub(crate) struct VerbsProvider {
    pub provider: &'static str,
    /// The drivers that its NICs' PCI functions are bound to.
    pub drivers: &'static [&'static str],
}

const fn row(provider: &'static str, drivers: &'static [&'static str]) -> VerbsProvider {
    VerbsProvider { provider, drivers }
}

pub(crate) const VERBS_PROVIDERS: &[VerbsProvider] = &[
    row("bnxt_re", &["bnxt_en"]),
    row("cxgb4", &["cxgb4"]),
    row("efa", &["efa"]),
    row("erdma", &["erdma"]),
    row("hfi1verbs", &["hfi1"]),
    row("hns", &["hns3"]),
    row("ionic", &["ionic"]),
    row("irdma", &["ice", "idpf"]),
    row("mana", &["mana"]),
    row("mlx4", &["mlx4_core"]),
    row("mlx5", &["mlx5_core"]),
    row("qedr", &["qede"]),
];
