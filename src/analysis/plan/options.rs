use crate::model::LinkLayer;

keywords! {
    /// Which GPUs a rank's variables show it.
    pub Mask {
        /// Its own alone. On AMD that is HIP's mask, and ROCr keeps the whole job in view.
        Rank = "rank",
        /// All of the job's, in rank order, for programs that index by local rank.
        Job = "job",
        /// The masks are left as they are, so a program is taken to index them by local rank.
        None = "none",
    }
}

/// What to plan for. The default is one rank on every usable GPU, with any NIC.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub(super) gpus: Option<usize>,
    pub(super) nics: Vec<String>,
    pub(super) excluded_nics: Vec<String>,
    pub(super) link_layer: Option<LinkLayer>,
    pub(super) strict: bool,
    pub(super) free_gpus: Option<Vec<String>>,
    pub(super) required_gpus: Vec<String>,
    pub(super) excluded_gpus: Vec<String>,
    pub(super) ranks: Option<usize>,
    pub(super) cores_per_rank: Option<usize>,
    pub(super) mask: Option<Mask>,
    pub(super) by_index: bool,
    pub(super) is_masked_by_launcher: bool,
}

impl Options {
    /// Plans for the best-connected `count` GPUs. A partition counts as one.
    #[must_use]
    pub fn gpus(self, count: usize) -> Self {
        Self { gpus: Some(count), ..self }
    }

    /// Chooses only among these GPUs, and among none if there are none. A name is any that
    /// [`Topology::find`](crate::Topology::find) takes, or `GPU3/2` for one partition.
    #[must_use]
    pub fn among(mut self, names: impl IntoIterator<Item: ToString>) -> Self {
        self.free_gpus
            .get_or_insert_default()
            .extend(names.into_iter().map(|name| name.to_string()));
        self
    }

    /// Always takes this GPU, named as for [`among`](Self::among).
    #[must_use]
    pub fn require_gpu(mut self, name: impl Into<String>) -> Self {
        self.required_gpus.push(name.into());
        self
    }

    /// Never takes this GPU, named as for [`among`](Self::among).
    #[must_use]
    pub fn exclude_gpu(mut self, name: impl Into<String>) -> Self {
        self.excluded_gpus.push(name.into());
        self
    }

    /// Places `count` ranks in all: in even runs on each GPU, or with several GPUs each if there
    /// are fewer ranks than GPUs. [`gpus`](Self::gpus) limits how many are shared out. Under
    /// [`Mask::Job`] and [`Mask::None`] they take the GPUs in turn.
    #[must_use]
    pub fn ranks(self, count: usize) -> Self {
        Self { ranks: Some(count), ..self }
    }

    /// Gives each rank this many cores, not an even share of all that are local.
    #[must_use]
    pub fn cores_per_rank(self, count: usize) -> Self {
        Self { cores_per_rank: Some(count), ..self }
    }

    /// Which GPUs each rank sees. The default is [`Mask::Rank`].
    #[must_use]
    pub fn mask(self, mask: Mask) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Says that a launcher shows each rank only its own GPUs. Every rank then keeps all that are
    /// in view, and NCCL's list names every usable NIC, so that the ranks still agree on it.
    #[must_use]
    pub fn masked_by_launcher(self, is_masked_by_launcher: bool) -> Self {
        Self { is_masked_by_launcher, ..self }
    }

    /// Writes masks as indices, for programs that cannot parse UUIDs.
    #[must_use]
    pub fn mask_by_index(self, by_index: bool) -> Self {
        Self { by_index, ..self }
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

    /// Whether each rank sees its peers' GPUs, and so picks its own by its local rank.
    pub(super) fn is_indexed_by_rank(&self) -> bool {
        matches!(self.mask, Some(Mask::Job | Mask::None))
    }
}
