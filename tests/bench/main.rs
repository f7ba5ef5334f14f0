//! Measures the program in a simulated world whose truth is known. `docs/benchmarks.md` has the method.
//!
//! `cargo bench` runs every part, and `cargo bench -- speed library` only those named.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

mod forecast;
mod gain;
mod plot;
mod rules;
mod speed;

fn main() {
    // The parts that report memory go first: Linux counts the memory that this process has used towards each child's peak.
    let parts: [(&str, fn()); 22] = [
        ("harvest", speed::harvest),
        ("speed", speed::speed),
        ("scale", speed::scale),
        ("hook", speed::hook),
        ("audit", speed::audit),
        ("inventory", speed::inventory),
        ("workspace", speed::workspace),
        ("sandbox", speed::sandbox),
        ("shrink", gain::shrink),
        ("bisect", gain::bisect),
        ("compare", gain::compare),
        ("forecast", forecast::forecast),
        ("verdicts", rules::verdicts),
        ("mending", rules::mending),
        ("curve", gain::curve),
        ("library", gain::library),
        ("bindery", gain::bindery),
        ("sorting", gain::sorting),
        ("futile", gain::futile),
        ("small", gain::small),
        ("cost", gain::cost),
        ("series", gain::series),
    ];
    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("Every figure is simulated: the program is real, and the models are not.");
    for (name, part) in parts {
        if named.is_empty() || named.iter().any(|word| word == name) {
            println!("\n## {name}\n");
            part();
        }
    }
}

/// Starts a Markdown table.
fn header(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}
