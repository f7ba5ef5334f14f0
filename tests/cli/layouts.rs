//! Every command that reads or writes git, in each kind of repository that people have.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// Another clone has trained and pushed. `prepare` gives the top of this one's checkout, and commands run in `folder`.
fn works(folder: &str, prepare: impl Fn(&TestRepo) -> TestRepo) -> TestRepo {
    let (author, _server) = library();
    author.write("elsewhere/notes.txt", "More");
    author.commit();
    let origin = author.publish();
    author.learn("a");
    author.json("push");
    let top = prepare(&author);
    let here = top.at(folder);
    let plain = |text: String| text.replace("\r\n", "\n");

    for line in ["fetch", "hook install", "pin shelve v1"] {
        here.json(line);
    }
    let before = top.read(SKILL_PATH);
    here.json("adopt");
    here.json("undo");
    assert_eq!((top.read(SKILL_PATH), top.git("status --porcelain")), (before, String::new()));

    assert_eq!(here.learn("b")["outcome"], "promoted");
    let review = here.json("review");
    assert_eq!(top.git(&format!("diff --numstat HEAD {}", review["commit"])), format!("2\t0\t{SKILL_PATH}\n"));
    top.git(&format!("push -q origin {}:main", review["commit"]));
    top.git(&format!("merge -q --ff-only {}", review["commit"]));
    top.git("fetch -q origin");
    assert_eq!((&here.status()["copy"], &here.status()["reviews"][0]["landed"]), (&json!("same"), &json!(true)));
    assert_eq!(here.json("blame")["edits"].as_array().unwrap().len(), 2);
    assert_eq!(here.json("compare --changed HEAD~1 --config-from HEAD~1")["skills"][0]["outcome"], "better");

    here.json("rollback shelve v1 --adopt --commit");
    assert_eq!((plain(top.read(SKILL_PATH)), top.git("status --porcelain")), (with_rules("a"), String::new()));
    assert_eq!(here.json("check")["findings"], json!([]));
    top.git("push -q origin HEAD:main");
    for line in ["reject shelve v1 -m No", "undo", "push"] {
        here.json(line);
    }
    assert_eq!(origin.skill_at(BEST), with_rules("a"));
    top.write(SKILL_PATH, with_rules("ab"));
    top.commit();
    top.try_git("push -q origin HEAD:main").exits(1).says("was reverted");
    origin.git("fsck --strict");
    top
}

fn cloned(flags: &'static str) -> impl Fn(&TestRepo) -> TestRepo {
    move |author| author.another_clone("clone", flags)
}

#[test]
fn a_subfolder() {
    works("elsewhere", cloned(""));
}

#[test]
fn a_linked_worktree() {
    works(".", |author| {
        let clone = author.another_clone("clone", "");
        clone.git("worktree add -q ../linked");
        clone.at("../linked")
    });
}

#[test]
fn a_submodule() {
    works(".", |author| {
        author.git("init -q ../outer");
        author
            .at("../outer")
            .git(&format!("-c protocol.file.allow=always submodule add -q {} inner", author.origin_url()));
        author.at("../outer/inner")
    });
}

#[test]
fn a_shallow_clone_stays_shallow() {
    for flags in ["--depth 1", "--depth 1 --no-single-branch"] {
        assert!(!works(".", cloned(flags)).git("log --format=%s").contains("Save\nSave"), "{flags}");
    }
}

#[test]
fn a_partial_clone() {
    works(".", cloned("--filter=blob:none"));
    works(".", cloned("--filter=tree:0"));
}

#[test]
fn a_sparse_clone_stays_sparse() {
    let clone = works(".", |author| {
        let clone = author.another_clone("clone", "--sparse --filter=blob:none");
        clone.git("sparse-checkout set --sparse-index skills");
        clone
    });
    assert!(!clone.folder.join("elsewhere").exists());
    assert_eq!(clone.git("show HEAD:elsewhere/notes.txt"), "More");
}

#[test]
#[ignore = "needs git 2.45; .ci/run runs it"]
fn a_reftable_repository() {
    works(".", cloned("--ref-format=reftable"));
}

#[test]
fn a_detached_head() {
    works(".", |author| {
        let clone = author.another_clone("clone", "");
        clone.git("switch -q --detach");
        clone
    });
}

#[test]
fn autocrlf() {
    works(".", cloned("-c core.autocrlf=true"));
}

#[test]
fn no_user_name() {
    assert!(works(".", cloned("-c user.useConfigOnly=true")).git("log -1 --format=%an HEAD~1").contains("skillopt"));
}

#[test]
#[cfg(unix)]
fn signing_covers_the_person_s_commits_and_no_record() {
    let clone = works(".", |author| {
        let signer = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'";
        author.script("../bin/signer", signer);
        author.another_clone("clone", "-c commit.gpgSign=true -c tag.gpgSign=true -c gpg.program=signer -c user.name=owner -c user.email=o@example.com")
    });
    for (commit, is_signed) in [("HEAD~1", true), ("HEAD~2", true), (BEST, false)] {
        let object = clone.git(&format!("cat-file commit {commit}"));
        assert_eq!([object.contains("gpgsig"), object.contains("author owner")], [is_signed; 2], "{commit}");
    }
}
