//! The little that the store asks of a database, for SQLite and for PostgreSQL.

mod database;
pub mod postgres;
pub mod sqlite;

pub use database::{Access, Cell, Database, Db, digest, hash};
