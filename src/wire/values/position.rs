//! Positions and pods, as documents print them.

use serde::{Serialize, Serializer};

use crate::model::{Pod, PodKind, Position, Text};

printed! {
    /// The GPUs, of this machine and of others, that one GPU can reach over its fabric.
    Pod {
        kind: PodKind,
        /// The UUID of NVLink's cluster, or of UALink's physical pod.
        id: Text,
        /// NVLink's clique, or UALink's virtual pod.
        partition: Option<u32>,
    }
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
