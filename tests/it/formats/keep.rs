//! Stores a little of everything, and keeps it in a folder.

use super::*;

const CONFIG: &str = "[agents.test]
tools = ['calculator', 'update_plan', 'read_file', 'write_file', 'remember', 'look', 'pay', 'refund']
context.max_messages = 12
max_result_chars = 300
memory = true

[models]
anthropic = { api = 'anthropic', base_url = '${MOCK}', model = 'mock', api_key = 'never-sent' }
responses = { api = 'openai-responses', base_url = '${MOCK}', model = 'mock' }

[agents]
anthropic = { model = 'anthropic', tools = ['calculator'] }
responses = { model = 'responses', tools = ['calculator'] }

[workflows.flow]
stages = [
    { id = 'ask', for_each = 'input.questions', agent = 'test', input = '{{ item }}' },
    { id = 'never', when = 'false', tool = 'pay' },
    { id = 'say', model = 'main', input = '{{ stages.ask.result }}' },
]

[webhooks.ops]
url = '${MOCK}/nowhere'
secret = 'whsec_bm90IGEgc2VjcmV0IGF0IGFsbA=='";

/// Makes the call that the latest input spells, and answers once it has the result.
pub fn model(ask: &Ask) -> Reply {
    let messages = ask.body["messages"].as_array().unwrap().iter().rev();
    let mut inputs = messages.take_while(|it| it["role"] == "user").filter_map(|it| it["content"].as_str());
    match inputs.find_map(|input| serde_json::from_str::<(String, Value)>(input).ok()) {
        Some((tool, arguments)) => calls([(&tool, arguments)]),
        None if ask.input == "fail" => Reply::error(400, "refused"),
        None => answer("好了。Done."),
    }
}

fn asking(tool: &str, arguments: Value, mut request: Value) -> Value {
    request["agent"] = "test".into();
    request["input"] = json!([tool, arguments]).to_string().into();
    request
}

pub async fn write(folder: &Path) {
    fs::create_dir(folder).unwrap();
    fs::create_dir(folder.join("exports")).unwrap();
    let mock = Mock::start(|ask| if ask.serial == 0 { Reply::error(503, "busy") } else { model(ask) }).await;
    let site = Site::new(&mock, CONFIG).await;
    let postgres_url = site.postgres_url().map(str::to_owned);
    let server = site.on_sqlite().serve().await;
    let key = server.site.key("default", &["admin"]).await;
    let api = server.with_key(&key);

    let agent =
        json!({ "name": "notes", "model": "main", "tools": ["remember"], "memory": true, "extract_memories": true });
    api.post("/v1/agents", agent).await.expect(201);
    let schedule =
        json!({ "id": "daily", "cron": "@daily", "time_zone": "Asia/Shanghai", "workflow": "flow", "paused": true });
    api.post("/v1/schedules", schedule).await.expect(201);
    let mut paths = ["agents/notes", "schedules/daily", "keys", "usage", "threads/chat", "memories?user=张伟"]
        .map(String::from)
        .to_vec();
    for (name, id) in ended_tasks(&api).await {
        let export = api.get(&format!("/v1/tasks/{id}/export")).await.expect(200);
        save(&folder.join(format!("exports/{name}.json")), &export);
        paths.push(format!("tasks/{id}/trace"));
        paths.extend((name == "write_file").then(|| format!("tasks/{id}/files/note.txt")));
    }
    let killed = api.submit_as(asking("pay", json!({ "hold": "gate" }), json!({ "thread_id": "busy" }))).await;
    let queued = api.submit_as(json!({ "agent": "test", "input": "And now?", "thread_id": "busy" })).await;
    mock.arrived("gate", 1).await;

    let mut known = Known { key, shown: serde_json::Map::new(), killed, queued };
    for path in paths.iter().map(|path| format!("/v1/{path}")) {
        let mut shown = api.get(&path).await.expect(200);
        // These may change between releases.
        shown.as_object_mut().map(|fields| ["diagnosis", "version"].map(|name| fields.remove(name)));
        known.shown.insert(path, shown);
    }
    save(&folder.join("known.json"), &known);

    let site = server.kill();
    fs::copy(site.path("dalsegno.toml"), folder.join("dalsegno.toml")).unwrap();
    let database = rusqlite::Connection::open(site.path("dalsegno.db")).unwrap();
    database.execute("VACUUM INTO ?", [folder.join("dalsegno.sqlite").to_str()]).unwrap();
    drop(database);
    if let Some(url) = postgres_url {
        assert_eq!(site.run(&["copy", "--to", &url]).await.code, Some(0));
        save(&folder.join("postgres.json"), &rows::dump(&url).await);
    }
}

/// Each with a name for its export.
async fn ended_tasks(api: &Api) -> Vec<(&'static str, String)> {
    let mut tasks = Vec::new();
    let upload = api.upload("订单.txt", "订单 A-7731").await;
    let chat = json!({ "thread_id": "chat", "user": "张伟", "metadata": { "batch": "五月" }, "files": [upload] });
    let turns = [
        ("calculator", json!("{expression: '1234.5 * 12',}")),
        ("remember", json!({ "text": "对花生过敏", "tags": ["饮食"] })),
        ("update_plan", json!({ "doing": ["查订单"], "facts": ["A-7731"] })),
        ("look", json!({ "id": "a", "page": 1 })),
        ("write_file", json!({ "path": "note.txt", "content": "已查" })),
    ];
    for (tool, arguments) in turns {
        let (id, _) = api.run_with(asking(tool, arguments, chat.clone())).await;
        tasks.push((tool, id));
    }

    let refund = || asking("refund", json!({ "amount": 18 }), json!({}));
    let (approved, task) = api.run_with(refund()).await;
    api.post(&format!("/v1/tasks/{approved}/messages"), json!({ "input": "用中文回答" })).await.expect(202);
    api.approve(&approved, &task["required_actions"][0]).await;
    api.ended(&approved).await;
    let (cancelled, _) = api.run_with(refund()).await;
    api.cancel(&cancelled).await;
    let fork = api.post(&format!("/v1/tasks/{approved}/fork"), json!({ "after_step": 1 })).await.expect(202);
    let (noted, _) = api.run_with(json!({ "agent": "notes", "user": "ann", "input": "I live in Chengdu." })).await;
    let notes = api.get(&format!("/v1/tasks?parent_id={noted}")).await.expect(200);
    let recorded = json!({ "results": [{ "tool": "pay", "result": "paid" }] });
    let (rehearsal, _) = api.run_with(asking("pay", json!({}), json!({ "recorded": recorded }))).await;

    let sum = json!({ "name": "calculator", "arguments": { "expression": "6 * 7" } });
    for agent in ["anthropic", "responses"] {
        let replies = json!([{ "content": "算一下。", "tool_calls": [sum, sum] }, { "content": "42" }]);
        tasks.push((agent, api.run_with(json!({ "agent": agent, "recorded": { "replies": replies } })).await.0));
    }

    let questions = [json!(["refund", { "amount": 3 }]).to_string()];
    let flow = json!({ "workflow": "flow", "input": { "questions": questions }, "webhook": "ops", "wait": true });
    let flow = api.post("/v1/tasks", flow).await.expect(200);
    let action = &flow["required_actions"][0];
    api.approve(flow["id"].as_str().unwrap(), action).await.expect(200);
    let chat = json!({ "model": "test", "input": "你好", "instructions": "简短", "temperature": 0.5 });
    let response = api.post("/v1/responses", chat).await.expect(200);

    let id = |task: &Value| task["id"].as_str().unwrap().to_owned();
    tasks.extend([("approved", approved), ("cancelled", cancelled), ("fork", id(&fork)), ("rehearsal", rehearsal)]);
    tasks.extend([("notes", id(&notes["data"][0])), ("failed", api.run("fail").await.0)]);
    tasks.extend([("workflow", id(&flow)), ("child", action["child_id"].as_str().unwrap().to_owned())]);
    tasks.push(("response", response["task_id"].as_str().unwrap().to_owned()));
    for (_, id) in &tasks {
        api.ended(id).await;
    }
    tasks
}

fn save(file: &Path, content: &impl Serialize) {
    fs::write(file, serde_json::to_vec(content).unwrap()).unwrap();
}
