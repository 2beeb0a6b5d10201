//! GSM8K: word problems whose worked answer ends in `#### NUMBER`.

use dalsegno_core::Failure;
use serde::Deserialize;
use serde_json::{Number, json};

use super::{Dataset, invalid};
use crate::eval::suite::literal::case_text;

/// The last number of an answer is the one that is scored.
const REQUEST: &str = "End your answer with the result, as a number.";

#[derive(Deserialize)]
struct Problem {
    question: String,
    answer: String,
}

/// The text of a suite. Each case is named by its file and line.
pub fn suite(sources: &[Dataset]) -> Result<String, Failure> {
    let mut text = String::from("# Imported from GSM8K (OpenAI, MIT licence).\n");
    for source in sources {
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        for (line, Problem { question, answer }) in source.records("GSM8K")? {
            let result = answer.rsplit_once("####").and_then(|(_, it)| it.trim().replace(',', "").parse().ok());
            let result: Number =
                result.ok_or_else(|| invalid(&source.path, line, "`answer` does not end in `#### NUMBER`"))?;
            text += &case_text(&json!({
                "name": format!("{stem}-{line}"), "goal": format!("{question}\n\n{REQUEST}"),
                "answer.last_number": result,
            }));
        }
    }
    Ok(text)
}
