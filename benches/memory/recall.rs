//! Recall on the memory set of the Berkeley Function Calling Leaderboard, with no language model.
//!
//! Each user turn of a scenario is stored as one memory. The right one for a question is the turn that holds
//! the longest fragment of its answer's `source`. A question with no such turn is skipped.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, Instant},
};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Result,
    server::{Log, SQLITE, Server},
};

const MODEL_PATIENCE: Duration = Duration::from_secs(1800);

#[derive(Deserialize)]
struct Session {
    question: Vec<Vec<Turn>>,
}

#[derive(Deserialize)]
struct Turn {
    content: String,
}

#[derive(Deserialize)]
struct Case {
    id: String,
    scenario: String,
    #[serde(flatten)]
    session: Session,
}

#[derive(Deserialize)]
struct Answer {
    id: String,
    source: String,
}

struct Question {
    scenario: String,
    text: String,
    fragment: String,
}

/// By scenario.
type Turns = BTreeMap<String, Vec<String>>;

pub async fn measure(data: &Path) -> Result<()> {
    let (turns, questions) = read(data)?;
    println!("{} memories, {} questions", turns.values().flatten().count(), questions.len());
    for (name, embeddings) in [("keywords alone", "keywords_only = true"), ("keywords and vectors", "")] {
        let folder = tempfile::tempdir()?;
        let server = Server::start(folder.path(), SQLITE, &format!("[embeddings]\n{embeddings}"), Log::Brief)?;
        if embeddings.is_empty() {
            wait_for_model(&server).await?;
        }
        for (scenario, turns) in &turns {
            for turn in turns {
                server.add(scenario, turn, None).await?;
            }
        }
        let (mut ranks, mut times) = (Vec::new(), Vec::new());
        for question in &questions {
            let started = Instant::now();
            let found = server.search(&question.scenario, &question.text).await?;
            times.push(started.elapsed());
            if let Some(warning) = found.warning.filter(|_| embeddings.is_empty()) {
                return Err(warning.into());
            }
            ranks.extend(found.data.iter().position(|memory| plain(&memory.text).contains(&question.fragment)));
        }
        times.sort();
        let (first, median) = (ranks.iter().filter(|rank| **rank == 0).count(), times[times.len() / 2]);
        println!("{name}: {first} at rank 1, {} within rank 5, median search {median:.1?}", ranks.len());
    }
    Ok(())
}

async fn wait_for_model(server: &Server) -> Result<()> {
    let started = Instant::now();
    server.add("warm-up", "Hello.", None).await?;
    while let Some(warning) = server.search("warm-up", "Hello?").await?.warning {
        if started.elapsed() > MODEL_PATIENCE {
            return Err(warning.into());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    println!("the model was ready after {:.1?}", started.elapsed());
    Ok(())
}

fn read(data: &Path) -> Result<(Turns, Vec<Question>)> {
    let answers: Vec<Answer> = lines(&data.join("possible_answer/BFCL_v4_memory.json"))?;
    let (mut turns, mut questions) = (Turns::new(), Vec::new());
    for Case { id, scenario, session } in lines(&data.join("BFCL_v4_memory.json"))? {
        if !turns.contains_key(&scenario) {
            let sessions = lines(&data.join(format!("memory_prereq_conversation/memory_{scenario}.json")))?;
            turns.insert(scenario.clone(), sessions.into_iter().flat_map(texts).collect());
        }
        let answer = answers.iter().find(|answer| answer.id == id).ok_or_else(|| format!("{id} has no answer"))?;
        let fragment = answer.source.split("...").map(plain).max_by_key(String::len).unwrap_or_default();
        if !fragment.is_empty() && turns[&scenario].iter().any(|turn| plain(turn).contains(&fragment)) {
            questions.push(Question { scenario, text: texts(session).collect(), fragment });
        }
    }
    if questions.is_empty() { Err("the folder has no question to ask".into()) } else { Ok((turns, questions)) }
}

fn texts(session: Session) -> impl Iterator<Item = String> {
    session.question.into_iter().flatten().map(|turn| turn.content)
}

fn plain(text: &str) -> String {
    text.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect()
}

fn lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<serde_json::Result<_>>()?)
}
