//! A dump holds records, and only the join makes a [`Topology`] of those.

use serde::{Deserialize, Deserializer};

use crate::evidence::Evidence;
use crate::model::Topology;
use crate::{join, wire};

impl<'de> Deserialize<'de> for Topology {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let evidence = Evidence { dump: Some(wire::dump::records(input)?), ..Evidence::default() };
        join::topology(&evidence).map_err(serde::de::Error::custom)
    }
}
