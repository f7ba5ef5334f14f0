//! The tests that a source file declares, in the usual frameworks.

use std::sync::LazyLock;

use regex::Regex;

/// The first group that takes part is the test's name or title.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    let named =
        r"(?:async )?def (test\w*)|func (Test\w*)|(?:public )?function (test\w*)|TEST(?:_\w+)?\((?:\w+, *)?([^)\n]*)";
    let marked = r"(?:#\[(?:\w+::)?[tT]est\b|@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)[^{]*?(?:fn|fun|void|Task|function) (\w+)";
    let titled = r#"(?:it|test|specify)(?:\.(?:each|for|skipIf|runIf)\([^\n]*?\)|\.\w+)*(?:[ (]\s*(?:"([^"\n]*)"|'([^'\n]*)'|`([^`\n]*)`)|\()"#;
    Regex::new(&format!(r"(?m)^[ \t]*(?:{named}|{marked}|{titled})")).expect("a valid pattern")
});
static BLANK_IN_A_TITLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[$#]\{[^}]*\}|[%$]\w+").expect("a valid pattern"));

pub struct Declared<'t> {
    /// The longest part of it that is fixed. Empty if all of it is computed.
    pub title: &'t str,
    pub body: &'t str,
}

impl Declared<'_> {
    /// Whether a name that a runner reported is this test's, or that of one of its cases.
    pub fn is_named_by(&self, name: &str) -> bool {
        let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() && c != '_');
        let mut places = name.match_indices(self.title).filter(|_| !self.title.is_empty());
        places.any(|(at, _)| {
            is_edge(name[..at].chars().next_back()) && is_edge(name[at + self.title.len()..].chars().next())
        })
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

pub fn declared(text: &str) -> Vec<Declared<'_>> {
    let tests = DECLARATION.captures_iter(text).map(|found| {
        let whole = found.get_match();
        let title = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
        let title = BLANK_IN_A_TITLE.split(title).map(str::trim).max_by_key(|part| part.len()).unwrap_or_default();
        let is_inside = |line: &str| {
            line.trim().is_empty() || indent(line) > indent(whole.as_str()) || line.trim_start().starts_with([')', '{'])
        };
        let lines = text[whole.end()..].split_inclusive('\n').enumerate();
        let length: usize =
            lines.take_while(|(at, line)| *at == 0 || is_inside(line)).map(|(_, line)| line.len()).sum();
        Declared { title, body: &text[whole.start()..whole.end() + length] }
    });
    tests.collect()
}

#[test]
fn each_framework_s_tests_have_their_titles_and_their_own_lines() {
    let text = "def test_a():\n    one\n\ndef helper():\n    no\nfunc TestB(t *T) {\n\ttwo\n}\n#[test]\nfn c() {\n    three\n}\n\
        \x20 it.each([1])('adds %d up well', () => {\n    four\n  });\n  it(name, () => {});\n@Test\npublic void d()\n{\n  five\n}\n";
    let seen = declared(text).into_iter().map(|it| (it.title, it.body.split_whitespace().last().unwrap_or_default()));
    let expected =
        [("test_a", "one"), ("TestB", "two"), ("c", "three"), ("up well", "four"), ("", "{});"), ("d", "five")];
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(["t.py::test_a[1]", "t.py::test_ab"].map(|name| declared(text)[0].is_named_by(name)), [true, false]);
}
