//! Rewrites any HTML as a shallow document of the few tags that Markdown has.
//!
//! An HTML parser takes quadratic time over deep nesting, misnested formatting and long lists of attributes, and the
//! converter recurses. Neither can be interrupted, so they are given none of these. No text is lost by flattening.

use std::collections::BTreeMap;

use url::Url;

use crate::html::{self, Area, CellSpans, HtmlToken, attribute};

const MAX_DEPTH: usize = 20;
const MAX_BYTES: usize = 4 << 20;
/// A longer cell that spans rows is page layout, and is not repeated in each.
const MAX_LABEL_BYTES: usize = 200;
pub const MAX_URL_BYTES: usize = 8192;

const NOISE: [&str; 7] = ["nav", "footer", "aside", "dialog", "svg", "select", "template"];
const INLINE: [&str; 6] = ["a", "b", "code", "em", "i", "strong"];
const CONTAINERS: [&str; 11] = ["blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "ol", "pre", "table", "ul"];
/// Each ends the one before it, so they nest only through a container.
const ITEMS: [&str; 6] = ["br", "hr", "li", "td", "th", "tr"];
const PARAGRAPHS: [&str; 12] =
    ["address", "article", "caption", "dd", "div", "dt", "figcaption", "header", "main", "p", "section", "summary"];

/// The new document, and whether all of the page fitted into it.
pub fn simplify(page: &str, url: &Url) -> (String, bool) {
    let mut writer =
        Writer { html: String::new(), open: Vec::new(), tables: Vec::new(), articles: 0, base: url.clone() };
    for token in html::tokens(page) {
        if writer.html.len() > MAX_BYTES {
            return (writer.html, false);
        }
        match &token {
            HtmlToken::Start(name, _) if name == "article" => writer.articles += 1,
            HtmlToken::End(name) if name == "article" => writer.articles = writer.articles.saturating_sub(1),
            _ => {}
        }
        match token {
            HtmlToken::Text(text) => writer.text(text),
            HtmlToken::Start(name, attributes) => writer.start(name, attributes),
            HtmlToken::End(name) if PARAGRAPHS.contains(&name.as_str()) => writer.block("<p>"),
            HtmlToken::End(name) => writer.close(&name),
        }
    }
    (writer.html, true)
}

struct Writer {
    html: String,
    /// Inline elements are always the innermost, and `pre` holds only text.
    open: Vec<String>,
    /// One for each `table` among the open elements.
    tables: Vec<Table>,
    /// How many `article` elements are open. An `aside` or a `footer` in one is part of its text.
    articles: usize,
    base: Url,
}

/// Markdown has no spanning cells, so the places that one covers get cells of their own.
#[derive(Default)]
struct Table {
    spans: CellSpans,
    /// How many cells the current row has.
    written: usize,
    /// By column, the text of the latest cell there if that spans rows.
    labels: BTreeMap<usize, String>,
}

impl Table {
    /// The markup that must come before the next cell.
    fn cells_before(&mut self, attributes: &str) -> String {
        let Area { rows, columns } = self.spans.place(attributes);
        let label = |column| self.labels.get(&column).map_or("", |text| text.trim());
        let markup = (self.written..columns.start).flat_map(|column| ["<td>", label(column)]).collect();
        self.labels.extract_if(columns.clone(), |_, _| true).for_each(drop);
        self.labels.extend((rows.len() > 1).then(|| (columns.start, String::new())));
        self.written = columns.start + 1;
        markup
    }
}

impl Writer {
    fn text(&mut self, text: &str) {
        let text = text.replace('<', "&lt;");
        let label = self.tables.last_mut().and_then(|table| table.labels.get_mut(&table.written.checked_sub(1)?));
        if let Some(label) = label.filter(|label| label.len() + text.len() <= MAX_LABEL_BYTES) {
            label.push_str(&text);
        }
        self.html.push_str(&text);
    }

    fn start(&mut self, name: String, attributes: &str) {
        match name.as_str() {
            "br" if self.is_in("pre") => self.html.push('\n'),
            _ if self.is_in("pre") => {}
            "base" => self.base = self.link(attributes).unwrap_or_else(|| self.base.clone()),
            "img" => self.html.push_str(&attribute(attributes, "alt").unwrap_or_default().replace('<', "&lt;")),
            "a" => {
                self.close("a");
                if let Some(url) = self.link(attributes) {
                    self.open(name, &format!(" href=\"{}\"", url.as_str().replace('&', "&amp;").replace('"', "%22")));
                }
            }
            tag if INLINE.contains(&tag) && !self.is_in(tag) => self.open(name, ""),
            "aside" | "footer" if self.articles > 0 => self.block("<p>"),
            tag if PARAGRAPHS.contains(&tag) => self.block("<p>"),
            tag if ITEMS.contains(&tag) => {
                if tag != "br" {
                    self.close("a");
                }
                let before = match (tag, self.tables.last_mut()) {
                    ("td" | "th", Some(table)) => table.cells_before(attributes),
                    ("tr", Some(table)) => {
                        table.spans.start_row();
                        table.written = 0;
                        String::new()
                    }
                    _ => String::new(),
                };
                self.block(&format!("{before}<{tag}>"));
            }
            tag if CONTAINERS.contains(&tag) || NOISE.contains(&tag) && !attributes.ends_with("/>") => {
                self.block(" ");
                if !self.is_in("a") {
                    let first = attribute(attributes, "start").and_then(|number| number.parse::<u16>().ok());
                    self.open(name, &first.map(|first| format!(" start={first}")).unwrap_or_default());
                }
            }
            _ => {}
        }
    }

    /// Ends any formatting first. Inside a link or a heading, which stay on one line, a break is only a space.
    fn block(&mut self, markup: &str) {
        if self.is_in("pre") {
            return self.html.push('\n');
        }
        if self.is_in("a") || self.open.last().is_some_and(|name| name.starts_with('h')) {
            return self.html.push(' ');
        }
        for name in INLINE {
            self.close(name);
        }
        if markup != "<p>" || !self.html.ends_with(markup) {
            self.html.push_str(markup);
        }
    }

    fn open(&mut self, name: String, attributes: &str) {
        if self.open.len() < MAX_DEPTH {
            self.html.extend(["<", written(&name), attributes, ">"]);
            self.tables.extend((name == "table").then(Table::default));
            self.open.push(name);
        }
    }

    fn close(&mut self, name: &str) {
        let from = self.open.iter().rposition(|open| open == name).unwrap_or(self.open.len());
        for name in self.open.drain(from..).rev() {
            self.html.extend(["</", written(&name), ">"]);
            self.tables.pop_if(|_| name == "table");
        }
    }

    fn is_in(&self, name: &str) -> bool {
        self.open.iter().any(|open| open == name)
    }

    /// `None` for a script, embedded data, or a place on the same page.
    fn link(&self, attributes: &str) -> Option<Url> {
        let target = html::unescape(attribute(attributes, "href")?);
        let url = self.base.join(Some(&target).filter(|target| !target.starts_with('#'))?).ok()?;
        (["http", "https", "mailto"].contains(&url.scheme()) && url.as_str().len() <= MAX_URL_BYTES).then_some(url)
    }
}

/// Some noise has parsing rules of its own, which `nav` has not.
fn written(name: &str) -> &str {
    if NOISE.contains(&name) { "nav" } else { name }
}
