//! `mcp`, with the official client.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, ProgressNotificationParam};
use rmcp::service::{NotificationContext, PeerRequestOptions, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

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

    assert!(call(&client, "run", json!({"max_calls": 100})).await.1.contains("promoted"));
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

#[cfg(unix)]
#[tokio::test]
async fn a_cancelled_run_stops_and_can_be_resumed() {
    let (repo, server) = desk(&tasks(24), move |call| {
        std::thread::sleep(std::time::Duration::from_millis(if call.number < 10 { 300 } else { 0 }));
        usual(call)
    });
    let client = connect(&repo).await;
    let run = ClientRequest::CallToolRequest(CallToolRequest::new(request("run", json!({}))));
    let handle = client.send_cancellable_request(run, PeerRequestOptions::no_options()).await.unwrap();
    while server.count() < 4 {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    handle.cancel(None).await.unwrap();
    // The lock is held until the first has ended.
    let resumed = loop {
        let (has_failed, text) = call(&client, "run", json!({"resume": true})).await;
        if !has_failed || !text.contains("is locked") {
            break text;
        }
    };
    assert!(resumed.contains("promoted"), "{resumed}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_run_ends_with_the_server_that_started_it() {
    let (repo, server) = desk(&tasks(24), |call| {
        std::thread::sleep(std::time::Duration::from_secs(if call.number > 2 { 600 } else { 0 }));
        usual(call)
    });
    let mut serving =
        tokio::process::Command::from(repo.command(PROGRAM, "mcp")).stdin(Stdio::piped()).spawn().unwrap();
    let client =
        Client::default().serve((serving.stdout.take().unwrap(), serving.stdin.take().unwrap())).await.unwrap();
    let run = ClientRequest::CallToolRequest(CallToolRequest::new(request("run", json!({}))));
    let _handle = client.send_cancellable_request(run, PeerRequestOptions::no_options()).await.unwrap();
    while server.count() < 3 {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    repo.skillopt("status").says("kill ");
    serving.kill().await.unwrap();
    wait_until(|| repo.skillopt("status").stdout.contains("--resume"));
}
