//! A report as one HTML page. It has no script, and its templates escape every value.

pub mod audit;
pub mod catalogue;
pub mod run;

use askama::Template;

use crate::error::{Error, Result};
use crate::text::printable;

/// Tells our file from another, which is not to be replaced.
pub const MARK: &str = "<!-- written by git skillopt report -->";

/// A part of a page, in HTML.
pub struct Section(String);

impl Section {
    fn of(template: &impl Template) -> Result<Self> {
        template.render().map(Self).map_err(|cause| Error::storage(format!("cannot write the page: {cause}")))
    }
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    mark: &'a str,
    title: &'a str,
    sections: Vec<String>,
}

pub fn render(title: &str, sections: Vec<Section>) -> Result<String> {
    let page = Page { mark: MARK, title, sections: sections.into_iter().map(|it| it.0).collect() };
    Section::of(&page).map(|whole| printable(&whole.0))
}

/// The place in a plot of a point whose coordinates run from 0 to 1.
fn plotted(across: f64, up: f64) -> (f64, f64) {
    const LEFT: f64 = 50.0;
    const RIGHT: f64 = 580.0;
    const TOP: f64 = 14.0;
    const BOTTOM: f64 = 174.0;
    ((LEFT + (RIGHT - LEFT) * across).round(), (BOTTOM - (BOTTOM - TOP) * up).round())
}
