//! A PostgreSQL database.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use aspectd_system::UsageError;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::store::{X509Store, X509StoreBuilder};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, Statement};
use postgres_openssl::MakeTlsConnector;

use super::database::{Access, Cell, Database};

/// The lock also covers the migrations, so it cannot be that of a row. Its key is "aspectd" in ASCII.
/// A writer that has frozen is thrown out, or it would hold up the others for good.
const BEGIN_TO_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SELECT pg_advisory_xact_lock(27429999661249636)";

struct Postgres {
    client: Client,
    prepared: HashMap<String, Statement>,
}

/// `sslmode` and `sslrootcert` mean what they do to libpq. No error holds the URL, which may have a password.
pub fn connect(url: &str) -> Result<Box<dyn Database>> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut options) = (SslConnector::builder(SslMethod::tls())?, Vec::new());
    let (mut checks_chain, mut checks_name, mut is_public) = (false, false, false);
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match url::form_urlencoded::parse(option.as_bytes()).next() {
            Some((name, mode)) if name == "sslmode" && matches!(&*mode, "verify-ca" | "verify-full") => {
                (checks_chain, checks_name) = (true, mode == "verify-full");
                options.push("sslmode=require");
            }
            Some((name, file)) if name == "sslrootcert" && file == "system" => is_public = true,
            Some((name, file)) if name == "sslrootcert" => {
                tls.set_cert_store(roots(&file).with_context(|| format!("cannot read the certificates in {file}"))?);
                checks_chain = true;
            }
            _ => options.push(option),
        }
    }
    // Anyone can have a certificate that the system trusts.
    if is_public {
        (checks_chain, checks_name) = (true, true);
        options.push("sslmode=require");
    }
    tls.set_verify(if checks_chain { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
    let mut tls = MakeTlsConnector::new(tls.build());
    tls.set_callback(move |connection, _| {
        connection.set_verify_hostname(checks_name);
        Ok(())
    });
    let mut config: Config = format!("{address}?{}", options.join("&"))
        .parse()
        .map_err(|error| UsageError(format!("store.url is wrong: {:#}", anyhow::Error::from(error))))?;
    config.connect_timeout(*config.get_connect_timeout().unwrap_or(&Duration::from_secs(10)));
    config.tcp_user_timeout(Duration::from_secs(60)).keepalives_idle(Duration::from_secs(30));
    Ok(Box::new(Postgres { client: config.connect(tls)?, prepared: HashMap::new() }))
}

/// Only these, and not the system's.
fn roots(file: &str) -> Result<X509Store> {
    let mut store = X509StoreBuilder::new()?;
    X509::stack_from_pem(&std::fs::read(file)?)?.into_iter().try_for_each(|root| store.add_cert(root))?;
    Ok(store.build())
}

/// The server's detail can quote a row, and so a review.
fn without_detail(error: postgres::Error) -> anyhow::Error {
    error.as_db_error().map(|error| anyhow::anyhow!("{}", error.message())).unwrap_or_else(|| error.into())
}

impl Database for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.script(match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Write => BEGIN_TO_WRITE,
        })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.client.batch_execute(sql).map_err(without_detail)
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT FROM pg_tables WHERE tablename::TEXT = $1 AND schemaname = ANY(current_schemas(false))";
        Ok(!self.client.query(sql, &[&name])?.is_empty())
    }

    fn query(&mut self, sql: &str, values: &[Cell], visit: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        if !self.prepared.contains_key(sql) {
            let mut parts = sql.split('?');
            let start = parts.next().unwrap_or_default().to_owned();
            let numbered = (1..).zip(parts).fold(start, |sql, (number, part)| sql + &format!("${number}{part}"));
            self.prepared.insert(sql.to_owned(), self.client.prepare(&numbered).map_err(without_detail)?);
        }
        let values = values.iter().map(|value| -> &dyn ToSql {
            match value {
                Cell::Number(number) => number,
                Cell::Text(text) => text,
                Cell::Bytes(bytes) => bytes,
            }
        });
        let mut rows = self.client.query_raw(&self.prepared[sql], values).map_err(without_detail)?;
        while let Some(row) = rows.next().map_err(without_detail)? {
            let cell = |(index, column): (usize, &postgres::Column)| {
                Ok(match *column.type_() {
                    Type::INT8 => Cell::Number(row.try_get(index)?),
                    Type::BYTEA => Cell::Bytes(row.try_get(index)?),
                    _ => Cell::Text(row.try_get(index)?),
                })
            };
            visit(&row.columns().iter().enumerate().map(cell).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }
}
