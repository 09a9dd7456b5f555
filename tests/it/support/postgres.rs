//! A real PostgreSQL, through `scripts/postgres`.

use std::process::Command;

use tempfile::TempDir;

use super::{free_port, project, run};

pub struct Postgres {
    pub folder: TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let server = Self { folder: tempfile::tempdir().unwrap(), port: free_port() };
        server.control("start").ok();
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://aspectd:s3cret@127.0.0.1:{}/postgres", self.port)
    }

    /// `start` or `kill`.
    pub fn control(&self, action: &str) -> super::Ran {
        run(
            Command::new(project("scripts/postgres")).arg(action).arg(self.folder.path()).arg(self.port.to_string()),
            "",
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.control("kill");
    }
}
