//! Lets one thread at a time into a device whose sessions share a queue of commands. A swap, a route
//! or an evaluation gives a process several sessions.

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::model::{Input, Layout, Output, Session};

static DEVICE: Mutex<()> = Mutex::new(());

pub struct Exclusive {
    layout: Layout,
    /// It goes only when this is dropped.
    session: Option<Box<dyn Session>>,
}

impl Exclusive {
    pub fn open(open: impl FnOnce() -> Result<Box<dyn Session>>) -> Result<Box<dyn Session>> {
        let _turn = DEVICE.lock();
        let session = open()?;
        Ok(Box::new(Self { layout: session.layout(), session: Some(session) }))
    }

    fn in_turn<T>(&mut self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        let _turn = DEVICE.lock();
        work(self.session.as_deref_mut().context("the session is closed")?)
    }
}

impl Session for Exclusive {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Output>> {
        self.in_turn(|session| session.run(inputs))
    }

    fn probe(&mut self, input: &Input) -> Result<Vec<f32>> {
        self.in_turn(|session| session.probe(input))
    }

    fn warm_up(&mut self, batch_tokens: usize) -> Result<()> {
        self.in_turn(|session| session.warm_up(batch_tokens))
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        let _turn = DEVICE.lock();
        self.session = None;
    }
}
