//! The signals that end a watch, with where each came from.

use std::sync::mpsc::Sender;

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::Event;
use crate::measure::signals::ignores_hangup;

const ENDING: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// A scheduler's "save a checkpoint now" is meant for the command.
const PASSED_ON: [Signal; 2] = [Signal::SIGUSR1, Signal::SIGUSR2];

#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: Signal,
    /// A terminal signals its whole foreground group, so the command has this one already.
    pub from_terminal: bool,
}

impl Received {
    pub fn ends_the_watch(self) -> bool {
        ENDING.contains(&self.signal)
    }
}

/// Turns signals into events, and returns the mask that a child should start with. Call it before any thread starts.
///
/// They are blocked and not caught, so that a child inherits each disposition as it was.
pub fn listen(events: Sender<Event>) -> Result<SigSet> {
    let under_nohup = ignores_hangup();
    let wanted = ENDING.into_iter().chain(PASSED_ON).filter(|signal| *signal != Signal::SIGHUP || !under_nohup);
    let wanted: SigSet = wanted.collect();
    let inherited = wanted.thread_swap_mask(SigmaskHow::SIG_BLOCK).context("cannot block signals")?;
    let queue = SignalFd::with_flags(&wanted, SfdFlags::SFD_CLOEXEC).context("cannot listen for signals")?;
    std::thread::spawn(move || {
        while let Ok(Some(info)) = queue.read_signal() {
            let Ok(signal) = Signal::try_from(info.ssi_signo as i32) else { continue };
            let received = Received { signal, from_terminal: info.ssi_code == libc::SI_KERNEL };
            if events.send(Event::Signal(received)).is_err() {
                break;
            }
        }
    });
    Ok(inherited)
}
