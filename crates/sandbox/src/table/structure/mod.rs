//! Which rows of a grid are its header, its data and its totals.

mod header;
pub mod layout;
pub mod merged;
mod totals;
