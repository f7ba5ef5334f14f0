//! Each provider's request and reply, as its API reference gives them.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const BODY: &str = "\n# Shelve\n\n- Reply with the shelf mark alone.\n";

/// Trains through a provider. Returns the first rollout and the first reflection.
fn train(model: &str, variables: [&str; 2], reply: fn(Value) -> Value) -> [Call; 2] {
    let server = Server::start(move |call| {
        let whole = call.body.to_string();
        let prompt = call.user();
        let text = match (prompt.starts_with("Item"), whole.contains(CURE)) {
            (true, true) => format!("mark{}", item(call)),
            (true, false) => "stack".into(),
            (false, _) => json!({"edits": [add(CURE)]}).to_string(),
        };
        Response::new(200, reply(text.into()))
    });
    let repo = TestRepo::new(SKILL, &tasks(24)).with(variables[0], &server.url).with(variables[1], "key");
    let run = repo.json(&format!("run --model {model} --max-reply-tokens 9"));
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
    let repo = TestRepo::new(SKILL, &tasks(24)).with("OLLAMA_HOST", &ollama.url).with("ANTHROPIC_API_KEY", "key");
    repo.skillopt("run").fails(2, "no model is named").says("--model ollama:tiny:1b").says("--model anthropic:");
}

/// The first request of an `eval` whose every reply is this one, which must score.
fn first_call(model: &str, prepare: impl Fn(TestRepo, &str) -> TestRepo, reply: Value) -> Call {
    let server = Server::start(move |_| Response::new(200, reply.clone()));
    let eval = prepare(TestRepo::new(SKILL, &tasks(1)), &server.url).json(&format!("eval --model {model}"));
    assert_eq!((&eval["candidate"], &eval["tokens"]), (&json!(1.0), &json!(60)));
    server.calls().remove(0)
}

fn generated() -> Value {
    let parts = json!([{"text": "Hm.", "thought": true}, {"text": "mark0"}]);
    let usage = json!({"promptTokenCount": 20, "candidatesTokenCount": 4, "thoughtsTokenCount": 6});
    json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage})
}

#[test]
fn google() {
    let call = first_call(
        "google:g",
        |it, url| it.with("GOOGLE_GEMINI_BASE_URL", url).with("GOOGLE_API_KEY", "k"),
        generated(),
    );
    assert_eq!(
        (call.path.as_str(), call.headers["x-goog-api-key"].as_str()),
        ("/v1beta/models/g:generateContent", "k")
    );
    assert_eq!(call.body["systemInstruction"]["parts"][0]["text"], BODY);
}

#[cfg(unix)]
#[test]
fn vertex_and_entra_ask_the_clouds_own_programs() {
    let vertex = |it: TestRepo, url: &str| {
        it.script("../bin/gcloud", "echo token");
        it.with("GOOGLE_VERTEX_BASE_URL", url).with("GOOGLE_CLOUD_PROJECT", "p")
    };
    let call = first_call("vertex:g", vertex, generated());
    assert_eq!(call.path, "/v1/projects/p/locations/global/publishers/google/models/g:generateContent");
    assert_eq!(call.headers["authorization"], "Bearer token");
    let call =
        first_call("vertex:claude-x", vertex, json!({"content": [{"text": "mark0"}], "usage": {"input_tokens": 30}}));
    assert!(call.path.ends_with("/anthropic/models/claude-x:rawPredict") && call.body.get("model").is_none());

    let target = "/openai/deployments/d/chat/completions?api-version=1";
    for (pasted, path) in [("/openai/", "/openai/v1/chat/completions"), (target, target)] {
        let azure = |it: TestRepo, url: &str| {
            it.script("../bin/az", "echo entra");
            it.with("AZURE_OPENAI_ENDPOINT", &format!("{url}{pasted}"))
        };
        let call = first_call("azure:d", azure, completion("mark0".into()));
        assert_eq!((call.path.as_str(), call.headers["authorization"].as_str()), (path, "Bearer entra"));
    }
}

#[test]
fn bedrock() {
    let reply = json!({"output": {"message": {"content": [{"text": "mark0"}]}}, "usage": {"inputTokens": 25, "outputTokens": 5}});
    let aws = |it: TestRepo, url: &str| {
        let keyed = it.with("AWS_ACCESS_KEY_ID", "id").with("AWS_SECRET_ACCESS_KEY", "secret");
        keyed.with("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", url).with("AWS_REGION", "eu-west-1")
    };
    let call = first_call("bedrock:a.b:0", aws, reply);
    assert_eq!((call.path.as_str(), &call.body["system"][0]["text"]), ("/model/a.b%3A0/converse", &json!(BODY)));
    assert!(call.headers["authorization"].contains("/eu-west-1/bedrock/aws4_request"));
}

#[test]
fn a_model_that_has_only_the_responses_api_is_asked_through_it() {
    let (repo, server) = desk(&tasks(1), |call| match call.path.as_str() {
        "/responses" => {
            Response::new(200, json!({"output": [{"content": [{"type": "output_text", "text": "mark0"}]}]}))
        }
        _ => Response::error(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
    });
    assert_eq!(repo.json("eval")["candidate"], 1.0);
    assert_eq!((server.count(), &server.calls()[1].body["instructions"]), (3, &json!(BODY)));
}

#[test]
fn ollama_is_asked_for_a_window_that_fits() {
    let server = Server::start(|call| match call.body["options"]["num_ctx"].as_u64().unwrap_or(4096) as usize {
        window if window < call.system().len() / 4 => {
            Response::error(400, "the input length exceeds the context length")
        }
        _ => Response::new(200, json!({"message": {"content": "mark0"}, "done": true})),
    });
    let repo =
        TestRepo::new(&format!("{SKILL}{}", "Mind it. ".repeat(4000)), &tasks(1)).with("OLLAMA_HOST", &server.url);
    assert_eq!(repo.json("eval --model ollama:m")["candidate"], 1.0);
    assert_eq!(server.count(), 3);
}
