//! The version of a store's tables, and the way from each version to the next.

use anyhow::{Result, ensure};
use aspectd_system::UsageError;

use crate::sql::{Cell, Db};

/// A store of version N has had the first N. A released one is never edited.
pub const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// 0 for a database that holds no store.
pub fn version(db: Db, migrations: &[&str]) -> Result<usize> {
    let version =
        if db.has_table("aspectd_schema")? { db.number("SELECT version FROM aspectd_schema", &[])? } else { 0 };
    let known = migrations.len();
    ensure!(
        (0..=known as i64).contains(&version),
        UsageError(format!("it has version {version}, and this release reads up to {known}; upgrade aspectd"))
    );
    Ok(version as usize)
}

/// Runs in the caller's transaction, so a failure leaves the earlier version whole.
pub fn migrate(db: Db, migrations: &[&str]) -> Result<()> {
    let version = version(db, migrations)?;
    if version == 0 {
        db.script("CREATE TABLE aspectd_schema (version BIGINT NOT NULL); INSERT INTO aspectd_schema VALUES (0)")?;
    }
    migrations[version..].iter().try_for_each(|migration| db.script(migration))?;
    db.run("UPDATE aspectd_schema SET version = ?", &[Cell::Number(migrations.len() as i64)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::{Access, sqlite};

    #[test]
    fn a_migration_runs_once_and_one_that_fails_changes_nothing() {
        let mut db = sqlite::connect(None).unwrap();
        let next = "UPDATE aspectd_state SET revision = revision + 1";
        let mut attempt = |migrations: &[&str]| {
            db.begin(Access::Write).unwrap();
            let outcome = migrate(&mut *db, migrations).map_err(|error| error.to_string());
            db.script(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).unwrap();
            outcome.map(|()| db.number("SELECT revision FROM aspectd_state", &[]).unwrap())
        };
        assert_eq!(attempt(MIGRATIONS), Ok(0));
        assert!(attempt(&[MIGRATIONS, &[next, "nonsense"]].concat()).is_err());
        assert_eq!([(); 2].map(|()| attempt(&[MIGRATIONS, &[next]].concat())), [Ok(1), Ok(1)]);
        assert!(attempt(MIGRATIONS).unwrap_err().contains("upgrade aspectd"));
    }
}
