//! Secrets that have no shape, and are known by where they stand: after a name, a flag or a user in an address.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Secret, pattern};

/// What the name of a secret ends in.
const NAME: &str = r"(?:pass(?:word|wd|phrase)|[_.-]pass|[_.-]pwd|secret|token|credentials?|(?-i:sessionid|SESSIONID|SESSID)|(?:api|access|secret|private|auth|signing|encryption|master|account|app|client|license)[_-]?key)(?:[_-]?(?:base|b64|base64|value|prod|live|[0-9]))?";
/// A quoted value ends at its quote, and a bare one at a space. Neither takes in a backslash, which may escape a quote.
const VALUE: &str =
    r#"(?:[bru@]?"(?<double>[^"\\\n]+)"|[bru]?'(?<single>[^'"\\\n]+)'|`(?<tick>[^`"\\\s]+)`|(?<bare>[^\s"'`\\]+))"#;

/// A shorter number is a count or a limit.
const SHORTEST_NUMBER: usize = 8;
/// Fewer letters in a row than this, with no digit or sign among them, are a word.
const SHORTEST_RUN_OF_LETTERS: usize = 16;

/// An assignment up to its value.
static LEFT_SIDE: LazyLock<Regex> = LazyLock::new(|| pattern(&left_side()));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(&(left_side() + VALUE)));
/// What else stands right before a secret: in a command, in a call, and in a pair of a name and a value.
static FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let in_code = [
        &format!(r#"\(["'](?-i:[A-Z]+_)+{NAME}["'] *, *"#),
        &format!(r"\.(?:set|with)_?{NAME}\(|{NAME} *(?:\|\||\?\?) *"),
        r#"(?:auth *= *|(?:basic|digest)_?auth|\.login)\( *(?:["'][^"'\n]{1,80}["']|\w+) *, *"#,
    ];
    let before = [
        &format!(r#"--[\w-]*?{NAME}(?:["'] *, *| +)"#),
        r"\b(?:sshpass|docker login[^\n]{0,80}?) -p +|\bmysql\w*(?: [^\n]{0,80}?)? -p|\bredis-cli[^\n]{0,80}? -a +",
        r" -(?:store|key)pass +| pass:|\brequirepass +|\bidentified by +|\bwith password +|\blogin \S+\s+password +",
        &format!(r"\b(?:env|set(?: -\w+)?) +[[:word:].]*?{NAME} +"),
        &format!("(?<code>{})", in_code.join("|")),
        &format!(r"\| +pass(?:word|phrase) +\| +|{NAME}: *[|>]-? *\n\s*"),
        &format!(r#"{NAME}["', ]*\s*["' ]*value["' ]*[:=] *"#),
    ];
    pattern(&format!("(?i)(?:{}){VALUE}", before.join("|")))
});
/// Whatever stands in these places is a secret.
static CERTAIN: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        r#"://[^\s/:@"]*:([^\s/"\\\[$<{][^\s/"\\]*)@"#,
        // One with a slash, which a port and a path do not look like.
        r#"://[^\s/:@".]*:([A-Za-z][^\s"\\@]*[0-9][^\s"\\@/.]*)@"#,
        // A key in the place of a user, as in Sentry's addresses.
        r"://([0-9a-f]{32,})@",
        // A line of `.pgpass`: host, port, database, user and password.
        r#"(?m)(?:^|[\s"'])[\w.*-]+:(?:5432|6432|\*):[A-Za-z_*][\w-]*:[A-Za-z_*][\w.@-]*:([^\s"'\\\[]+)"#,
        r#"\w:([^\s/"\\\[$<{:][^\s"\\:]*)@tcp\("#,
        r"(?i)(?:\bbearer +|authorization\W+token +|[?&]sig=)([A-Za-z0-9._~+/-]{20,}=*)",
        r#"(?i)(?:authorization\W+basic +|(?:" *|\b_)auth["' ]*[:=]["' ]*)([A-Za-z0-9+/]{12,}={0,2})"#,
    ]
    .map(pattern)
});
/// A call, an index, a type, a path of names, a file's path, an address, or a variable of a shell or a template.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[A-Za-z_][A-Za-z_]*(?:[0-9]{1,5}[A-Za-z_]*)?";
    pattern(&format!(
        r"^[&*!@(\[]*{name}(?:(?:\??\.|::|->){name})*!?[(\[<]|^[&*!@]*{name}(?:(?:\??\.|::|->){name})+[?!]?(?:$|[,;)\]}}])|^[.~]*/[\w.-]+/|^\w+://|^[=>&(\[%#]"
    ))
});
/// Words with digits that a program's names are made of.
static CODE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[a-z]+[0-9]{0,5}[a-z]*_)+[a-z]*[0-9]{0,5}$|^[A-Za-z]*(?:password|[Ss]ecret|[Tt]oken|[Kk]ey|[Hh]ash|[a-z]Password)[0-9]$|^[A-Za-z_]*(?i:(?:u?int|float|bytes|base|sha|utf|aes|rsa|oauth|argon|md|uuid|pbkdf|v)-?[1-8]|(?:u?int|float|bytes|base|sha|utf|aes|rsa|ed|[xuib])-?(?:8|16|32|64|128|256|384|509|512|25519))[A-Za-z_]*$",
    )
});

fn left_side() -> String {
    let type_of_constant = r"(?:: *[[:word:][:^ascii:]&'<>\[\]|. ]{1,30}? *=)";
    let sign = format!(r#"["'*`\] ]{{0,8}}(?:{type_of_constant}|=>|:=|=|:|>)[ \t*]*"#);
    format!(r"(?i)(?<name>{NAME})(?<sign>{sign})")
}

/// Whether it could be no word of a language, no name and no count.
fn is_arbitrary(value: &str) -> bool {
    let has = |test: fn(&char) -> bool| value.chars().any(|c| test(&c));
    let changes_of_case =
        value.as_bytes().windows(2).filter(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    if value.chars().all(|c| c.is_ascii_digit() || ",_.".contains(c)) {
        value.len() >= SHORTEST_NUMBER && !value.contains([',', '_', '.'])
    } else if has(char::is_ascii_digit) {
        !CODE_WORD.is_match(value)
    } else if value.chars().all(|c| c.is_ascii_alphabetic()) {
        // A name in camel case changes case once a word, and a random string every few letters.
        let changes = changes_of_case.count();
        value.len() >= SHORTEST_RUN_OF_LETTERS && (changes == 0 || changes * 5 > value.len())
    } else {
        has(char::is_ascii_alphabetic) && value.trim_end_matches(['!', '*']).contains(|c| "!@#$%^&*+~".contains(c))
    }
}

fn secret(found: &Captures) -> Option<Secret> {
    let quoted = ["double", "single", "tick"].iter().find_map(|group| found.name(group));
    // In code, what has no quotes is a name.
    let whole = quoted.or(found.name("bare").filter(|_| found.name("code").is_none()))?;
    let is_name_of_variable = found.name("name").is_some_and(|it| !it.as_str().contains(char::is_lowercase));
    let is_setting = is_name_of_variable && found.name("sign").is_some_and(|it| it.as_str() == "=");
    let value = match quoted {
        // Where an escape was, there is a run of spaces.
        Some(value) => value.as_str().trim(),
        None if EXPRESSION.is_match(whole.as_str()) && !is_setting => return None,
        None => bare_value(whole.as_str()),
    };
    let is_secret =
        !value.contains(' ') && is_arbitrary(value) && !value.contains("://") && !value.starts_with(['/', '~']);
    let start = whole.start() + whole.as_str().find(value)?;
    is_secret.then(|| Secret { span: start..start + value.len(), is_key: false })
}

/// Without the punctuation around it, the next parameter of an address or of a connection string, or a closing tag.
fn bare_value(value: &str) -> &str {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r"[&;,][A-Za-z_]+(?:=|$)|</|[,;.:)\]}]+$"));
    &value[..NEXT.find(value).map_or(value.len(), |next| next.start())]
}

/// The assignments that begin inside the value of another, as in `token=none&password=...`.
fn assignments_within<'t>(text: &'t str, outer: &Captures) -> Vec<Captures<'t>> {
    let whole = outer.get_match();
    let from = outer.name("sign").map_or(whole.start(), |sign| sign.end());
    let starts = LEFT_SIDE.find_iter(&text[from..]).map(|it| from + it.start());
    let starts: Vec<usize> = starts.take_while(|start| *start < whole.end()).collect();
    // Each is read only as far as the next but one, so that a long line of them takes linear time.
    let end_of = |at: usize| starts.get(at + 2).copied().unwrap_or(text.len());
    starts.iter().enumerate().filter_map(|(at, start)| ASSIGNMENT.captures_at(&text[..end_of(at)], *start)).collect()
}

pub fn secrets(text: &str) -> Vec<Secret> {
    let outer: Vec<Captures> = ASSIGNMENT.captures_iter(text).collect();
    let inner: Vec<Captures> = outer.iter().flat_map(|it| assignments_within(text, it)).collect();
    let named = outer.into_iter().chain(inner).chain(FLAG.captures_iter(text)).filter_map(|it| secret(&it));
    let certain = CERTAIN.iter().flat_map(|it| it.captures_iter(text)).filter_map(|it| it.get(1));
    named.chain(certain.map(|value| Secret { span: value.range(), is_key: false })).collect()
}
