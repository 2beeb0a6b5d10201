//! Each kind of result, and the limit on any.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::json::{escaped_width, plain};

fn length(value: &Value) -> usize {
    plain(value).chars().count()
}

#[track_caller]
fn shown(result: &Value, limit: usize, how: &str) -> Value {
    let shortened = shorten(result, limit).unwrap();
    assert_eq!((shortened.how, shortened.is_text), (how, how == TEXT), "{}", shortened.result);
    assert!(length(&shortened.result) <= limit);
    shortened.result
}

fn lines(header: &str, line: impl Fn(usize) -> String) -> Value {
    format!("{header}\n{}", (0..300).map(line).collect::<Vec<_>>().join("\n")).into()
}

#[test]
fn escapes_are_counted_as_they_are_written() {
    for character in ('\0'..='\u{ff}').chain(['雨', '\u{2028}', '🌧']) {
        assert_eq!(escaped_width(character), json!(character).to_string().chars().count() - 2, "{character:?}");
    }
}

#[test]
fn chinese_text_is_cut_between_characters_at_every_limit() {
    let text = "北京今天晴，最高气温二十六度。".repeat(6);
    for limit in 0..90 {
        assert_eq!(head_and_tail(&text, limit).unwrap().chars().count(), limit);
    }
    assert_eq!(head_and_tail(&text, 38).unwrap(), "北京今天晴，\n[… 82 characters left out …]\n度。");
    assert_eq!(head_and_tail(&text, 90), None);
}

#[test]
fn json_keeps_its_structure_and_small_fields_and_uses_its_room() {
    let result = json!({ "body": "雨\n".repeat(5000), "ids": Vec::from_iter(0..5000), "page": { "next": "abc" } });
    let cut = shown(&result, 1000, JSON);
    let (marker, ids) = cut["ids"].as_array().unwrap().split_last().unwrap();
    assert_eq!(ids, &result["ids"].as_array().unwrap()[..ids.len()]);
    assert_eq!(*marker, format!("… {} more items", 5000 - ids.len()));
    assert!(cut["body"].as_str().unwrap().contains("characters left out"));
    assert_eq!(cut["page"], result["page"]);
    assert!(length(&cut) > 980, "{cut}");
}

#[test]
fn a_huge_object_keeps_a_small_field_at_its_end() {
    let mut result: Value = (0..3000).map(|n| (format!("k{n}"), json!({ "text": "x".repeat(100) }))).collect();
    result["next"] = "abc".into();
    let cut = shown(&result, 1000, JSON);
    assert_eq!([&cut["k0"], &cut["next"]], [&result["k0"], &result["next"]]);
    assert_eq!(cut["…"], format!("{} more fields", 3002 - cut.as_object().unwrap().len()));
}

#[test]
fn a_table_is_summed_up_in_each_of_its_forms() {
    let city = |n: usize| ["北京", "北京", "Oslo, NO", ""][n % 4];
    let statistics = json!({
        "id": { "type": "number", "empty": 0, "min": 0, "max": 299, "mean": 149.5, "sum": 44850 },
        "city": { "type": "text", "empty": 75, "distinct": 2, "commonest": [["北京", 150], ["Oslo, NO", 75]] },
        "fee": { "type": "number", "empty": 0, "min": 0.1, "max": 0.1, "mean": 0.1, "sum": 30 },
    });
    let rows: Vec<_> = (0..300).map(|n| json!([n, city(n), 0.1])).collect();
    let records: Value = (0..300).map(|n| json!({ "id": n, "city": city(n), "fee": 0.1 })).collect();
    let columns = json!(["id", "city", "fee"]);
    let mut table = json!({ "columns": columns, "row_count": 300, "statistics": statistics, "rows": rows[..5] });
    assert_eq!(shown(&records, 1000, TABLE), table);
    assert_eq!(shown(&json!({ "data": records, "next": "b" }), 1000, TABLE), json!({ "data": table, "next": "b" }));
    table["more"] = true.into();
    assert_eq!(shown(&json!({ "columns": columns, "rows": rows, "more": true }), 1000, TABLE), table);

    let csv = lines("id,city,fee", |n| format!("{n},\"{}\",0.10", city(n)));
    let tsv = lines("id\tcity\tfee", |n| format!("{n}\t{}\t0.10", city(n)));
    for text in [csv, tsv] {
        let cut = shown(&text, 1000, TABLE);
        assert_eq!([&cut["statistics"], &cut["rows"][2]], [&statistics, &json!(["2", "Oslo, NO", "0.10"])]);
    }
}

#[test]
fn odd_columns_are_described_truthfully() {
    let cases = [
        (json!(["007", "8"]), json!({ "type": "text", "empty": 0, "distinct": 2 })),
        (json!([null, ""]), json!({ "type": "empty", "empty": 2 })),
        (json!([true, true]), json!({ "type": "boolean", "empty": 0, "distinct": 1, "commonest": [["true", 2]] })),
        (json!([1e300, 1]), json!({ "type": "number", "empty": 0, "min": 1, "max": 1e300, "mean": null, "sum": null })),
        (json!([1e-7, 0]), json!({ "type": "number", "empty": 0, "min": 0, "max": 1e-7, "mean": 5e-8, "sum": 1e-7 })),
    ];
    for (cells, expected) in cases {
        assert_eq!(statistics::describe(cells.as_array().unwrap().iter(), false), expected);
    }
}

#[test]
fn what_only_looks_like_a_table_is_none() {
    let texts = [
        lines("Well, it rained", |n| format!("On day {n}, it rained again")),
        lines("今天下雨,明天晴。", |n| format!("第{n}天下雨,后来晴。")),
        lines("2026-01-01 10:00:00,123 INFO up", |n| format!("2026-01-01 10:00:01,{n} INFO tick")),
        lines(r#"{"a":1,"b":2}"#, |n| format!(r#"{{"a":{n},"b":3}}"#)),
        lines("a,b", |n| "x,".repeat(n % 3 + 1)),
    ];
    for text in texts {
        shown(&text, 1000, TEXT);
    }
    shown(&(0..300).map(|n| json!({ format!("k{n}"): n })).collect(), 1000, JSON);
    shown(&(0..300).map(|n| json!({ "id": n, "tags": [n] })).collect(), 1000, JSON);
}

#[test]
fn a_very_wide_table_shows_its_first_columns() {
    let columns: Vec<_> = (0..2000).map(|n| format!("c{n}")).collect();
    let cut = shown(&json!({ "columns": columns, "rows": vec![vec![7; 2000]; 8] }), 4000, TABLE);
    assert_eq!([&cut["row_count"], &cut["statistics"]["c0"]["sum"], &cut["rows"][4][0]], [8, 56, 7]);
    assert_eq!(cut["columns"][0], "c0");
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = |most| vec(prop::sample::select(&['a', '雨', '🌧', '"', '\\', '\n', '\u{1}', ',', '…']), 0..most);
    let text = move |most| text(most).prop_map(String::from_iter);
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text(300).prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 100, 12, move |inner| {
        let object = vec((text(40), inner.clone()), 0..12).prop_map(Value::from_iter);
        prop_oneof![
            vec(inner.clone(), 0..20).prop_map(Value::from),
            object.clone(),
            (object, 0..9usize).prop_map(|(record, count)| vec![record; count].into()),
            vec(inner, 0..6).prop_map(|row| json!({ "columns": row, "rows": vec![&row; 6] })),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_result_ends_within_any_limit(result in any_json(), limits in (100..200usize, 200..3000usize)) {
        let whole = length(&result);
        for limit in [limits.0, limits.1, whole.max(100), whole.max(101) - 1] {
            let cut = shorten(&result, limit).map(|shortened| length(&shortened.result));
            prop_assert_eq!(cut.is_some(), whole > limit);
            prop_assert!(cut.unwrap_or(whole) <= limit, "{:?} characters for {}", cut, limit);
        }
    }
}

#[test]
fn a_row_of_totals_is_never_added_to_a_sum() {
    let rows: String = (0..200).map(|number| format!("r{number},10\n")).collect();
    for (last, sum) in
        [("r,7", json!(2007)), ("Total,2000", Value::Null), (",2000", Value::Null), ("华东 小计,30", Value::Null)]
    {
        let shown = shorten(&format!("name,amount\n{rows}{last}\n").into(), 900).unwrap().result;
        assert_eq!(shown["statistics"]["amount"].get("sum"), Some(&sum), "{last}: {shown}");
    }
}
