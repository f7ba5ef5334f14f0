//! Shortening a workspace's diff file by file, so that one large file hides no other.

/// Stands where the rest of a file's changes were. No line of a patch starts so.
pub const CUT: &str = "[the rest of this file's changes are left out]\n";

/// Each file's part of a patch.
pub fn files(patch: &str) -> Vec<&str> {
    let starts: Vec<usize> =
        [0].into_iter().chain(patch.match_indices("\ndiff --git ").map(|(at, _)| at + 1)).collect();
    starts.iter().zip(starts[1..].iter().chain([&patch.len()])).map(|(start, end)| &patch[*start..*end]).collect()
}

/// The lines that name a file and say whether it is new, and the rest.
pub fn header_and_changes(file: &str) -> (&str, &str) {
    file.split_at(file.find("\n@@").map_or(file.len(), |at| at + 1))
}

pub fn is_cut(patch: &str) -> bool {
    patch.contains(&format!("\n{CUT}"))
}

/// With at most `limit` bytes of changes. Every file stays named, and the largest give way first.
pub fn shortened(patch: &str, limit: usize) -> String {
    let files: Vec<(&str, &str)> = files(patch).into_iter().map(header_and_changes).collect();
    let mut sizes: Vec<usize> = files.iter().map(|(_, changes)| changes.len()).collect();
    sizes.sort_unstable();
    let mut left = limit;
    let share = sizes.iter().enumerate().find_map(|(at, size)| {
        let share = left / (sizes.len() - at);
        left = left.saturating_sub(*size);
        (*size > share).then_some(share)
    });
    let shorten = |(header, changes): (&str, &str)| match share.filter(|share| changes.len() > *share) {
        None => format!("{header}{changes}"),
        Some(share) => {
            let end = changes[..changes.floor_char_boundary(share)].rfind('\n').map_or(0, |at| at + 1);
            format!("{header}{}{CUT}", &changes[..end])
        }
    };
    files.into_iter().map(shorten).collect()
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn every_file_stays_named_and_only_what_is_too_large_is_cut(lines in proptest::collection::vec(0..40usize, 1..6), limit in 0..400usize) {
        let file = |(at, lines): (usize, &usize)| format!("diff --git a/{at} b/{at}\n@@ @@\n{}", "+é\n".repeat(*lines));
        let patch: String = lines.iter().enumerate().map(file).collect();
        let short = shortened(&patch, limit);
        let changes = |patch: &str| files(patch).iter().map(|it| header_and_changes(it).1.replace(CUT, "").len()).sum::<usize>();
        proptest::prop_assert_eq!(files(&short).len(), lines.len());
        proptest::prop_assert!(changes(&short) <= limit);
        proptest::prop_assert_eq!(is_cut(&short), changes(&patch) > limit);
    }
}
