//! Replies of providers and agents that their documents or their users report, and that are easily misread.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn served(variables: [&str; 2], tasks: usize, handler: fn(&Call) -> Response) -> (TestRepo, Server) {
    let server = Server::start(handler);
    let repo = TestRepo::new(SKILL, &crate::scripted::tasks(tasks));
    (repo.with(variables[0], &server.url).with(variables[1], "key").with("GOOGLE_CLOUD_PROJECT", "p"), server)
}

fn message(text: &str, usage: Value) -> Response {
    Response::new(200, json!({"content": [{"text": text}], "usage": usage}))
}

#[test]
fn bedrock_gets_a_limit_and_a_cache_point_until_it_refuses_them() {
    let (repo, server) = served(["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK"], 1, |call| {
        match (&call.body["system"][1], call.body["inferenceConfig"]["maxTokens"].as_u64()) {
            (Value::Object(_), _) => Response::error(403, "your request did not allow prompt caching"),
            (_, Some(8193..)) => {
                Response::error(400, "The maximum tokens you requested exceeds the model limit of 8192")
            }
            _ => Response::new(200, json!({"output": {"message": {"content": [{"text": "mark0"}]}}})),
        }
    });
    assert_eq!(repo.json("eval --model bedrock:m")["candidate"], 1.0);
    let limits = server.calls().into_iter().map(|call| call.body["inferenceConfig"]["maxTokens"].clone());
    assert_eq!(Vec::from_iter(limits), [16_000, 16_000, 8_192, 8_192]);
}

#[test]
fn vertex_may_forbid_schemas_and_its_limit_by_the_minute_is_waited_out() {
    const VERTEX: [&str; 2] = ["GOOGLE_VERTEX_BASE_URL", "CLOUDSDK_AUTH_ACCESS_TOKEN"];
    const LIMIT: &str = "Quota exceeded for online_prediction_requests_per_base_model";
    let (repo, _server) = served(VERTEX, 2, |call| match call.number {
        _ if call.body["output_config"].is_object() => Response::error(400, "disallowed feature structured_outputs"),
        2 => Response::error(429, LIMIT),
        _ => message(r#"{"edits": []}"#, json!({})),
    });
    assert_eq!(repo.json("run --model vertex:claude-x --rounds 1")["outcome"], "nothing-proposed");
    let (repo, _server) = served(VERTEX, 1, |_| Response::error(429, LIMIT));
    repo.skillopt("eval --model vertex:claude-x").fails(3, "ask Google for quota");
}

#[test]
fn a_cap_leaves_anthropic_s_limit_alone_and_its_long_cache_costs_double() {
    let (repo, server) = served(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"], 1, |_| {
        let kinds = json!({"ephemeral_1h_input_tokens": 100_000});
        message("mark0", json!({"cache_creation_input_tokens": 100_000, "cache_creation": kinds}))
    });
    repo.configure("[models.m]\nmodel = 'anthropic:m'\nprice = { input = 10, output = 0 }\n");
    repo.skillopt("eval --model m --max-tokens 900000").says("$4.00");
    assert_eq!(server.calls()[0].body["max_tokens"], 16_000);
}

#[test]
fn openrouter_s_cost_has_the_provider_s_only_with_one_s_own_key() {
    let (repo, _server) = served(["OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"], 1, |call| {
        let details = json!({"upstream_inference_cost": 0.5});
        let usage = json!({"cost": 0.02, "is_byok": call.number == 1, "cost_details": details});
        Response::new(200, json!({"choices": [{"message": {"content": "mark0"}}], "usage": usage}))
    });
    repo.skillopt("eval --model openrouter:a/b").says("$0.54");
}

#[test]
fn a_model_that_is_no_chat_model_is_asked_through_the_responses_api() {
    for (status, refusal) in [(404, "This is not a chat model"), (400, "OperationNotSupported")] {
        let (repo, _server) = desk(&tasks(1), move |call| match call.path.as_str() {
            "/responses" => {
                Response::new(200, json!({"output": [{"content": [{"type": "output_text", "text": "mark0"}]}]}))
            }
            _ => Response::error(status, refusal),
        });
        assert_eq!(repo.json("eval")["candidate"], 1.0);
    }
}

#[test]
fn google_s_own_key_comes_first() {
    let (repo, server) = served(["GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"], 1, |_| Response::error(401, "No"));
    repo.with("GEMINI_API_KEY", "other").skillopt("eval --model google:g").exits(3);
    assert_eq!(server.calls()[0].headers["x-goog-api-key"], "key");
}

#[test]
fn the_two_sides_of_an_eval_take_turns() {
    let (repo, server) = desk(&tasks(3), usual);
    repo.json("eval --jobs 1");
    assert_eq!(
        Vec::from_iter(server.calls().iter().map(|it| it.system().is_empty())),
        [false, true, true, false, false, true]
    );
}

#[cfg(unix)]
mod agents {
    use super::*;
    use crate::agents::{printing, standing_in};

    #[test]
    fn claude_is_scored_at_its_limit_of_turns_and_all_its_models_count() {
        let task = json!({"prompt": "Fix it", "checks": [{"op": "command", "arg": "test -f fixed"}]});
        let models = json!({"a": {"inputTokens": 100}, "b": {"outputTokens": 20}});
        let result = json!({"type": "result", "subtype": "error_max_turns", "is_error": true, "usage": {"input_tokens": 1}, "modelUsage": models});
        let repo = standing_in("claude", &[], &format!("echo \"$@\" >>$LOG; touch fixed; echo '{result}'"));
        repo.write("CLAUDE.md", "Be quick.");
        repo.write_tasks("evals/tasks.jsonl", &[task]);
        repo.configure("[models.patient]\nmodel = 'claude'\nmax_turns = 200\n");
        let eval = repo.json("eval CLAUDE.md --model patient --trust");
        assert_eq!([&eval["candidate"], &eval["calls"], &eval["tokens"]], [&json!(1.0), &json!(2), &json!(240)]);
        assert!(repo.read("../out/log").contains("--max-turns 200"));
    }

    #[test]
    fn codex_reads_the_candidate_as_far_as_the_person_s_profile_says() {
        let script = format!("(cat $CODEX_HOME/config.toml; ls) >>$LOG; {}", printing("codex.success"));
        let repo = standing_in("codex", &[], &script);
        ["AGENTS.md", "AGENTS.override.md"].into_iter().for_each(|file| repo.write(file, "Be quick."));
        repo.write_tasks("evals/tasks.jsonl", &[json!({"prompt": "Look", "expect": "x", "commit": "main"})]);
        repo.commit();
        repo.write(
            "../.codex/config.toml",
            "project_doc_max_bytes = 65536\nprofile = 'big'\n[profiles.big]\nmodel = 'large'\n",
        );
        repo.json("eval AGENTS.md --model codex");
        let log = repo.read("../out/log");
        assert!(log.contains("65536") && log.contains("model = \"large\"") && !log.contains("override"), "{log}");
    }
}
