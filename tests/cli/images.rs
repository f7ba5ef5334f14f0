//! Tasks that come with images.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// The header of a PNG, whose width tells one from another.
fn png(width: u32) -> Vec<u8> {
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".as_slice(),
        &width.to_be_bytes(),
        &30u32.to_be_bytes(),
        &[8, 2, 0, 0, 0, 0, 0, 0, 0],
    ]
    .concat()
}

fn encoded(width: u32) -> String {
    BASE64_STANDARD.encode(png(width))
}

/// Tasks that differ in their images alone.
fn gallery(count: u32, handler: impl Fn(&Call) -> Response + Send + Sync + 'static) -> (TestRepo, Server) {
    let task = |n: u32| json!({"id": format!("b{n}"), "prompt": "How wide?", "images": [format!("scans/{n}.png")], "expect": n.to_string()});
    let (repo, server) = desk(&Vec::from_iter((1..=count).map(task)), handler);
    (1..=count).for_each(|n| repo.write(&format!("skills/shelve/evals/scans/{n}.png"), png(n)));
    repo.commit();
    (repo, server)
}

fn widths(call: &Call) -> Vec<u32> {
    let body = call.body.to_string();
    (1..=40).filter(|n| body.contains(&encoded(*n))).collect()
}

fn seeing(call: &Call) -> Response {
    match call.is_rollout() {
        true if call.system().contains(CURE) => Response::text(call, widths(call)[0]),
        _ => usual(call),
    }
}

#[test]
fn each_provider_gets_an_image_in_its_own_form() {
    let data = encoded(1);
    let url = format!("data:image/png;base64,{data}");
    for (provider, pointer, part) in [
        ("openai", "/messages/1/content/0", json!({"type": "image_url", "image_url": {"url": url}})),
        ("responses", "/input/0/content/0", json!({"type": "input_image", "image_url": url, "detail": "auto"})),
        (
            "anthropic",
            "/messages/0/content/0",
            json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}),
        ),
        ("google", "/contents/0/parts/0", json!({"inlineData": {"mimeType": "image/png", "data": data}})),
        ("bedrock", "/messages/0/content/0", json!({"image": {"format": "png", "source": {"bytes": data}}})),
        ("ollama", "/messages/1/images", json!([data])),
    ] {
        let (repo, server) = gallery(1, |_| Response::error(401, "no key"));
        repo.configure(&format!("model = 'own'\n[models.own]\nmodel = '{provider}:m'\nurl = '{}'\n", server.url));
        repo.skillopt("eval").exits(3);
        let body = &server.calls()[0].body;
        assert!(body.pointer(pointer) == Some(&part) && body.to_string().contains("How wide?"), "{body}");
    }
}

#[test]
fn a_run_shows_the_optimizer_only_images_that_it_may_learn_from() {
    let (repo, server) = gallery(24, seeing);
    assert_eq!(repo.json("run")["outcome"], "promoted");
    let rollouts = repo.json("show --rollouts")["rollouts"].take();
    let sealed = rollouts.as_array().unwrap().iter().filter(|it| it["step"] == "confirm").map(|it| &it["task"]);
    let shown = Vec::from_iter(server.calls().iter().filter(|call| call.asks_for("edits")).flat_map(widths));
    assert!(!shown.is_empty() && sealed.into_iter().all(|id| shown.iter().all(|n| *id != format!("b{n}"))));
    repo.skillopt("report -o -").says("src=\"data:image/png;base64,");
    assert!(!repo.objects().contains(repo.folder.to_str().unwrap()));

    repo.json("eval");
    repo.write("skills/shelve/evals/scans/1.png", png(30));
    assert_eq!(repo.json("eval")["calls"], 2);
    repo.skillopt("eval --model openai:fresh --max-tokens 2000").fails(3, "--max-tokens was reached");
}

#[test]
fn a_judge_gets_the_images_unless_it_cannot_see() {
    let (repo, server) = gallery(1, |call| match call.body["model"].as_str() {
        Some("blind") if !widths(call).is_empty() => {
            Response::error(400, "image_url is only supported by certain models")
        }
        _ => Response::text(call, json!({"reason": "Right.", "score": 10})),
    });
    repo.write_tasks(TASKS_PATH, &[json!({"prompt": "Describe it.", "image": "scans/1.png", "rubric": "It is true."})]);
    for (judge, can_see) in [("m", true), ("blind", false), ("gpt-3.5-turbo", false)] {
        assert_eq!(repo.json(&format!("eval --judge openai:{judge}"))["candidate"], 1.0);
        let verdict = server.calls().pop().unwrap();
        assert_eq!(
            (!widths(&verdict).is_empty(), verdict.user().contains("could not be attached")),
            (can_see, !can_see)
        );
    }
    server.forget();
    repo.skillopt("eval --model openai:gpt-3.5-turbo").fails(2, "takes no images");
    repo.skillopt("eval --model openai:blind").fails(3, "it takes no images");
    assert_eq!(server.count(), 1);
}

#[test]
fn a_bad_image_is_an_error_before_any_call() {
    let (repo, server) = gallery(1, seeing);
    repo.write("private.png", png(2));
    for (name, bytes) in
        [("text.png", b"Hello".to_vec()), ("huge.png", [png(1), vec![0; 21 << 20]].concat()), ("wide.png", png(9_000))]
    {
        repo.write(&format!("skills/shelve/evals/{name}"), bytes);
    }
    for (path, cause) in [
        ("missing.png", "which is not there"),
        ("text.png", "is no PNG, JPEG, GIF or WebP"),
        ("huge.png", "over the limit of 20 MiB"),
        ("../../../private.png", "not inside the task file's folder"),
        ("wide.png", "8000 pixels on a side"),
    ] {
        repo.write_tasks(TASKS_PATH, &[json!({"prompt": "?", "images": [path], "expect": "1"})]);
        repo.skillopt("eval --model anthropic:m --trust").fails(2, cause);
    }
    assert_eq!(server.count(), 0);
}

#[cfg(unix)]
#[test]
fn a_program_finds_the_images_as_files_that_are_no_part_of_its_work() {
    let (repo, _server) = gallery(1, seeing);
    repo.script("../agent.sh", "wc -c < \"$(sed -n 's/.*working folder: //p')\" | tr -d ' '");
    let rollout = repo.json("eval --model cmd:../agent.sh")["results"][0]["with"][0].take();
    assert_eq!(
        (rollout["output"].as_str().unwrap().trim(), &rollout["trace"]["diff"]),
        ("33", &serde_json::Value::Null)
    );
}

#[test]
fn the_trainer_s_docvqa_tables_are_read_as_they_are() {
    let (repo, server) = gallery(1, |call| {
        Response::text(call, ["<answer>O'Neil</answer>", "I see it.\n$1,201"][widths(call)[0] as usize - 1])
    });
    repo.write("data/docvqa_images/a.png", png(1));
    repo.write("../elsewhere/b.png", png(2));
    let outside = repo.home.path().join("elsewhere/b.png");
    let train = "questionId,question,answer,image_path,topic\r\n7,\"Who signed?\ndocument_path: data/docvqa_images/a.png\",\"['Neil', \"\"O'Neil\"\"]\",,form\r\n";
    repo.write("data/docvqa_split/train/items.csv", format!("\u{feff}{train}"));
    repo.write(
        "data/docvqa_split/test/items.csv",
        format!("id;question;ground_truth;image_path\n8;What is due?;$1,200;{}\n", outside.display()),
    );
    repo.skillopt("eval --tasks data/docvqa_split").fails(2, "outside the repository");
    assert_eq!(server.count(), 0);
    let scores = ["hard", "soft"]
        .map(|it| repo.json(&format!("eval --tasks data/docvqa_split --trust --metric {it}"))["candidate"].take());
    assert_eq!(scores, [0.5, (1.0 + (1.0 - 1.0 / 6.0)) / 2.0]);
    assert!(server.calls().iter().all(|call| !call.body.to_string().contains("document_path")));
}
