//! What the cells of a column mean.

pub mod codes;
pub mod column;
pub mod date;
pub mod number;
