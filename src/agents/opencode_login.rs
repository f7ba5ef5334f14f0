//! OpenCode 2.x keeps its login in the database of the person's sessions. A rollout gets a database with the login alone.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::model::program::Launch;

const TABLE: &str = "credential";

/// Makes the database `lent`, if `own` has a login. Returns whether it did.
pub fn lend(own: &Path, lent: PathBuf, launch: &mut Launch) -> rusqlite::Result<bool> {
    let has_login = |own: Connection| own.query_row(&format!("SELECT 1 FROM {TABLE}"), [], |_| Ok(())).is_ok();
    if !own.exists() || !Connection::open(own).is_ok_and(has_login) {
        return Ok(false);
    }
    let database = joined(&lent, own)?;
    let schema = "SELECT type, name, sql FROM own.sqlite_schema WHERE sql NOT NULL AND name NOT LIKE 'sqlite_%' ORDER BY type = 'table' DESC";
    let mut statement = database.prepare(schema)?;
    let parts: Vec<(String, String, String)> =
        statement.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (kind, name, sql) in parts {
        database.execute_batch(&sql)?;
        // Without the record of its migrations, it would make its tables again.
        if kind == "table" && (name == TABLE || name.contains("migration")) {
            database.execute_batch(&format!("INSERT INTO main.\"{name}\" SELECT * FROM own.\"{name}\""))?;
        }
    }
    database.execute_batch(&format!("CREATE TABLE as_lent AS SELECT * FROM main.{TABLE}"))?;
    let own = own.to_owned();
    launch.afterwards(move || {
        // A renewed token replaces the old one, so the person must get it.
        let renewed =
            format!("INSERT OR REPLACE INTO own.{TABLE} SELECT * FROM main.{TABLE} EXCEPT SELECT * FROM as_lent");
        if let Err(cause) = joined(&lent, &own).and_then(|database| database.execute_batch(&renewed)) {
            crate::report::warn(&format!("a renewed login could not be saved to {}: {cause}", own.display()));
        }
    });
    Ok(true)
}

fn joined(lent: &Path, own: &Path) -> rusqlite::Result<Connection> {
    let database =
        Connection::open_with_flags(lent, rusqlite::OpenFlags::default() | rusqlite::OpenFlags::SQLITE_OPEN_NOFOLLOW)?;
    database.execute("ATTACH ?1 AS own", [own.to_string_lossy()])?;
    database.execute_batch("PRAGMA foreign_keys = OFF").map(|()| database)
}
