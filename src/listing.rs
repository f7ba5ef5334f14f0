//! A repository's files, listed briefly for a model.

use std::collections::BTreeMap;

const MOST_NAMES: usize = 40;

/// A line for each folder. Where they do not all fit in so many bytes, the deepest are left out.
pub fn listing<'p>(paths: impl IntoIterator<Item = &'p str>, mut room: usize) -> String {
    let mut folders = BTreeMap::<&str, Vec<&str>>::new();
    for path in paths {
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        folders.entry(folder).or_default().push(name);
    }
    let line = |(folder, names): (&&str, &Vec<&str>)| {
        let more = (names.len() > MOST_NAMES).then(|| format!(" and {} more", names.len() - MOST_NAMES));
        format!("{folder}/: {}{}\n", names[..names.len().min(MOST_NAMES)].join(" "), more.unwrap_or_default())
    };
    let mut nearest: Vec<_> = folders.iter().collect();
    nearest.sort_by_key(|(folder, _)| (folder.len() > 1 && folder.starts_with('.'), folder.matches('/').count()));
    let fits = |line: &String| room.checked_sub(line.len()).map(|left| room = left).is_some();
    let mut lines: Vec<String> = nearest.into_iter().map(line).take_while(fits).collect();
    lines.sort();
    let left_out = (lines.len() < folders.len()).then(|| format!("and {} deeper folders", folders.len() - lines.len()));
    lines.concat() + &left_out.unwrap_or_default()
}
