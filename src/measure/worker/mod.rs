//! The worker process: the only one that touches a mount, so that a hung server cannot hold up its parent.
//!
//! Its standard input is a socket to the parent, and its standard output is the file of the shared counters.

mod data;
mod evict;
mod in_use;
mod leftovers;
mod namespace;
mod new_files;
mod parent;
mod place;
mod prepare;
mod probe;
mod scratch;
mod search;
mod space_guard;
mod sudo_user;
mod unfinished;

use std::fs;
use std::io::BufRead;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::engine::{self, Engine, Files};
use super::protocol::{Hold, Opening, Reply, Request};
use super::shared_counters::Counters;
use super::signals::Signals;

/// Answers the parent until it hangs up.
pub fn serve() -> Result<()> {
    let (requests, counters) =
        parent::attach().context("only nfstune itself starts `nfstune worker`; see `nfstune --help`")?;
    let mut worker = Worker { counters, engine: None, files: None };
    for line in requests.lines() {
        let answer = worker.answer(serde_json::from_str(&line?)?);
        answer.map_or_else(|error| parent::report(&error), |reply| parent::send(&reply));
    }
    Ok(())
}

struct Worker {
    counters: &'static Counters,
    engine: Option<Engine>,
    files: Option<Files>,
}

impl Worker {
    fn answer(&mut self, request: Request) -> Result<Reply> {
        let counters = self.counters;
        Ok(match request {
            Request::Resolve { host } => Reply::Address(namespace::resolve(&host)?),
            Request::Mount { attempts, settings, access } => {
                namespace::mount_privately(attempts, &settings, access, counters)?
            }
            Request::Open(opening) => self.open(&opening)?,
            Request::Hold(hold) => self.hold(&hold)?,
            Request::TakeHistogram => {
                Reply::Histogram(self.engine.as_ref().map(Engine::take_histogram).unwrap_or_default())
            }
            Request::Save(order) => {
                let Some(Files::ToWrite(scratch)) = &self.files else { bail!("there are no scratch files") };
                Reply::Saved(engine::save::save(scratch, order, counters)?)
            }
            Request::Rest => {
                self.engine = None;
                if let Some(Files::ToWrite(scratch)) = &self.files {
                    scratch.empty(|| counters.beat())?;
                }
                Reply::Done
            }
            Request::Prepare { folder, bytes } => {
                Reply::Prepared(prepare::write_data(Path::new(&folder), bytes, counters)?)
            }
            Request::ReadLink { path } => Reply::Link(fs::read_link(path).ok().map(Into::into)),
            Request::Evict { paths } => Reply::Evicted(evict::evict(&paths, counters)?),
            Request::Probe { paths } => probe::start(paths).map(|()| Reply::Done)?,
            Request::Witness => {
                std::thread::Builder::new().spawn(witness)?;
                Reply::Done
            }
        })
    }

    fn open(&mut self, opening: &Opening) -> Result<Reply> {
        let (target, files) = if opening.writes() {
            scratch::open(opening, self.counters).map(|(target, own)| (target, Files::ToWrite(Arc::new(own))))?
        } else {
            data::open(opening, self.counters).map(|(target, data)| (target, Files::ToRead(Box::leak(data.into()))))?
        };
        let files = self.files.insert(files);
        let reach = |workload: &_| engine::max_depth(*workload, files, self.counters).map_err(|why| format!("{why:#}"));
        Ok(Reply::Opened(target, opening.workloads.iter().map(reach).collect()))
    }

    fn hold(&mut self, hold: &Hold) -> Result<Reply> {
        // Direct and cached reads of one file take turns, so one workload drains before the next starts.
        self.engine.take_if(|engine| engine.workload != hold.workload);
        let files = self.files.as_ref().context("no files are open")?;
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => none.insert(Engine::new(hold, files, self.counters, parent::report)?),
        };
        engine.hold(hold)?;
        Ok(Reply::Done)
    }
}

fn witness() -> Result<()> {
    let signals = Signals::all()?;
    loop {
        parent::send(&Reply::Witnessed(signals.block_on(signals.next()).number));
    }
}
