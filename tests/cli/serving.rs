//! `mcp`, with the official client.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::{CallToolRequestParams, ProgressNotificationParam};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;
use crate::watching::gated;

#[derive(Default)]
struct Client {
    reports: AtomicUsize,
}

impl ClientHandler for Client {
    async fn on_progress(&self, _: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.reports.fetch_add(1, Ordering::Relaxed);
    }
}

async fn connect(repo: &TestRepo) -> RunningService<RoleClient, Client> {
    let mut command = tokio::process::Command::from(repo.command(PROGRAM, "mcp"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    Client::default().serve((child.stdout.take().unwrap(), child.stdin.take().unwrap())).await.unwrap()
}

fn request(tool: &'static str, arguments: Value) -> CallToolRequestParams {
    CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone())
}

/// Whether it failed, and its first text.
async fn call(client: &RunningService<RoleClient, Client>, tool: &'static str, arguments: Value) -> (bool, String) {
    let result = json!(client.call_tool(request(tool, arguments)).await.unwrap());
    (result["isError"] == true, result["content"][0]["text"].as_str().unwrap().into())
}

/// Returns the run's id.
async fn start(client: &RunningService<RoleClient, Client>, arguments: Value) -> Value {
    serde_json::from_str::<Value>(&call(client, "run", arguments).await.1).unwrap()["id"].take()
}

#[tokio::test]
async fn an_agent_trains_adopts_and_undoes_and_can_grant_no_trust() {
    let (repo, _server) = desk(&tasks(24), usual);
    let client = connect(&repo).await;
    let tools = json!(client.list_all_tools().await.unwrap());
    let marks = |mark: &str| tools.as_array().unwrap().iter().filter(|it| it["annotations"][mark] == true).count();
    assert_eq!(["readOnlyHint", "openWorldHint", "destructiveHint"].map(marks), [2, 3, 2]);
    let mut arguments =
        tools.as_array().unwrap().iter().flat_map(|it| it["inputSchema"]["properties"].as_object().unwrap());
    assert!(arguments.all(|(_, argument)| argument["description"].is_string()));

    let id = start(&client, json!({"max_calls": 100})).await;
    let status: Value = serde_json::from_str(&call(&client, "status", json!({"id": id, "wait": 45})).await.1).unwrap();
    assert_eq!(status["background"][0]["result"]["outcome"], "promoted");
    assert!(client.service().reports.load(Ordering::Relaxed) > 0);
    call(&client, "adopt", json!({"skill": "shelve"})).await;
    assert!(repo.read(SKILL_PATH).contains(CURE));
    call(&client, "undo", json!({})).await;
    assert_eq!(repo.read(SKILL_PATH), SKILL);

    repo.write_tasks(TASKS_PATH, &[json!({"prompt": "p", "checks": [{"op": "command", "arg": "true"}]})]);
    for (arguments, refusal) in [
        (json!({}), "have not trusted"),
        (json!({"trust": true}), "takes no `trust`"),
        (json!({"skill": "--trust"}), "no skill called"),
        (json!({"model": "cmd:true"}), "in the config"),
    ] {
        let (has_failed, text) = call(&client, "run", arguments).await;
        assert!(has_failed && text.contains(refusal), "{text}");
    }
}

#[tokio::test]
async fn an_audit_s_findings_are_no_error_and_one_with_a_model_returns_an_id() {
    let server = Server::start(|call| Response::text(call, json!({"findings": []})));
    let repo = TestRepo::plain().using(&server);
    repo.git("init -q -b main");
    repo.write("AGENTS.md", "Routes are in `src/routes.js`.\n");
    repo.write("src/routes.js", "");
    repo.commit();
    repo.git("mv src/routes.js src/router.js");
    repo.commit();
    let client = connect(&repo).await;
    let json_of = async |tool, arguments| {
        let (has_failed, text) = call(&client, tool, arguments).await;
        assert!(!has_failed, "{text}");
        serde_json::from_str::<Value>(&text).unwrap()
    };
    assert_eq!(json_of("audit", json!({})).await["findings"][0]["now"], "src/router.js");
    let started = json_of("audit", json!({"model": "openai:m"})).await;
    let status = json_of("status", json!({"id": started["id"].as_str().unwrap(), "wait": 45})).await;
    let result = &status["background"][0]["result"];
    assert_eq!((&result["findings"][0]["now"], &result["calls"]), (&json!("src/router.js"), &json!(server.count())));
}

#[tokio::test]
async fn a_run_ends_with_the_server_that_started_it_unless_it_is_detached() {
    for detach in [false, true] {
        let (repo, server, allowed) = gated(3);
        let mut serving = tokio::process::Command::from(repo.command(PROGRAM, "mcp"));
        let mut serving = serving.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let pipes = (serving.stdout.take().unwrap(), serving.stdin.take().unwrap());
        let client = Client::default().serve(pipes).await.unwrap();
        assert!(start(&client, json!({"detach": detach, "max_cost": 2.5})).await.is_string());
        wait_until(|| server.count() == 4);
        serving.kill().await.unwrap();
        if !detach {
            wait_until(|| repo.skillopt("status").stdout.contains("--resume"));
        }
        allowed.store(usize::MAX, Ordering::SeqCst);
        repo.skillopt(if detach { "status --follow" } else { "run --resume" }).exits(0).says("promoted");
    }
}
