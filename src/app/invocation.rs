//! This command's own record, by which another terminal watches it and stops it.

use std::cell::RefCell;

use crate::error::Result;
use crate::git::Repo;
use crate::process;
use crate::store::{Ending, Invocation, InvocationFiles, Lock, ProgressRecord, RunRecord};

thread_local! {
    static OWN: RefCell<Option<(Invocation, Lock)>> = const { RefCell::new(None) };
}

fn begin(files: InvocationFiles, is_background: bool) -> Result<()> {
    let lock = files.lock()?;
    process::stop_on_file(files.stop_request());
    let mut words = std::env::args_os().skip(1).map(|word| word.display().to_string());
    let own = Invocation {
        id: files.0.file_name().unwrap_or_default().display().to_string(),
        command: words.find(|word| !word.starts_with('-')).unwrap_or_default(),
        process: std::process::id(),
        is_background,
        progress: None,
        ending: None,
        is_running: true,
        files,
    };
    own.save()?;
    OWN.set(Some((own, lock)));
    Ok(())
}

/// Makes the record, unless there is one.
pub fn announce(repo: &Repo) -> Result<()> {
    if OWN.with_borrow(Option::is_some) {
        return Ok(());
    }
    Invocation::tidy(repo);
    begin(InvocationFiles::new(repo, &RunRecord::new_id(jiff::Timestamp::now())), false)
}

/// Whether this is the process that `--detach` started. If so, it makes its record.
pub fn enter_background() -> Result<bool> {
    let Some(path) = std::env::var_os(process::BACKGROUND) else { return Ok(false) };
    begin(InvocationFiles(path.into()), true).map(|()| true)
}

pub fn is_in_background() -> bool {
    OWN.with_borrow(|own| own.as_ref().is_some_and(|(own, _)| own.is_background))
}

/// A record that cannot be written is no reason to stop paid work, so failures are dropped here and below.
pub fn publish(progress: ProgressRecord) {
    OWN.with_borrow_mut(|own| {
        if let Some((own, _)) = own {
            own.progress = Some(progress);
            let _ = own.save();
        }
    });
}

/// A command in the background leaves its result, and any other leaves nothing.
pub fn end(ending: impl FnOnce() -> Ending) {
    match OWN.take() {
        Some((own, _lock)) if own.is_background => _ = Invocation { ending: Some(ending()), ..own }.save(),
        Some((own, _lock)) => own.files.remove(),
        None => {}
    }
}
