//! NCCL's kinds of route, which both its log and the prediction speak of.

keywords! {
    /// NCCL's name for a kind of route. Better sorts first.
    pub PathType {
        /// The same device.
        Loc = "LOC",
        /// An NVLink, or an NVSwitch.
        Nvl = "NVL",
        /// RCCL's name for the same.
        Xgmi = "XGMI",
        /// Two NVLinks, through another GPU.
        Nvb = "NVB",
        /// One PCIe switch.
        Pix = "PIX",
        /// Several PCIe switches. One inside a card counts.
        Pxb = "PXB",
        /// NVLink-C2C, and then a NIC of that CPU.
        P2c = "P2C",
        /// NVLink to another GPU, and then that GPU's NIC.
        Pxn = "PXN",
        /// One NUMA node.
        Phb = "PHB",
        /// Two NUMA nodes.
        Sys = "SYS",
    }
}
