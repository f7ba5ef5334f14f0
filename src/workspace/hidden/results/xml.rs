//! JUnit XML, as each runner writes it in its own way, and the TRX of `dotnet test`.

use std::collections::BTreeMap;

use quick_xml::events::{BytesStart, Event};

use super::Verdict;

/// The name of a test of Node's that has subtests, which its report does not give.
pub const PARENT_TEST: &str = "a test with subtests";
const DEEPEST: usize = 128;

fn attribute(element: &BytesStart, name: &str) -> String {
    let value = element.try_get_attribute(name).ok().flatten();
    value
        .and_then(|it| Some(it.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned()))
        .unwrap_or_default()
}

#[derive(Default)]
struct Reading {
    verdicts: Vec<Verdict>,
    /// Each open element, with its `name`.
    open: Vec<(String, String)>,
    /// The test that is being read. None once it has proved to be skipped.
    test: Option<Verdict>,
    is_of_node: bool,
}

impl Reading {
    fn start(&mut self, element: &BytesStart) {
        let tag = element.local_name().as_ref().to_owned();
        let value = |name| attribute(element, name);
        match &tag[..] {
            "testcase" => {
                // CTest gives a status, and Node gives every test the class "test".
                self.is_of_node = value("classname") == "test";
                let suites = self.open.iter().filter(|(tag, _)| tag == "testsuite").map(|(_, name)| name.clone());
                let mut parts = if self.is_of_node { suites.collect() } else { vec![value("classname")] };
                parts.retain(|part| !part.is_empty() && *part != value("name"));
                parts.push(value("name"));
                let is_run = !["notrun", "disabled"].contains(&&*value("status"));
                self.test = is_run.then(|| Verdict { name: parts.join("::"), failure: None });
            }
            "UnitTestResult" => {
                let outcome = value("outcome");
                let failure = (outcome != "Passed").then(String::new);
                let is_run = !["NotExecuted", "Inconclusive"].contains(&&*outcome);
                self.test = is_run.then(|| Verdict { name: value("testName"), failure });
            }
            "failure" | "error" => self.test.iter_mut().for_each(|it| it.failure = Some(value("message") + "\n")),
            "skipped" => _ = self.test.take_if(|it| it.failure.is_none()),
            _ => {}
        }
        self.open.push((tag, value("name")));
    }

    fn text(&mut self, text: &str) {
        if let Some(Verdict { failure: Some(message), .. }) = &mut self.test {
            *message += text;
        }
    }

    /// Node writes a test that has subtests as a suite, with no verdict of its own. Only its count of passes has that.
    fn comment(&mut self, text: &str) {
        let Some(passes) = text.trim().strip_prefix("pass ").and_then(|it| it.parse::<usize>().ok()) else { return };
        let named = self.verdicts.iter().filter(|it| it.failure.is_none()).count();
        let unnamed = (named..passes.min(named * DEEPEST)).map(|_| Verdict { name: PARENT_TEST.into(), failure: None });
        self.verdicts.extend(unnamed);
    }

    fn end(&mut self) {
        if self.open.pop().is_some_and(|(tag, _)| tag == "testcase" || tag == "UnitTestResult") {
            self.verdicts.extend(self.test.take());
        }
    }
}

/// Tells tests with one name apart by their order, as in "works" and "works (2)". Node does not say which file has each.
fn numbered(verdicts: Vec<Verdict>) -> Vec<Verdict> {
    let mut seen = BTreeMap::new();
    let number = |verdict: Verdict| match *seen.entry(verdict.name.clone()).and_modify(|it| *it += 1).or_insert(1) {
        1 => verdict,
        number => Verdict { name: format!("{} ({number})", verdict.name), ..verdict },
    };
    verdicts.into_iter().map(number).collect()
}

/// None if the text is not a whole document.
pub fn verdicts(text: &str) -> Option<Vec<Verdict>> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut reading = Reading::default();
    while reading.open.len() <= DEEPEST {
        match reader.read_event().ok()? {
            Event::Start(element) => reading.start(&element),
            Event::End(_) => reading.end(),
            Event::Text(text) => reading.text(&text),
            Event::CData(text) => reading.text(&text),
            Event::Comment(text) if reading.open.len() == 1 => reading.comment(&text),
            Event::GeneralRef(name) => {
                reading.text(&quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default());
            }
            Event::Eof if !reading.open.is_empty() => return None,
            Event::Eof => return Some(if reading.is_of_node { numbered(reading.verdicts) } else { reading.verdicts }),
            _ => {}
        }
    }
    None
}
