//! A report as one HTML page. It has no script, and its templates escape every value.

pub mod audit;
pub mod catalogue;
mod chart;
mod diff;
mod edits;
pub mod run;
mod tasks;

use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::text::{digest, printable};

/// Tells our file from another, which is not to be replaced.
pub const MARK: &str = "<!-- written by git skillopt report -->";

const TEMPLATES: [(&str, &str); 7] = [
    ("audit.html", include_str!("audit.html")),
    ("history.html", include_str!("history.html")),
    ("overview.html", include_str!("overview.html")),
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("run.html", include_str!("run.html")),
    ("style.css", include_str!("style.css")),
];

/// A part of a page, in HTML.
pub struct Section(String);

impl Section {
    fn of(template: &str, values: &impl Serialize) -> Result<Self> {
        let mut engine = Environment::new();
        engine.set_undefined_behavior(UndefinedBehavior::Strict);
        // The engine's own escaping also spells out each slash, and paths and images are full of them.
        engine.set_formatter(|page, _, value| {
            let text = value.to_string();
            Ok(page.write_str(&if value.is_safe() { text.into() } else { quick_xml::escape::escape(text) })?)
        });
        let loaded = TEMPLATES.into_iter().try_for_each(|(name, source)| engine.add_template(name, source));
        let html = loaded.and_then(|()| engine.get_template(template)?.render(Value::from_serialize(values)));
        html.map(Self).map_err(|cause| Error::storage(format!("cannot write the page: {cause}")))
    }
}

pub fn render(title: &str, sections: Vec<Section>) -> Result<String> {
    let sections = Vec::from_iter(sections.into_iter().map(|it| Value::from_safe_string(it.0)));
    let mark = Value::from_safe_string(MARK.into());
    Section::of("page.html", &context! { mark, title, sections }).map(|whole| printable(&whole.0))
}

/// A target for links, for a name that may hold any character.
fn anchor(kind: &str, name: &(impl Serialize + ?Sized)) -> String {
    format!("{kind}-{:.8}", digest(name))
}
