//! Waiting in a way that a signal always ends.

use std::cell::{Cell, RefCell};
use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Halt;

#[derive(Clone, Copy)]
enum Received {
    Interrupt,
    Terminate,
}

struct Streams {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under nohup.
    hangup: Option<Signal>,
}

pub struct Signals {
    runtime: Runtime,
    streams: RefCell<Streams>,
    /// Once a signal has come, every later wait ends at once.
    received: Cell<Option<Received>>,
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let streams = {
            let _context = runtime.enter();
            let hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
            Streams { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())?, hangup }
        };
        Ok(Self { runtime, streams: streams.into(), received: Cell::default() })
    }

    pub fn within_runtime<T>(&self, make: impl FnOnce() -> T) -> T {
        let _context = self.runtime.enter();
        make()
    }

    /// What `event` gives, or `None` if `time` passes first.
    pub fn wait<T>(&self, time: Duration, event: impl Future<Output = T>) -> Result<Option<T>, Halt> {
        let received = match self.received.get() {
            Some(received) => received,
            None => match self.runtime.block_on(race(&mut self.streams.borrow_mut(), time, event)) {
                Ok(outcome) => return Ok(outcome),
                Err(received) => received,
            },
        };
        self.received.set(Some(received));
        Err(match received {
            Received::Interrupt => Halt::Interrupted,
            Received::Terminate => Halt::Terminated,
        })
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Halt> {
        self.wait(time, std::future::pending::<()>()).map(drop)
    }

    /// Fails if a signal has come.
    pub fn check(&self) -> Result<(), Halt> {
        self.sleep(Duration::from_millis(1))
    }
}

async fn race<T>(streams: &mut Streams, time: Duration, event: impl Future<Output = T>) -> Result<Option<T>, Received> {
    let hangup = async { streams.hangup.as_mut()?.recv().await };
    tokio::select! {
        biased;
        _ = streams.interrupt.recv() => Err(Received::Interrupt),
        _ = streams.terminate.recv() => Err(Received::Terminate),
        Some(()) = hangup => Err(Received::Terminate),
        outcome = event => Ok(Some(outcome)),
        () = tokio::time::sleep(time) => Ok(None),
    }
}

pub(super) fn ignores_hangup() -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign & (1 << (libc::SIGHUP - 1)) != 0)
}
