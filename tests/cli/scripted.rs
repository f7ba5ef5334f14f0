//! A desk with no chance in it: the target is right exactly when the skill holds `CURE`.

use serde_json::{Value, json};

use crate::support::*;

pub const CURE: &str = "- Consult the catalogue.";

pub fn tasks(count: usize) -> Vec<Value> {
    let task = |n| json!({"id": format!("b{n}"), "prompt": format!("Item {n}?"), "expect": format!("mark{n}")});
    (0..count).map(task).collect()
}

pub fn add(content: &str) -> Value {
    json!({"op": "add", "anchor": "", "content": content})
}

pub fn item(call: &Call) -> usize {
    numbers_after("Item ", call.user())[0]
}

pub fn right(call: &Call) -> Response {
    Response::text(call, format!("mark{}", item(call)))
}

pub fn wrong(call: &Call) -> Response {
    Response::text(call, format!("stack{}", call.system().len()))
}

pub fn propose(call: &Call, edits: &[Value]) -> Response {
    Response::text(call, json!({"edits": edits, "advice": "Be specific."}))
}

/// The optimizer proposes the cure at once.
pub fn usual(call: &Call) -> Response {
    match call.is_rollout() {
        true if call.system().contains(CURE) => right(call),
        true => wrong(call),
        false => propose(call, &[add(CURE)]),
    }
}

pub fn desk(tasks: &[Value], handler: impl Fn(&Call) -> Response + Send + Sync + 'static) -> (Sandbox, Server) {
    let server = Server::start(handler);
    (Sandbox::new(SKILL, tasks).using(&server), server)
}

/// A desk whose optimizer always proposes these edits.
pub fn offering(tasks: &[Value], edits: Vec<Value>) -> (Sandbox, Server) {
    desk(tasks, move |call| if call.is_rollout() { usual(call) } else { propose(call, &edits) })
}

/// A repository in which a run has promoted the cure.
pub fn trained() -> (Sandbox, Server, Value) {
    let (sandbox, server) = desk(&tasks(24), usual);
    let run = sandbox.json("run");
    assert_eq!(run["outcome"], "promoted");
    (sandbox, server, run)
}

/// Every edit of the last run, with its fate.
pub fn rulings(sandbox: &Sandbox) -> Vec<Value> {
    let run = sandbox.json("show");
    run["log"].as_array().unwrap().iter().flat_map(|round| round["edits"].as_array().unwrap().clone()).collect()
}

impl Sandbox {
    /// Makes an alias with these settings the default model.
    pub fn alias(&self, server: &Server, settings: &str) {
        let config =
            format!("model = \"house\"\n[models.house]\nmodel = \"openai:m\"\nurl = \"{}\"\n{settings}", server.url);
        self.write("../.config/skillopt/config.toml", config);
    }
}
