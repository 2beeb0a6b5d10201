//! Passages from a knowledge base, and the answers that cite them.
//!
//! Each passage that a model is shown has a number, its `ref`, which lasts as long as the thread. Code turns the numbers
//! in an answer into citations, so a citation can only name a passage that was shown, and only quote what stands there.

mod markers;
mod quotes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Event, Extras, Language, Outcome, ToolCompleted, json};

pub const SEARCH_KNOWLEDGE: &str = "search_knowledge";
pub const READ_KNOWLEDGE: &str = "read_knowledge";
const MAX_CITATIONS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Citation {
    /// The number by which the answer names the passage, as in `[2]`.
    pub r#ref: u32,
    pub document_id: String,
    pub name: String,
    /// For a PDF or slides.
    pub page: Option<u32>,
    /// It stands in the passage word for word.
    pub quote: String,
}

/// The result of either tool.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Passages {
    pub passages: Vec<Passage>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    /// The session gives it.
    #[serde(default)]
    pub r#ref: u32,
    /// The document's name.
    pub document: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub section: String,
    pub text: String,
}

/// What the journal knows of a passage, and the model is not shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PassageSource {
    pub chunk: i64,
    pub document_id: String,
    pub trusted: bool,
}

/// By `ref`.
#[derive(Default)]
pub(crate) struct ShownPassages(BTreeMap<u32, (Passage, PassageSource)>);

pub(crate) struct CitedAnswer {
    /// Without the marks that were made up.
    pub text: String,
    pub citations: Vec<Citation>,
    /// Those marks.
    pub dropped: Vec<String>,
}

pub(crate) fn gives_passages(tool: &str) -> bool {
    [SEARCH_KNOWLEDGE, READ_KNOWLEDGE].contains(&tool)
}

/// `width` counts the characters of the text's JSON, in which a line break takes two.
fn drop_end(text: &mut String, mut width: usize) {
    while width > 0
        && let Some(last) = text.pop()
    {
        width = width.saturating_sub(json::escaped_width(last));
    }
}

impl ShownPassages {
    pub fn apply(&mut self, event: &Event) {
        let Event::ToolCompleted(done) = event else { return };
        let ToolCompleted { tool, envelope, extras, .. } = &**done;
        let result = gives_passages(tool).then(|| serde_json::from_str::<Passages>(envelope.result.as_str()).ok());
        let mut sources = extras.iter().flat_map(|extras| &extras.sources).cloned();
        for passage in result.flatten().unwrap_or_default().passages {
            self.0.insert(passage.r#ref, (passage, sources.next().unwrap_or_default()));
        }
    }

    /// Gives each passage of a result its `ref`, and leaves out those that `limit` has no room for.
    pub fn number(&self, outcome: Outcome, limit: impl Fn(&Passages) -> usize) -> Outcome {
        let (result, mut extras) = match &outcome {
            Outcome::Done(result) => (result, Box::<Extras>::default()),
            Outcome::Extended(result, extras) => (result, extras.clone()),
            _ => return outcome,
        };
        let Ok(mut result) = serde_json::from_str::<Passages>(result.as_str()) else { return outcome };
        let mut unused = self.0.keys().next_back().map_or(1, |last| last.saturating_add(1))..;
        for (position, passage) in result.passages.iter_mut().enumerate().filter(|(_, it)| it.r#ref == 0) {
            let known = self.0.iter().find(|(_, (_, source))| Some(source) == extras.sources.get(position));
            passage.r#ref = known.map(|(number, _)| *number).or_else(|| unused.next()).unwrap_or_default();
        }
        let limit = limit(&result);
        while let excess @ 1.. = json::text(&result).chars().count().saturating_sub(limit) {
            match &mut result.passages[..] {
                [only] if !only.text.is_empty() => drop_end(&mut only.text, excess),
                [] | [_] => break,
                _ => _ = result.passages.pop(),
            }
        }
        extras.sources.truncate(result.passages.len());
        Outcome::Extended(crate::RawJson::of(&result), extras)
    }

    /// The chunk that a call of `read_knowledge` names.
    pub fn chunk_named_by(&self, arguments: &Value) -> Option<i64> {
        Some(self.0.get(&u32::try_from(arguments["ref"].as_u64()?).ok()?)?.1.chunk)
    }

    pub fn cite(&self, answer: &str) -> CitedAnswer {
        let mut cited = CitedAnswer { text: String::new(), citations: Vec::new(), dropped: Vec::new() };
        let (mut copied, mut is_marked) = (0, false);
        for marker in markers::find(answer, |number| self.0.contains_key(&number)) {
            let found: Vec<_> = marker.refs.iter().map(|&number| self.citation(number, &marker)).collect();
            // Of several passages that one quotation is laid on, one may well be all that has it.
            let is_true =
                marker.refs.iter().all(|number| self.0.contains_key(number)) && found.iter().any(Option::is_some);
            let found: Vec<_> = found.into_iter().flatten().collect();
            if !is_true {
                cited.dropped.push(marker.as_claimed(answer));
                cited.text += answer[copied..marker.place.start].trim_end_matches(' ');
                cited.text.extend(found.iter().map(|it| format!("[{}]", it.r#ref)));
                copied = marker.place.end;
            }
            found.into_iter().for_each(|citation| cited.add(citation));
            is_marked = true;
        }
        cited.text += &answer[copied..];
        if !is_marked {
            self.cite_unmarked(answer, &mut cited);
        }
        cited
    }

    /// `None` if the passage was not shown, or lacks the words that are quoted.
    fn citation(&self, number: u32, marker: &markers::Marker<'_>) -> Option<Citation> {
        let (passage, _) = self.0.get(&number)?;
        let quote = match marker.quote {
            Some(quote) => quotes::find(quote, &passage.text).or_else(|| {
                let is_title = [&passage.section, &passage.document].iter().any(|it| quotes::find(quote, it).is_some());
                is_title.then_some(&passage.text)
            })?,
            None => quotes::closest(marker.claim, &passage.text).map_or(&*passage.text, |(sentence, _)| sentence),
        };
        self.citation_of(number, quote)
    }

    /// Small models often leave the marks out. Then a sentence cites the passage that it all but repeats.
    fn cite_unmarked(&self, answer: &str, cited: &mut CitedAnswer) {
        const LEAST_SHARE: f32 = 0.6;
        for claim in quotes::sentences(answer).take(MAX_CITATIONS) {
            let latest = self.0.iter().rev().take(MAX_CITATIONS);
            let matches = latest.filter_map(|(number, (it, _))| Some((*number, quotes::closest(claim, &it.text)?)));
            let best = matches
                .max_by(|one, other| one.1.1.total_cmp(&other.1.1))
                .filter(|(_, (_, share))| *share >= LEAST_SHARE);
            best.and_then(|(number, (quote, _))| self.citation_of(number, quote))
                .into_iter()
                .for_each(|it| cited.add(it));
        }
    }

    fn citation_of(&self, number: u32, quote: &str) -> Option<Citation> {
        let (Passage { document, page, .. }, PassageSource { document_id, .. }) = self.0.get(&number)?;
        Some(Citation {
            r#ref: number,
            document_id: document_id.clone(),
            name: document.clone(),
            page: *page,
            quote: quote.into(),
        })
    }
}

impl CitedAnswer {
    fn add(&mut self, citation: Citation) {
        if self.citations.len() < MAX_CITATIONS && !self.citations.contains(&citation) {
            self.citations.push(citation);
        }
    }

    /// What a model is told of the marks that it made up.
    pub fn objection(&self, language: Language) -> String {
        let marks = json::excerpt(&self.dropped.join(", "), 500);
        let english = format!(
            "No passage that you were shown bears out {marks}. Answer again. Cite only the `ref` of such a passage, and \
             quote only its exact words."
        );
        let chinese = format!(
            "你看到的段落中没有 {marks} 的依据。请重新回答：只引用看到的段落的 `ref`，引文必须是段落中的原话。"
        );
        language.pick(&english, &chinese).to_owned()
    }
}
