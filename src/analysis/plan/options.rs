use crate::model::LinkLayer;

/// What to plan for. The default is one rank on every usable GPU, with any NIC.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub(super) gpus: Option<usize>,
    pub(super) nics: Vec<String>,
    pub(super) excluded_nics: Vec<String>,
    pub(super) link_layer: Option<LinkLayer>,
    pub(super) strict: bool,
}

impl Options {
    /// Plans for the best-connected `count` GPUs. A partition counts as one.
    #[must_use]
    pub fn gpus(self, count: usize) -> Self {
        Self { gpus: Some(count), ..self }
    }

    /// Uses only the NICs given this way, by any name that
    /// [`Topology::find`](crate::Topology::find) takes.
    #[must_use]
    pub fn nic(mut self, name: impl Into<String>) -> Self {
        self.nics.push(name.into());
        self
    }

    /// Never uses this NIC.
    #[must_use]
    pub fn exclude_nic(mut self, name: impl Into<String>) -> Self {
        self.excluded_nics.push(name.into());
        self
    }

    /// Uses this link layer, not the one with the most usable bandwidth.
    #[must_use]
    pub fn link_layer(self, layer: LinkLayer) -> Self {
        Self { link_layer: Some(layer), ..self }
    }

    /// Fails where the plan would carry a [`Placement`](crate::WarningKind::Placement) warning.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }
}
