//! Opening a pull request and reading one's review, with the forge's own program.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use reqwest::Url;
use serde_json::Value;

use super::Repo;
use super::program::LOCATION_VARIABLES;
use crate::error::Result;
use crate::process;
use crate::text::one_line;

const FORGE_TIMEOUT: Duration = Duration::from_mins(1);
/// As GitHub writes a merge and a squash, and as GitLab writes both.
static REQUEST_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\AMerge pull request #(\d+)|(?m:\A.*\(#(\d+)\)\s*$)|See merge request \S*!(?<gitlab>\d+)")
        .expect("a valid pattern")
});

pub struct PullRequest<'a> {
    pub remote: &'a str,
    pub base: &'a str,
    pub head: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

pub enum Opening {
    /// With its address.
    Opened(String),
    /// The page on which a person can open it, and what a program that tried said.
    ByHand { page: Option<String>, complaint: Option<String> },
}

/// What a reviewer said of a place in a change.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ReviewComment {
    pub path: String,
    pub body: String,
    /// The lines that it is about, where the forge gives them.
    pub hunk: String,
}

pub enum Review {
    Comments(Vec<ReviewComment>),
    /// A number in a subject may be an issue's. Or the login may not see the repository.
    NotFound,
    Failed(String),
}

/// From GitHub's list of review comments or GitLab's list of discussions. Replies, bots and events are left out.
fn review_comments(listed: &Value) -> Vec<ReviewComment> {
    let comment = |entry: &Value| {
        let it = entry["notes"].get(0).unwrap_or(entry);
        let is_review = it["in_reply_to_id"].is_null() && it["user"]["type"] != "Bot" && it["system"] != true;
        let path = it["path"].as_str().or(it["position"]["new_path"].as_str()).filter(|_| is_review)?;
        let hunk = it["diff_hunk"].as_str().unwrap_or_default();
        Some(ReviewComment { path: path.into(), body: it["body"].as_str()?.into(), hunk: hunk.into() })
    };
    listed.as_array().into_iter().flatten().filter_map(comment).collect()
}

/// A remote's web page, without any name or password.
fn home_page(address: &str) -> Option<Url> {
    let url = match address.split_once(':') {
        Some((host, path)) if !path.starts_with("//") && host.len() > 1 => Url::parse(&format!("ssh://{host}/{path}")),
        _ => Url::parse(address),
    };
    let url = url.ok()?;
    let site = match url.scheme() {
        "http" | "https" => url.origin().ascii_serialization(),
        _ => format!("https://{}", url.host_str()?),
    };
    Url::parse(&format!("{site}/{}", url.path().trim_matches('/').trim_end_matches(".git"))).ok()
}

fn compare_page(mut home: Url, PullRequest { base, head, .. }: &PullRequest) -> String {
    if home.host_str().is_some_and(|host| host.contains("gitlab")) {
        home.set_path(&format!("{}/-/merge_requests/new", home.path()));
        home.query_pairs_mut()
            .extend_pairs([("merge_request[source_branch]", head), ("merge_request[target_branch]", base)]);
    } else {
        home.set_path(&format!("{}/compare/{base}...{head}", home.path()));
        home.set_query(Some("expand=1"));
    }
    home.into()
}

impl Repo {
    /// The review of the pull request that a commit's message names. None if it names none, or the program is not there.
    pub async fn review_of(&self, message: &str) -> Option<Review> {
        let found = REQUEST_NUMBER.captures(message)?;
        let address = ["upstream", "origin"].iter().find_map(|it| self.setting(&format!("remote.{it}.url")).ok()?);
        // A name with no dot is an alias in the config of SSH.
        let host = address.and_then(|it| Some(home_page(&it)?.host_str()?.to_owned())).filter(|it| it.contains('.'));
        let (name, path) = match (found.name("gitlab"), found.get(1).or(found.get(2))) {
            (Some(number), _) => ("glab", format!("projects/:id/merge_requests/{}/discussions", number.as_str())),
            _ if host.as_ref().is_some_and(|it| it.contains("gitlab")) => return None,
            (None, number) => ("gh", format!("repos/{{owner}}/{{repo}}/pulls/{}/comments", number?.as_str())),
        };
        let mut command = tokio::process::Command::new(which::which(name).ok()?);
        command.args(["api", &format!("{path}?per_page=100")]).current_dir(self.root.as_ref()?);
        // gh takes the owner and the name from the remote, but not the host.
        command
            .args(host.filter(|it| name == "gh" && !it.ends_with("github.com")).map(|it| format!("--hostname={it}")));
        let said = match tokio::time::timeout(FORGE_TIMEOUT, process::run(command, "")).await {
            Ok(Ok(finished)) => match serde_json::from_str(&finished.stdout) {
                Ok(listed) if finished.code == Some(0) => return Some(Review::Comments(review_comments(&listed))),
                _ if finished.stderr.contains("HTTP 404") => return Some(Review::NotFound),
                _ => finished.stderr,
            },
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => "no reply within a minute".into(),
        };
        Some(Review::Failed(format!("{name} could not read a review: {}", one_line(&said, 300))))
    }

    pub fn open_pull_request(&self, request: &PullRequest) -> Result<Opening> {
        let PullRequest { remote, base, head, title, body } = *request;
        let home = home_page(&self.setting(&format!("remote.{remote}.url"))?.unwrap_or(remote.into()));
        let is_on = |forge: &str| home.as_ref().and_then(Url::host_str).is_some_and(|host| host.contains(forge));
        // With an `upstream`, gh opens it there, and must be told whose fork has the branch.
        let is_fork = remote != "upstream" && self.setting("remote.upstream.url")?.is_some();
        let owner = home.as_ref().and_then(|home| home.path_segments()?.next()).filter(|_| is_fork);
        let whole_head = owner.map_or(head.into(), |owner| format!("{owner}:{head}"));
        let gh = ["pr", "create", "--base", base, "--head", &whole_head, "--title", title, "--body", body];
        let glab = [
            "mr",
            "create",
            "--target-branch",
            base,
            "--source-branch",
            head,
            "--title",
            title,
            "--description",
            body,
            "--yes",
        ];
        let mut complaint = None;
        for (name, args, is_wrong_forge) in [("gh", &gh[..], is_on("gitlab")), ("glab", &glab[..], is_on("github"))] {
            let Some(program) = which::which(name).ok().filter(|_| !is_wrong_forge) else { continue };
            let mut command = Command::new(program);
            for name in LOCATION_VARIABLES {
                command.env_remove(name);
            }
            command.args(args).current_dir(self.root.as_ref().unwrap_or(&self.common_dir)).stdin(Stdio::null());
            let said = match command.output() {
                Ok(output) if output.status.success() => {
                    let printed = String::from_utf8_lossy(&output.stdout);
                    let address = printed.split_whitespace().rfind(|word| word.starts_with("http"));
                    return Ok(Opening::Opened(address.unwrap_or(printed.trim()).to_owned()));
                }
                Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
                Err(cause) => cause.to_string(),
            };
            complaint.get_or_insert(format!("{name} could not open it: {}", one_line(&said, 300)));
        }
        Ok(Opening::ByHand { page: home.map(|home| compare_page(home, request)), complaint })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_gives_its_page_and_no_password() {
        let request = PullRequest { remote: "origin", base: "main", head: "a/b", title: "", body: "" };
        let page = |address| home_page(address).map(|home| compare_page(home, &request));
        for address in
            ["git@github.com:o/r.git", "ssh://git@github.com:22/o/r", "https://me:secret@github.com/o/r.git/"]
        {
            assert_eq!(page(address).unwrap(), "https://github.com/o/r/compare/main...a/b?expand=1");
        }
        assert!(page("git@gitlab.example.com:g/s/r.git").unwrap().contains("/g/s/r/-/merge_requests/new?"));
        assert_eq!(["/srv/r.git", "../r", "file:///srv/r", r"C:\r"].map(page), [None, None, None, None]);
    }
}
