//! A simulated sorting office, whose optimizer writes whole texts and whose target is erratic, as small models are.
//!
//! Each text names a scheme, which has a hidden skill. A new scheme is drawn around the one that it was written from, and
//! any change of text gives each parcel new luck. So nothing can be read off a text: only measuring and choosing well pays.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::hash;
use super::{Call, Response, SKILL, Server, TestRepo, numbers_after};

const BINS: [&str; 4] = ["north", "south", "east", "west"];
/// In log-odds, as are the figures below.
const DIFFICULTIES: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
const UNTRAINED: f64 = -3.0;
/// A new scheme lies halfway between its parent and an ordinary one, give or take the scatter.
const ORDINARY: f64 = 0.0;
const SCATTER: f64 = 1.2;

#[derive(Clone, Copy)]
pub struct Office {
    pub parcels: usize,
    /// The most whole texts that the optimizer writes at a time.
    pub most_texts: usize,
}

pub struct Sorting {
    office: Office,
    seed: u64,
    skills: Mutex<HashMap<usize, f64>>,
}

fn chance(skill: f64, difficulty: f64) -> f64 {
    1.0 / (1.0 + (difficulty - skill).exp())
}

impl Sorting {
    pub fn new(office: Office, seed: u64) -> Arc<Self> {
        Arc::new(Self { office, seed, skills: Mutex::default() })
    }

    pub fn open(self: &Arc<Self>) -> (TestRepo, Server) {
        let task = |n| json!({"id": format!("p{n}"), "prompt": format!("Sort parcel {n}."), "expect": BINS[n % 4]});
        let tasks: Vec<Value> = (0..self.office.parcels).map(task).collect();
        let sorting = self.clone();
        let server = Server::start(move |call| sorting.respond(call));
        (TestRepo::new(SKILL, &tasks).using(&server), server)
    }

    fn skill_of(&self, text: &str) -> Option<f64> {
        numbers_after("scheme ", text).last().map(|scheme| self.skills.lock().unwrap()[scheme])
    }

    /// The points that a text gains over the starting one, on parcels that nobody has seen.
    pub fn gain(&self, text: &str) -> f64 {
        let skill = self.skill_of(text).unwrap_or(UNTRAINED);
        DIFFICULTIES.iter().map(|it| chance(skill, *it) - chance(UNTRAINED, *it)).sum::<f64>() * 20.0
    }

    fn respond(&self, call: &Call) -> Response {
        let mut dice = Rng::with_seed(hash((self.seed, call.system(), call.user())));
        let skill = self.skill_of(call.system());
        if call.is_rollout() {
            let parcel = numbers_after("parcel ", call.user())[0];
            let difficulty = DIFFICULTIES[(hash((self.seed, parcel)) % 5) as usize];
            let is_right = dice.f64() < chance(skill.unwrap_or(UNTRAINED), difficulty);
            return Response::text(call, BINS[(parcel + if is_right { 0 } else { dice.usize(1..4) }) % 4]);
        }
        let form = &call.body["response_format"]["json_schema"]["schema"]["properties"];
        let invited = form["alternatives"]["maxItems"].as_u64().unwrap_or(0) as usize;
        let mut write = || {
            let scheme = dice.u32(..) as usize;
            let usual = (skill.unwrap_or(ORDINARY) + ORDINARY) / 2.0;
            self.skills.lock().unwrap().insert(scheme, usual + SCATTER * (2.0 * dice.f64() - 1.0));
            json!({"skill": format!("# Shelve\n\n- Reply with the shelf mark alone.\n- Follow scheme {scheme}.\n")})
        };
        let mut answer = write();
        answer["alternatives"] = (0..invited.min(self.office.most_texts - 1)).map(|_| write()).collect();
        Response::text(call, answer)
    }
}
