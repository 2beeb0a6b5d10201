//! The URLs that a task was given, which it may fetch and link to even once it is tainted.
//!
//! A URL leaks data only if the model had a hand in writing it. So one counts only if it came from the
//! user or from outside, and not if the model could have put it there itself.

mod defuse;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use crate::{AgentSpec, Call, Envelope, Message, ResultOrigin, TaskSpec, pattern};

pub(crate) const FETCH_URL: &str = "fetch_url";
const MAX_LINKS: usize = 20_000;

/// Chat programs link these without a scheme. Other endings are more often those of files, or parts of code.
const COMMON_DOMAINS: &str = "com|net|org|io|cn|edu|gov";

/// A URL of any scheme, or an address that is written without one.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r#"(?:\[\]|[^\s"<>`\]，。；！？、（）【】“”])"#;
    let start =
        format!(r"(?i-u:[a-z]+://|mailto:|tel:|[\w.+-]+@[a-z0-9-]+\.|www\.|(?:[a-z0-9-]+\.)+(?:{COMMON_DOMAINS})\b)");
    pattern(&format!("{start}{rest}*"))
});

/// Every link has one of these, and they are found many times sooner.
static SIGN_OF_LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i-u)://|mailto:|tel:|@|www\.|\.(?:{COMMON_DOMAINS})")));

#[derive(Default)]
pub(crate) struct Links {
    given: BTreeSet<String>,
    /// Written by the model before anyone else, so that a tool which echoes them vouches for nothing.
    invented: BTreeSet<String>,
    has_composed: bool,
}

impl Links {
    pub fn learn_from_spec(&mut self, spec: &TaskSpec, agent: &AgentSpec) {
        self.learn_from_user(&agent.system_prompt);
        self.learn_from_user(&spec.instructions);
        for message in &spec.history {
            if let Message::User(input) = message {
                self.learn_from_user(&input.text());
            }
        }
        self.given.extend(spec.links.iter().cloned());
        // A child's input is its parent's writing, and that may have been misled.
        if spec.parent_call.is_none() || !spec.untrusted {
            self.learn_from_user(&spec.input.text());
        }
    }

    pub fn learn_from_user(&mut self, text: &str) {
        self.given.extend(links(text));
    }

    pub fn learn_from_call(&mut self, call: &Call, agent: &AgentSpec) {
        self.has_composed |= origin(agent, &call.name) == ResultOrigin::Model;
        // A tool may say back in clear what it was sent encoded.
        let written = links_in(&call.arguments, &|text| links(text).chain(links(&decoded(text))).collect());
        let new: Vec<_> = written.into_iter().filter(|link| !self.has(link)).collect();
        self.invented.extend(new);
    }

    pub fn learn_from_result(&mut self, Envelope { source, result, .. }: &Envelope, agent: &AgentSpec) {
        let is_composed = match origin(agent, source) {
            ResultOrigin::Outside => false,
            ResultOrigin::Model => true,
            ResultOrigin::Task => self.has_composed,
        };
        // Most results hold no link, and need not be parsed.
        if !is_composed
            && self.given.len() < MAX_LINKS
            && SIGN_OF_LINK.is_match(result.as_str())
            && LINK.is_match(result.as_str())
        {
            let is_echo = |link: &String| self.invented.iter().any(|invented| is_whole(invented, link));
            let new: Vec<_> = links_in(&result.parse(), &|text| links(text).collect())
                .into_iter()
                .filter(|link| !is_echo(link))
                .collect();
            self.given.extend(new);
        }
    }

    /// The given URLs that stand in a text.
    pub fn given_in(&self, text: &str) -> Vec<String> {
        LINK.find_iter(text).filter_map(|found| self.given_start(found.as_str())).map(str::to_owned).collect()
    }

    /// The given URL that `link` begins with, if the rest is only what a sentence puts after one.
    fn given_start<'a>(&self, link: &'a str) -> Option<&'a str> {
        let before = |is_end: fn(char) -> bool| link.split(is_end).next().unwrap_or(link);
        let cuts = [link, before(|c| !c.is_ascii()), before(|c| matches!(c, ')' | '\'' | '\\' | '|'))];
        let trimmed = |cut: &'a str| cut.trim_end_matches(['.', ',', ';', ':', '!', '?', '*', ')', '\'', '_', '~']);
        cuts.into_iter().flat_map(|cut| [cut, trimmed(cut)]).find(|url| self.has_any_spelling(url))
    }

    /// The ways of writing a URL that change nothing of what its server is sent.
    fn has_any_spelling(&self, url: &str) -> bool {
        [url, &format!("{url}/"), &url.replace('&', "&amp;"), &decoded(url)].iter().any(|url| self.has(url))
    }

    fn has_host(&self, host: &str) -> bool {
        let is_start = |root: String| self.given.range(root.clone()..).next().is_some_and(|it| it.starts_with(&root));
        ["https", "http"].iter().any(|scheme| is_start(format!("{scheme}://{host}/")))
    }

    pub fn has(&self, url: &str) -> bool {
        self.given.range(url.to_owned()..).take_while(|link| link.starts_with(url)).any(|link| is_whole(url, link))
    }
}

/// An earlier task of the thread may have had a tool that this agent lacks, so the worst is assumed of one.
fn origin(agent: &AgentSpec, tool: &str) -> ResultOrigin {
    agent.tool(tool).map_or(ResultOrigin::Model, |tool| tool.result_origin)
}

/// Whether `link`, as found in a text, is `url` and then only what a sentence puts after one.
fn is_whole(url: &str, link: &str) -> bool {
    link.strip_prefix(url).is_some_and(|rest| {
        let rest = rest.trim_start_matches(['.', ',', ';', ':', '!', '?', '*']);
        rest.chars().next().is_none_or(|next| matches!(next, ')' | '\'' | '|') || !next.is_ascii())
    })
}

/// A cell of a table can hold one that no space ends.
fn links(text: &str) -> impl Iterator<Item = String> {
    let found = LINK.find_iter(text).map(|found| found.as_str());
    found
        .flat_map(|link| {
            [link].into_iter().chain(link.split('|').skip(1).filter_map(|cell| Some(LINK.find(cell)?.as_str())))
        })
        .map(str::to_owned)
}

fn links_in(value: &Value, find: &impl Fn(&str) -> Vec<String>) -> Vec<String> {
    match value {
        Value::String(text) => find(text),
        Value::Array(items) => items.iter().flat_map(|item| links_in(item, find)).collect(),
        Value::Object(fields) => fields.values().flat_map(|field| links_in(field, find)).collect(),
        _ => Vec::new(),
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
