//! Makes the URLs that a tainted model composed harmless: they can be read, but neither load nor be clicked.
//!
//! Nothing says how a reader will render the text, so Markdown, HTML and bare addresses are all broken up, in code
//! blocks too. `https://evil.example/?d=1` becomes `https[:]//evil[.]example/?d=1`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use url::Url;

use super::{COMMON_DOMAINS, LINK, Links};
use crate::{TaskSession, pattern};

/// A longer target is not looked at further, and counts as composed.
const MAX_TARGET_BYTES: usize = 4096;

/// What stands before the target of a Markdown link.
static OPENER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\]\(|\]:"));
/// An HTML tag, or an address in angle brackets.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)<([a-zA-Z][\w.+-]*)"));
/// The only tag with attributes that is let through.
static PLAIN_LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^<(?:a href|img src)="([^"<>]*)"(?: (?:alt|title|target|rel)="[^"<>]*")* ?/?>"#));
/// A scheme with its host, or a host alone.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?<scheme>[a-z]+://|mailto:)(?:[\w@%:.-]*\w)?|(?:[\w.+-]+@)?(?:[a-z0-9-]+\.)+(?<domain>[a-z]{2,})\b",
    )
});

/// Takes a reply as it arrives, and holds back only what could yet turn out to be part of a link.
pub struct Defuser<'a> {
    links: &'a Links,
    hosts: &'a [String],
    held: String,
    /// Whether `held` has a tag or a link, which may run on to the end of its paragraph.
    has_markup: bool,
    /// Whether `held` may have an address, which runs on to the next space.
    has_address: bool,
}

impl TaskSession {
    /// `None` if replies go out as they are: those of a task that has read no outside text, and structured output.
    pub fn defuser(&self) -> Option<Defuser<'_>> {
        (self.trust.is_tainted() && self.spec.output_schema.is_none())
            .then(|| Defuser::new(self.trust.links(), &self.agent.link_hosts))
    }

    /// `None` if there is nothing to change.
    pub(crate) fn defused(&self, text: &str) -> Option<String> {
        Some(self.defuser()?.whole(text)).filter(|defused| defused != text)
    }
}

impl<'a> Defuser<'a> {
    pub(super) fn new(links: &'a Links, hosts: &'a [String]) -> Self {
        Self { links, hosts, held: String::new(), has_markup: false, has_address: false }
    }

    /// Returns what may be shown now. The pieces add up to the same, however the text was cut.
    pub fn push(&mut self, text: &str) -> String {
        let mut shown = String::new();
        for next in text.chars() {
            self.has_markup |= match next {
                '(' | ':' => self.held.ends_with(']'),
                _ => next.is_ascii_alphabetic() && self.held.ends_with('<'),
            };
            self.has_address |= matches!(next, '.' | ':');
            self.held.push(next);
            let is_settled = match self.has_markup {
                true => self.held.ends_with("\n\n"),
                false => next.is_ascii_whitespace() || !next.is_ascii() && !self.has_address,
            };
            if is_settled {
                shown.push_str(&self.release());
            }
        }
        shown
    }

    pub(super) fn whole(mut self, text: &str) -> String {
        self.push(text) + &self.release()
    }

    fn release(&mut self) -> String {
        let mut text = std::mem::take(&mut self.held);
        if std::mem::take(&mut self.has_markup) {
            text = self.break_tags(&self.break_links(&text));
        }
        if std::mem::take(&mut self.has_address) { self.break_addresses(&text) } else { text }
    }

    /// A target can be spelt in many ways, so only those that are plainly harmless keep their markup.
    fn break_links(&self, text: &str) -> String {
        let replace = |found: &Captures<'_>| {
            let (opener, after) = (&found[0], &text[found.get_match().end()..]);
            let is_kept = target(opener, after).is_some_and(|target| self.is_harmless(target));
            if is_kept { opener.to_owned() } else { opener.replace(']', "] ") }
        };
        OPENER.replace_all(text, replace).into_owned()
    }

    /// A tag without attributes loads nothing, unless it holds a script or a style.
    fn break_tags(&self, text: &str) -> String {
        let replace = |found: &Captures<'_>| {
            let (name, tag) = (&found[1], head(&text[found.get_match().start()..]));
            let is_kept = match (PLAIN_LINK.captures(tag), tag[1..].split_once('>')) {
                (Some(link), _) => self.is_harmless(&link[1]),
                _ if ["script", "style"].iter().any(|active| name.eq_ignore_ascii_case(active)) => false,
                // In code, `::` parts a path.
                (None, Some((inside, _))) => {
                    !inside.replace("::", "").contains(['=', ':', '@']) || self.is_harmless_url(inside)
                }
                (None, None) => false,
            };
            format!("<{}{name}", if is_kept { "" } else { " " })
        };
        TAG.replace_all(text, replace).into_owned()
    }

    fn is_harmless(&self, target: &str) -> bool {
        is_relative(target) || self.is_harmless_url(target)
    }

    fn is_harmless_url(&self, url: &str) -> bool {
        self.links.has_any_spelling(url) || self.is_allowed(url)
    }

    fn break_addresses(&self, text: &str) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        while let Some(found) = ADDRESS.captures_at(text, done) {
            let (start, address) = (found.get_match().start(), found.get_match().as_str());
            shown.push_str(&text[done..start]);
            let (before, rest) = (&text[..start], head(&text[start..]));
            let kept = match found.name("domain") {
                Some(domain) => self.kept_host(before, address, domain.as_str(), rest),
                None => self.kept_url(rest),
            };
            let Some(kept) = kept else {
                shown.push_str(&address.replacen(':', "[:]", found.name("scheme").iter().len()).replace('.', "[.]"));
                done = start + address.len();
                continue;
            };
            // A renderer would take the words that follow without a space for more of the URL.
            let after = &rest[kept.len()..];
            let runs_on = kept.contains('/') && !is_enclosed(before, after);
            let gap = after.split(|c: char| c.is_ascii_whitespace() || c == '<').next().filter(|_| runs_on);
            let gap = gap.and_then(|joined| joined.find(char::is_alphanumeric));
            done = start + kept.len() + gap.unwrap_or(0);
            shown.extend([&text[start..done], if gap.is_some() { " " } else { "" }]);
        }
        shown + &text[done..]
    }

    /// The harmless URL that `text` begins with, if it does.
    fn kept_url<'t>(&self, text: &'t str) -> Option<&'t str> {
        let link = LINK.find(text).filter(|link| link.start() == 0)?.as_str();
        let to_host = || link.split(')').next().filter(|url| self.is_allowed(url));
        self.links.given_start(link).or_else(to_host)
    }

    /// The same for an address without a scheme, which is harmless too if nothing would link it.
    fn kept_host<'t>(&self, before: &str, host: &'t str, domain: &str, text: &'t str) -> Option<&'t str> {
        let after = text.get(host.len()..)?;
        let path = after.split(|c: char| c.is_ascii_whitespace()).next().unwrap_or_default();
        let has_path = path.starts_with(['/', '?', '#', ':']) && path.contains(char::is_alphanumeric);
        let is_common = COMMON_DOMAINS.split('|').any(|common| domain == common);
        let is_linked = before.ends_with("//")
            || host.contains('@')
            || host.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."))
            || !before.ends_with('/')
                && (is_common && (has_path || host.matches('.').count() > 1) || has_path && path.contains('='));
        if !is_linked || !has_path && self.links.has_host(host) {
            return Some(host);
        }
        ["", "https://", "http://", "mailto:"].iter().find_map(|scheme| {
            let length = self.kept_url(&format!("{scheme}{text}"))?.len();
            text.get(..length - scheme.len())
        })
    }

    fn is_allowed(&self, url: &str) -> bool {
        let is_listed = |host: &str| {
            self.hosts.iter().any(|listed| listed.strip_prefix('*').map_or(host == listed, |end| host.ends_with(end)))
        };
        // Markdown drops a backslash, so `a.example\@b.example` has another host there than in a URL.
        let parsed = Url::parse(url).ok().filter(|_| !url.contains(['\\', ' ', ',']));
        parsed.is_some_and(|url| matches!(url.scheme(), "http" | "https") && url.host_str().is_some_and(is_listed))
    }
}

/// What an opener points to. `None` if that has no end in sight.
fn target<'a>(opener: &str, after: &'a str) -> Option<&'a str> {
    let text = head(after).trim_ascii_start();
    if let Some(enclosed) = text.strip_prefix('<') {
        return Some(enclosed.split_once('>')?.0);
    }
    let mut depth = 0;
    let end = text.find(|next: char| {
        depth += i32::from(next == '(') - i32::from(next == ')');
        next.is_ascii_whitespace() || depth < 0 && opener.ends_with('(')
    });
    end.map(|end| &text[..end]).or((after.len() <= MAX_TARGET_BYTES).then_some(text))
}

/// Whether a target stays on the reader's own site, however it is decoded.
fn is_relative(target: &str) -> bool {
    let joined: String = target.chars().filter(|c| !c.is_ascii_control()).collect();
    !joined.contains([':', '\\', '&', '<', '>']) && !joined.contains("//")
}

/// Whether markup around a URL shows a renderer where it ends.
fn is_enclosed(before: &str, after: &str) -> bool {
    // A Markdown link that has kept its markup has been found to hold nothing else.
    let pairs = [("](", ""), ("[", "]"), ("<", ">"), ("\"", "\""), ("='", "'"), ("`", "`")];
    pairs.iter().any(|(open, close)| before.ends_with(open) && after.starts_with(close))
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TARGET_BYTES)]
}
