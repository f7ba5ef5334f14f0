//! Where tasks come from, and how a file of them is checked.

pub(super) mod adding;
pub mod check;
pub mod draft;
pub mod export;
pub mod import;
pub mod mine;
pub mod recipe;
pub mod review;
mod rewording;
pub(super) mod search;
mod trials;
