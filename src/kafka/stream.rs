//! Connects, runs the pump, and replaces clients that fail.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::connection::Connection;
use crate::failure::{Fenced, InDoubt, PlaceTaken, is_permanent};
use crate::handler::Handler;
use crate::meters::Watchers;
use crate::patience::Patience;
use crate::preflight::{self, Destination};
use crate::pump::Pump;

/// Runs until a shutdown is requested. Clients that fail for good, as a fenced producer does, are
/// replaced, and the new ones go on from the committed offsets.
pub fn run(connection: &Arc<Connection>, handler: Arc<dyn Handler>, watchers: &Watchers) -> Result<()> {
    let timeout = Duration::from_millis(connection.settings.kafka.connect_timeout_ms.into());
    let mut patience = Patience::new(Instant::now(), timeout);
    let mut follows_trouble = false;
    while let Some(destination) = connect(connection, watchers, &mut patience)? {
        patience.connected();
        let started = Instant::now();
        let mut pump = Pump::new(connection, destination, handler.clone(), watchers.clone())?;
        if follows_trouble {
            pump.expect_stale_requests();
        }
        let result = pump.run();
        let has_settled_any = pump.has_settled_any();
        pump.close()?;
        let Err(error) = result else { break };
        let is_borne = match error.is::<PlaceTaken>() || error.is::<InDoubt>() {
            true => patience.bears_outage(Instant::now()),
            false => !is_permanent(&error) && patience.bears_failure(started, Instant::now(), has_settled_any),
        };
        if !is_borne || watchers.shutdown.is_requested() {
            return Err(error);
        }
        tracing::warn!("reconnecting, to go on from the committed offsets: {error:#}");
        // Or two replicas with one id would fence each other for ever.
        follows_trouble = !error.is::<Fenced>();
        watchers.meters.reconnections.inc();
        thread::sleep(Duration::from_secs(1));
    }
    tracing::info!("stopped");
    Ok(())
}

/// Waits for the brokers, the topics and the schema registry. `None` means a stop came first.
fn connect(connection: &Connection, watchers: &Watchers, patience: &mut Patience) -> Result<Option<Destination>> {
    while !watchers.shutdown.is_requested() {
        watchers.health.beat();
        match preflight::run(connection) {
            Ok(destination) => return Ok(Some(destination)),
            Err(error) if is_permanent(&error) || !patience.bears_outage(Instant::now()) => return Err(error),
            Err(error) => tracing::warn!("waiting: {error:#}"),
        }
        thread::sleep(Duration::from_secs(1));
    }
    Ok(None)
}
