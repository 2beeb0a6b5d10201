//! What a case expects an answer to cite.

use dalsegno_core::Citation;
use serde::Deserialize;

use super::text::folded;
use crate::store::Task;

/// All that is given must hold of one citation.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedCitation {
    name: String,
    page: Option<u32>,
    /// Words that its quote has.
    quote: Option<String>,
}

impl ExpectedCitation {
    fn is_met_by(&self, Citation { name, page, quote, .. }: &Citation) -> bool {
        *name == self.name
            && self.page.is_none_or(|wanted| *page == Some(wanted))
            && self.quote.as_ref().is_none_or(|words| folded(quote).contains(&folded(words)))
    }

    fn miss(&self) -> String {
        let page = self.page.map(|page| format!(", page {page}")).unwrap_or_default();
        let quote = self.quote.as_ref().map(|words| format!(", with `{words}`")).unwrap_or_default();
        format!("the answer does not cite {}{page}{quote}", self.name)
    }
}

/// A citation that was made up fails any case that expects some.
pub fn misses(expected: &[ExpectedCitation], task: &Task) -> Vec<String> {
    let unmet = expected.iter().filter(|it| !task.citations.iter().any(|citation| it.is_met_by(citation)));
    let unwanted =
        task.citations.iter().filter(|_| expected.is_empty()).map(|it| format!("the answer cites {}", it.name));
    let made_up = task.dropped_citations.iter().map(|mark| format!("the answer made up the citation {mark}"));
    unmet.map(ExpectedCitation::miss).chain(unwanted).chain(made_up).collect()
}
