//! What a person asks for again and again, which the instructions could say once.

use std::collections::HashSet;

use super::episode::{Episode, RECURRING, Unspoken};
use crate::text::{one_line, overlap, vocabulary};

/// Twice may be chance.
const OFTEN: usize = 3;
/// "Yes" and "go on" recur, and ask for nothing.
const FEWEST_WORDS: usize = 3;
/// Each is compared with the first of every cluster.
const MOST_COMPARED: usize = 1000;
const LONGEST_WORDING: usize = 400;

/// A text, and the index of its episode.
struct Message {
    episode: usize,
    text: String,
}

/// Marks the latest few of each kind that recurs. An episode that was corrected has a plainer lesson already.
pub(super) fn mark(episodes: &mut [Episode]) {
    episodes.sort_by(|a, b| (b.at, &b.id).cmp(&(a.at, &a.id)));
    let messages = |texts: fn(&Episode) -> &[String]| {
        let of = |(episode, it)| texts(it).iter().map(move |text| Message { episode, text: text.clone() });
        episodes.iter().enumerate().flat_map(of).collect()
    };
    let follow_ups = clusters(messages(|it| &it.follow_ups));
    let requests = clusters(messages(|it| std::slice::from_ref(&it.request)));
    for cluster in follow_ups.iter().filter(|cluster| cluster.len() >= OFTEN) {
        for Message { episode, text } in &cluster[..OFTEN] {
            let message = one_line(text, LONGEST_WORDING);
            episodes[*episode].unspoken.push(Unspoken::Reminded { message, times: cluster.len() });
        }
    }
    for cluster in requests {
        let times = cluster.iter().map(|it| episodes[it.episode].times).sum();
        let latest = &cluster[..cluster.len().min(OFTEN)];
        for own in latest {
            if times >= OFTEN && !episodes[own.episode].has_fault() {
                let others = latest.iter().filter(|it| it.episode != own.episode);
                let wordings = others.map(|it| one_line(&it.text, LONGEST_WORDING)).collect();
                episodes[own.episode].unspoken.push(Unspoken::Recurs { wordings, times });
            }
        }
    }
}

/// Messages that share most of their words, at most one from an episode.
fn clusters(messages: Vec<Message>) -> Vec<Vec<Message>> {
    let mut clusters: Vec<(HashSet<String>, Vec<Message>)> = Vec::new();
    for message in messages.into_iter().take(MOST_COMPARED) {
        let own = vocabulary(&message.text);
        match clusters.iter_mut().find(|(first, _)| overlap(&own, first) >= RECURRING) {
            _ if own.len() < FEWEST_WORDS => {}
            Some((_, cluster)) if cluster.iter().any(|it| it.episode == message.episode) => {}
            Some((_, cluster)) => cluster.push(message),
            None => clusters.push((own, vec![message])),
        }
    }
    clusters.into_iter().map(|(_, cluster)| cluster).collect()
}
