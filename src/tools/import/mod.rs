//! Makes the tools of an MCP server or an OpenAPI document fit for a model, with legal names and schemas that compile.

pub mod names;
pub mod schema;
