//! Moves records between the sockets, and holds each reply until the modelled server is done.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::limits::Config;
use crate::rpc::{Call, Record};
use crate::server::{CallId, Server};

const POISONED: &str = "another thread of the relay panicked";

/// A client's socket. Two threads write to it, a whole record at a time.
struct Client(Mutex<TcpStream>);

impl Client {
    fn send(&self, record: &Record) {
        // The thread that reads this socket notices a closed connection, and cleans up.
        let _ = self.0.lock().expect(POISONED).write_all(record.bytes());
    }
}

/// A call in the modelled server, or refused by it. One with no entry passes straight through.
enum Held {
    Refused(Call, u32),
    Unanswered,
    Answered(Arc<Client>, Record),
}

struct State {
    server: Server,
    held: BTreeMap<CallId, Held>,
}

pub struct Relay {
    config: Config,
    started: Instant,
    connections: AtomicUsize,
    state: Mutex<State>,
    due_sooner: Condvar,
}

impl Relay {
    pub fn new(config: Config) -> Self {
        let state = Mutex::new(State { server: Server::new(config.limits.clone()), held: BTreeMap::new() });
        Self { config, started: Instant::now(), connections: AtomicUsize::new(0), state, due_sooner: Condvar::new() }
    }

    pub fn accept(&'static self, client: TcpStream) {
        thread::spawn(move || {
            if let Err(error) = self.serve(&client) {
                eprintln!("relay: a connection failed: {error}");
            }
        });
    }

    pub fn release_replies(&self) -> ! {
        let mut state = self.lock();
        loop {
            let now = self.now();
            let Some(id) = state.server.finish(now) else {
                let wait = state.server.next_due().map_or(Duration::from_secs(60), |due| due.saturating_sub(now));
                state = self.due_sooner.wait_timeout(state, wait * self.slowed()).expect(POISONED).0;
                continue;
            };
            if let Some(Held::Answered(client, reply)) = state.held.remove(&id) {
                drop(state);
                client.send(&reply);
                state = self.lock();
            }
        }
    }

    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        let upstream = TcpStream::connect(&self.config.upstream)?;
        client.set_nodelay(true)?;
        upstream.set_nodelay(true)?;
        let connection = self.connections.fetch_add(1, Ordering::Relaxed);
        let writer = Arc::new(Client(Mutex::new(client.try_clone()?)));
        // Either direction runs until its socket closes, and then ends the other.
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.pass_replies(connection, &upstream, &writer);
                let _ = client.shutdown(Shutdown::Both);
            });
            let _ = self.pass_calls(connection, client, &upstream);
            let _ = upstream.shutdown(Shutdown::Both);
        });
        self.lock().held.retain(|id, _| id.connection != connection);
        Ok(())
    }

    fn pass_calls(&self, connection: usize, client: &TcpStream, mut upstream: &TcpStream) -> io::Result<()> {
        let mut calls = BufReader::new(client);
        loop {
            let mut record = Record::read(&mut calls)?;
            if self.config.limits.stuck_after.is_some() && self.lock().server.is_stuck(connection, self.now()) {
                continue;
            }
            if let (Some(xid), Some(call)) = (record.xid(), record.call()) {
                if let Some(slots) = self.config.session_grant {
                    record.limit_session(call, slots);
                }
                if self.config.limits_apply_to(call.operation) {
                    self.hold(CallId { connection, xid }, call);
                }
            }
            upstream.write_all(record.bytes())?;
        }
    }

    fn hold(&self, id: CallId, call: Call) {
        let mut state = self.lock();
        if state.held.contains_key(&id) {
            return;
        }
        if let Some(error) = state.server.refusal(call.operation) {
            state.held.insert(id, Held::Refused(call, error));
            return;
        }
        let was_due = state.server.next_due();
        state.held.insert(id, Held::Unanswered);
        state.server.arrive(id, call.operation, call.bytes, self.now());
        if state.server.next_due() != was_due {
            self.due_sooner.notify_one();
        }
    }

    fn pass_replies(&self, connection: usize, upstream: &TcpStream, client: &Arc<Client>) -> io::Result<()> {
        let mut replies = BufReader::new(upstream);
        loop {
            let mut record = Record::read(&mut replies)?;
            if let Some(xid) = record.xid().filter(|_| record.is_reply()) {
                let id = CallId { connection, xid };
                let mut state = self.lock();
                match state.held.remove(&id) {
                    Some(Held::Refused(call, error)) => _ = record.refuse(call, error),
                    Some(Held::Unanswered | Held::Answered(..)) => {
                        state.held.insert(id, Held::Answered(Arc::clone(client), record));
                        continue;
                    }
                    None => {}
                }
            }
            client.send(&record);
        }
    }

    fn slowed(&self) -> u32 {
        self.config.slowed.unwrap_or(1)
    }

    fn now(&self) -> Duration {
        self.started.elapsed() / self.slowed()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(POISONED)
    }
}
