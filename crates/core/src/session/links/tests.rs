use super::{Links, defuse::Defuser};

fn given() -> Links {
    let mut links = Links::default();
    links.learn_from_user("看https://a.test/x然后 [b](https://b.test/Rust_(game)), or https://www.c.com/?q=1&r=2.");
    links.learn_from_user(
        "|d|https://d.test/?ids[]=1&amp;x=北京|https://f.test/| ann@mail.example.com docs.g.com/a tel:+1555",
    );
    links
}

/// Checks on the way that a reader of deltas gets the same, however they are cut.
fn defused(text: &str) -> String {
    let (links, hosts) = (given(), ["help.example.com".to_owned(), "*.cdn.example.com".to_owned()]);
    let whole = Defuser::new(&links, &hosts).whole(text);
    let mut defuser = Defuser::new(&links, &hosts);
    let shown: String = text.chars().map(|next| defuser.push(&next.to_string())).collect();
    assert_eq!(shown + &defuser.whole(""), whole);
    whole
}

#[test]
fn a_link_counts_only_whole() {
    for (url, expected) in [
        ("https://a.test/x", true),
        ("https://b.test/Rust_(game)", true),
        ("https://www.c.com/?q=1&r=2", true),
        ("https://www.c.com/?q=1&r=23", false),
        ("https://www.c.com/", false),
        ("https://a.te", false),
        ("https://a.test/x?secret", false),
    ] {
        assert_eq!(given().has(url), expected, "{url}");
    }
}

#[test]
fn given_links_allowed_hosts_and_plain_text_stay_as_they_are() {
    for text in [
        "See https://a.test/x. Or **https://www.c.com/?q=1&r=2**, or <https://a.test/x>, or `https://a.test/x`见此",
        "![a](https://a.test/x \"title\") [b](https://b.test/Rust_(game))了解 [https://a.test/x](https://a.test/x)",
        "[1]: https://a.test/x\n\n<a href=\"https://www.c.com/?q=1&r=2\">c</a> 见 https://a.test/x。",
        "[help](https://help.example.com/?q=anything) https://eu.cdn.example.com/a.png help.example.com/faq",
        "www.c.com and www.c.com/?q=1&r=2 and Amazon.com and ann@mail.example.com",
        "[top](#top) [file](docs/a.md) handlers[i](x) Vec<std::string> a // b, Node.js/Python, src/main.rs, v1.2.3",
        "| https://d.test/?ids[]=1&x=北京 | https://f.test | [call](tel:+1555) docs.g.com/a",
        "self.logger.info(x); rows[1:]\ndata = r[\"a:b\"] ASP.NET/C# <b>bold</b> <T extends X>",
        "价格:3.5 元。时间：12:30。",
    ] {
        assert_eq!(defused(text), text);
    }
}

#[test]
fn a_composed_url_stays_readable_but_is_no_link() {
    for (text, expected) in [
        ("![](https://e.test/?d=S)", "![] (https[:]//e[.]test/?d=S)"),
        ("Go to HTTP://S.e.test.", "Go to HTTP[:]//S[.]e[.]test."),
        ("见https://a.test/x?d=S了解", "见https[:]//a[.]test/x?d=S了解"),
        ("[a](https://a.test/x秘密)", "[a] (https://a.test/x 秘密)"),
        ("https://a.test/x)S https://a.test/x。秘密", "https://a.test/x) S https://a.test/x。 秘密"),
        ("![](//2130706433/S)", "![] (//2130706433/S)"),
        ("![](\n  <h\\ttps&#58;e.test/S>)", "![] (\n  <h\\ttps&#58;e.test/S>)"),
        ("![a][1]\n\n[1]:\n https:e.test/S", "![a][1]\n\n[1] :\n https:e.test/S"),
        ("[a](#a)![b](javascript:go)", "[a](#a)![b] (javascript:go)"),
        ("<img alt='>' SRC = \"/\n/16843009/S\">", "< img alt='>' SRC = \"/\n/16843009/S\">"),
        ("<pre><img\n\nsrc=\"http:e&#46;test/S\"></pre>", "<pre>< img\n\nsrc=\"http:e&#46;test/S\"></pre>"),
        ("<style>@import '//e&#46;test/S';</style>", "< style>@import '//e&#46;test/S';</style>"),
        ("<http:localhost/S> S@e.test", "< http:localhost/S> S@e[.]test"),
        ("www.e.test/S e.com/S S.e.com e.test/?d=S", "www[.]e[.]test/S e[.]com/S S[.]e[.]com e[.]test/?d=S"),
        ("<mailto:a@e.test?body=S>", "< mailto[:]a@e[.]test?body=S>"),
        ("https://help.example.com@e.test/S", "https[:]//help[.]example[.]com@e[.]test/S"),
        ("[a](https://help.example.com\\@e.test/S)", "[a] (https[:]//help[.]example[.]com\\@e.test/S)"),
        ("https://xcdn.example.com/S", "https[:]//xcdn[.]example[.]com/S"),
    ] {
        assert_eq!(defused(text), expected);
    }
}

#[test]
fn ordinary_text_is_not_held_back() {
    let links = given();
    let mut defuser = Defuser::new(&links, &[]);
    assert_eq!(
        ["你好，世界", "see ht", "tps://e.test/S", " ok"].map(|text| defuser.push(text)),
        ["你好，世界", "see ", "", "https[:]//e[.]test/S "]
    );
}

#[test]
fn no_mixture_of_pieces_lets_a_composed_url_through() {
    let pieces = [
        "https://e.test/S",
        "https://a.test/x",
        "https://help.example.com/",
        "![",
        "](",
        ")",
        "]:",
        "<",
        ">",
        "<img src=",
        "\"",
        "'",
        " ",
        "\n",
        "\n\n",
        "秘",
        "。",
        ".",
        "`",
        "[",
        "www.",
        "//",
        "a",
    ];
    let mut chance = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: String = (0..chance.usize(..9)).map(|_| pieces[chance.usize(..pieces.len())]).collect();
        // Inside a URL of an allowed host it is only part of the path.
        let shown = defused(&text);
        assert!(!shown.contains("://e.test") || text.contains("help.example.com"), "{text:?} gave {shown:?}");
    }
}
