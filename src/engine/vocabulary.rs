//! The words that tell tasks apart. They group like failures and say which tasks an edit is about,
//! which decides only where calls go first: measurement still decides what is kept.

use std::collections::{BTreeSet, HashMap};

use crate::tasks::Task;
use crate::text::words;

/// A word in more than this share of the prompts describes the job, and no part of it.
pub const WIDESPREAD: f64 = 0.6;
const MOST_WORDS_A_PROMPT: usize = 400;
const FUNCTION_WORDS: &str = "about after also always been before being both could does each else every from \
    have here instead into just like make many more most much must need never only other over please rather same \
    should some such than that their them then there these they this those under very want were what when where \
    which while will with without would your";

pub type Words = BTreeSet<String>;

pub fn content_words(text: &str) -> Words {
    let is_content = |word: &String| {
        word.chars().count() >= 4
            && word.chars().all(char::is_alphabetic)
            && !FUNCTION_WORDS.split(' ').any(|function_word| function_word == word)
    };
    let singular = |word: String| word.strip_suffix('s').map_or_else(|| word.clone(), str::to_owned);
    words(text).take(MOST_WORDS_A_PROMPT).filter(is_content).map(singular).collect()
}

pub struct Vocabulary {
    /// The telling words of each train task.
    of_task: Vec<Words>,
    frequency: HashMap<String, usize>,
}

impl Vocabulary {
    pub fn new(train: &[Task]) -> Self {
        let mut of_task: Vec<Words> = train.iter().map(|task| content_words(&task.prompt)).collect();
        let mut frequency: HashMap<String, usize> = HashMap::new();
        for word in of_task.iter().flatten() {
            *frequency.entry(word.clone()).or_default() += 1;
        }
        for words in &mut of_task {
            words.retain(|word| frequency[word] as f64 <= WIDESPREAD * train.len() as f64);
        }
        Self { of_task, frequency }
    }

    /// The shared words of two tasks, the rare ones counting most.
    pub fn likeness(&self, a: usize, b: usize) -> f64 {
        let rarity = |word: &String| (self.of_task.len() as f64 / self.frequency[word] as f64).ln();
        self.of_task[a].intersection(&self.of_task[b]).map(rarity).sum()
    }

    /// The telling words that a text shares with some tasks.
    pub fn cues(&self, text: &str, tasks: &[usize]) -> Words {
        let mut words = content_words(text);
        words.retain(|word| tasks.iter().any(|&task| self.of_task[task].contains(word)));
        words
    }

    pub fn tasks_with(&self, cues: &Words) -> Vec<usize> {
        (0..self.of_task.len()).filter(|&task| !self.of_task[task].is_disjoint(cues)).collect()
    }
}
