//! Each provider's request and reply, as its API reference gives them.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const BODY: &str = "\n# Shelve\n\n- Reply with the shelf mark alone.\n";

/// Trains through a provider. Returns the first rollout and the first reflection.
fn train(model: &str, variables: [&str; 2], reply: fn(Value) -> Value) -> [Call; 2] {
    let server = Server::start(move |call| {
        let (whole, prompt) = (call.body.to_string(), call.user());
        let text = match (prompt.starts_with("Item"), whole.contains(CURE)) {
            (true, true) => format!("mark{}", item(call)),
            (true, false) => "stack".into(),
            (false, _) => json!({"edits": [add(CURE)]}).to_string(),
        };
        Response::new(200, reply(text.into()))
    });
    let sandbox = Sandbox::new(SKILL, &tasks(24)).with(variables[0], &server.url).with(variables[1], "key");
    let run = sandbox.json(&format!("run --model {model} --max-reply-tokens 9"));
    assert_eq!((&run["outcome"], &run["tokens"]), (&json!("promoted"), &json!(30 * server.count())));
    [true, false]
        .map(|wanted| server.calls().into_iter().find(|call| call.user().starts_with("Item") == wanted).unwrap())
}

fn completion(text: Value) -> Value {
    json!({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": 25, "completion_tokens": 5}})
}

#[test]
fn openai() {
    let [rollout, reflection] = train("openai:m", ["OPENAI_BASE_URL", "OPENAI_API_KEY"], completion);
    assert_eq!((rollout.path.as_str(), rollout.system()), ("/chat/completions", BODY));
    assert_eq!((&rollout.body["max_tokens"], &reflection.body["max_tokens"]), (&json!(9), &Value::Null));
    assert!(reflection.asks_for("edits"));
}

#[test]
fn openrouter() {
    let [rollout, _] = train("openrouter:a/b", ["OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"], completion);
    let cached = json!([{"type": "text", "text": BODY, "cache_control": {"type": "ephemeral"}}]);
    assert_eq!((&rollout.body["model"], &rollout.body["messages"][0]["content"]), (&json!("a/b"), &cached));
}

#[test]
fn azure() {
    let [rollout, _] = train("azure:prod1", ["AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"], completion);
    assert_eq!((rollout.path.as_str(), rollout.headers["api-key"].as_str()), ("/openai/v1/chat/completions", "key"));
    assert_eq!(rollout.body["max_completion_tokens"], 9);
}

#[test]
fn anthropic() {
    let [rollout, reflection] = train("anthropic:m", ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"], |text| {
        let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 5});
        json!({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage})
    });
    assert_eq!((rollout.path.as_str(), rollout.headers["x-api-key"].as_str()), ("/v1/messages", "key"));
    assert_eq!(rollout.body["system"], json!([{"type": "text", "text": BODY, "cache_control": {"type": "ephemeral"}}]));
    assert_eq!(reflection.body["output_config"]["format"]["schema"]["required"][1], "edits");
    assert!(!["Items", "Length"].iter().any(|bound| reflection.body["output_config"].to_string().contains(bound)));
}

#[test]
fn ollama() {
    let [rollout, reflection] = train(
        "ollama:m:1b",
        ["OLLAMA_HOST", "OLLAMA_API_KEY"],
        |text| json!({"message": {"content": text}, "done": true, "done_reason": "stop", "prompt_eval_count": 25, "eval_count": 5}),
    );
    assert_eq!((rollout.path.as_str(), &rollout.body["model"]), ("/api/chat", &json!("m:1b")));
    assert_eq!((&rollout.body["options"]["num_predict"], &rollout.body["truncate"]), (&json!(9), &json!(false)));
    assert_eq!(reflection.body["format"]["required"], json!(["edits"]));
}

#[test]
fn with_no_model_named_it_lists_what_the_machine_has() {
    let ollama = Server::start(|_| Response::new(200, json!({"models": [{"name": "tiny:1b"}]})));
    let sandbox = Sandbox::new(SKILL, &tasks(24)).with("OLLAMA_HOST", &ollama.url).with("ANTHROPIC_API_KEY", "key");
    sandbox.skillopt("run").fails(2, "no model is named").says("--model ollama:tiny:1b").says("--model anthropic:");
}
