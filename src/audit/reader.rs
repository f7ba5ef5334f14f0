//! A model reads the repository for what is false in a page. Each of its findings must quote what the program can find.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::is_manifest;
use super::mentions::occurrence;
use super::project::{Names, is_source};
use super::{Finding, Kind, Page, Project, Quotation, silenced_lines};
use crate::eval::{Evaluator, Halt, NoAnswer, Question, Role, Sampling, schema_of};
use crate::listing::listing;
use crate::model::Request;
use crate::text::{SHORTEST_QUOTATION, clip, lines_with, one_line, tagged};

const METHOD: &str = include_str!("reader.md");
const WITH_TOOLS: &str = "The repository is your working folder. Read and search it with your own tools, and leave \"open\" and \"search\" empty.";
const WITHOUT_TOOLS: &str = "You see the repository only by asking. \"open\" takes paths, each with a range of lines if you like, as in \
    src/a.py:200-400. \"search\" takes exact words, and gives the lines that have them. Ask for all that you need at once. The next request \
    has the results and your \"notes\", and nothing else of this one, so give each finding as soon as you have its evidence, and note what \
    is left to check. Ask for nothing when you are done.";
/// Requests to a model that has no tools.
pub const MOST_TURNS: usize = 6;
const MOST_HITS: usize = 20;
const MOST_OPENED_FIRST: usize = 12;
/// Bytes of results for each token of the model's window, which leaves a third of it for the pages and the reply.
const BYTES_A_TOKEN: usize = 2;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Answer {
    findings: Vec<Claim>,
    notes: String,
    open: Vec<String>,
    search: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Claim {
    file: String,
    line: usize,
    claim: String,
    #[schemars(extend("enum" = ["false", "contradictory", "doubled"]))]
    fault: String,
    why: String,
    evidence_file: String,
    evidence_line: usize,
    evidence: String,
    correction: String,
}

#[derive(Default)]
pub struct Reading {
    pub findings: Vec<Finding>,
    /// How many were dropped, as what they quoted is not there.
    pub dropped: usize,
}

fn numbered(text: &str, lines: std::ops::RangeInclusive<usize>) -> String {
    let shown = text.lines().zip(1..).filter(|(_, number)| lines.contains(number));
    shown.map(|(line, number)| format!("{number}\t{line}\n")).collect()
}

fn rests_on(finding: &Finding, other: &Finding) -> bool {
    finding.evidence.as_ref().is_some_and(|it| (&it.file, it.line) == (&other.file, other.line))
}

pub struct Reader<'a> {
    pub project: &'a Project<'a>,
    pub pages: &'a [Page],
    /// What the history has shown already.
    pub stale: &'a [Finding],
}

impl Reader<'_> {
    /// A halt leaves in `reading` what was found before it.
    pub async fn read(&self, evaluator: &Evaluator, reading: &mut Reading) -> Result<(), Halt> {
        let spec = evaluator.caller.spec(Role::Optimizer);
        let scene = self
            .project
            .repo
            .resolve("HEAD")?
            .filter(|_| spec.is_agent())
            .map(|head| evaluator.stage.for_reading(head));
        let room = spec.window() as usize * BYTES_A_TOKEN;
        let mut shown = self.first_look(room);
        for turn in 1..=MOST_TURNS {
            let system =
                format!("{METHOD}\n{} Answer in JSON.", if scene.is_some() { WITH_TOOLS } else { WITHOUT_TOOLS });
            let mut parts = self.briefing(&reading.findings);
            if scene.is_none() {
                parts.extend([
                    tagged("files", "", &self.listing(room / 4)),
                    shown,
                    format!("You may ask {} more times.", MOST_TURNS - turn),
                ]);
            }
            // An agent in a workspace keeps its own system message.
            let system = if scene.is_some() {
                parts.insert(0, system);
                String::new()
            } else {
                system
            };
            let question = Question {
                role: Role::Optimizer,
                system,
                user: parts.join("\n\n"),
                schema: schema_of::<Answer>(),
                key: "findings",
            };
            let request = Request { scene: scene.clone(), ..Request::default() };
            let answer = evaluator
                .caller
                .ask_with(question, request, 2, Sampling::Reusable, |it| Answer::deserialize(it).ok())
                .await?;
            let Answer { findings, notes, open, search } =
                answer.map_err(|(NoAnswer::Failed(reason) | NoAnswer::Unreadable(reason))| {
                    evaluator.caller.give_up(
                        Role::Optimizer,
                        &reason,
                        "use a capable model, or leave out --model for the free checks",
                    )
                })?;
            for claim in findings {
                match self.verified(claim) {
                    Some(new) if reading.findings.iter().any(|it| (&it.file, it.line) == (&new.file, new.line)) => {}
                    Some(new)
                        if self
                            .pages
                            .iter()
                            .any(|it| it.path == new.file && silenced_lines(&it.text).contains(&new.line)) => {}
                    // Of two lines that double each other, one must stay.
                    Some(new) if reading.findings.iter().any(|it| rests_on(it, &new) && rests_on(&new, it)) => {}
                    Some(new) => reading.findings.push(new),
                    None => reading.dropped += 1,
                }
            }
            if scene.is_some() || (open.is_empty() && search.is_empty()) {
                break;
            }
            shown = format!("{}\n\n{}", tagged("notes", "", &notes), self.results(&open, &search, room * 3 / 4));
        }
        Ok(())
    }

    fn briefing(&self, found: &[Finding]) -> Vec<String> {
        let mut parts: Vec<String> = self
            .pages
            .iter()
            .map(|page| tagged("instructions", &page.path, &numbered(&page.text, 1..=usize::MAX)))
            .collect();
        let is_here = |it: &&Finding| self.pages.iter().any(|page| page.path == it.file);
        let list = |findings: &[Finding]| {
            findings
                .iter()
                .filter(is_here)
                .map(|it| format!("\n- {}:{}: {}", it.file, it.line, it.message))
                .collect::<String>()
        };
        let stale = "The history shows these to be stale. Report such a line only to give it a correction:";
        for (heading, findings) in [(stale, self.stale), ("You have reported these:", found)] {
            parts.extend(Some(list(findings)).filter(|it| !it.is_empty()).map(|it| format!("{heading}{it}")));
        }
        parts
    }

    /// Without the tasks, which are no part of the project, and which a measurement adds to.
    fn listing(&self, room: usize) -> String {
        listing(self.project.files.keys().map(String::as_str).filter(|path| !path.contains("evals/")), room)
    }

    /// The manifests at the top, which say what the project is built with, and the files that the pages name.
    fn first_look(&self, room: usize) -> String {
        let is_named = |path: &str| self.pages.iter().any(|page| occurrence(&page.text, path).is_some());
        let wanted = self
            .project
            .files
            .keys()
            .filter(|path| is_source(path) && !path.contains("lock") && (is_manifest(path) || is_named(path)));
        self.results(&wanted.take(MOST_OPENED_FIRST).cloned().collect::<Vec<String>>(), &[], room / 3)
    }

    /// Only what is committed is shown, so a file of keys that someone forgot to ignore is not.
    fn shown(&self, path: &str) -> Option<String> {
        self.project
            .files
            .get(path)?
            .filter(|_| !path.contains("evals/"))
            .and(self.project.read(path))
            .filter(|text| !text.contains('\0'))
    }

    fn results(&self, open: &[String], search: &[String], room: usize) -> String {
        let mut hits = vec![Vec::new(); search.len()];
        let is_page = |path: &&String| self.pages.iter().any(|page| page.path == **path);
        let (sources, others): (Vec<&String>, Vec<&String>) =
            self.project.files.keys().filter(|it| !search.is_empty() && !is_page(it)).partition(|it| is_source(it));
        for (path, text) in sources.into_iter().chain(others).filter_map(|path| Some((path, self.shown(path)?))) {
            for (words, hits) in search.iter().zip(&mut hits).filter(|(words, _)| text.contains(*words)) {
                let lines = text.lines().zip(1..).filter(|(line, _)| line.contains(words));
                hits.extend(
                    lines
                        .enumerate()
                        .map(|(nth, (line, number))| (nth, format!("{path}:{number}: {}\n", one_line(line, 200)))),
                );
            }
        }
        let found = search.iter().zip(hits).map(|(words, mut hits)| {
            // Each file's first line comes before any file's second.
            hits.sort_by_key(|(nth, _)| *nth);
            let hits: Vec<String> = hits.into_iter().map(|(_, hit)| hit).collect();
            let more = hits.len().checked_sub(MOST_HITS + 1).map(|more| format!("and {} more", more + 1));
            tagged("search", words, &(hits[..hits.len().min(MOST_HITS)].concat() + &more.unwrap_or_default()))
        });
        let mut parts = vec![clip(&found.collect::<Vec<String>>().join("\n"), room / 2)];
        let mut left = room.saturating_sub(parts[0].len());
        let mut texts: Vec<(&String, String)> = open.iter().map(|asked| (asked, self.opened(asked))).collect();
        texts.sort_by_key(|(_, text)| text.len());
        // Short files are shown whole, and the long ones share what is left.
        for (at, (asked, text)) in texts.iter().enumerate() {
            let end = text.floor_char_boundary(left / (texts.len() - at));
            left -= end;
            parts.push(tagged(
                "file",
                asked,
                &format!("{}{}", &text[..end], if end < text.len() { "\n[cut here; ask for later lines]" } else { "" }),
            ));
        }
        parts.join("\n\n")
    }

    fn opened(&self, asked: &str) -> String {
        let range = |(path, range): (&'_ str, &str)| {
            let (first, last) = range.split_once('-')?;
            Some((path.to_owned(), first.parse().ok()?..=last.parse().ok()?))
        };
        let (path, lines) = asked.rsplit_once(':').and_then(range).unwrap_or((asked.to_owned(), 1..=usize::MAX));
        self.shown(path.trim_start_matches("./"))
            .map_or("There is no such text file.".into(), |text| numbered(&text, lines))
    }

    fn verified(&self, claim: Claim) -> Option<Finding> {
        let page = self.pages.iter().find(|page| page.path == claim.file).or(self.pages.first())?;
        let (line, last) = lines_with(&page.text, &claim.claim, claim.line)?.into_inner();
        let file = claim.evidence_file.trim_start_matches("./");
        let evidence = match file {
            "" => self.is_nowhere(&claim).then_some(None)?,
            _ => {
                let text = self
                    .pages
                    .iter()
                    .find(|it| it.path == file)
                    .map(|it| it.text.clone())
                    .or_else(|| self.project.read(file))?;
                let at = lines_with(&text, &claim.evidence, claim.evidence_line)
                    .map(|it| *it.start())
                    .filter(|at| (file, *at) != (&page.path, line))?;
                Some(Quotation { file: file.into(), line: at, quote: one_line(&claim.evidence, 200) })
            }
        };
        let correction = match claim.correction.trim() {
            "" => None,
            // A correction takes the place of one line, and would leave the rest of the claim standing.
            _ if last > line => None,
            "DELETE" => Some(String::new()),
            _ => {
                Some(claim.correction.trim_end().to_owned()).filter(|new| new != page.line(line) && !new.contains('\n'))
            }
        };
        let prefix = if matches!(&*claim.fault, "doubled" | "contradictory") {
            format!("{}: ", claim.fault)
        } else {
            String::new()
        };
        let absence = if evidence.is_none() {
            format!(" (nothing is called `{}`)", one_line(&claim.evidence, 80))
        } else {
            String::new()
        };
        let message = format!("{prefix}{}{absence}", one_line(&claim.why, 400).trim_end_matches('.'));
        Some(Finding { name: claim.claim, message, evidence, correction, ..Finding::at(page, line, Kind::Wrong) })
    }

    /// Whether the line names what the reader says is missing, and no path or source has it.
    fn is_nowhere(&self, claim: &Claim) -> bool {
        let name = claim.evidence.trim_matches(['`', '/', ' ', '(', ')']).trim_start_matches("./");
        let is_named =
            name.rsplit('/').next().is_some_and(|last| last.len() >= SHORTEST_QUOTATION && claim.claim.contains(last));
        let is_path = self.project.files.keys().any(|path| format!("/{path}/").contains(&format!("/{name}/")));
        let is_ignored = || self.project.repo.ignored([name].into_iter()).is_ok_and(|it| !it.is_empty());
        let is_unused = || {
            Names::of_symbols([name])
                .is_ok_and(|names| self.project.unused(&names, is_source) == BTreeSet::from([name]))
        };
        is_named && !is_path && !is_ignored() && is_unused()
    }
}
