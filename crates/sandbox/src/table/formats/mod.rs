//! From a file to a grid of cells.

pub mod delimited;
pub mod markup;
pub mod workbook;
