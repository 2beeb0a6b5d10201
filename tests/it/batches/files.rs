//! The files that go in and come out.

use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};

use super::*;

async fn run_file(api: &Api, name: &str, content: &[u8], fields: Value) -> String {
    let path = create(api, merged(json!({ "agent": "test", "file": api.upload(name, content).await }), fields)).await;
    rests(api, &path, "completed").await;
    path
}

#[tokio::test]
async fn a_table_gives_the_same_inputs_however_it_was_saved() {
    let (_mock, server) = start("", echo).await;
    let clean = "Order ID,评论\n007,\"很好, 谢谢\"\n12,{{ 7 * 7 }}\n";
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet().write(0, 0, "十二月的评论").unwrap();
    sheet.write_row_matrix(2, 0, [["Order ID", "评论"], ["007", "很好, 谢谢"]]).unwrap();
    sheet.write(4, 0, 12).unwrap().write(4, 1, "{{ 7 * 7 }}").unwrap();
    let utf16 = "\u{feff}Order ID\t评论\r\n007\t很好, 谢谢\r\n12\t{{ 7 * 7 }}\r\n".encode_utf16();
    for (name, content) in [
        ("clean.csv", clean.into()),
        ("gbk.csv", encoding_rs::GBK.encode(clean).0.into()),
        (
            "titled.csv",
            "\u{feff}十二月的评论;\r\n;\r\norder id;评论\r\n007;很好, 谢谢\r\n;\r\n12;{{ 7 * 7 }}\r\n".into(),
        ),
        ("unicode.txt", utf16.flat_map(u16::to_le_bytes).collect()),
        ("book.xlsx", book.save_to_buffer().unwrap()),
        (
            "lines.jsonl",
            "{\"order_id\":\"007\",\"评论\":\"很好, 谢谢\"}\r\n\r\n{\"评论\":\"{{ 7 * 7 }}\",\"order_id\":12}".into(),
        ),
    ] {
        let path = run_file(&server, name, &content, json!({ "input": "{{ row.order_id }}: {{ 评论 }}" })).await;
        assert_eq!(column(&server, &path, "output").await, ["re 007: 很好, 谢谢", "re 12: {{ 7 * 7 }}"], "{name}");
    }
}

#[tokio::test]
async fn results_stand_beside_their_rows_and_no_text_is_a_formula() {
    let model = |ask: &Ask| match &*ask.input {
        "refuse" => Reply::error(400, "no"),
        _ => answer(&json!({ "status": "=1+1", "score": -2.5 }).to_string()),
    };
    let (_mock, server) = start("", model).await;
    let properties = json!({ "status": { "type": "string" }, "score": { "type": "number" } });
    let fields = json!({ "output_schema": { "type": "object", "properties": properties } });
    let path = run_file(&server, "a.csv", "编号,Input\n007,@SUM(A1)\n8,refuse\n".as_bytes(), fields).await;
    let ids = column(&server, &path, "task_id").await;
    let id = ids[0].as_str().unwrap();

    let csv = String::from_utf8(download(&server, &path, "csv").await).unwrap();
    let head = "\u{feff}编号,Input,status,score,task_status,error,task_id\r\n";
    let rows = format!("007,'@SUM(A1),'=1+1,-2.5,completed,,{id}\r\n8,refuse,,,failed,");
    assert!(csv.starts_with(&format!("{head}{rows}")) && csv.contains("model_rejected"), "{csv}");

    let mut book = Xlsx::new(Cursor::new(download(&server, &path, "xlsx").await)).unwrap();
    let cells = book.worksheet_range("Sheet1").unwrap();
    let text = |text: &str| Data::String(text.into());
    let first =
        [text("007"), text("@SUM(A1)"), text("=1+1"), Data::Float(-2.5), text("completed"), Data::Empty, text(id)];
    assert_eq!((&cells[1], &cells[2][0]), (&first[..], &Data::Float(8.0)));
    assert!(book.worksheet_formula("Sheet1").unwrap().is_empty());
    assert_eq!(column(&server, &path, "row").await[0], json!({ "编号": "007", "Input": "@SUM(A1)" }));
}

#[tokio::test]
async fn a_row_with_no_input_fails_alone_and_a_files_text_is_untrusted() {
    let (mock, server) = start("", one_step(calls([("look", json!({ "id": "a" }))]))).await;
    let path = run_file(&server, "a.csv", b"id,input\n1,\n2,hello\n", json!({})).await;
    assert_eq!(column(&server, &path, "status").await, ["failed", "completed"]);
    let ids = column(&server, &path, "task_id").await;
    assert_eq!(server.journal(ids[1].as_str().unwrap()).await[0].data["untrusted"], true);
    assert_eq!(mock.tools_run(), ["look"]);
}

#[tokio::test]
async fn a_workflow_takes_an_object_from_each_row() {
    let (mock, server) = start(&flow(&["id = 'look', tool = 'look', arguments.id = '{{ input.id }}'"]), echo).await;
    let fields = json!({ "agent": null, "workflow": "flow", "input": { "id": "{{ key }}" } });
    let path = run_file(&server, "a.csv", b"key,size\na,1\nb,2\n", fields).await;
    assert_eq!(column(&server, &path, "status").await, ["completed"; 2]);
    assert_eq!((mock.runs("look").len(), mock.asks().len()), (2, 0));
}

#[tokio::test]
async fn a_preview_shows_the_first_inputs_and_starts_nothing() {
    let (_mock, server) = start("", echo).await;
    let rows: String = (1..=7).map(|row| format!("00{row};好\n")).collect();
    let file = server.upload("a.csv", format!("评论;\nid;text\n{rows}")).await;
    let preview =
        async |input: Value| server.post("/v1/batches/preview", json!({ "file": file, "input": input })).await;
    let bare = preview(Value::Null).await.expect(200);
    assert_eq!((&bare["columns"], &bare["total"]), (&json!(["id", "text"]), &json!(7)));
    let filled = preview(json!("{{ id }}: {{ text }}")).await.expect(200);
    assert_eq!(filled["rows"][4], json!({ "cells": ["005", "好"], "input": "005: 好" }));
    assert_eq!(filled["rows"].as_array().unwrap().len(), 5);
    preview(json!("{{ txet }}")).await.assert_error(400, "invalid_request", "txet");
    assert_eq!(server.get("/v1/batches").await.expect(200)["data"], json!([]));
}
