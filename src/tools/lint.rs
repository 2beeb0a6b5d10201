//! What makes a model pick the wrong tool, or call it badly. Each warning says how to mend it.
//!
//! The rules look for cue words in English and Chinese, and lean towards silence.

use dalsegno_core::ToolSpec;
use serde_json::Value;

const MAX_PARAMETERS: usize = 6;
const MAX_TOOLS: usize = 20;

const VERBS: &str = "accept add analyse analyze append apply approve archive ask assign attach book browse build buy \
    calculate call cancel change charge check choose classify clear click clone close commit compare compile complete \
    compute configure confirm connect convert copy count crawl create decode delete deploy describe detect diff \
    disable download draw drop echo edit enable encode escalate estimate evaluate exec execute explain export extract \
    fetch fill filter find fix forget fork format forward generate get grep import insert inspect install invite \
    invoke launch list load locate lock look lookup make mark merge modify move navigate notify open parse patch pause \
    pay pick ping place play plot post predict press print publish pull push put query read recall recommend refresh \
    refund register reject reload remember remind remove rename render replace reply reserve reset resize resolve \
    restart restore resume retrieve revoke run save scan schedule scrape scroll search select send set share show sign \
    solve sort split start stop submit subscribe suggest summarise summarize switch sync take tell test think toggle \
    track transcribe transfer translate trigger turn undo unlock update upload upsert validate verify view wait watch \
    write";
/// These name a reading that is taken, as `current_time` does.
const READINGS: &str = "current latest";

const WHEN: &str = "use used useful when whenever if before after once prefer ideal suitable helpful call";
const WHEN_CHINESE: &str = "用于 用来 用在 适用 适合 使用 调用 需要 如果 时， 时, 时用 的时候 之前 之后";
const RETURNS: &str = "return returns returned returning gives outputs output yields responds response result results";
const RETURNS_CHINESE: &str = "返回 输出 得到 给出 结果 获取 列出";
/// A description that opens with one of these goes on to say what comes back.
const GETTERS: &str = "get gets list lists fetch fetches retrieve retrieves show shows provides";

pub fn tool(tool: &ToolSpec) -> Vec<String> {
    let ToolSpec { name, description, parameters, .. } = tool;
    let mut warnings = Vec::from_iter(name_warning(name, description));
    warnings.extend(description_warnings(description).map(String::from));
    warnings.extend(parameter_warnings(parameters.json()));
    warnings
}

pub fn agent(tools: &[ToolSpec]) -> Option<String> {
    (tools.len() > MAX_TOOLS).then(|| {
        format!("it has {} tools; keep to {MAX_TOOLS} by listing only those it needs, adding `find_tools`, or splitting the agent", tools.len())
    })
}

/// The verb may stand anywhere (`web_search`), or be made into the one who does it (`calculator`).
fn name_warning(name: &str, description: &str) -> Option<String> {
    let described = words(description);
    let is_verb = |word: &String| {
        let doer = word.strip_suffix("or").or_else(|| word.strip_suffix("er"));
        has(VERBS, word)
            || has(READINGS, word)
            || doer.is_some_and(|stem| has(VERBS, stem) || has(VERBS, &format!("{stem}e")))
            // No list has every verb, but the description may use it as one: "Geocodes …", "Use to geocode …".
            || described.first().is_some_and(|first| matches!(first.strip_prefix(word), Some("s" | "es")))
            || described.windows(2).take(4).any(|pair| pair[0] == "to" && pair[1] == *word)
    };
    (!words(name).iter().any(is_verb)).then(|| format!("its name has no verb; say what it does, as in `get_{name}`"))
}

fn description_warnings(description: &str) -> impl Iterator<Item = &'static str> {
    let words = words(description);
    let says = |english: &str, chinese: &str| {
        words.iter().any(|word| has(english, word)) || chinese.split(' ').any(|cue| description.contains(cue))
    };
    let says_when = says(WHEN, WHEN_CHINESE);
    let says_result = says(RETURNS, RETURNS_CHINESE) || words.first().is_some_and(|first| has(GETTERS, first));
    let warnings = [
        (!says_when).then_some("its description does not say when to use it; add \"Use when …\""),
        (!says_result).then_some("its description does not say what it returns; add \"Returns …\""),
    ];
    warnings.into_iter().flatten()
}

fn parameter_warnings(schema: &Value) -> impl Iterator<Item = String> {
    let has_text = |part: &Value| part["description"].as_str().is_some_and(|text| !text.trim().is_empty());
    let target = |part: &Value| schema.pointer(part["$ref"].as_str()?.strip_prefix('#')?);
    let parameters = || schema["properties"].as_object().into_iter().flatten();
    let bare = parameters().filter(|(_, part)| !has_text(part) && !target(part).is_some_and(has_text));
    let bare: Vec<_> = bare.map(|(name, _)| format!("`{name}`")).collect();
    let count = parameters().count();
    let warnings = [
        (!bare.is_empty())
            .then(|| format!("not every parameter is described; add a `description` to {}", bare.join(", "))),
        (count > MAX_PARAMETERS)
            .then(|| format!("it has {count} parameters; keep to {MAX_PARAMETERS} by fixing some, or split the tool")),
    ];
    warnings.into_iter().flatten()
}

/// In lower case, from prose, snake_case or camelCase.
fn words(text: &str) -> Vec<String> {
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let words = runs.flat_map(|run| run.chunk_by(|this, next| this.is_ascii_uppercase() || next.is_ascii_lowercase()));
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::testing::registry;

    #[test]
    fn every_built_in_tool_passes() {
        let entries =
            "run_command.programs = ['echo']\nweb_search = { provider = 'searxng', url = 'http://127.0.0.1:1' }";
        let registry = registry(&format!("[tools]\n{entries}")).unwrap();
        let warned = registry.specs().map(|spec| (&spec.name, tool(spec))).filter(|(_, warnings)| !warnings.is_empty());
        assert_eq!(Vec::from_iter(warned), []);
    }

    #[test]
    fn a_name_must_say_what_is_done() {
        let good = "web_search getUserByID github_create-issue translator current_time remember recall update_plan";
        for name in good.split(' ') {
            assert_eq!(name_warning(name, ""), None);
        }
        for name in ["orders", "user_info", "customer", "tool1", "weatherAPI", "geocode"] {
            assert!(name_warning(name, "Use for data.").is_some(), "{name}");
        }
        for description in ["Geocodes an address.", "Use this to geocode an address."] {
            assert_eq!(name_warning("geocode", description), None);
        }
    }

    #[test]
    fn a_description_must_say_when_and_what() {
        let cases = [
            ("Looks up one order. Use it before any refund. Returns its items.", 0),
            ("Get the open tickets of a customer. Helpful for triage.", 0),
            ("Call this if the user wants a person. The response has a ticket id.", 0),
            ("当用户询问订单时，查询订单。返回状态和商品。", 0),
            ("用于获取城市的天气。", 0),
            ("Returns the user's orders.", 1),
            ("用于退款。", 1),
            ("Because users like orders.", 2),
            ("订单工具", 2),
        ];
        for (description, count) in cases {
            assert_eq!(description_warnings(description).count(), count, "{description}");
        }
    }

    #[test]
    fn a_parameter_may_be_described_where_it_is_defined() {
        let schema = json!({
            "properties": { "a": { "$ref": "#/$defs/a" }, "b": { "description": " " }, "c": true },
            "$defs": { "a": { "description": "A city." } },
        });
        let expected = ["not every parameter is described; add a `description` to `b`, `c`"];
        assert_eq!(Vec::from_iter(parameter_warnings(&schema)), expected);
    }
}
