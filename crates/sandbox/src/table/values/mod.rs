//! What the cells of a column mean.

mod codes;
pub mod column;
pub mod date;
pub mod number;
