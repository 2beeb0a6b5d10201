//! The tools that read the web: `fetch_url` and `web_search`.

mod fetch;
mod filter;
mod search;

pub use self::{fetch::FetchUrl, search::WebSearch};
