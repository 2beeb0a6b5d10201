//! `query_table` on uploaded files.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::harness::*;

const ALL: &str = "SELECT * FROM data";
const CLEAN: &str = "id,city,day,amount\n007,Zürich,2026-01-05,1234.5\n012,北京,2026-01-20,\n";

/// A server whose model passes the task's input to the tool.
struct Analyst(Mock, Server);

impl Analyst {
    async fn start() -> Self {
        let model =
            |ask: &Ask| if ask.step == 1 { calls([("query_table", arguments(&ask.input))]) } else { answer("done") };
        let (mock, server) = start("[agents.test]\ntools = [\"query_table\"]", model).await;
        Self(mock, server)
    }

    /// The envelope that the model gets.
    async fn call(&self, content: impl Into<Vec<u8>>, arguments: Value) -> Value {
        let Self(mock, server) = self;
        let file = server.upload(arguments["path"].as_str().unwrap(), content).await;
        let id = server.submit_as(json!({ "agent": "test", "input": arguments.to_string(), "files": [file] })).await;
        assert_eq!(server.ended(&id).await["output"], "done");
        mock.asks().pop().unwrap().results.remove(0)
    }

    async fn query(&self, content: impl Into<Vec<u8>>, sql: &str) -> Value {
        self.call(content, json!({ "path": "Table.CSV", "sql": sql })).await
    }
}

/// The JSON in an input, which also names the task's files.
fn arguments(input: &str) -> Value {
    serde_json::Deserializer::from_str(&input[input.find('{').unwrap()..]).into_iter().next().unwrap().unwrap()
}

#[track_caller]
fn assert_error(envelope: &Value, code: &str, cause: &str) {
    assert_eq!(envelope["error"]["code"], code, "{envelope}");
    assert!(envelope["error"]["message"].as_str().unwrap().contains(cause), "{envelope}");
}

fn clean_result() -> Value {
    let rows = json!([["007", "Zürich", "2026-01-05", 1234.5], ["012", "北京", "2026-01-20", null]]);
    json!({ "columns": ["id", "city", "day", "amount"], "rows": rows })
}

/// Each sheet is a name and the XML of its content. Style 1 is a date.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut list, mut links) = (String::new(), String::new());
    for (n, (name, content)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet name="{name}" sheetId="{n}" r:id="s{n}"/>"#);
        links += &format!(r#"<Relationship Id="s{n}" Type="{KINDS}/worksheet" Target="worksheets/{n}.xml"/>"#);
        add(&format!("xl/worksheets/{n}.xml"), format!("<worksheet>{content}</worksheet>"));
    }
    let root = format!(r#"<Relationship Id="w" Type="{KINDS}/officeDocument" Target="xl/workbook.xml"/>"#);
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{list}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    add("xl/styles.xml", r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#.into());
    zip.finish().unwrap().into_inner()
}

/// Cells are split by `|`. A number starts with `#`, a date's serial number with `@`, and a formula with `=`.
fn sheet(rows: &[&str]) -> String {
    let cell = |text: &str| match text.split_at_checked(1) {
        Some(("#", number)) => format!("<c><v>{number}</v></c>"),
        Some(("@", days)) => format!(r#"<c s="1"><v>{days}</v></c>"#),
        Some(("=", formula)) => format!("<c><f>{formula}</f><v/></c>"),
        _ => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let row = |row: &&str| format!("<row>{}</row>", row.split('|').map(cell).collect::<String>());
    format!("<sheetData>{}</sheetData>", rows.iter().map(row).collect::<String>())
}

#[tokio::test]
async fn a_table_gives_the_same_result_however_it_was_saved() {
    let analyst = Analyst::start().await;
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Sales, by city\nMade by Ann, today\n{}", CLEAN.replace(',', ";").replace("1234.5", "1.234,50")),
        format!("Sales,,,\nExported,2026-02-01,,\n,,,\n{}", CLEAN.replace('\n', "\n\n,,,\n")),
        CLEAN.lines().map(|line| format!(",{line},,\n")).collect(),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        " ID , City ,DAY,Amount\n007, Zürich ,5 Jan 2026, \"1,234.50\"\n012,北京,2026年1月20日,N/A".into(),
        "id,city,day,amount\n007,Zürich,05/01/2026,1234.5\n012,北京,20/01/2026\n".into(),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cells = sheet(&["|Sales", "", "|id|city|day|amount", "|007|Zürich|@46027|#1234.5", "|012|北京|@46042"]);
    let page = format!("<table><tr><td>{}</table>", CLEAN.replace(',', "<td>").replace('\n', "<tr><td>")).into_bytes();
    for content in texts.map(String::into_bytes).into_iter().chain([utf16, page, workbook(&[("Sales", &cells)])]) {
        let envelope = analyst.query(content.clone(), ALL).await;
        assert_eq!(envelope["result"], clean_result(), "{envelope} from {}", String::from_utf8_lossy(&content));
    }
}

#[tokio::test]
async fn a_query_may_name_its_file_and_no_other() {
    let analyst = Analyst::start().await;
    assert_eq!(analyst.query(CLEAN, "SELECT count(*) FROM table.csv").await["result"]["rows"], json!([[2]]));
    assert_eq!(analyst.query(CLEAN, "SELECT count(*) FROM other.csv").await["error"]["code"], "invalid_sql");
}

#[tokio::test]
async fn a_legacy_encoding_is_read_and_other_bytes_are_refused() {
    let analyst = Analyst::start().await;
    for (encoding, [name, city]) in [
        (encoding_rs::GBK, ["地区", "华东"]),
        (encoding_rs::SHIFT_JIS, ["地域の名前", "東京都"]),
        (encoding_rs::WINDOWS_1252, ["größe", "Zürich"]),
    ] {
        let envelope = analyst.query(encoding.encode(&format!("{name},n\r\n{city},1\r\n")).0, ALL).await;
        assert_eq!(envelope["result"], json!({ "columns": [name, "n"], "rows": [[city, 1]] }));
    }
    assert_error(&analyst.query(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", ALL).await, "unreadable_table", "neither text");
}

#[tokio::test]
async fn merged_keys_cover_their_rows_and_merged_amounts_count_once() {
    let analyst = Analyst::start().await;
    let rows = ["order|item|sales||shipping", "||q1|q2", "#10041|cup|#1|#2|#8", "|pot|#3|#4", "#10042|pan|#5|#6|#9"];
    let merges = ["A1:A2", "B1:B2", "C1:D1", "E1:E2", "A3:A4", "E3:E4"].map(|it| format!(r#"<mergeCell ref="{it}"/>"#));
    let data = format!("{}<mergeCells>{}</mergeCells>", sheet(&rows), merges.concat());
    let book = workbook(&[("Read me", &sheet(&["column|meaning", "q1|The first quarter"])), ("Orders", &data)]);
    let sql = r#"SELECT "order", sum("sales q1" + "sales q2"), sum(shipping) FROM data GROUP BY 1"#;
    let envelope = analyst.query(book, sql).await;
    assert_eq!(envelope["result"]["rows"], json!([[10041, 10, 8], [10042, 11, 9]]), "{envelope}");
}

#[tokio::test]
async fn a_workbook_names_its_sheets_and_any_can_be_picked() {
    let analyst = Analyst::start().await;
    let merged = sheet(&["team|n", "red|#1", "|#2"]) + r#"<mergeCells><mergeCell ref="A2:A3"/></mergeCells>"#;
    let book = workbook(&[("Blank", &sheet(&[])), ("Teams", &merged), ("Costs", &sheet(&["n", "#5", "=A2*2"]))]);
    let notes = ["This is the sheet Teams. The sheets are: Blank, Teams, Costs."];
    let expected = json!({ "columns": ["team", "n"], "rows": [["red", 1], ["red", 2]], "notes": notes });
    assert_eq!(analyst.query(book.clone(), ALL).await["result"], expected);

    let pick = async |sheet| analyst.call(book.clone(), json!({ "path": "a.xlsx", "sql": ALL, "sheet": sheet })).await;
    assert_error(&pick("costs").await, "ambiguous_table", "`=A2*2` on line 3");
    assert_error(&pick("Cost").await, "unknown_sheet", "Blank, Teams, Costs");
}

#[tokio::test]
async fn a_hundred_thousand_rows_are_added_up_and_never_shown_whole() {
    let analyst = Analyst::start().await;
    let rows: String = (1..=100_000).map(|n| format!("{n},{}\n", ["even", "odd"][n % 2])).collect();
    let file = format!("n,kind\n{rows}");
    let sums = analyst.query(file.clone(), "SELECT kind, count(*), sum(n) FROM data GROUP BY 1 ORDER BY 1").await;
    assert_eq!(
        sums["result"]["rows"],
        json!([["even", 50_000, 2_500_050_000_u64], ["odd", 50_000, 2_500_000_000_u64]])
    );

    let everything = analyst.query(file, ALL).await;
    assert_eq!(everything["status"], "partial");
    assert_error(&everything, "row_limit", "first 10000 rows");
    let shown = &everything["result"];
    let chars = shown.as_str().map_or_else(|| shown.to_string(), str::to_owned).chars().count();
    assert!(chars < 8100, "{chars}");
}

#[tokio::test]
async fn a_workbook_that_would_fill_the_memory_is_refused() {
    let analyst = Analyst::start().await;
    // Rewrites the size that the directory states for the first part, which spares deflating gigabytes.
    let stating = |size: u32| {
        let mut book = workbook(&[("A", &" ".repeat(100_000))]);
        let entry = book.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
        book[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        book
    };
    let far_corner = r#"<sheetData><row r="1"><c r="A1"><v>1</v></c></row>
        <row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>"#;
    for (content, code, cause) in [
        (stating(3 << 30), "table_too_large", "over 256 MiB when unzipped"),
        (stating(10), "unreadable_table", "larger than"),
        (workbook(&[("A", far_corner)]), "table_too_large", "beyond column 1000, on line 1048576"),
        (b"PK\x03\x04 cut short".to_vec(), "unreadable_table", "not a readable workbook"),
    ] {
        assert_error(&analyst.query(content, ALL).await, code, cause);
    }
}

#[tokio::test]
async fn a_query_can_neither_write_nor_run_for_ever() {
    let analyst = Analyst::start().await;
    let attach = format!("ATTACH '{}' AS other", analyst.1.site.path("other.db").display());
    let vacuum = format!("VACUUM INTO '{}'", analyst.1.site.path("other.db").display());
    for sql in [
        "DELETE FROM data RETURNING id",
        "DROP TABLE data",
        "PRAGMA query_only = OFF",
        &attach,
        &vacuum,
        "SELECT load_extension('none')",
    ] {
        assert_error(&analyst.query(CLEAN, sql).await, "read_only", "one SELECT");
    }
    assert!(!analyst.1.site.path("other.db").exists());
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    for (sql, code, cause) in [
        ("SELECT 1; SELECT 2", "invalid_sql", "one statement"),
        ("SELECT zeroblob(1e9)", "query_too_costly", "over 2 MiB"),
        (endless, "query_too_costly", "over 5 s"),
    ] {
        assert_error(&analyst.query(CLEAN, sql).await, code, cause);
    }
}
