//! The document of `plan`.

use std::collections::BTreeMap;

use super::documents;
use crate::analysis::plan::{Plan, Rank};
use crate::model::Error;

documents! {
    /// `gputopo plan`.
    pub struct Placement {
        /// Every rank, or the one that was asked for.
        pub ranks: Vec<RankEntry>,
        /// The variables that the whole job shares; only with `--env` and no `--rank`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<BTreeMap<String, String>>,
    }

    /// One rank of a [`Placement`].
    pub struct RankEntry {
        /// Its number on this node, from 0.
        pub rank: usize,
        /// What it is given.
        #[serde(flatten)]
        pub resources: Rank,
        /// Its variables; only with `--env`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<BTreeMap<String, String>>,
    }
}

/// Which ranks a [`Placement`] shows, and so whose variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ranks {
    /// Every rank, and the variables that they share.
    All,
    /// The rank with this number, and its own variables.
    One(usize),
    /// The only rank of a job of one, whose variables are the job's too.
    Only,
}

impl Placement {
    /// The `ranks` of `plan`, with their variables if `with_env`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is no such rank, and as for
    /// [`Plan::env`] and [`Rank::env`].
    pub fn of(plan: &Plan, ranks: Ranks, with_env: bool) -> Result<Self, Error> {
        let mut placement = Self { ranks: Vec::new(), env: None };
        match ranks {
            Ranks::All => {
                for number in 0..plan.ranks.len() {
                    placement.ranks.push(rank_entry(plan, number, false)?);
                }
                if with_env {
                    placement.env = Some(owned(plan.env()?));
                }
            }
            Ranks::One(number) => placement.ranks.push(rank_entry(plan, number, with_env)?),
            Ranks::Only if plan.ranks.len() > 1 => {
                return Err(Error::invalid(format!("the plan has {} ranks", plan.ranks.len())));
            }
            Ranks::Only => {
                let entry = rank_entry(plan, 0, with_env)?;
                placement.env.clone_from(&entry.env);
                placement.ranks.push(entry);
            }
        }
        Ok(placement)
    }
}

fn rank_entry(plan: &Plan, rank: usize, with_env: bool) -> Result<RankEntry, Error> {
    let Some(resources) = plan.ranks.get(rank) else {
        return Err(Error::invalid(format!(
            "there is no such rank: the plan has ranks 0 to {}",
            plan.ranks.len().saturating_sub(1)
        )));
    };
    let env = if with_env { Some(owned(resources.env()?)) } else { None };
    Ok(RankEntry { rank, resources: resources.clone(), env })
}

fn owned<'a>(env: impl Iterator<Item = (&'a str, &'a str)>) -> BTreeMap<String, String> {
    env.map(|(name, value)| (name.into(), value.into())).collect()
}
