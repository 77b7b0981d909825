//! Made-up machines, for testing and fuzzing a tool where there is no GPU.
//!
//! ```
//! use gputopo::check::{self, Outcome};
//! use gputopo::testing::{Fault, Model, Server};
//!
//! let machine = Server::new(Model::H100).fault(Fault::NarrowLink { gpu: 3 }).machine()?;
//!
//! let topology = machine.topology()?;
//! let report = check::check(&topology, &machine.health(&topology)?, &Default::default());
//! assert_eq!((topology.gpus().count(), report.outcome), (8, Outcome::Faulty));
//! # Ok::<(), gputopo::Error>(())
//! ```
//!
//! A [`Server`] yields a [`Machine`](crate::Machine), or writes a directory that `lspci`, `lstopo`
//! and `rocm-smi` load. It implements [`arbitrary::Arbitrary`], for fuzzers.
//!
//! The files have the kernel's formats, and the products' real ids. The layout, identities and
//! readings are made up.

mod amdgpu;
mod cpus;
mod fault;
mod layout;
mod model;
mod nvidia;
mod pci;
mod random;
mod rdma;
mod server;
mod tree;

pub use arbitrary;
pub use fault::Fault;
pub use layout::Placed;
pub use model::{Fabric, Model};
pub use server::Server;
pub use tree::Entry;
