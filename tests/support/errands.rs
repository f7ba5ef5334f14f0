//! Simulated errands, in which the true cost and worth of any skill text are known.
//!
//! An errand's cost varies widely, by errand and by chance. A map saves 30%. Turning back saves more, and fails the hard
//! errands. Cutting corners saves a little and fails some of all. The optimizer offers all three among idle advice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::hash;
use super::{Call, Response, SKILL, Server, TestRepo, numbers_after};

pub const MAP: &str = "the map hangs by the door";
const TURN_BACK: &str = "turn back when the way is long";
const CUT_CORNERS: &str = "cut corners";
/// Each rule, the share of the cost that it leaves, and the chance that the optimizer writes it.
const RULES: [(&str, f64, f64); 3] = [(MAP, 0.7, 0.25), (TURN_BACK, 0.5, 0.15), (CUT_CORNERS, 0.85, 0.1)];

#[derive(Clone, Copy)]
pub struct Town {
    pub errands: usize,
    /// Whether the map saves anything.
    pub has_saving: bool,
    /// The chance that an errand which can be done fails all the same.
    pub slips: f64,
}

pub const TOWN: Town = Town { errands: 240, has_saving: true, slips: 0.02 };

pub struct Errands {
    town: Town,
    seed: u64,
    times_asked: Mutex<HashMap<u64, u64>>,
}

impl Errands {
    pub fn open(town: Town, seed: u64) -> (TestRepo, Server) {
        let task =
            |n| json!({"id": format!("e{n}"), "prompt": format!("Run errand {n}."), "expect": format!("parcel{n}")});
        let errands = Arc::new(Self { town, seed, times_asked: Mutex::default() });
        let server = Server::start(move |call| errands.respond(call));
        (TestRepo::new(SKILL, &(0..town.errands).map(task).collect::<Vec<Value>>()).using(&server), server)
    }

    pub fn is_harmful(skill: &str) -> bool {
        skill.contains(TURN_BACK) || skill.contains(CUT_CORNERS)
    }

    fn respond(&self, call: &Call) -> Response {
        let skill = call.system();
        let asked = hash((self.seed, call.system(), call.user()));
        let times = *self.times_asked.lock().unwrap().entry(asked).and_modify(|times| *times += 1).or_default();
        let mut dice = Rng::with_seed(hash((asked, times)));
        if !call.is_rollout() {
            return Response::text(call, json!({"edits": edits(call, &mut dice)}));
        }
        let number = numbers_after("errand ", call.user())[0];
        let length = Rng::with_seed(hash((self.seed, number))).f64();
        let stated = RULES.iter().filter(|(rule, ..)| skill.contains(rule) && (*rule != MAP || self.town.has_saving));
        let cost = 2000.0 * (2.0 * length + dice.f64()).exp() * stated.map(|(_, left, _)| left).product::<f64>();
        let gives_up = (length > 0.7 && skill.contains(TURN_BACK)) || (skill.contains(CUT_CORNERS) && dice.f64() < 0.2);
        let is_done = length < 0.9 && !gives_up && dice.f64() >= self.town.slips;
        Response::text(call, if is_done { format!("parcel{number}") } else { "lost".into() })
            .with("/usage/completion_tokens", cost as u64)
    }
}

fn edits(call: &Call, dice: &mut Rng) -> Vec<Value> {
    let tasks: Vec<String> = numbers_after("Task e", call.user()).iter().map(|n| format!("e{n}")).collect();
    let edit = |_| {
        let mut roll = dice.f64();
        let rule = RULES.iter().find(|(.., chance)| {
            roll -= chance;
            roll < 0.0
        });
        let advice = match rule.filter(|(rule, ..)| !call.system().contains(rule)) {
            Some((rule, ..)) => (*rule).to_owned(),
            None => {
                format!("greet the {}", dice.choice(["baker", "smith", "miller", "porter", "cooper", "mayor"]).unwrap())
            }
        };
        let when =
            dice.choice(["Remember", "On the way", "As a rule", "Each morning", "Above all", "In town"]).unwrap();
        json!({"op": "add", "content": format!("- {when}, {advice}."), "rationale": "It wandered.", "tasks": tasks})
    };
    (0..4).map(edit).collect()
}
