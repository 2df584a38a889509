//! Many saved runs, read on all cores and kept only as summaries.

use std::borrow::Cow;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result, bail};

use super::saving;
use crate::advice::{Adviser, Assessment, Finding, FleetAssessment, Severity};
use crate::files;
use crate::fleet::{Fleet, Node, Problem};
use crate::host::paths;
use crate::report::redact::Redactor;
use crate::run::{Baseline, Run, store};

/// Each holds a whole run, and a stack that counts against `ulimit -v`.
const MOST_THREADS: usize = 8;

pub struct Library<'a> {
    /// In the order of the files.
    pub runs: Vec<Summary>,
    pub unreadable: Vec<Failure>,
    reader: Reader<'a>,
}

pub struct Summary {
    pub node: Node,
    path: PathBuf,
    findings: Vec<Finding>,
    /// Kept only where it came through a pipe, which cannot be read twice.
    piped: Option<Box<Run>>,
}

/// A file that could not be read. Only `problem` is redacted.
pub struct Failure {
    pub path: PathBuf,
    pub error: anyhow::Error,
    pub problem: Problem,
}

struct Reader<'a> {
    adviser: &'a Adviser,
    /// One for all runs, so that a name has one stand-in.
    redactor: Option<Mutex<Redactor>>,
}

impl<'a> Library<'a> {
    /// Fails only if no file can be read. With a redactor, nothing that comes of it holds a name, not even a file's.
    pub fn read(files: &[PathBuf], adviser: &'a Adviser, redactor: Option<Redactor>) -> Result<Self> {
        let reader = Reader { adviser, redactor: redactor.map(Mutex::new) };
        let (mut runs, mut unreadable) = (Vec::new(), Vec::new());
        for outcome in reader.summarise_all(files) {
            match outcome {
                Ok(summary) => runs.push(summary),
                Err(failure) => unreadable.push(*failure),
            }
        }
        if let ([], [first, rest @ ..]) = (&runs[..], &unreadable[..]) {
            let others =
                if rest.is_empty() { String::new() } else { format!(" (nor could {} more be read)", rest.len()) };
            bail!("{:#}{others}", first.error);
        }
        Ok(Self { runs, unreadable, reader })
    }

    /// One run in full.
    pub fn assess(&self, summary: &Summary) -> Result<Assessment> {
        let (adviser, run) = self.reopen(summary)?;
        adviser.assess(run)
    }

    /// A watched job, judged as if it had been given this sweep as its baseline, unless it has one.
    pub fn assess_beside(&self, job: &Summary, sweep: &Summary) -> Result<Assessment> {
        let (adviser, mut run) = self.reopen(job)?;
        if let Some(watch) = run.watch.as_mut().filter(|watch| watch.baseline.is_none()) {
            watch.baseline = Some(Baseline::Run { run: Box::new(self.reopen(sweep)?.1), same_command: false });
        }
        adviser.assess(run)
    }

    /// These runs as a fleet, with the files that could not be read.
    pub fn fleet(&self, runs: &[&Summary]) -> Result<FleetAssessment> {
        let nodes = runs.iter().map(|summary| summary.node.clone()).collect();
        let problems = self.unreadable.iter().map(|failure| failure.problem.clone()).collect();
        let fleet = Fleet::of(nodes, problems, self.reader.adviser.flags.clients);
        let typical =
            runs.iter().find(|summary| summary.node.file == fleet.typical_file).context("name a saved run")?;
        let (adviser, typical) = self.reopen(typical)?;
        // The fleet keeps the runs that count in their order.
        let mut kept = fleet.nodes.iter().peekable();
        let counted = runs.iter().filter(|summary| kept.next_if(|node| node.file == summary.node.file).is_some());
        let findings = counted.flat_map(|run| run.findings.iter().map(|found| (run.node.host.clone(), found.clone())));
        let findings = findings.collect();
        adviser.assess_fleet(fleet, typical, findings)
    }

    fn reopen(&self, summary: &Summary) -> Result<(Cow<'a, Adviser>, Run)> {
        self.reader.prepare(summary.piped.as_deref().cloned().map_or_else(|| saving::open(&summary.path), Ok)?)
    }
}

impl<'a> Reader<'a> {
    fn summarise_all(&self, files: &[PathBuf]) -> Vec<Result<Summary, Box<Failure>>> {
        // Stand-ins are numbered as they are met, which must not depend on a race.
        let most = if self.redactor.is_some() { 1 } else { MOST_THREADS };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(most);
        let files: Vec<(&PathBuf, usize)> = files.iter().zip(1..).collect();
        let in_turn = |part: &[(&PathBuf, usize)]| -> Vec<_> {
            part.iter().map(|(file, number)| self.summarise(file, *number)).collect()
        };
        thread::scope(|scope| {
            let parts = files.chunks(files.len().div_ceil(threads).max(1));
            let running: Vec<_> = parts.map(|part| scope.spawn(move || in_turn(part))).collect();
            running.into_iter().flat_map(|part| part.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        })
    }

    fn summarise(&self, path: &Path, number: usize) -> Result<Summary, Box<Failure>> {
        let label = if self.redactor.is_some() { format!("run-{number}.json").into() } else { path.to_owned() };
        let text = files::read_text(path).map_err(|error| self.failure(path, &label, "", error))?;
        let summary = || -> Result<Summary> {
            let run = saving::parse(&text)?;
            let (piped, has_names) = ((!path.is_file()).then(|| Box::new(run.clone())), !run.redacted);
            let (adviser, run) = self.prepare(run)?;
            let Assessment { run, analysis, findings, .. } = adviser.assess(run)?;
            let mut node = Node::of(&label, &run, &analysis, has_names);
            node.observed.warnings = findings.iter().filter(|found| found.severity >= Severity::Warning).count();
            Ok(Summary { node, path: path.to_owned(), findings, piped })
        };
        summary().with_context(|| path.display().to_string()).map_err(|error| self.failure(path, &label, &text, error))
    }

    fn prepare(&self, run: Run) -> Result<(Cow<'a, Adviser>, Run)> {
        let Some(redactor) = &self.redactor else { return Ok((Cow::Borrowed(self.adviser), run)) };
        let redacted = redactor.lock().unwrap_or_else(PoisonError::into_inner).run(&run)?;
        Ok((Cow::Owned(self.adviser.anonymous(&run.advice_flags)?), redacted))
    }

    fn failure(&self, path: &Path, label: &Path, text: &str, error: anyhow::Error) -> Box<Failure> {
        let file = label.display().to_string();
        let host = store::salvage_file(text, paths::HOSTNAME).map(|name| name.trim().to_owned());
        let (host, message) = match &self.redactor {
            Some(redactor) => {
                let mut redactor = redactor.lock().unwrap_or_else(PoisonError::into_inner);
                (host.map(|name| redactor.host(&name)), format!("{file}: it could not be read as a run"))
            }
            None => (host, format!("{error:#}")),
        };
        let problem = Problem::unreadable(file, host, message, store::may_be_damaged(text));
        Box::new(Failure { path: path.to_owned(), error, problem })
    }
}
