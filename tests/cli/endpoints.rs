//! Servers that misbehave. A failure is never a score.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn eval_fails(cause: &str, handler: impl Fn(&Call) -> Response + Send + Sync + 'static) -> Finished {
    let (repo, _server) = desk(&tasks(4), handler);
    repo.skillopt("eval --retries 1").fails(3, cause)
}

#[test]
fn a_dead_key_stops_at_the_probe_with_nothing_changed() {
    let (repo, server) = desk(&tasks(24), |_| Response::error(401, "Incorrect API key"));
    let failed = repo.skillopt("run --json").fails(3, "the key was refused").says("set OPENAI_API_KEY");
    assert_eq!((&failed.json()["outcome"], server.count()), (&json!("unmeasured"), 1));
    assert_eq!(repo.git("for-each-ref --format=%(refname)"), "refs/heads/main\n");
}

#[test]
fn a_refused_limit_field_is_switched_once_unless_the_config_fixes_it() {
    let (repo, server) = desk(&tasks(4), |call| match call.body.get("max_tokens") {
        Some(_) => Response::error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."),
        None => usual(call),
    });
    repo.json("eval --max-reply-tokens 9");
    let limits = |call: &Call| json!([call.body["max_tokens"], call.body["max_completion_tokens"]]);
    assert_eq!(limits(&server.calls()[0]), json!([9, null]));
    assert!(server.calls()[1..].iter().all(|call| limits(call) == json!([null, 9])));
    repo.alias(&server, "max_tokens_field = \"max_tokens\"");
    repo.skillopt("eval --max-reply-tokens 8").fails(3, "Unsupported parameter");
}

#[test]
fn temperature_is_sent_only_if_it_is_set() {
    let (repo, server) = desk(&tasks(4), |call| match call.body.get("temperature") {
        Some(_) => Response::error(400, "temperature is not supported"),
        None => usual(call),
    });
    repo.json("eval --model openai:prod1");
    repo.alias(&server, "temperature = 0");
    repo.skillopt("eval").fails(3, "temperature is not supported");
}

#[test]
fn a_cut_off_reply_is_unmeasured_unless_the_person_s_limit_cut_it() {
    let cut = |call: &Call, text: &str| Response::text(call, text).with("/choices/0/finish_reason", "length");
    eval_fails("cut off; raise `max_tokens`", move |call| cut(call, "<think>so"));
    let (repo, _server) = desk(&tasks(4), move |call| cut(call, "mark0"));
    assert_eq!(repo.json("eval --max-reply-tokens 2")["candidate"], 0.25);
}

#[test]
fn reasoning_is_the_answer_only_on_request() {
    let (repo, server) = desk(&tasks(4), |call| {
        right(call)
            .with("/choices/0/message", json!({"content": null, "reasoning_content": format!("mark{}", item(call))}))
    });
    repo.skillopt("eval").fails(3, "reasoning and no answer; `reasoning_as_answer`");
    repo.alias(&server, "reasoning_as_answer = true");
    assert_eq!(repo.json("eval")["candidate"], 1.0);
}

#[test]
fn edits_inside_an_unclosed_think_tag_are_never_applied() {
    let (repo, server) = desk(&tasks(24), |call| match call.asks_for("edits") {
        true => Response::text(call, format!("<think>{}", json!({"edits": [add(CURE)]}))),
        false => usual(call),
    });
    repo.skillopt("run").fails(3, "could not measure with the optimizer");
    assert!(server.calls().iter().all(|call| !call.system().contains(CURE)));
}

#[test]
fn an_error_in_a_200_is_retried_and_then_shown() {
    let throttled = || Response::new(200, json!({"error": {"code": 429, "message": "Slow down"}}));
    let (repo, _server) = desk(&tasks(4), move |call| match call.number {
        1 => throttled(),
        2 => Response::new(200, json!({"choices": []})),
        _ => right(call),
    });
    let eval = repo.json("eval");
    assert_eq!((&eval["candidate"], &eval["calls"]), (&json!(1.0), &json!(10)));
    eval_fails("Slow down (HTTP 429)", move |_| throttled());
}

#[test]
fn every_worker_keeps_the_pause_that_the_server_asks_for() {
    for (header, value, pause) in [("retry-after", "1", 1000), ("retry-after-ms", "700", 700)] {
        let (repo, server) = desk(&tasks(12), move |call| {
            if call.number == 2 {
                return Response::error(429, "Slow down").header(header, value);
            }
            std::thread::sleep(Duration::from_millis(if call.number == 3 { 400 } else { 0 }));
            right(call)
        });
        repo.json("eval --jobs 2");
        let calls = server.calls();
        assert!(calls[3].at - calls[1].at >= Duration::from_millis(pause), "{header}");
    }
}

#[test]
fn a_used_up_quota_is_not_retried_and_the_run_resumes() {
    let (repo, server) = desk(&tasks(24), |call| match call.number {
        20 => Response::error(429, "You have used up your daily quota"),
        _ => usual(call),
    });
    repo.skillopt("run --jobs 1").fails(3, "the quota is used up").says("run shelve --resume");
    assert_eq!(server.count(), 20);
    let run = repo.json("run --resume");
    assert_eq!((&run["outcome"], &run["calls"]), (&json!("promoted"), &json!(server.count())));
}

#[test]
fn zero_retries_means_zero() {
    let (repo, server) = desk(&tasks(24), |_| Response::error(500, "Oops"));
    repo.skillopt("run --retries 0").fails(3, "Oops");
    assert_eq!(server.count(), 1);
}

#[test]
fn a_server_that_cuts_the_prompt_in_silence_is_caught_at_the_probe() {
    let (repo, server) = desk(&tasks(24), |call| usual(call).with("/usage/prompt_tokens", 2050));
    repo.write(SKILL_PATH, format!("{SKILL}{}", "Mind the order of the shelves. ".repeat(1100)));
    repo.skillopt("run").fails(3, "the context window is too small: it read 2050 tokens");
    assert_eq!(server.count(), 1);
}

#[test]
fn a_total_that_is_always_4096_is_a_full_window() {
    let tasks: Vec<Value> =
        (0..8).map(|n| json!({"prompt": format!("Item {}?", 10usize.pow(n)), "expect": "x"})).collect();
    let (repo, _server) =
        desk(&tasks, |call| usual(call).with("/usage", json!({"prompt_tokens": 4090, "completion_tokens": 6})));
    repo.skillopt("eval").fails(3, "exactly 4096 tokens").says("--ctx-size");
}

#[test]
fn a_mix_of_providers_ends_unconfirmed_and_extra_fields_can_pin_one() {
    let (repo, server) = desk(&tasks(24), |call| {
        let pinned = call.body["provider"]["only"][0].as_str();
        usual(call).with("/model", "m").with("/provider", pinned.unwrap_or(["north", "south"][call.number % 2]))
    });
    repo.skillopt("run").exits(0).says("unconfirmed, 0% -> 100%").says("do not compare: m via north, m via south");
    assert_eq!(repo.skill_at(BEST), SKILL);
    repo.alias(&server, "extra = { provider = { only = [\"north\"] } }");
    assert_eq!(repo.json("eval")["served_by"], json!(["m via north"]));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "other systems verify with their own store alone")]
fn a_private_ca_is_trusted_through_ssl_cert_file() {
    let authority = |name: &str| {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap()
    };
    let own = authority("own");
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &own).unwrap();
    #[expect(deprecated, reason = "it picks the one provider that is built in")]
    let tls = rustls::ServerConfig::builder().with_no_client_auth();
    let tls = tls.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap()).unwrap();
    let server = Server::listen(Arc::new(right), Some(Arc::new(tls)));
    let repo = TestRepo::new(SKILL, &tasks(2)).using(&server).with("SSL_CERT_FILE", "ca.pem");

    repo.write("ca.pem", authority("other").pem());
    repo.skillopt("eval").fails(3, "SSL_CERT_FILE");
    repo.write("ca.pem", own.pem());
    assert_eq!(repo.json("eval")["candidate"], 1.0);
}

#[test]
fn each_role_has_its_own_server_model_and_key() {
    let (repo, target) = desk(&tasks(24), usual);
    let optimizer = Server::start(usual);
    repo.alias(&optimizer, "key_env = \"HOUSE_KEY\"");
    let repo = repo.with("OPENAI_API_KEY", "one").with("HOUSE_KEY", "two");
    assert_eq!(repo.json("run --target openai:small")["calls"], target.count() + optimizer.count());
    for (server, model, key) in [(target, "small", "Bearer one"), (optimizer, "m", "Bearer two")] {
        let is_its_own = |call: &Call| call.body["model"] == model && call.headers["authorization"] == key;
        assert!(server.calls().iter().all(|call| is_its_own(call) && call.is_rollout() == (model == "small")));
    }
}

#[test]
fn a_run_gains_through_passing_faults() {
    let world = World::new(EASY, 7);
    let (repo, server) = world.open_with(|call| (call.number % 5 == 0).then(|| Response::error(500, "Oops")));
    let run = repo.json("run --max-calls 300 --jobs 32");
    assert_eq!((&run["outcome"], &run["calls"]), (&json!("promoted"), &json!(server.count())));
    assert!(server.count() <= 300 && world.gain(&repo.skill_at(BEST)) > 15.0);
}

#[test]
fn a_task_that_is_turned_down_is_unmeasured_whichever_it_is() {
    for (first, complaint) in
        [(0, "Output blocked by content filtering policy"), (1, "Nope"), (2, "prompt is too long")]
    {
        let unlucky = std::sync::OnceLock::new();
        let (repo, _server) = desk(&tasks(24), move |call| {
            let is_due = call.is_rollout() && call.user().starts_with("Item") && call.number > 3 * (first / 2);
            match is_due && *unlucky.get_or_init(|| item(call)) == item(call) {
                true => Response::error(400, complaint),
                false => usual(call),
            }
        });
        assert_eq!(repo.json("run --jobs 1")["outcome"], "promoted", "{complaint}");
    }
}

#[test]
fn thinking_that_only_the_total_shows_counts_towards_the_cap() {
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 3000});
    let (repo, _server) = desk(&tasks(4), move |call| usual(call).with("/usage", usage.clone()));
    assert_eq!(repo.json("eval")["tokens"], 8 * 3000);
}

#[test]
fn a_server_that_refuses_a_schema_is_shown_it_in_the_first_request_that_follows() {
    let (repo, server) = desk(&tasks(24), |call| match call.user().starts_with("Item") {
        true => usual(call),
        false if !call.is_rollout() => Response::error(400, "This response_format type is unavailable now"),
        false => propose(call, &[add(CURE)]),
    });
    repo.json("run");
    let mut questions = server.calls().into_iter().filter(|call| call.is_rollout() && !call.user().starts_with("Item"));
    assert!(questions.next().unwrap().user().contains("fits this schema"));
}

#[cfg(unix)]
#[test]
fn a_gateway_gets_its_headers_and_a_command_from_a_repository_needs_trust() {
    let (repo, server) = desk(&tasks(2), usual);
    let alias = "key_command = 'echo from-command'\nheaders = { x-team = 'a' }\nheaders_env = { x-pass = 'PASS' }";
    let repo = repo.with("PASS", "word");
    repo.write(".skillopt.toml", format!("[models.gate]\nmodel = 'openai:m'\n{alias}"));
    repo.skillopt("eval --model gate")
        .fails(2, "the value of PASS and the header x-team and what `echo from-command` prints");
    repo.json("eval --model gate --trust");
    let headers = &server.calls()[0].headers;
    assert_eq!(["authorization", "x-team", "x-pass"].map(|name| &headers[name]), ["Bearer from-command", "a", "word"]);
}

#[cfg(unix)]
#[test]
fn a_program_that_only_ever_says_one_thing_is_not_measured() {
    let (repo, _server) = desk(&tasks(24), usual);
    repo.script("../agent.sh", "echo Please sign in");
    repo.skillopt("run --target cmd:../agent.sh --optimizer openai:m").fails(3, "and said: Please sign in");
    repo.skillopt("eval --model cmd:../agent.sh").exits(0).says("did the same for every task");
}
