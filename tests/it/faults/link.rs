//! A network link that can be cut.

use std::net::TcpListener;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone, Copy, Default)]
struct State {
    is_cut: bool,
    /// A connection ends when this changes.
    resets: usize,
}

pub struct Link {
    state: watch::Sender<State>,
    _runtime: Runtime,
}

impl Link {
    /// Carries connections from one port to the other.
    pub fn new(from: u16, to: u16) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let ((state, watched), listener) =
            (watch::channel(State::default()), TcpListener::bind(("127.0.0.1", from)).unwrap());
        listener.set_nonblocking(true).unwrap();
        runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(connect(near, to, watched.clone()));
            }
        });
        Self { state, _runtime: runtime }
    }

    /// Neither side is told: bytes just stop arriving.
    pub fn cut(&self) {
        self.state.send_modify(|state| state.is_cut = true);
    }

    /// What was held up arrives late, or with `loses` never.
    pub fn mend(&self, loses: bool) {
        self.state.send_modify(|state| *state = State { is_cut: false, resets: state.resets + usize::from(loses) });
    }
}

async fn connect(near: TcpStream, to: u16, state: watch::Receiver<State>) -> std::io::Result<()> {
    let far = TcpStream::connect(("127.0.0.1", to)).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
    tokio::select! {
        ended = carry(from_near, to_far, state.clone()) => ended,
        ended = carry(from_far, to_near, state) => ended,
    }
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut state: watch::Receiver<State>,
) -> std::io::Result<()> {
    let (resets, mut bytes) = (state.borrow().resets, vec![0; 1 << 16]);
    loop {
        let count = from.read(&mut bytes).await?;
        let is_alive = state.wait_for(|state| !state.is_cut).await.is_ok_and(|state| state.resets == resets);
        if count == 0 || !is_alive {
            return Ok(());
        }
        to.write_all(&bytes[..count]).await?;
    }
}
