//! How cells are read, and what SQL does with them.

use serde_json::{Value, json};

use super::*;

fn ask(file: &str, sql: &str) -> Result<Value, ToolError> {
    load(file.as_bytes(), None).and_then(|table| super::query(&table, sql)).map_err(|fault| match fault {
        CallError::Failed(error) | CallError::Partial(_, error) => error,
        other => panic!("{other:?}"),
    })
}

/// A file with these cells in its column `x`.
fn file_of(cells: &[&str]) -> String {
    cells.iter().fold("k;x\n".to_owned(), |file, cell| format!("{file}k;{cell}\n"))
}

#[test]
fn a_column_is_read_by_all_of_its_cells() {
    for (cells, expected) in [
        (&["1,234.5", "1,234", "N/A", ""][..], json!([1234.5, 1234, null, null])),
        (&["1.234,5", "1.234", "0,125"], json!([1234.5, 1234, 0.125])),
        (&["1\u{a0}234,5", "1'000"], json!([1234.5, 1000])),
        (&["12,34,567", "(5)", "5-", "−5", "１２", "1e3"], json!([1234567, -5, -5, -5, 12, 1000])),
        (&["$1.50", "-$2", "$-3"], json!([1.5, -2, -3])),
        (&["5%", "12,5 %", "0"], json!([0.05, 0.125, 0])),
        (
            &["1.1万", "8000", "-3 万", "2亿", "1.5万亿"],
            json!([11_000, 8000, -30_000, 200_000_000, 1_500_000_000_000_u64]),
        ),
        (&["1.2万元", "80元"], json!([12_000, 80])),
        (&["`12.50", "'7", "=\"3\""], json!([12.5, 7, 3])),
        (&["=\"00123\"", "'0456"], json!(["00123", "0456"])),
        (&["'tis", "'=1+1"], json!(["'tis", "=1+1"])),
        (&["2026.1", "2026.10", "2026.11"], json!(["2026-01", "2026-10", "2026-11"])),
        (&["2026.1", "1999.5", "2001.3"], json!([2026.1, 1999.5, 2001.3])),
        (&["1.1", "1.9", "1.10"], json!(["1.1", "1.9", "1.10"])),
        (&["1.1", "1.10", "2.5"], json!([1.1, 1.1, 2.5])),
        (&["1001", "1002A", "1003"], json!(["1001", "1002A", "1003"])),
        (&["1.5E+12"], json!([1_500_000_000_000_u64])),
        (&["007", "12"], json!(["007", "12"])),
        (&["1234567890123456", "1"], json!(["1234567890123456", "1"])),
        (&["+4915112345678"], json!(["+4915112345678"])),
        (&["192.168.100.200"], json!(["192.168.100.200"])),
        (&["1.2.10", "1.3.11"], json!(["1.2.10", "1.3.11"])),
        (&["NA", "DE", "\"Best\" offer"], json!(["NA", "DE", "\"Best\" offer"])),
        (&["Zu\u{308}rich"], json!(["Zürich"])),
        (&["TRUE", "false"], json!([1, 0])),
        (&["2026/1/5", "5.1.2026", "2026年1月5日", "5 Jan 2026", "January 5, 2026"], json!(vec!["2026-01-05"; 5])),
        (&["01/02/2026", "13/02/2026"], json!(["2026-02-01", "2026-02-13"])),
        (&["01/02/2026", "02/13/2026"], json!(["2026-01-02", "2026-02-13"])),
        (&["1/13/2026 1:05 PM", "2026-01-14"], json!(["2026-01-13 13:05:00", "2026-01-14 00:00:00"])),
        (&["2026-01-05T08:00:00+02:00"], json!(["2026-01-05 08:00:00+02:00"])),
    ] {
        let result = ask(&file_of(cells), "SELECT x FROM data").unwrap();
        let values: Value = result["rows"].as_array().unwrap().iter().map(|row| row[0].clone()).collect();
        assert_eq!(values, expected);
    }
}

#[test]
fn a_doubtful_column_fails_only_the_queries_that_use_it() {
    for (cells, cause) in [
        (["01/02/2026", "03/04/2026"], "`01/02/2026` on line 2, and no date in it shows"),
        (["13/02/2026", "02/13/2026"], "`02/13/2026` on line 3, which does not fit its other dates"),
        (["2026-01-05", "2026-02-30"], "`2026-02-30` on line 3"),
        (["1/13/26", "1/14/26"], "only two digits"),
        (["12", "1,234"], "`1,234` on line 3, whose mark"),
        (["1.5", "2,5"], "`2,5` on line 3"),
        (["12", "about 7"], "`about 7` on line 3"),
        (["$5", "€5"], "whose unit"),
        (["500", "2K"], "`2K` on line 3"),
        (["2.02601E+17", "2.02602E+17"], "whose last digits a spreadsheet has cut"),
    ] {
        let file = file_of(&cells);
        let error = ask(&file, "WITH t AS (SELECT x FROM DATA) SELECT max(x) FROM t").unwrap_err();
        assert!(error.code == ErrorCode::AmbiguousTable && error.message.contains(cause), "{error:?}");
        assert_eq!(ask(&file, "SELECT count(*), max(k) FROM data").unwrap()["rows"], json!([[2, "k"]]));
        assert_eq!(ask(&file, "SELECT x FROM as_written").unwrap()["rows"], json!(cells.map(|cell| [cell])));
    }
}

#[test]
fn odd_layouts_lose_nothing() {
    for (file, columns, rows) in [
        (
            "a,A,,a_2\n1,2,3,4\n5\n",
            json!(["a", "a_3", "column_3", "a_2"]),
            json!([[1, 2, 3, 4], [5, null, null, null]]),
        ),
        (",a,b\n\nx,y,z\nu,v,w\n", json!(["column_1", "a", "b"]), json!([["x", "y", "z"], ["u", "v", "w"]])),
        ("Sales\nland,2025,2026\nDE,1,2\n", json!(["land", "2025", "2026"]), json!([["DE", 1, 2]])),
        ("By,Ann\na,b,c\nx,1,2\n", json!(["a", "b", "c"]), json!([["x", 1, 2]])),
        ("a;b\n1,5;1.234\n", json!(["a", "b"]), json!([[1.5, 1234]])),
        ("a, b\n\"x\r\ny\", \"p, q\"", json!(["a", "b"]), json!([["x\ny", "p, q"]])),
        ("name\nAnn\nBo\n", json!(["name"]), json!([["Ann"], ["Bo"]])),
        (",a\nx,p\ny,q\n", json!(["column_1", "a"]), json!([["x", "p"], ["y", "q"]])),
        ("a,b\n", json!(["a", "b"]), json!([])),
        (
            "Sales\n地区,销售额,,成本,\n,Q1,Q2,Q1,Q2\n华东,1,2,3,4\n",
            json!(["地区", "销售额 q1", "销售额 q2", "成本 q1", "成本 q2"]),
            json!([["华东", 1, 2, 3, 4]]),
        ),
        ("k,2025,,n\n,in,out,\nx,1,2,3\n", json!(["k", "2025 in", "2025 out", "n"]), json!([["x", 1, 2, 3]])),
        (",in,,out\nk,a,b,c\nx,1,2,3\n", json!(["k", "in a", "in b", "out c"]), json!([["x", 1, 2, 3]])),
        ("k,,n\nx,x,1\ny,z,2\n", json!(["k", "column_2", "n"]), json!([["x", "x", 1], ["y", "z", 2]])),
        (
            "<html><table><tr><td colspan=3>Sales<tr><th rowspan=2>k<th colspan=2>n<tr><th>a<th>b\
             <tr><td rowspan=2>x &amp; y<td>1<td>2<tr><td>&nbsp;<td>4</table>",
            json!(["k", "n a", "n b"]),
            json!([["x & y", 1, 2], ["x & y", null, 4]]),
        ),
    ] {
        assert_eq!(ask(file, "SELECT * FROM data").unwrap(), json!({ "columns": columns, "rows": rows }), "{file}");
    }
}

#[test]
fn what_is_left_out_and_could_be_data_is_noted() {
    let stacked = ask("a,b,c\n1,2,3\n\nd,e,f,g\n4,5,6,7\n", "SELECT d FROM data").unwrap();
    let note = "Line 4 (d | e | f | g) is taken as the header, and the rows above it are left out.";
    assert_eq!(stacked, json!({ "columns": ["d"], "rows": [[4]], "notes": [note] }));

    let result =
        ask("item,cost\na,$1\nb,$2\nTotal,$3\n\nSource: us\n", "SELECT count(*), sum(cost) FROM data").unwrap();
    assert_eq!(result["rows"], json!([[2, 3]]));
    let notes = [
        "Line 6 (Source: us) is left out as a footnote.",
        "Line 4 (Total | $3) is left out as a total.",
        "The column \"cost\" is in $.",
    ];
    assert_eq!(result["notes"], json!(notes));
}

#[test]
fn a_total_beside_another_tables_row_and_a_lone_point_between_tabs_are_doubted() {
    let file = |last| format!("fruit,sold,,city,rent\npear,1,,Oslo,10\nplum,2,,Rome,25\nTotal,3,,{last}\n");
    assert_eq!(ask(&file("Total,35"), "SELECT sum(rent) FROM data").unwrap()["rows"], json!([[35]]));
    assert!(ask(&file("Bern,7"), "SELECT sum(rent) FROM data").unwrap_err().message.contains("two tables"));
    let error = ask("city\trent\nOslo\t1.234\n", "SELECT sum(rent) FROM data").unwrap_err();
    assert!(error.message.contains("group thousands"));
}

#[test]
fn a_total_is_not_counted_twice() {
    let grouped = |[east, west, all]: [&str; 3]| {
        format!("region,item,n\nEast,cup,10\nEast,pot,20\n{east},30\nWest,cup,5\nWest,pot,2\n{west},7\n{all},37\n")
    };
    let labels = [
        ["小计,", "小计,", "合 计,"],
        ["East,Subtotal", "West,Subtotal", "Total:,"],
        ["East Total,", "West Total,", "Grand Total,"],
        ["East 汇总,", "West 汇总,", ",总计（元）"],
        ["East,", "West,", ","],
    ];
    let closed = |end: &str| format!("item,by,n\na,x,10\nb,y,20\nc,x,5\nd,y,2\n{end}");
    let ends = [
        "\nTOTAL (USD),,37\n",
        ",,37\n",
        "合计,,37\n制表人：张三,审核：李四,\n",
        "Total,,37\nAverage,,9.25\nAnn Lee,2026-01-05,\n",
        "Prepared by: Ann,,\n",
        "Total,,\n",
    ];
    let others = [
        "k,n\n合计,37\na,10\nb,20\nc,5\nd,2\n",
        "k;n\na;10,33\nb;19,67\nc;4,5\nd;2,5\nSumme;37,00\n",
        "k,item,n\nx,a,10\nx Total,,10\ny,b,20\ny,c,5\ny,d,2\ny Total,,27\n",
        "id,n\n1,10\n2,20\n3,5\n4,2\n,37\n",
    ];
    for file in labels.map(grouped).into_iter().chain(ends.map(closed)).chain(others.map(String::from)) {
        let rows = ask(&file, "SELECT count(*), sum(n) FROM data").map(|mut result| result["rows"].take());
        assert_eq!(rows, Ok(json!([[4, 37]])), "{file}");
    }
}

#[test]
fn a_row_with_one_sign_of_a_total_stays() {
    for (file, sum) in [
        ("k,n\ncup,10\npot,20\npan,30\n", 60),
        ("k,n\nBP,10\nShell,20\nTotal,14\n", 44),
        ("k,year,n\nBP,2026,10\nTotal,2026,4\nTotal Wine,2026,5\n", 19),
        ("k,n\n汇总表打印纸,10\n合计计算器,20\n笔,5\n", 35),
        ("k,n\nEast,10\n,20\n,30\nWest,5\n", 65),
        ("k,n\na,10\nb,20\n,7\n", 37),
    ] {
        let expected = json!({ "columns": ["sum(n)"], "rows": [[sum]] });
        assert_eq!(ask(file, "SELECT sum(n) FROM data"), Ok(expected), "{file}");
    }
}

#[test]
fn text_is_never_calculated_with() {
    let file = "t,id,day,n\n1:30,007,2026-01-05,2\n0:45,012,2026-01-09,4\n";
    for sum in
        ["sum(t)", "AVG(DISTINCT t)", "n * t", "t + 1", "-t", "round(t, 1)", "CAST(t AS REAL)", "max(day) - min(day)"]
    {
        let error = ask(file, &format!("SELECT {sum} FROM (SELECT * FROM data)")).unwrap_err();
        assert!(error.code == ErrorCode::InvalidSql && error.message.contains("` is not a number"), "{sum}: {error:?}");
    }
    for (sum, expected) in [
        ("sum(id) - -1 + count(*) * -n", json!(16)),
        ("sum(CAST(substr(t, 1, 1) AS INT) * 60 + substr(t, 3))", json!(135)),
        ("julianday(max(day))-julianday(min(day))", json!(4)),
        ("sum(CASE WHEN t = '1:30' THEN -n ELSE 1e+1 END) % 5", json!(3)),
        ("sum(n) OVER (ORDER BY -n ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) / .5", json!(8)),
        ("'it''s - ' || CAST(n AS TEXT) || ('[1]' ->> 0)", json!("it's - 21")),
    ] {
        assert_eq!(
            ask(file, &format!("SELECT {sum}, data.* FROM data LIMIT -1")).unwrap()["rows"][0][0],
            expected,
            "{sum}"
        );
    }
}

#[test]
fn a_broken_layout_is_named() {
    for (file, code, cause) in [
        ("a,b\nx,1\nSmith, J,2\ny,3\n", "ambiguous_table", "Line 3 (Smith | J | 2) has 3 cells"),
        ("a,b\rx,\"1\ry,2\r", "ambiguous_table", "quote opens on line 2"),
        ("Ann,3\nBo,4\n", "ambiguous_table", "Line 1 (Ann | 3) looks like data"),
        ("a,b\nkg,m\n1,2\n", "ambiguous_table", "Line 2 (kg | m) looks like units"),
        ("a,b\n,$\nx,2\n", "ambiguous_table", "Line 2 ($) looks like units"),
        (" \n\r\n", "unreadable_table", "empty"),
        ("<Workbook><Table><Row/></Table>", "unreadable_table", "no HTML table"),
        ("k,n\na,10\nb,20\n合计,45\n", "ambiguous_table", "Line 4 (合计 | 45) looks like a total"),
        ("k,n\na,100\nb,200\nTotal,301\n", "ambiguous_table", "Line 4 (Total | 301) looks like a total"),
        ("k,n\na,10\nb,20\n本月合计,30\n本年累计,300\n", "ambiguous_table", "Line 5 (本年累计 | 300)"),
        ("k,n\na,10\nb,10\n,20\nc,3\n", "ambiguous_table", "Line 4 (20) looks like a total"),
        ("k,n\nBP,10\nTotal,10\nShell,7\n", "ambiguous_table", "Line 3 (Total | 10) looks like a total"),
        (&"a;".repeat(1001), "table_too_large", "beyond column 1000"),
    ] {
        let error = ask(file, "SELECT count(*) FROM data").unwrap_err();
        assert!(error.code.to_string() == code && error.message.contains(cause), "{error:?}");
    }
    for (sql, rows) in [
        ("SELECT count(*) FROM as_written", json!([[2]])),
        ("SELECT column_1 FROM as_written", json!([["Ann"], ["Bo"]])),
    ] {
        assert_eq!(ask("Ann,3\nBo,4\n", sql).unwrap()["rows"], rows);
    }
}

#[test]
fn the_obvious_query_gives_the_right_answer() {
    let file = "month,n,a/b\n01,7,x/y\n09,10,z\n10,2,z\n";
    for (sql, rows) in [
        ("SELECT n / 2, n || '' FROM data WHERE \"a/b\" = 'x/y' /* it's / */;", json!([[3.5, "7"]])),
        ("SELECT sum(n > 2) / count(*) * 3, 0.1 + 0.2, floor(sqrt(max(n))) FROM data", json!([[2, 0.3, 3]])),
        ("SELECT n FROM data WHERE n > '8'", json!([[10]])),
        ("SELECT month FROM data WHERE month = 1 OR month > 9", json!([["01"], ["10"]])),
        ("SELECT name FROM pragma_table_info('data')", json!([["month"], ["n"], ["a/b"]])),
    ] {
        assert_eq!(ask(file, sql).unwrap()["rows"], rows, "{sql}");
    }
    assert_eq!(ask(file, "SELECT 1/2").unwrap()["columns"], json!(["1/2"]));
    let error = ask(file, "SELECT \"nn\" FROM data").unwrap_err();
    assert_eq!(error.code, ErrorCode::InvalidSql);
    assert!(error.message.ends_with(r#"has the columns "month" (text), "n" (number), "a/b" (text)."#), "{error:?}");
}

#[test]
fn a_second_table_under_years_is_not_added_to_the_first_and_a_row_of_dashes_is_no_row() {
    let stacked = "region,2025\nEast,10\nWest,20\n\nregion,2026\nEast,3\nWest,4\n";
    assert!(ask(stacked, "SELECT sum(\"2025\") FROM data").unwrap_err().message.contains("second header"));
    assert_eq!(ask("name,n\n,-\na,1\nb,2\n", "SELECT count(*) FROM data").unwrap()["rows"], json!([[2]]));
}

proptest::proptest! {
    #[test]
    fn any_text_loads_or_is_refused_with_a_cause(file in "(sep=|[-a0-2,;.:/\"\t\r\n $€年(\0]|2026|Jan|Total){0,40}") {
        if let Err(error) = ask(&file, "SELECT * FROM as_written") {
            assert!(error.code == ErrorCode::AmbiguousTable || error.message.contains("empty") || file.contains('\0'), "{error:?}");
        }
    }
}
