//! From a web page to Markdown.

use htmd::{
    HtmlToMarkdown,
    element_handler::{Element, HandlerResult, Handlers},
    options::{BulletListMarker, Options},
};
use url::Url;

use super::simplify::simplify;

/// Also says whether all of the page fitted.
pub fn convert(page: &str, url: &Url) -> std::io::Result<(String, bool)> {
    let (simple, is_whole) = simplify(page, url);
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(vec!["nav"])
        .add_handler(vec!["a"], link)
        .add_handler(vec!["pre"], code_block)
        .add_handler(vec!["table", "tbody", "tr", "td", "th"], table_part)
        .build();
    Ok((converter.convert(&simple)?.trim().to_owned(), is_whole))
}

/// htmd puts backslashes into a link's target, which a model would copy into its next call.
fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let text = handlers.walk_children_content(element.node, element.context);
    if text.trim().is_empty() {
        return Some(text.into());
    }
    Some(format!("[{text}]({})", &*element.node.attr("href")?).into())
}

/// htmd fences only a `pre` that has a `code` in it.
fn code_block(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = element.node.first_child()?;
    let code = content.text()?;
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    Some(format!("\n\n{fence}\n{}\n{fence}\n\n", code.trim_end()).into())
}

/// htmd pads every cell to the widest in its column, which wastes tokens and can make gigabytes of a small page.
fn table_part(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    let content = content.trim();
    let markdown = match element.tag {
        // A cell of several lines is page layout, not data.
        "td" | "th" if content.contains('\n') => format!("\n\n{content}\n\n"),
        "td" | "th" => format!(" | {}", content.replace('|', "\\|")),
        "tr" if content.contains('\n') => format!("\n\n{content}\n\n"),
        "tr" if element.node.prev_sibling().is_none() => {
            let cells = element.node.children().iter().filter(|cell| cell.tag_name().is_some()).count();
            format!("{content} |\n{}|\n", "| --- ".repeat(cells))
        }
        "tr" => format!("{content} |\n"),
        _ => format!("\n\n{content}\n\n"),
    };
    Some(markdown.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(page: &str) -> String {
        convert(page, &"https://site.example/a/b".parse().unwrap()).unwrap().0
    }

    #[test]
    fn structure_is_kept_and_noise_is_not() {
        for (page, expected) in [
            ("<h2><div>Hi</div></h2><div>a <b>b</b></div><div>1 &lt; 2</div>", "## Hi\n\na **b**\n\n1 < 2"),
            ("<nav><ul><li>menu</ul></nav><style>p{}</style><svg/><svg><text>x</text></svg>text", "text"),
            ("<article>£5<aside>plus VAT</aside></article><aside>Ads</aside>", "£5\n\nplus VAT"),
            ("<ul><li>a<li>b</ul><ol start=3><li>c</ol>", "- a\n- b\n\n3. c"),
            ("<A title='href=x' HREF='../c?d&amp;e&copy=1'><h3>C</h3></A>", "[ C](https://site.example/c?d&e&copy=1)"),
            (
                "<base href=/z/><a href=c><img alt=C></a> <a href='javascript:f()'>D</a>",
                "[C](https://site.example/z/c) D",
            ),
            ("<pre><code><div>if a {</div>  <span>b</span>\n}</code></pre>", "```\nif a {\n  b\n}\n```"),
            (
                "<table>\n<thead>\n<tr>\n<th>k</th>\n<th>v</th></tr></thead>\n<tr>\n<th>a|b\n<td><p>long one</table>",
                "| k | v |\n| --- | --- |\n| a\\|b | long one |",
            ),
            (
                "<table><tr><th colspan=2>k<th>v<tr><td rowspan='2'><b>East</b><td>cup<td>1<tr><td>pot<td>2<tr><td colspan=2>All<td>3",
                "| k | | v |\n| --- | --- | --- |\n| **East** | cup | 1 |\n| East | pot | 2 |\n| All | | 3 |",
            ),
        ] {
            assert_eq!(markdown(page), expected);
        }
    }

    #[test]
    fn no_nesting_overflows_the_stack_or_loses_the_text() {
        for unit in
            ["<div>", "<ul><li>", "<table><td>", "<li><dd>", "<b><b><b><b><ul><li></b>", "<h1><i><li>", "<q a='"]
        {
            assert!(markdown(&format!("{}'>'>end", unit.repeat(10_000))).contains("end"), "{unit}");
        }
    }

    #[test]
    fn one_wide_cell_does_not_widen_the_others() {
        let page = format!("<table><tr><th>{}{}", "x".repeat(5000), "<tr><td>y".repeat(5000));
        assert!(markdown(&page).len() < page.len());
    }
}
