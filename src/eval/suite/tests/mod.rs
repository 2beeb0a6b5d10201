mod baselines;
mod checks;
mod paths;

use std::path::Path;

use serde_json::json;

use super::{Case, Mode, Suite, literal::case_text};

fn parse(text: &str) -> Result<Suite, String> {
    Suite::parse(Path::new("suite.toml"), text).map_err(|failure| failure.message)
}

fn case(lines: &str) -> Case {
    parse(&format!("[[cases]]\nname = 'one'\ngoal = 'go'\n{lines}")).unwrap().cases.remove(0)
}

#[test]
fn any_json_survives_a_suite() {
    let result = json!({
        "null": null, "mixed": [1, -2.5, 1e300, 3.0, null, {}, []], "huge": u64::MAX, "date": "2026-01-01",
        "a.b \"c\"\n\u{7f}": "'''\"\"\"\r\n\u{1b}\\ 北京", "": { "$json": "1" },
    });
    let text = case_text(&json!({ "name": "one", "goal": "go", "results": [{ "tool": "look", "result": result }] }));
    assert_eq!(parse(&text).unwrap().cases[0].request(Mode::Model)["recorded"]["results"][0]["result"], result);
}

#[test]
fn a_mistake_in_a_suite_is_named_with_its_line_or_case() {
    let mistakes = [
        ("answer.contain = 'x'", "4: unknown field `contain`"),
        ("path.calls = [{ tool = 'a', argument = {} }]", "4: unknown field `argument`"),
        ("path.order = 'any'", "4: unknown variant `any`"),
        ("answer.pattern = '('", "unclosed group"),
        ("answer.schema = { type = 'text' }", "4: not a usable JSON Schema"),
        ("answer.number = nan", "4: expected a number"),
        ("answer.tolerance = 1", "case `one`: `answer`: `tolerance`"),
        ("answer.contains = ' '", "case `one`: `answer`: an empty text"),
        ("path.calls = []", "case `one`: any run meets this `path`"),
        ("path.calls = [{ tool = 'a', checks.b.rubric = 'good' }]", "only an answer has a rubric"),
        ("path.calls = [{ tool = 'a', accepts = {} }]", "`accepts` needs `a`"),
        ("metadata = 'north'", "case `one`: `metadata` must be a table"),
        ("limits.steps = 0", "case `one`: a limit must be above 0"),
        ("shared = ['absent']", "case `one`: `[shared]` has no `absent`"),
        ("results = [{ tool = 'a' }]", "neither `result` nor `error`"),
        ("files = [{ name = '../a', text = '' }]", "a plain name"),
        ("first_step_only = true", "needs a `path`"),
        ("[[cases]]\nname = 'one'\ngoal = 'again'", "another case has that name"),
    ];
    for (lines, cause) in mistakes {
        let message = parse(&format!("[[cases]]\nname = 'one'\ngoal = 'go'\n{lines}")).unwrap_err();
        assert!(message.contains(cause), "{lines}: {message}");
    }
}
