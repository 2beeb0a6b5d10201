//! Tells an HTML page from data and an error page from an article, in time linear in its length.

pub mod markdown;
mod simplify;
mod spans;

use std::sync::LazyLock;

use dalsegno_core::pattern;
use regex::Regex;

pub use self::{
    simplify::MAX_URL_BYTES,
    spans::{Area, CellSpans},
};

/// Above this, a page is about an error and not one itself.
const MAX_ERROR_PAGE_CHARS: usize = 1000;
const NOT_MARKUP_INSIDE: [&str; 6] = ["script", "style", "title", "noscript", "textarea", "iframe"];
const WITHIN_A_LINE: [&str; 9] = ["a", "b", "code", "em", "font", "i", "mark", "span", "strong"];

/// Every branch may end at the end of the text, so that none is scanned twice.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let whole = NOT_MARKUP_INSIDE.map(|name| format!(r"<{name}(?:[ \t\r\n][^>]*)?(?:>.*?(?:</{name}[^>]*>?|$)|$)"));
    let tag = r#"</?[a-zA-Z](?:=[ \t\r\n]*(?:"[^"]*"?|'[^']*'?)|[^>])*>?"#;
    pattern(&format!("(?is)<!--.*?(?:-->|$)|<[!?][^>]*>?|{}|{tag}", whole.join("|")))
});

static DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:[\s\u{FEFF}]|<\?xml[^>]*>|<!--(?:[^-]|-[^-])*-{2,}>)*<(?:!doctype\s+html|html|head|body)[\s>]")
});

static ERROR_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let status = r"(?:http )?(?:error )?(?:40[0-5]|410|429|50[0-4])(?: ?(?:error|错误))?";
    let words = "(?:page |file )?not found|access denied|forbidden|unauthorized|bad request|too many requests|\
                 (?:internal )?server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out|\
                 just a moment|attention required|error|(?:页面|网页)(?:不存在|未找到|找不到)了?|找不到(?:页面|网页)|\
                 访问被拒绝|拒绝访问|禁止访问|服务器错误|出错了|请稍候|安全验证";
    // The site's name may stand on either side, behind a separator.
    pattern(&format!(r"(?i)(?:^|[|·–—_]|- )\s*(?:{status}(?:[ :-]*(?:{words}))?|{words})[ .…!！。]*(?:$|[|·–—_]| -)"))
});

static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[^\s=>/]+(?:\s*=\s*(?:"[^"]*"?|'[^']*'?|[^\s>]*))?"#));

pub enum HtmlToken<'a> {
    /// Still escaped.
    Text(&'a str),
    /// The name in lower case, and all that follows it.
    Start(String, &'a str),
    End(String),
}

/// A comment yields nothing. A script, a title and their like are one `Start`, with their content.
pub fn tokens(html: &str) -> impl Iterator<Item = HtmlToken<'_>> {
    let mut position = 0;
    let spans = MARKUP.find_iter(html).map(|found| found.range()).chain(std::iter::once(html.len()..html.len()));
    spans.flat_map(move |span| {
        let text = &html[std::mem::replace(&mut position, span.end)..span.start];
        (!text.is_empty()).then_some(HtmlToken::Text(text)).into_iter().chain(tag(&html[span]))
    })
}

fn tag(markup: &str) -> Option<HtmlToken<'_>> {
    let inside = markup.strip_prefix('<').filter(|inside| !inside.starts_with(['!', '?']))?;
    let named = inside.trim_start_matches('/');
    let (name, rest) = named.split_at(named.find([' ', '\t', '\r', '\n', '/', '>']).unwrap_or(named.len()));
    let name = name.to_ascii_lowercase();
    Some(if inside.starts_with('/') { HtmlToken::End(name) } else { HtmlToken::Start(name, rest) })
}

pub fn attribute<'a>(attributes: &'a str, wanted: &str) -> Option<&'a str> {
    let mut pairs = ATTRIBUTE.find_iter(attributes).filter_map(|pair| pair.as_str().split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// The charset that a `meta` tag names, in either of its forms.
pub fn charset(html: &str) -> Option<&str> {
    tokens(html).find_map(|token| match token {
        HtmlToken::Start(name, rest) if name == "meta" => attribute(rest, "charset")
            .map(|name| name.trim_end_matches('/'))
            .or_else(|| charset_of(attribute(rest, "content")?)),
        _ => None,
    })
}

/// The charset in a `Content-Type`.
pub fn charset_of(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, name) = parameters.find(|(key, _)| key.trim().eq_ignore_ascii_case("charset"))?;
    Some(name.trim_matches([' ', '"']))
}

/// A whole page: not a fragment, other XML, or JSON that holds HTML.
pub fn is_document(text: &str) -> bool {
    let Some(opening) = DOCUMENT.find(text) else { return false };
    // Other XML may have a root named `head` or `body` too.
    opening.as_str().to_ascii_lowercase().contains("html") || title(text).is_some()
}

pub fn is_error_page(title: &str, text: &str) -> bool {
    text.chars().count() <= MAX_ERROR_PAGE_CHARS && ERROR_TITLE.is_match(title)
}

pub fn title(html: &str) -> Option<String> {
    let title = tokens(html).find_map(|token| match token {
        HtmlToken::Start(name, rest) if name == "title" => Some(rest),
        _ => None,
    });
    let (_, content) = title?.split_once('>')?;
    Some(one_line(content.rsplit_once("</").map_or(content, |(content, _)| content))).filter(|title| !title.is_empty())
}

/// The title and the visible text, on one line.
pub fn summary(html: &str) -> String {
    let pieces = tokens(html).map(|token| match token {
        HtmlToken::Text(text) => text,
        HtmlToken::Start(name, _) | HtmlToken::End(name) if WITHIN_A_LINE.contains(&name.as_str()) => "",
        _ => " ",
    });
    let text = one_line(&pieces.collect::<String>());
    match title(html) {
        Some(title) if text.is_empty() => title,
        Some(title) if !text.starts_with(&title) => format!("{title}: {text}"),
        _ => text,
    }
}

pub fn one_line(escaped: &str) -> String {
    unescape(escaped).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Has the HTML parser read the text as an attribute, where only character references have a meaning.
pub fn unescape(text: &str) -> String {
    static PARSER: LazyLock<htmd::HtmlToMarkdown> = LazyLock::new(htmd::HtmlToMarkdown::new);
    let parse = || {
        let tree = PARSER.html_to_tree(&format!("<p id=\"{}\">", text.replace('"', "&quot;")));
        Some(tree.ok()?.root().find(|node| node.tag_name() == Some("p"))?.attr("id")?.to_string())
    };
    text.contains('&').then(parse).flatten().unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_page_is_a_document() {
        for page in ["<!DOCTYPE html>x", "\u{FEFF}\n<HTML lang=en>", "<?xml v?><!-- a-b --><html>", "<head><title>a"] {
            assert!(is_document(page), "{page}");
        }
        for data in ["", "<p>Hi</p>", r#"{"a":"<html>"}"#, "<?xml v?><feed/>", "<body>1</body>", "Use <html> first"] {
            assert!(!is_document(data), "{data}");
        }
    }

    #[test]
    fn an_error_page_has_a_plain_title_and_little_text() {
        for title in
            ["404 Not Found", "Access Denied", "Just a moment...", "页面不存在_某网", "Shop | Error 503", "404"]
        {
            assert!(is_error_page(title, "Sorry."), "{title}");
            assert!(!is_error_page(title, &"word ".repeat(300)), "{title}");
        }
        for title in ["How to fix 404 Not Found", "Peugeot 404", "Forbidden City", "500 recipes", "Error handling"] {
            assert!(!is_error_page(title, "Short."), "{title}");
        }
    }

    #[test]
    fn a_summary_holds_only_what_a_reader_sees() {
        let page = "<html><title>A &amp; B</title><script>a<b</script><!-- <p>no --><p x='>'>1 < <b>2</b>!<p>&#x4E2D;";
        assert_eq!(summary(page), "A & B: 1 < 2! 中");
    }
}
