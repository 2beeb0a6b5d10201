//! Which rows of a grid are its header, its data and its totals.

pub mod header;
pub mod layout;
pub mod merged;
pub mod totals;
