//! An open store: its connections, and transactions on them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use aspectd_system::{Secret, UsageError};
use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::{Mutex, MutexGuard};

use crate::grouping::Grouper;
use crate::schema::{self, MIGRATIONS};
use crate::sql::{Access, Database, Db, postgres, sqlite};

/// One for a writer, and two for questions.
const CONNECTIONS: usize = 3;

enum Address {
    File(PathBuf),
    Postgres(Secret),
    Temporary,
}

#[derive(Clone)]
pub struct Store(Arc<Shared>);

/// `None` for a connection that is not open yet, or that has failed.
type Slot = Option<Box<dyn Database>>;

struct Shared {
    address: Address,
    idle: (Sender<Slot>, Receiver<Slot>),
    grouper: Mutex<Option<Grouper>>,
}

impl Address {
    fn parse(url: &str) -> Result<Self> {
        Ok(match url.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Self::Postgres(Secret::new(url)),
            Some(("sqlite", path)) => Self::File(path.into()),
            // A mistyped URL must not be named in an error, as a path is.
            None if !(url.is_empty() || url.contains("password=") || url.contains(':') && url.contains('@')) => {
                Self::File(url.into())
            }
            _ => anyhow::bail!(UsageError(
                "a store is a SQLite file's path, or a URL that starts postgres://".to_owned()
            )),
        })
    }

    fn connect(&self) -> Result<Box<dyn Database>> {
        match self {
            Self::File(file) => sqlite::connect(Some(file)),
            Self::Postgres(url) => postgres::connect(url.expose()),
            Self::Temporary => sqlite::connect(None),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::File(file) => format!("the store {}", file.display()),
            Self::Postgres(_) => "the store in PostgreSQL".to_owned(),
            Self::Temporary => "a temporary store, for which TMPDIR must have room".to_owned(),
        }
    }
}

impl Store {
    /// Makes it if there is none.
    pub fn open(url: &str) -> Result<Self> {
        Self::at(Address::parse(url)?).migrated()
    }

    /// `None` if there is no store at this place.
    pub fn existing(url: &str) -> Result<Option<Self>> {
        let store = Self::at(Address::parse(url)?);
        let is_there = store.file().is_none_or(Path::exists) && store.read(|db| schema::version(db, MIGRATIONS))? > 0;
        is_there.then(|| store.migrated()).transpose()
    }

    /// One on disk that no other process sees, and that ends with this one.
    pub fn temporary() -> Result<Self> {
        Self::at(Address::Temporary).migrated()
    }

    fn at(address: Address) -> Self {
        let count = if matches!(address, Address::Temporary) { 1 } else { CONNECTIONS };
        let idle = bounded(count);
        (0..count).for_each(|_| drop(idle.0.send(None)));
        Self(Arc::new(Shared { address, idle, grouper: Mutex::default() }))
    }

    /// A store of the present version is only read, which an account without other rights may do.
    fn migrated(self) -> Result<Self> {
        if self.read(|db| schema::version(db, MIGRATIONS))? < MIGRATIONS.len() {
            self.transact(Access::Write, |db| schema::migrate(db, MIGRATIONS))?;
        }
        Ok(self)
    }

    fn file(&self) -> Option<&Path> {
        if let Address::File(file) = &self.0.address { Some(file) } else { None }
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.0.address, Address::Temporary)
    }

    /// Grows with every change.
    pub fn revision(&self) -> Result<i64> {
        self.read(|db| db.number("SELECT revision FROM aspectd_state", &[]))
    }

    /// Moves SQLite's log into its file, which then holds all reviews and none of the deleted words.
    pub fn settle(&self) -> Result<()> {
        let settled = self.file().map(|file| sqlite::connect(Some(file))?.script("PRAGMA wal_checkpoint(TRUNCATE)"));
        settled.unwrap_or(Ok(())).with_context(|| format!("cannot use {}", self.0.address.name()))
    }

    pub(crate) fn grouper(&self) -> MutexGuard<'_, Option<Grouper>> {
        self.0.grouper.lock()
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(Db) -> Result<T>) -> Result<T> {
        self.transact(Access::Read, work)
    }

    pub(crate) fn transact<T>(&self, access: Access, work: impl FnOnce(Db) -> Result<T>) -> Result<T> {
        let mut slot = self.0.idle.1.recv()?;
        let outcome = self.begin(&mut slot, access).and_then(|db| {
            let value = work(db)?;
            db.script("COMMIT").map(|()| value)
        });
        if outcome.is_err() {
            // A temporary store lives only as long as its connection.
            slot.take_if(|db| db.script("ROLLBACK").is_err() && !self.is_temporary());
        }
        ensure!(self.0.idle.0.send(slot).is_ok(), "the store is closed");
        outcome.with_context(|| format!("cannot use {}", self.0.address.name()))
    }

    fn begin<'a>(&self, slot: &'a mut Slot, access: Access) -> Result<Db<'a>> {
        // A server may have closed a connection while it was idle.
        let is_remote = matches!(self.0.address, Address::Postgres(_));
        match slot.as_mut().map(|db| db.begin(access)) {
            Some(Ok(())) => {}
            Some(Err(error)) if !is_remote => return Err(error),
            _ => slot.insert(self.0.address.connect()?).begin(access)?,
        }
        slot.as_deref_mut().context("the connection has gone")
    }
}
