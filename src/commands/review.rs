use super::output::Output;
use crate::app::Context;
use crate::app::review::{ReviewBranch, ReviewRequest};
use crate::error::Result;

/// Make a branch or a pull request with the evidence
///
/// The branch has one commit, which changes the skill's files and has the evidence as its message.
/// Your checkout is not touched. However the commit lands, `status` sees it.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// A run or any proposal, confirmed or not [default: the latest result]
    proposal: Option<String>,
    /// The branch that it is for [default: the remote's default branch, or else the current one]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Push the branch, and open a pull request with gh or glab
    #[arg(long)]
    pr: bool,
    /// Where to push it [default: as for `git push`]
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Self { skill, proposal, base, pr, remote } = self;
        let review = ReviewRequest { proposal, base, pr, remote }.apply(&context.subject(skill.as_deref())?)?;
        Ok(Output::new(&review, text(&review, pr)))
    }
}

fn text(review: &ReviewBranch, is_pushed: bool) -> String {
    let ReviewBranch { skill, base, title, body, .. } = review;
    let Some(branch) = &review.branch else {
        let state = if review.is_reverted { "has had this and taken it out" } else { "has all of it" };
        return format!("{skill}: there is nothing to review, as {base} {state}");
    };
    let share = "next: git skillopt push, so that reviewers and CI can read the run";
    let rest = match &review.url {
        _ if !is_pushed => format!("next: git show {branch}, then merge it or push it; --pr opens a pull request"),
        Some(url) if review.opened => format!("opened {url}\n\n{share}"),
        page => {
            let step = match page {
                Some(page) => format!("Open a pull request with that title and text at\n{page}"),
                None => format!("Open a pull request with that title and text, or merge it with git merge {branch}"),
            };
            format!("{}\n\nThe branch is pushed. {step}\n\n{share}", textwrap::indent(body, "  "))
        }
    };
    format!("{skill}: made the branch {branch} on {base}\n\n  {title}\n\n{rest}")
}
