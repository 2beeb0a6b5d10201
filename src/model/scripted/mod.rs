//! A model that plays a script. It keeps no state: the history says which step is next.

mod script;
#[cfg(test)]
mod tests;

use std::time::Duration;

use dalsegno_core::{Message, ModelError, ModelErrorKind, RawCall, Reply, Tokens, json::Object, template};
use dalsegno_llm::OnText;
use serde_json::{Value, json};

use self::script::{Scene, Speech};

pub use self::script::Script;

#[async_trait::async_trait]
impl dalsegno_llm::ModelProvider for Script {
    async fn generate(
        &self,
        request: dalsegno_llm::ProviderRequest<'_>,
        on_text: OnText<'_>,
    ) -> Result<Reply, ModelError> {
        self.play(request.prompt.messages, on_text).await
    }
}

impl Script {
    async fn play(&self, messages: &[Message], on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let (reply, delay) = self.reply(messages).map_err(|why| ModelError::new(ModelErrorKind::Rejected, why))?;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        reply.content.split_inclusive([' ', '\n', '，', '。']).for_each(on_text);
        Ok(reply)
    }

    fn reply(&self, messages: &[Message]) -> Result<(Reply, Duration), String> {
        let latest_input = messages.iter().enumerate().rev().find_map(|(at, message)| match message {
            Message::User(input) => Some((input.text(), &messages[at..])),
            Message::Assistant(_) | Message::Tool(_) | Message::ToolImages(_) | Message::Notice(_) => None,
        });
        let (input, since) = latest_input.unwrap_or_default();
        let mut scenes = self.scenes.iter().zip(1..);
        let (scene, number, captures) = scenes
            .find_map(|(scene, number)| Some((scene, number, captures(scene, &input)?)))
            .ok_or("no scene of the script matches the input")?;

        let Progress { steps, results, failed } = Progress::of(since);
        let step =
            scene.steps.get(steps).ok_or_else(|| format!("scene {number} of the script has no step {}", steps + 1))?;
        let on_error = scene.on_error.as_ref().filter(|_| failed.is_some());
        let variables = json!({ "input": input, "captures": captures, "last": results.last(), "results": results, "failed": failed });
        let variables = template::data(&variables);
        let faulty = |why| format!("scene {number}, step {} of the script: {why}", steps + 1);

        let mut reply = Reply { tokens: Some(Tokens::default()), ..Reply::default() };
        match (on_error, &step.speech) {
            (Some(answer), _) | (None, Speech::Answer(answer)) => {
                reply.content = answer.render(&variables).map_err(faulty)?
            }
            (None, Speech::Calls(calls)) => {
                for call in calls {
                    let arguments = call.arguments.render(&variables).map_err(faulty)?;
                    reply.calls.push(RawCall { name: call.tool.clone(), arguments, ..RawCall::default() });
                }
            }
        }
        Ok((reply, step.delay))
    }
}

/// Each group under its name, or else its number. A group that took no part is null.
fn captures(scene: &Scene, input: &str) -> Option<Object> {
    let Some(pattern) = &scene.pattern else { return Some(Object::new()) };
    let found = pattern.captures(input)?;
    let groups = pattern.capture_names().zip(found.iter()).enumerate().map(|(number, (name, group))| {
        (name.map_or_else(|| number.to_string(), str::to_owned), group.map(|group| group.as_str()).into())
    });
    Some(groups.collect())
}

/// How far a scene has been played.
#[derive(Default)]
struct Progress {
    steps: usize,
    results: Vec<Value>,
    /// The first result that went wrong.
    failed: Option<Value>,
}

impl Progress {
    fn of(messages: &[Message]) -> Self {
        let (mut progress, mut calls) = (Self::default(), [].iter());
        for message in messages {
            match message {
                Message::Assistant(reply) if !reply.tool_calls.is_empty() => {
                    progress.steps += 1;
                    calls = reply.tool_calls.iter();
                }
                Message::Tool(result) => {
                    let mut envelope: Object = serde_json::from_str(&result.content).unwrap_or_default();
                    // A script can count on these, though a model is often spared them.
                    envelope.entry("source").or_insert(calls.next().map(|call| &*call.name).into());
                    envelope.entry("result").or_insert(Value::Null);
                    let envelope = Value::from(envelope);
                    if result.is_error {
                        progress.failed.get_or_insert_with(|| envelope.clone());
                    }
                    progress.results.push(envelope);
                }
                Message::Assistant(_) | Message::User(_) | Message::ToolImages(_) | Message::Notice(_) => {}
            }
        }
        progress
    }
}
