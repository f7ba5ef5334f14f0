//! Skills of several files, and blocks inside source code.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const RULES_PATH: &str = "skills/shelve/references/rules.md";
const SOURCE: &str = "# TUNE:PROMPT:BEGIN\nPROMPT = \"\"\"Give the mark.\n\"\"\"\n# TUNE:PROMPT:END\n\n\
    # TUNE:GREETING:BEGIN\nGREETING = \"Say hello.\"\n# TUNE:GREETING:END\n";

fn to(file: &str, content: &str) -> Value {
    json!({"op": "add", "file": file, "content": content})
}

fn reasons(sandbox: &Sandbox) -> String {
    rulings(sandbox).iter().map(|ruling| ruling["reason"].to_string()).collect()
}

fn with_references(edits: Vec<Value>) -> (Sandbox, Server) {
    let (sandbox, server) = offering(&tasks(24), edits);
    sandbox.write(RULES_PATH, "# Rules\r\n\r\n- Be exact.\r\n");
    sandbox.write("skills/shelve/references/zoo.md", "Last");
    sandbox.script("skills/shelve/scripts/mark.sh", "echo mark");
    sandbox.commit();
    (sandbox, server)
}

#[test]
fn a_reference_is_trained_reviewed_adopted_blamed_undone_and_rolled_back_with_its_skill() {
    let edits = vec![to("scripts/mark.sh", "echo more"), to("../../README.md", "Out"), to("references/rules.md", CURE)];
    let (sandbox, server) = with_references(edits);
    let before = sandbox.read(RULES_PATH);
    let after = format!("{}{CURE}\r\n", sandbox.read(RULES_PATH));
    assert_eq!(sandbox.json("run")["outcome"], "promoted");
    assert!(["takes --scripts", "no part called"].iter().all(|reason| reasons(&sandbox).contains(reason)));
    assert!(server.calls().iter().all(|call| !call.system().contains("echo mark")));
    assert_eq!(
        (sandbox.git(&format!("show {BEST}:references/rules.md")), sandbox.skill_at(BEST)),
        (after.clone(), SKILL.into())
    );
    sandbox.skillopt("diff").says(&format!("+++ b/{RULES_PATH}"));
    let review = sandbox.json("review")["commit"].clone();
    assert_eq!(sandbox.git(&format!("diff --name-only HEAD {review}")), format!("{RULES_PATH}\n"));

    sandbox.write("skills/shelve/references/new.md", "Mine\n");
    sandbox.json("adopt --commit");
    assert_eq!(
        (sandbox.read(RULES_PATH), sandbox.git("status --short")),
        (after.clone(), "?? skills/shelve/references/new.md\n".into())
    );
    assert_eq!(sandbox.json("blame shelve references/rules.md")["edits"].as_array().unwrap().len(), 1);
    sandbox.json("undo");
    assert_eq!(sandbox.read(RULES_PATH), before);

    sandbox.json("adopt");
    sandbox.json("rollback --adopt");
    assert_eq!((sandbox.read(RULES_PATH), sandbox.read("skills/shelve/references/new.md")), (before, "Mine\n".into()));
    sandbox.publish();
    sandbox.write(RULES_PATH, after);
    sandbox.commit();
    sandbox.skillopt("check").exits(1).says(&format!("{RULES_PATH}:4")).says("was reverted");
}

#[test]
#[cfg(unix)]
fn a_script_changes_on_request_and_stays_a_program() {
    let (sandbox, _server) = with_references(vec![to("scripts/mark.sh", "echo cured")]);
    sandbox.script("../bin/own", "if $(dirname $SKILLOPT_SKILL)/scripts/mark.sh | grep -q cured; then sed 's/Item /mark/; s/?//'; else echo no; fi");
    assert_eq!(sandbox.json("run --target cmd:own --scripts")["outcome"], "promoted");
    sandbox.json("adopt");
    assert_eq!(sandbox.git("diff --summary --numstat"), "2\t0\tskills/shelve/scripts/mark.sh\n");
}

#[test]
fn tasks_that_lie_among_the_skills_files_reach_neither_a_model_nor_git() {
    let (sandbox, server) = offering(&[], vec![add(CURE)]);
    sandbox.write("skills/shelve/references/cases/rubric.yaml", "expect: mark1");
    (0..8).for_each(|n| sandbox.write(&format!("skills/shelve/references/cases/{n}.md"), format!("Item {n}?")));
    sandbox.json("run --tasks skills/shelve/references/cases --rounds 1");
    sandbox.json("eval --tasks skills/shelve/references/cases");
    assert!(server.calls().iter().all(|call| !call.system().contains("Item")));
    assert_eq!(sandbox.git(&format!("ls-tree -r --name-only {BEST}")), "SKILL.md\n");
}

#[test]
fn only_the_string_of_a_block_that_tasks_use_changes() {
    let edits = vec![to("GREETING", "Wave."), to("PROMPT", "End \"\"\" here"), to("PROMPT", CURE)];
    let (sandbox, server) = offering(&[], edits);
    let mut tasks = tasks(24);
    tasks.iter_mut().for_each(|task| task["sections"] = json!(["PROMPT"]));
    sandbox.write("app/agent.py", SOURCE);
    sandbox.write_tasks("app/evals/tasks.jsonl", &tasks);
    sandbox.skillopt("run app/agent.py#NONE").fails(2, "name one of: PROMPT, GREETING");
    sandbox
        .skillopt("run app/agent.py#PROMPT,GREETING")
        .exits(0)
        .says("promoted")
        .says("adopt 'app/agent.py#PROMPT,GREETING'");
    assert_eq!(server.calls().iter().find(|call| call.is_rollout()).unwrap().system(), "Give the mark.");
    let log = sandbox.json("show app/agent.py last")["log"].to_string();
    assert!(log.contains("no task exercises the section \\\"GREETING") && log.contains("break the string"), "{log}");
    sandbox.write("app/agent.py", format!("import os\n{SOURCE}"));
    sandbox.json("adopt app/agent.py#PROMPT");
    assert_eq!(
        sandbox.read("app/agent.py"),
        format!("import os\n{}", SOURCE.replace("mark.\n", &format!("mark.\n\n{CURE}\n")))
    );
}

#[test]
#[cfg(unix)]
fn a_program_that_holds_the_block_runs_as_the_candidate() {
    let (sandbox, _server) = offering(&[], vec![add(CURE)]);
    let code = "# TUNE:P:BEGIN\nP='Give the mark.'\n# TUNE:P:END\ncase $P in *catalogue*) sed 's/Item /mark/; s/?//';; *) echo no;; esac";
    sandbox.script("agent.sh", code);
    sandbox.write_tasks("evals/tasks.jsonl", &tasks(24));
    assert_eq!(sandbox.json("run agent.sh#P --target cmd:./agent.sh")["outcome"], "promoted");
}
