//! The last number of a reply, however it is written.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

/// The zeros of the scripts that have their own digits: full-width, Arabic, Persian, Indic, Thai and others.
const ZEROS: &str = "０٠۰०০੦૦୦௦౦೦൦๐໐༠၀០";
const MYRIADS: [(char, f64); 6] = [('兆', 1e12), ('億', 1e8), ('亿', 1e8), ('万', 1e4), ('萬', 1e4), ('만', 1e4)];

static FRACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[dt]?frac\{(-?[0-9.]+)\}\{([0-9.]+)\}"));
/// Thousands that are set apart by a space or an apostrophe, in LaTeX too.
static SPACED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?<before>^|[^0-9.,])(?<digits>[0-9]{1,3}(?:(?:[ '’\u{a0}\u{2009}\u{202f}]|\\[,; ])[0-9]{3})+)(?-u:\b)")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"[0-9]+(?:[.,][0-9]+)*";
    let myriads = "[兆億亿万萬만]";
    pattern(&format!(
        r"(?<minus>(?:^|[^0-9\p{{LC}})\]])-\\?\p{{Sc}}?)?(?<digits>(?:{digits}{myriads})+[0-9]*|{digits}|(?-u:\B)\.[0-9]+)(?:(?<below>(?:/[0-9]+)+)|(?:[eE]| ?(?:×|x|\\times|\\cdot) ?10\^\{{?)(?<power>[-+]?[0-9]+))?"
    ))
});

fn plain(c: char) -> char {
    let digit = ZEROS.chars().find_map(|zero| char::from_digit((c as u32).checked_sub(zero as u32)?, 10));
    match c {
        '−' | '–' | '－' => '-',
        '．' | '٫' => '.',
        '٬' => ',',
        _ => digit.unwrap_or(c),
    }
}

/// Where it could be either, as `1.234` or `1,234` could, it is read as in English.
fn size(digits: &str) -> Option<f64> {
    if let Some((unit, factor)) = MYRIADS.into_iter().find(|(unit, _)| digits.contains(*unit)) {
        let (many, rest) = digits.split_once(unit)?;
        return Some(size(many)? * factor + size(rest).unwrap_or_default());
    }
    let groups: Vec<&str> = digits.split(['.', ',']).collect();
    let marks: Vec<&str> = digits.matches(['.', ',']).collect();
    let last = groups.last()?;
    let mark = marks.last().copied().unwrap_or_default();
    let has_decimals = marks.iter().filter(|it| **it == mark).count() == 1
        && (mark == "." || marks.len() > 1 || last.len() != 3 || groups[0] == "0");
    let (whole, decimals) = if has_decimals { (&groups[..groups.len() - 1], *last) } else { (&groups[..], "0") };
    // India groups by twos before the last three. Anything else is a list, a date or a version.
    let is_grouped = whole.len() == 1
        || (whole[whole.len() - 1].len() == 3 && whole[1..].iter().all(|it| (2..=3).contains(&it.len())));
    let written =
        if is_grouped && !digits.is_empty() { format!("{}.{decimals}", whole.concat()) } else { (*last).into() };
    written.parse().ok()
}

pub fn last_number(output: &str) -> Option<f64> {
    let text = output.chars().map(plain).collect::<String>().replace("{,}", ",").replace("\\!", "");
    let text = FRACTION.replace_all(&text, "$1/$2");
    let text = SPACED.replace_all(&text, |found: &Captures| {
        found["before"].to_owned() + &found["digits"].replace(|c: char| !c.is_ascii_digit(), "")
    });
    let found = NUMBER.captures_iter(&text).last()?;
    let size = match (found.name("below").map(|it| &it.as_str()[1..]), found.name("power")) {
        (Some(date), _) if date.contains('/') => date.rsplit('/').next()?.parse().ok()?,
        (Some(below), _) => size(&found["digits"])? / below.parse::<f64>().ok()?,
        (_, Some(power)) => format!("{}e{}", size(&found["digits"])?, power.as_str()).parse().ok()?,
        _ => size(&found["digits"])?,
    };
    Some(if found.name("minus").is_some() { -size } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_whole() {
        for (text, number) in [
            (r"$\boxed{7{,}250}$.", 7250.0),
            (r"\(7\,250\)", 7250.0),
            ("合計は1,000円です", 1000.0),
            ("答えは－４２です", -42.0),
            ("3万5000円", 35000.0),
            ("1.234,5 €", 1234.5),
            ("soit 12 500,75 euros", 12500.75),
            ("3,5 kg", 3.5),
            ("₹1,00,000", 100_000.0),
            ("٤٢", 42.0),
            (r"-\frac{3}{4}", -0.75),
            ("about .5", 0.5),
            ("1.5e3", 1500.0),
            (r"2 \times 10^{-3}", 0.002),
            ("of 1,2,3", 3.0),
            ("COVID-19", 19.0),
            ("on 3/4/2020", 2020.0),
            ("in 2020 300 came", 300.0),
            ("It is so.5 came", 5.0),
        ] {
            assert_eq!(last_number(text), Some(number), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_number_is_read_back(number in -1e9..1e9f64, before in r"[\PC,.0-9万/]{0,12}") {
            last_number(&before);
            proptest::prop_assert_eq!(last_number(&format!("{before}: {number}.")), Some(number));
        }
    }
}
