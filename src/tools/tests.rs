use axum::Json;
use dalsegno_core::{Approval, Effect, ErrorCode, Outcome};
use serde_json::{Value, json};

use super::{testing::*, *};

#[test]
fn defaults_are_cautious_and_built_ins_can_be_adjusted() {
    let own = "type = 'http', description = 'd', url = 'http://shop.invalid'";
    let config = format!("[tools]\nw = {{ {own} }}\nr = {{ {own}, effect = 'read' }}\ncalculator.approval = 'always'");
    let tools = registry(&config).unwrap();
    assert!(tools.specs().all(|spec| spec.parameters.compile().is_ok()));
    assert_eq!(
        tools.specs().map(|spec| (&*spec.name, spec.effect, spec.approval, spec.trusted)).collect::<Vec<_>>(),
        [
            ("ask_user", Effect::Read, Approval::Never, true),
            ("calculator", Effect::Read, Approval::Always, true),
            ("current_time", Effect::Read, Approval::Never, true),
            ("fetch_url", Effect::Read, Approval::IfTainted, false),
            ("find_tools", Effect::Read, Approval::Never, true),
            ("forget", Effect::Idempotent, Approval::IfTainted, true),
            ("format_value", Effect::Read, Approval::Never, true),
            ("get_weather", Effect::Read, Approval::Never, true),
            ("list_files", Effect::Read, Approval::Never, false),
            ("query_table", Effect::Read, Approval::Never, false),
            ("r", Effect::Read, Approval::Never, false),
            ("read_file", Effect::Read, Approval::Never, false),
            ("read_knowledge", Effect::Read, Approval::Never, false),
            ("read_result", Effect::Read, Approval::Never, true),
            ("recall", Effect::Read, Approval::Never, true),
            ("remember", Effect::Idempotent, Approval::IfTainted, true),
            ("run_code", Effect::Read, Approval::Never, true),
            ("search_knowledge", Effect::Read, Approval::Never, false),
            ("update_plan", Effect::Read, Approval::Never, true),
            ("w", Effect::Write, Approval::Always, false),
            ("write_file", Effect::Idempotent, Approval::Never, true),
        ]
    );
}

#[test]
fn config_mistakes_are_named() {
    let http = |rest: &str| format!("t = {{ type = 'http', description = 'd', {rest} }}");
    let with_url = |rest: &str| http(&format!("url = 'http://shop.invalid', {rest}"));
    for (entry, expected) in [
        ("calculater = {}".into(), "tools.calculater: this is not a built-in tool"),
        ("calculator.method = 'GET'".into(), "`method` does not apply"),
        ("t = { type = 'http', url = 'http://shop.invalid' }".into(), "`description`"),
        (http("method = 'GET'"), "needs a `url`"),
        (http("url = 'shop.invalid'"), "must start with http://"),
        (http("url = 'http://shop.invalid{{ x }}'"), "not the host or port"),
        (http("url = 'http:///{{ x }}'"), "not the host or port"),
        (http("url = 'http://shop.invalid/{{ x'"), "`url`: syntax error"),
        (with_url("forecast_url = 'http://shop.invalid'"), "`forecast_url` does not apply"),
        (with_url("headers = { 'a b' = 'c' }"), "not a valid header name"),
        (with_url("headers.Idempotency-Key = 'c'"), "sets this header itself"),
        (with_url("headers.a = \"b\\n\""), "control character"),
        (with_url("headers.a = '{{ task.usr }}'"), "`task` has no `usr`"),
        (with_url("headers.a = '{{ \"${CARGO_PKG_NAME}\" }}'"), "outside template tags"),
        (with_url("headers.a = '{{ di }}', parameters.properties.id = {}"), "`di` is not one of"),
    ] {
        let message = registry(&format!("[tools]\n{entry}")).err().unwrap().to_string();
        assert!(message.contains(expected), "{entry}: {message}");
    }
}

#[tokio::test]
async fn local_tools_run_by_name_and_have_no_server() {
    let tools = registry("").unwrap();
    let run = async |tool, arguments| tools.attempt(&call(tool, arguments), &caller(None)).await;
    assert_eq!(run("calculator", json!({ "expression": "26*1.8+32" })).await, Outcome::from(json!("78.8")));
    assert_eq!(run("format_value", json!({ "value": "1234.5" })).await, Outcome::from(json!("1,234.5")));
    assert_eq!(failure(run("nothing", json!({})).await).code, ErrorCode::UnknownTool);
    assert_eq!(tools.check("calculator").await, None);
}

/// An Open-Meteo that lists the capital as `listed_as`, and a village under the other spelling.
async fn open_meteo(listed_as: &'static str, forecast: Value) -> (Mock, ToolRegistry) {
    let mock = Mock::start(move |request| {
        let query: BTreeMap<_, _> = url::form_urlencoded::parse(request.uri.query().unwrap().as_bytes()).collect();
        Json(match (request.uri.path(), query.get("name").map(|name| &**name)) {
            ("/v1/forecast", _) => forecast.clone(),
            ("/v1/search", Some(name)) if name == listed_as && query["language"] == "zh" => json!({ "results": [{
                "name": "北京", "latitude": 39.9075, "longitude": 116.39723, "country": "中国", "population": 18_960_744,
            }]}),
            ("/v1/search", Some("北京")) => json!({ "results": [{ "name": "北京", "latitude": 30.7, "longitude": 108.7 }] }),
            _ => json!({ "generationtime_ms": 0.5 }),
        })
    })
    .await;
    let config = format!("[tools.get_weather]\ngeocoding_url = '{0}'\nforecast_url = '{0}/'", mock.url);
    (mock, registry(&config).unwrap())
}

fn forecast(temperature: Value, probability: Value) -> Value {
    json!({
        "current": { "time": "2025-07-01T14:00", "interval": 900, "temperature_2m": temperature, "weather_code": 61 },
        "daily": {
            "time": ["2025-07-01"], "precipitation_probability_max": [probability],
            "temperature_2m_min": [21.5], "temperature_2m_max": [29.0],
        },
    })
}

#[tokio::test]
async fn a_chinese_city_is_found_under_either_spelling() {
    for (asked, listed_as) in [("北京", "北京"), ("北京市", "北京"), ("北京", "北京市")] {
        let (mock, tools) = open_meteo(listed_as, forecast(json!(26.0), json!(80))).await;
        let expected = json!({
            "place": "北京, 中国", "temperature_c": 26.0, "conditions": "light rain",
            "precipitation_probability_percent": 80, "low_c": 21.5, "high_c": 29.0,
            "attribution": "Open-Meteo.com, CC BY 4.0",
        });
        let outcome = tools.attempt(&call("get_weather", json!({ "city": asked })), &caller(None)).await;
        assert_eq!(outcome, Outcome::from(expected));
        let (request, _) = mock.requests().pop().unwrap();
        assert!(request.uri.query().unwrap().starts_with("latitude=39.9075&longitude=116.39723&"));
        assert_eq!(tools.check("get_weather").await, Some(Ok(())));
    }
}

#[tokio::test]
async fn weather_is_never_invented() {
    for (city, forecast, code) in [
        ("Atlantis", forecast(json!(26.0), json!(80)), "unknown_city"),
        ("北京", forecast(Value::Null, json!(80)), "weather_unavailable"),
        ("北京", forecast(json!(26.0), Value::Null), "weather_unavailable"),
        (" ", json!({}), "invalid_arguments"),
    ] {
        let (_mock, tools) = open_meteo("北京", forecast).await;
        assert_eq!(
            failure(tools.attempt(&call("get_weather", json!({ "city": city })), &caller(None)).await).code.to_string(),
            code
        );
    }
}
