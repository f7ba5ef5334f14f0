use serde_json::json;

use super::context::Context;
use super::{delivery, revision};
use crate::error::{Error, Result};
use crate::git::{Opening, PullRequest};
use crate::report;
use crate::store::{Own, git_path, names};
use crate::text::quoted;

/// Make a branch for a pull request: one commit that changes only the skill, with the evidence as its message
///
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
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = context.subject(self.skill.as_deref())?;
        let (store, skill) = (&subject.store, &subject.argument);
        let path = store.path.as_ref().ok_or_else(|| {
            Error::usage("the skill is in no repository, so there is no branch to review it on")
                .hint(format!("take the result with `git skillopt adopt {skill}`"))
        })?;
        let version = self
            .proposal
            .as_deref()
            .map_or_else(|| revision::latest(&subject), |typed| revision::commit(&subject, typed))?;
        let remote = store.repo.remote(self.remote.as_deref());
        let remote = if self.pr { Some(remote?) } else { remote.ok() };
        let target = store.target(self.base.as_deref(), remote.as_deref())?;
        let base = target.branch.as_deref().unwrap_or("HEAD");
        if self.pr && target.branch.is_none() {
            return Err(Error::usage("no branch is checked out, so the pull request has no target")
                .hint("name one with --base"));
        }

        let (before, tip) = (store.text_on(target.commit)?, target.commit.to_string());
        let own = before.clone().map_or_else(|| store.text(version), Ok)?;
        let branch = self.proposal.is_none().then_some(tip.as_str());
        let blend = store.blend(Own { text: &own, branch, is_copy: false }, version, &store.vetoed()?)?;
        let text = delivery::merged(&subject, &blend, &format!("{base}:{path}"))?;
        if before.as_deref() == Some(text) {
            let fields = json!({"skill": store.name, "branch": null, "commit": null, "base": base, "version": version.to_string()});
            let state = if blend.is_reverted { "has had this and taken it out" } else { "has all of it" };
            context.print(fields, &format!("{}: there is nothing to review, as {base} {state}", store.name));
            return Ok(());
        }
        let tasks = store.repo.root.as_ref().and_then(|root| git_path(root, &subject.skill.task_file()));
        if let Some(tasks) = tasks.filter(|_| subject.skill.task_file().exists())
            && store.repo.entry(target.commit, &tasks)?.is_none()
        {
            report::warn(&format!("{base} lacks {tasks}, so reviewers cannot measure this; commit it too"));
        }
        let message = delivery::message(store, version, &before.unwrap_or_default(), text)?;
        let (branch, commit) = store.open_review(&target, path, text, &message.whole())?;
        let mut fields = json!({
            "skill": store.name, "branch": branch, "commit": commit.to_string(), "base": base, "version": version.to_string(),
            "label": delivery::label(store, version)?, "title": message.title, "body": message.body, "url": null, "opened": false,
        });
        let mut summary = format!("{}: made the branch {branch} on {base}\n\n  {}\n\n", store.name, message.title);
        match remote.filter(|_| self.pr) {
            None => summary += &format!("next: git show {branch}, then merge it or push it; --pr opens a pull request"),
            Some(remote) => {
                if target.is_ahead {
                    report::warn(&format!(
                        "{base} has commits that {remote} lacks, and the pull request shows them too"
                    ));
                }
                if let Some(reason) =
                    store.repo.push(&remote, &[(names::of_branch(&branch), Some(commit))])?.into_values().next()
                {
                    return Err(Error::storage(format!("the branch is made, and could not be pushed: {reason}"))
                        .hint(format!("try again with `git push {} {branch}`", quoted(&remote))));
                }
                let request =
                    PullRequest { remote: &remote, base, head: &branch, title: &message.title, body: &message.body };
                match store.repo.open_pull_request(&request)? {
                    Opening::Opened(url) => {
                        summary += &format!("opened {url}");
                        (fields["url"], fields["opened"]) = (json!(url), json!(true));
                    }
                    Opening::ByHand { page, complaint } => {
                        report::warn(
                            &complaint.unwrap_or("neither gh nor glab is there to open the pull request".into()),
                        );
                        let place = page.as_ref().map_or_else(String::new, |page| format!(" at\n{page}"));
                        summary +=
                            &format!("{}\n\nIt is pushed. Open a pull request with that text{place}", message.body);
                        fields["url"] = json!(page);
                    }
                }
                summary += "\n\nnext: git skillopt push, so that reviewers and CI can read the run";
            }
        }
        context.print(fields, &summary);
        Ok(())
    }
}
