use serde_json::{Value, json};

use super::dry_run;
use super::output::Output;
use crate::app::Context;
use crate::app::matrix::{Cell, CellScores, Matrix};
use crate::config::Measuring;
use crate::error::Result;
use crate::eval::Score;
use crate::report::figures::{self, percent};
use crate::report::{self, Format, markdown};

const COLUMNS: [&str; 7] = ["skill", "model", "without", "with", "tokens", "time", "verdict"];

/// Score skills on several models
///
/// It measures each with and without the skill, and says whether to keep, retune, shrink or retire it.
#[derive(clap::Args)]
pub struct Args {
    /// Names, folders or files [default: every skill that has tasks]
    skills: Vec<String>,
    /// The models to try, as with --target given several times
    #[arg(long, value_name = "M,M", value_delimiter = ',')]
    models: Vec<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(mut self, context: &Context) -> Result<Output> {
        self.measuring.targets.append(&mut self.models);
        let matrix = Matrix::new(context, &self.skills, &self.measuring).await?;
        if self.dry_run {
            return Ok(dry_run::of_measurements(&matrix.quote()?).in_format(self.format));
        }
        let (cells, spent) = matrix.take().await?;
        let rows: Vec<Vec<String>> = cells.iter().map(row).collect();
        let table = match self.format {
            Format::Markdown => markdown::table(&COLUMNS, &rows),
            Format::Text | Format::Json => report::table(&COLUMNS, &rows),
        };
        let text = format!(
            "{table}\nScores have their 95% intervals; tokens and time are for one task. {}.",
            figures::bill(&spent)
        );
        let output = Output::new(&json!({"cells": cells.iter().map(fields).collect::<Value>()}), text);
        Ok(output
            .costing(spent)
            .in_format(self.format)
            .with_errors(cells.into_iter().filter_map(|cell| cell.scores.err())))
    }
}

fn row(Cell { skill, model, scores }: &Cell) -> Vec<String> {
    let score = |it: &Score| format!("{} ({})", percent(it.score), it.interval.map(percent).join("-"));
    let figures = match scores {
        Ok(CellScores { advice, scores: [without, with], usage: [bare, full], .. }) => [
            score(without),
            score(with),
            format!("{:.0} -> {:.0}", bare.tokens, full.tokens),
            format!("{:.1}s -> {:.1}s", bare.seconds, full.seconds),
            advice.to_string(),
        ],
        Err(_) => ["", "", "", "", "unmeasured"].map(String::from),
    };
    [skill.clone(), model.clone()].into_iter().chain(figures).collect()
}

fn fields(Cell { skill, model, scores }: &Cell) -> Value {
    match scores {
        Ok(CellScores { advice, scores: [without, with], usage: [bare, full], p_value }) => json!({
            "verdict": advice, "baseline": without.score, "candidate": with.score, "p_value": p_value, "without": without,
            "with": with, "effort": {"without": bare, "with": full}, "skill": skill, "model": model,
        }),
        Err(error) => json!({"verdict": "unmeasured", "error": error, "skill": skill, "model": model}),
    }
}
