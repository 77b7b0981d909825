//! Questions answered from the model. Every function here is pure.

pub mod check;
pub mod compare;
mod fabric;
mod nccl;
pub mod plan;
mod route;
mod runtime;
pub mod target;
mod wires;

pub use route::Route;
pub use wires::{FabricLink, Peer};
