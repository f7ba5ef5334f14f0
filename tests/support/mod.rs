//! What the tests and the benchmark share: a scratch repository, a loopback server and a simulated world.

pub mod agent_api;
mod bindery;
mod errands;
mod server;
mod sorting;
mod test_repo;
mod world;

pub use bindery::*;
#[cfg_attr(windows, allow(unused_imports))]
pub use errands::*;
pub use server::*;
pub use sorting::*;
pub use test_repo::*;
pub use world::*;
