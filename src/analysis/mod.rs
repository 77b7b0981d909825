//! Questions answered from the model. Every function here is pure.

pub mod check;
pub mod compare;

mod links;
mod nccl;
pub mod plan;
mod route;
mod runtime;
pub mod target;

pub use route::Route;
