use proptest::prelude::*;

use super::*;

const RETURNS: &str = "We like you. Opened **electronics** can be\u{a0}returned within 14 days. The fee is 2.5%.";
const WARRANTY: &str = "本店诚信经营。电池的保修期为六个月，人为损坏除外。";

fn shown() -> ShownPassages {
    let passage = |(number, text): (u32, &str)| {
        let passage =
            Passage { r#ref: number, document: "a.pdf".into(), page: None, section: String::new(), text: text.into() };
        (number, (passage, PassageSource::default()))
    };
    ShownPassages([(1, RETURNS), (2, WARRANTY)].map(passage).into())
}

fn quotes(answer: &str) -> Vec<String> {
    let cited = shown().cite(answer);
    assert_eq!((&*cited.text, &cited.dropped[..]), (answer, &[][..]));
    cited.citations.into_iter().map(|it| format!("{} {}", it.r#ref, it.quote)).collect()
}

#[test]
fn a_mark_in_any_spelling_quotes_the_sentence_that_bears_it_out() {
    for mark in ["[2]", "【2】", " [ref: 2]", "[^2]", "。[2][2]"] {
        assert_eq!(
            quotes(&format!("您好。电池保修六个月{mark}")),
            ["2 电池的保修期为六个月，人为损坏除外。"],
            "{mark}"
        );
    }
    assert_eq!(quotes("You have 14 days [1, 2].")[0], "1 Opened **electronics** can be\u{a0}returned within 14 days.");
    assert_eq!(quotes("Half a year [2]."), [format!("2 {WARRANTY}")]);
}

#[test]
fn a_quotation_is_given_in_the_passages_own_spelling() {
    let expected = ["1 Opened **electronics** can be\u{a0}returned"];
    assert_eq!(quotes("It says “opened electronics can be returned”. [1]"), expected);
    assert_eq!(quotes("Yes [1: \"Opened ... returned\"]"), expected);
}

#[test]
fn a_made_up_passage_or_quotation_is_dropped() {
    for (answer, text, dropped, count) in [
        ("It is free [7].", "It is free.", "[7]", 0),
        ("14 days [1, 9].", "14 days[1].", "[1, 9]", 1),
        ("No [1: \"The fee is 25%\"].", "No.", "[1: \"The fee is 25%\"]", 0),
        ("“电池的保修期为十二个月”[2]", "“电池的保修期为十二个月”", "\"电池的保修期为十二个月\" [2]", 0),
    ] {
        let cited = shown().cite(answer);
        assert_eq!((&*cited.text, &*cited.dropped.concat(), cited.citations.len()), (text, dropped, count));
    }
}

#[test]
fn what_only_looks_like_a_mark_is_left_alone_and_an_unmarked_answer_cites_what_it_repeats() {
    assert!(quotes("Use `a[7]` in [2024], or [30, 40], see [7](https://a.example).\n```\nb[8]\n```").is_empty());
    assert!(quotes("I could not find anything about gift cards.").is_empty());
    assert_eq!(quotes("电池保修期为六个月。").len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_answered_each_quote_stands_in_its_passage(
        answer in r#"(\[[1-3]\]|\[1: "|"\]|[“”"…。. `İ]|电池的保修期|returned within|2\.5%){0,30}"#,
    ) {
        for Citation { r#ref, quote, .. } in shown().cite(&answer).citations {
            prop_assert!(!quote.is_empty() && [RETURNS, WARRANTY][r#ref as usize - 1].contains(&quote));
        }
    }
}
