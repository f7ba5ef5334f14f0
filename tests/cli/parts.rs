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

fn reasons(repo: &TestRepo) -> String {
    rulings(repo).iter().map(|ruling| ruling["reason"].to_string()).collect()
}

fn with_references(edits: Vec<Value>) -> (TestRepo, Server) {
    let (repo, server) = offering(&tasks(24), edits);
    repo.write(RULES_PATH, "# Rules\r\n\r\n- Be exact.\r\n");
    repo.write("skills/shelve/references/zoo.md", "Last");
    repo.script("skills/shelve/scripts/mark.sh", "echo mark");
    repo.commit();
    (repo, server)
}

#[test]
fn a_reference_is_trained_reviewed_adopted_blamed_undone_and_rolled_back_with_its_skill() {
    let edits = vec![to("scripts/mark.sh", "echo more"), to("../../README.md", "Out"), to("references/rules.md", CURE)];
    let (repo, server) = with_references(edits);
    let before = repo.read(RULES_PATH);
    let after = format!("{}{CURE}\r\n", repo.read(RULES_PATH));
    assert_eq!(repo.json("run")["outcome"], "promoted");
    assert!(["takes --scripts", "no part called"].iter().all(|reason| reasons(&repo).contains(reason)));
    assert!(server.calls().iter().all(|call| !call.system().contains("echo mark")));
    assert_eq!(
        (repo.git(&format!("show {BEST}:references/rules.md")), repo.skill_at(BEST)),
        (after.clone(), SKILL.into())
    );
    repo.skillopt("diff").says(&format!("+++ b/{RULES_PATH}"));
    let review = repo.json("review")["commit"].clone();
    assert_eq!(repo.git(&format!("diff --name-only HEAD {review}")), format!("{RULES_PATH}\n"));

    repo.write("skills/shelve/references/new.md", "Mine\n");
    repo.json("adopt --commit");
    assert_eq!(
        (repo.read(RULES_PATH), repo.git("status --short")),
        (after.clone(), "?? skills/shelve/references/new.md\n".into())
    );
    assert_eq!(repo.json("blame shelve references/rules.md")["edits"].as_array().unwrap().len(), 1);
    repo.json("undo");
    assert_eq!(repo.read(RULES_PATH), before);

    repo.json("adopt");
    repo.json("rollback --adopt");
    assert_eq!((repo.read(RULES_PATH), repo.read("skills/shelve/references/new.md")), (before, "Mine\n".into()));
    repo.publish();
    repo.write(RULES_PATH, after);
    repo.commit();
    repo.skillopt("check").exits(1).says(&format!("{RULES_PATH}:4")).says("was reverted");
}

#[test]
#[cfg(unix)]
fn a_script_changes_on_request_and_stays_a_program() {
    let (repo, _server) = with_references(vec![to("scripts/mark.sh", "echo cured")]);
    repo.script("../bin/own", "if $(dirname $SKILLOPT_SKILL)/scripts/mark.sh | grep -q cured; then sed 's/Item /mark/; s/?//'; else echo no; fi");
    assert_eq!(repo.json("run --target cmd:own --scripts")["outcome"], "promoted");
    repo.json("adopt");
    assert_eq!(repo.git("diff --summary --numstat"), "2\t0\tskills/shelve/scripts/mark.sh\n");
}

#[test]
fn tasks_that_lie_among_the_skills_files_reach_neither_a_model_nor_git() {
    let (repo, server) = offering(&[], vec![add(CURE)]);
    repo.write("skills/shelve/references/cases/rubric.yaml", "expect: mark1");
    (0..8).for_each(|n| repo.write(&format!("skills/shelve/references/cases/{n}.md"), format!("Item {n}?")));
    repo.json("run --tasks skills/shelve/references/cases --rounds 1");
    repo.json("eval --tasks skills/shelve/references/cases");
    assert!(server.calls().iter().all(|call| !call.system().contains("Item")));
    assert_eq!(repo.git(&format!("ls-tree -r --name-only {BEST}")), "SKILL.md\n");
}

#[test]
fn only_the_string_of_a_block_that_tasks_use_changes() {
    let edits = vec![to("GREETING", "Wave."), to("PROMPT", "End \"\"\" here"), to("PROMPT", CURE)];
    let (repo, server) = offering(&[], edits);
    let mut tasks = tasks(24);
    tasks.iter_mut().for_each(|task| task["sections"] = json!(["PROMPT"]));
    repo.write("app/agent.py", SOURCE);
    repo.write_tasks("app/evals/tasks.jsonl", &tasks);
    repo.skillopt("run app/agent.py#NONE").fails(2, "name one of: PROMPT, GREETING");
    repo.skillopt("run app/agent.py#PROMPT,GREETING")
        .exits(0)
        .says("promoted")
        .says("adopt 'app/agent.py#PROMPT,GREETING'");
    assert_eq!(server.calls().iter().find(|call| call.is_rollout()).unwrap().system(), "Give the mark.");
    let log = repo.json("show app/agent.py last")["log"].to_string();
    assert!(log.contains("no task exercises the section \\\"GREETING") && log.contains("break the string"), "{log}");
    repo.write("app/agent.py", format!("import os\n{SOURCE}"));
    repo.json("adopt app/agent.py#PROMPT");
    assert_eq!(
        repo.read("app/agent.py"),
        format!("import os\n{}", SOURCE.replace("mark.\n", &format!("mark.\n\n{CURE}\n")))
    );
}

#[test]
#[cfg(unix)]
fn a_program_that_holds_the_block_runs_as_the_candidate() {
    let (repo, _server) = offering(&[], vec![add(CURE)]);
    let code = "# TUNE:P:BEGIN\nP='Give the mark.'\n# TUNE:P:END\ncase $P in *catalogue*) sed 's/Item /mark/; s/?//';; *) echo no;; esac";
    repo.script("agent.sh", code);
    repo.write_tasks("evals/tasks.jsonl", &tasks(24));
    assert_eq!(repo.json("run agent.sh#P --target cmd:./agent.sh")["outcome"], "promoted");
}
