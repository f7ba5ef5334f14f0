//! A desk with no chance in it: the target is right exactly when the skill holds `CURE`.

use serde_json::{Value, json};

use crate::support::*;

pub const CURE: &str = "- Consult the catalogue.";

pub fn tasks(count: usize) -> Vec<Value> {
    let task = |n| json!({"id": format!("b{n}"), "prompt": format!("Item {n}?"), "expect": format!("mark{n}")});
    (0..count).map(task).collect()
}

/// Half to train on, a quarter to judge edits and a quarter sealed, though a suite this small would otherwise have no `val`.
pub fn split_tasks(count: usize) -> Vec<Value> {
    let mut tasks = tasks(count);
    (0..count).for_each(|n| tasks[n]["split"] = json!(["train", "val", "train", "test"][n % 4]));
    tasks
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

pub fn desk(tasks: &[Value], handler: impl Fn(&Call) -> Response + Send + Sync + 'static) -> (TestRepo, Server) {
    let server = Server::start(handler);
    (TestRepo::new(SKILL, tasks).using(&server), server)
}

/// A desk whose optimizer always proposes these edits.
pub fn offering(tasks: &[Value], edits: Vec<Value>) -> (TestRepo, Server) {
    desk(tasks, move |call| if call.is_rollout() { usual(call) } else { propose(call, &edits) })
}

/// A repository in which a run has promoted the cure.
pub fn trained() -> (TestRepo, Server, Value) {
    let (repo, server) = desk(&tasks(24), usual);
    let run = repo.json("run");
    assert_eq!(run["outcome"], "promoted");
    (repo, server, run)
}

/// Every edit of the last run, with its fate.
pub fn rulings(repo: &TestRepo) -> Vec<Value> {
    let run = repo.json("show");
    run["log"].as_array().unwrap().iter().flat_map(|round| round["edits"].as_array().unwrap().clone()).collect()
}

impl TestRepo {
    /// Makes an alias with these settings the default model.
    pub fn alias(&self, server: &Server, settings: &str) {
        let config =
            format!("model = \"house\"\n[models.house]\nmodel = \"openai:m\"\nurl = \"{}\"\n{settings}", server.url);
        self.write("../.config/skillopt/config.toml", config);
    }
}

/// Each rule fixes the tasks of one subject. An optimizer proposes those whose letters are in its model's name.
pub const RULES: [&str; 3] =
    ["- File history by period.", "- File cookery by region ahead of main ingredient.", "- File poetry by language."];
pub const USELESS: &str = "- Hum a tune.";

pub fn three_subjects() -> Vec<Value> {
    let task = |n: usize| {
        let prompt = format!("Item {n} is on {}.", ["history", "cookery", "poetry"][n % 3]);
        json!({"id": format!("b{n}"), "prompt": prompt, "expect": format!("mark{n}"), "split": (["train", "val", "test"][n / 18])})
    };
    (0..54).map(task).collect()
}

pub fn by_subject(call: &Call) -> Response {
    if call.is_rollout() {
        return if call.system().contains(RULES[item(call) % 3]) { right(call) } else { wrong(call) };
    }
    let model = call.body["model"].as_str().unwrap().replace('m', "abc");
    let rules = RULES.into_iter().chain([USELESS]).zip("abcu".chars()).filter(|(_, letter)| model.contains(*letter));
    let explained = |(rule, _)| json!({"op": "add", "content": rule, "rationale": "The marks were wrong."});
    propose(call, &rules.map(explained).collect::<Vec<Value>>())
}

pub fn library() -> (TestRepo, Server) {
    desk(&three_subjects(), by_subject)
}

/// The skill with the rules of some letters, in that order.
pub fn with_rules(letters: &str) -> String {
    letters.bytes().fold(SKILL.to_owned(), |skill, letter| format!("{skill}{}\n", RULES[usize::from(letter - b'a')]))
}

/// The letters of the rules that a text has, in the alphabet's order.
pub fn rules_in(text: &str) -> String {
    RULES.iter().zip("abc".chars()).flat_map(|(rule, letter)| text.matches(rule).map(move |_| letter)).collect()
}

impl TestRepo {
    /// Trains with an optimizer that proposes the rules of some letters.
    #[track_caller]
    pub fn learn(&self, letters: &str) -> Value {
        self.json(&format!("run shelve --optimizer openai:{letters} --rounds 2"))
    }

    /// The commit of the proposal that added a rule.
    #[track_caller]
    pub fn edit(&self, rule: &str) -> String {
        let found =
            self.git(&format!("log --all -1 --format=%H -F --all-match --grep=Skillopt-Edit --grep='{}'", &rule[2..]));
        assert!(!found.is_empty(), "no proposal has {rule}");
        found.trim().to_owned()
    }

    pub fn status(&self) -> Value {
        self.json("status shelve")["skills"][0].take()
    }
}

/// All that the optimizer has read since some call.
pub fn optimizer_input(server: &Server, since: usize) -> String {
    server.calls()[since..].iter().filter(|call| call.asks_for("edits")).map(Call::user).collect()
}

pub fn questions(server: &Server, key: &str) -> Vec<Call> {
    server.calls().into_iter().filter(|call| call.asks_for(key)).collect()
}
