//! Questions answered from the model. Every function here is pure.

pub mod check;
pub mod compare;
pub mod doctor;

mod bandwidth;
mod endpoint;
mod hca;
mod indices;
mod links;
mod mask;
pub mod nccl;
mod nccl_2_4;
pub(crate) mod part;
pub mod plan;
mod route;
mod runtime;
pub mod target;

pub use bandwidth::Bandwidth;
pub use endpoint::Endpoint;
pub use indices::{NoDevice, RuntimeDevice, RuntimeOrder};
pub use route::Route;
pub use runtime::UnknownOrder;
