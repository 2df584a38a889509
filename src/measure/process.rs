//! The parent's hold on a worker: asking it, watching it, and letting it go without ever waiting on a hung server.

use std::cell::RefCell;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};

use super::halt::Halt;
use super::protocol::{CLEAN_UP_TIME, GRACE, Reply, Request, WORKER_NAME, encode};
use super::shared_counters::{Counters, SharedCounters, nanoseconds, now_ns};
use super::signals::Signals;

/// The hidden subcommand that makes this program a worker.
pub const SUBCOMMAND: &str = "worker";

/// Longer than the pauses that a server may ask for: 5 s after JUKEBOX, 15 s after DELAY on a session.
const STALL_TIME: Duration = Duration::from_secs(25);
/// The worker starts no read once its parent has not looked at it for this long.
pub const LEASE: Duration = Duration::from_secs(10);
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(200);
/// How long a worker gets to leave after a signal or a stall.
const SHORT_GRACE: Duration = Duration::from_millis(400);
const GRACE_AFTER_KILL: Duration = Duration::from_millis(100);

pub struct Worker {
    signals: Rc<Signals>,
    child: RefCell<Child>,
    requests: UnixStream,
    replies: Lines<BufReader<tokio::net::UnixStream>>,
    counters: SharedCounters,
    /// A count that rises with every answer from the server, and when it last did.
    progress: (u64, Instant),
    stalled: bool,
}

impl Worker {
    pub fn spawn(signals: &Rc<Signals>) -> Result<Self, Halt> {
        Self::start(signals, WORKER_NAME, false)
    }

    /// A worker that only reports its signals. Under a name of its own, it gets none that is sent to nfstune by name.
    pub fn witness(signals: &Rc<Signals>, in_our_group: bool) -> Result<Self, Halt> {
        let mut worker = Self::start(signals, "signal-witness", in_our_group)?;
        worker.send(&Request::Witness)?;
        Ok(worker)
    }

    fn start(signals: &Rc<Signals>, name: &str, in_our_group: bool) -> Result<Self, Halt> {
        let start = || -> io::Result<Self> {
            let (counters, counters_file) = SharedCounters::create()?;
            let (requests, theirs) = UnixStream::pair()?;
            requests.set_nonblocking(true)?;
            let replies = signals.block_on(async { tokio::net::UnixStream::from_std(requests.try_clone()?) })?;
            let mut command = Command::new("/proc/self/exe");
            if !in_our_group {
                command.process_group(0);
            }
            let child = command
                .arg0(name)
                .arg(SUBCOMMAND)
                .stdin(OwnedFd::from(theirs))
                .stdout(counters_file)
                .stderr(Stdio::null())
                .current_dir("/")
                .spawn()?;
            let (child, replies, progress) = (child.into(), BufReader::new(replies).lines(), (0, Instant::now()));
            Ok(Self { signals: signals.clone(), child, requests, replies, counters, progress, stalled: false })
        };
        Ok(start().context("cannot start the worker process; check that /proc is mounted, and `ulimit -u`")?)
    }

    pub fn id(&self) -> u32 {
        self.child.borrow().id()
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Waits for the answer. `awaited` completes "no answer for 25 s to ...".
    pub fn ask(&mut self, request: &Request, awaited: &str) -> Result<Reply, Halt> {
        self.send(request)?;
        loop {
            if let Some(reply) = self.listen(WATCHDOG_INTERVAL, Some(awaited))? {
                return Ok(reply);
            }
        }
    }

    /// As [`Self::ask`], for a request that one answer from the server settles.
    pub fn ask_within(&mut self, patience: Duration, request: &Request) -> Result<Option<Reply>, Halt> {
        self.send(request)?;
        let reply = self.listen(patience, None)?;
        self.stalled |= reply.is_none();
        Ok(reply)
    }

    /// The next signal that a witness reports; `None` once it has gone.
    pub async fn witnessed(&mut self) -> Option<i32> {
        loop {
            if let Ok(Reply::Witnessed(number)) = serde_json::from_str(&self.replies.next_line().await.ok()??) {
                return Some(number);
            }
        }
    }

    pub fn send(&mut self, request: &Request) -> Result<(), Halt> {
        self.renew_lease();
        // With reads in flight, their silence counts on. Otherwise the wait starts now.
        if self.counters.in_flight() == 0 {
            self.progress.1 = Instant::now();
        }
        let line = encode(request).context("cannot write a request")?;
        let mut rest = line.as_slice();
        while !rest.is_empty() {
            match self.requests.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.listen(Duration::from_millis(1), Some("a request"))?;
                }
                // The worker has gone, and listening will tell why.
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Waits for a time, or for a reply. With something `awaited`, long silence from the server is a stall.
    pub fn listen(&mut self, time: Duration, awaited: Option<&str>) -> Result<Option<Reply>, Halt> {
        self.renew_lease();
        let Some(line) = self.signals.wait(time, self.replies.next_line())? else {
            return self.check_progress(awaited).map(|()| None);
        };
        let line = line.ok().flatten().ok_or_else(|| self.explain_death())?;
        match serde_json::from_str(&line).context("cannot understand the worker process")? {
            Reply::Failed(why) => Err(anyhow!(why).into()),
            Reply::Unavailable(why) => Err(Halt::Unavailable(why)),
            reply => Ok(Some(reply)),
        }
    }

    fn renew_lease(&self) {
        self.counters.lease_until_ns.store(now_ns() + nanoseconds(LEASE), Relaxed);
    }

    fn check_progress(&mut self, awaited: Option<&str>) -> Result<(), Halt> {
        let count = self.counters.heartbeat.load(Relaxed) + self.counters.totals().reads;
        match awaited.filter(|_| count == self.progress.0) {
            None => self.progress = (count, Instant::now()),
            Some(awaited) if self.progress.1.elapsed() >= STALL_TIME => {
                self.stalled = true;
                return Err(Halt::Stalled(format!("no answer for {} s to {awaited}", STALL_TIME.as_secs())));
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn explain_death(&self) -> Halt {
        self.has_ended_within(SHORT_GRACE);
        let status = self.child.borrow_mut().try_wait().ok().flatten();
        Halt::Failed(match status.and_then(|status| status.signal()) {
            Some(libc::SIGBUS) => {
                anyhow!("a mapped file shrank or became unreadable; choose files that nothing writes to")
            }
            Some(libc::SIGKILL) => anyhow!("the worker process was killed; see `dmesg` for a lack of memory"),
            _ => anyhow!("the worker process ended unexpectedly; run again, and report it if it recurs"),
        })
    }

    /// Tells the worker to clean up and leave. False if it is still there after `patience`.
    pub fn dismiss(&self, patience: Duration) -> bool {
        self.counters.cancel();
        let _ = self.requests.shutdown(Shutdown::Both);
        self.has_ended_within(patience)
    }

    fn has_ended_within(&self, patience: Duration) -> bool {
        let started = Instant::now();
        while matches!(self.child.borrow_mut().try_wait(), Ok(None)) {
            if started.elapsed() >= patience {
                return false;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        true
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let (started, must_clean_up) = (Instant::now(), self.counters.has_files_to_remove.load(Relaxed));
        // Its files go even if it is killed, but only a moment after nfstune has returned.
        let (usually, after_a_signal) = if must_clean_up { (CLEAN_UP_TIME, GRACE) } else { (GRACE, Duration::ZERO) };
        while !self.dismiss(SHORT_GRACE) {
            let patience = if self.signals.check().is_err() { after_a_signal } else { usually };
            if self.stalled || started.elapsed() >= patience {
                // With reads in flight on a hung server, even this ends it only once the server is back.
                if !self.counters.has_named_scratch.load(Relaxed) {
                    let _ = self.child.get_mut().kill();
                }
                self.has_ended_within(GRACE_AFTER_KILL);
                break;
            }
        }
    }
}

/// The worker's folder is not the user's. This looks nothing up, so it waits on no server.
pub fn absolute(path: &Path) -> anyhow::Result<std::ffi::OsString> {
    let whole = std::path::absolute(path);
    Ok(whole.with_context(|| format!("cannot find '{}'; give its whole path", path.display()))?.into())
}
