//! `check`: choose the mounts, ask each whether it answers, inspect it, and measure it.

mod choice;
mod folders;
mod load;
mod request;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;

pub use request::{Load, Request};

use super::inspect;
use super::saving;
use super::sweep::{Progress, dry_run};
use crate::advice::{Adviser, Change, Finding, Inspection};
use crate::check::{self, Acceptance, Baseline, Check, CheckedMount, Plans, Sorted, Status, Throughput};
use crate::host::{Source, snapshot_for_each};
use crate::import::capture::Capture;
use crate::measure::{Answer, Halt, Prober};
use crate::run::{HostSnapshot, Kind, Run, Target};
use choice::Chosen;
use load::Sweeper;

/// How long a mount may take to answer. Nagios expects a plugin to end within 10 s.
const PATIENCE: Duration = Duration::from_secs(8);

pub struct Checked {
    pub acceptance: Acceptance,
    /// The signal that ended it early.
    pub halt: Option<Halt>,
    /// Why a run could not be saved.
    pub saved: Result<()>,
}

/// All that is known before any load.
struct Survey {
    prober: Prober,
    baseline: Baseline,
    inspection: Inspection,
    chosen: Vec<Chosen>,
    /// About the whole node.
    checks: Vec<Check>,
}

impl Survey {
    fn of(request: &Request, adviser: &Adviser) -> Result<Self, Halt> {
        let (prober, patience) = (Prober::new()?, request.budget.map_or(PATIENCE, |budget| budget.min(PATIENCE)));
        let (baseline, checks) = folders::baseline(request, PATIENCE)?;
        let locate = |typed: &PathBuf| match request.from {
            Some(_) => Ok(Some(typed.clone())),
            None => prober.locate(typed, patience),
        };
        let located: Vec<_> = request.mounts.iter().map(locate).collect::<Result<_, _>>()?;
        let node = only_node(request)?;
        let mut chosen = choice::choose(&node.host, &baseline, request.mounts.iter().zip(located));
        // A mount under another at its mount point is not chosen, so its findings fail nothing.
        let places = chosen.iter().filter_map(|chosen| chosen.place).collect();
        let inspection = Inspection::of(node, places, adviser)?.with_unmounted(adviser, |_| true);
        let host = &inspection.host;
        for place in chosen.iter().map(|chosen| &chosen.mount_point).filter(|_| request.workload.is_some()) {
            if let (None, Some(good)) = (baseline.rate(place, request.workload), baseline.rate(place, None)) {
                return Err(anyhow!("the baseline measured {place} with {}; leave out --block", good.workload).into());
            }
        }
        if request.from.is_none() {
            let mut live: Vec<_> = chosen.iter_mut().filter(|chosen| chosen.place.is_some()).collect();
            let mount_points: Vec<_> = live.iter().map(|chosen| Path::new(&chosen.mount_point)).collect();
            let answers = prober.answers(host, &mount_points, patience)?;
            live.iter_mut().zip(answers).for_each(|(chosen, answer)| chosen.answer = Some(answer));
        }
        Ok(Self { prober, baseline, inspection, chosen, checks })
    }

    fn sweeper<'a>(&'a self, request: &'a Request, adviser: &'a Adviser) -> Sweeper<'a> {
        let mounts = self.chosen.iter().filter_map(|chosen| chosen.load_key(&self.inspection.host));
        Sweeper::new(request, adviser, &self.prober, mounts.collect())
    }
}

fn only_node(request: &Request) -> Result<Capture> {
    let [node] = <[Capture; 1]>::try_from(inspect::nodes(request.from.as_deref(), None)?)
        .map_err(|nodes| anyhow!("--from: the copy shows {} nodes; give one at a time", nodes.len()))?;
    ensure!(
        !node.host.has_more_mounts,
        "--from: this run holds only some of its node's mounts; give a sosreport or a copied root"
    );
    Ok(node)
}

/// `--dry-run`: the plan for each mount that answers, or why it has none.
pub fn preview(request: &Request, adviser: &Adviser) -> Result<Plans, Halt> {
    let survey = Survey::of(request, adviser)?;
    let (sweeper, mut all) = (survey.sweeper(request, adviser), Plans::default());
    for chosen in &survey.chosen {
        let good = survey.baseline.rate(&chosen.mount_point, request.workload);
        let plan = || dry_run::preview(&sweeper.request_for(chosen, good), adviser);
        let left_out = |why: &str| format!("{} would not be read: {why}.", chosen.mount_point);
        match (chosen.answer == Some(Answer::Given)).then(plan) {
            Some(Ok(plan)) => all.plans.push(plan),
            Some(Err(halt @ (Halt::Interrupted | Halt::Terminated))) => return Err(halt),
            Some(Err(why)) => all.notes.push(left_out(&why.to_string())),
            None => all.notes.push(left_out("it is not mounted, or does not answer")),
        }
    }
    Ok(all)
}

pub fn check(request: &Request, adviser: &Adviser, tell: &mut dyn FnMut(Progress)) -> Result<Checked, Halt> {
    let started = Instant::now();
    let survey = Survey::of(request, adviser)?;
    let Survey { inspection, chosen, .. } = &survey;
    let files = request.output.as_ref().map(|folder| folders::run_files(folder, request, chosen)).transpose()?;
    let mut found: HashMap<Option<&str>, Vec<Finding>> = HashMap::new();
    for finding in &inspection.findings {
        found.entry(finding.mount_point.as_deref()).or_default().push(finding.clone());
    }
    let changes =
        inspection.mounts().map(|(mount, examined)| (mount.stats.mount_point.as_str(), &*examined.advice.changes));
    let mut checker = Checker {
        request,
        survey: &survey,
        sweeper: survey.sweeper(request, adviser).since(started),
        result: Sorted::of(found.remove(&None).unwrap_or_default(), &[], request.expectation),
        changes: changes.collect(),
    };
    checker.result.checks.extend(survey.checks.clone());
    let mount_points: Vec<&str> = chosen.iter().map(|chosen| chosen.mount_point.as_str()).collect();
    let snapshots = files.as_ref().map(|_| snapshot_for_each(&Source::this_node().capture(), &mount_points));
    let mut outputs = files.iter().flatten().zip(snapshots.into_iter().flatten());
    let (mut mounts, mut saved) = (Vec::new(), Ok(()));
    for chosen in chosen {
        let findings = found.remove(&Some(chosen.mount_point.as_str())).unwrap_or_default();
        let (mut mount, run) = checker.mount(chosen, findings, tell);
        // After a signal, the mounts that were left out keep their earlier runs.
        let is_wanted = saved.is_ok() && (run.is_some() || checker.sweeper.halt.is_none());
        if let Some((file, snapshot)) = outputs.next().filter(|_| is_wanted) {
            let mut run = run.unwrap_or_else(|| without_load(snapshot, chosen, inspection));
            (run.command_line, run.advice_flags) = (crate::run::command_line(), adviser.flags.clone());
            saved = saving::save(&mut run, file).map(|file| mount.run = Some(file.display().to_string()));
        }
        mounts.push(mount);
    }
    let is_whole = request.mounts.is_empty() && checker.sweeper.halt.is_none();
    if let Some((folder, files)) = request.output.as_ref().zip(files.as_ref()).filter(|_| is_whole) {
        saved = saved.and_then(|()| folders::remove_stale_runs(folder, files));
    }
    let Sorted { checks, findings } = checker.result;
    let acceptance =
        Acceptance::of(inspection.host.hostname.clone(), mounts, checks, findings, request.load == Load::Sweep);
    Ok(Checked { acceptance, halt: checker.sweeper.halt, saved })
}

struct Checker<'a> {
    request: &'a Request,
    survey: &'a Survey,
    sweeper: Sweeper<'a>,
    result: Sorted,
    /// What the rules advise for each mount point.
    changes: HashMap<&'a str, &'a [Change]>,
}

impl Checker<'_> {
    /// `findings` are those of the inspection. Gives the sweep too, if there was one.
    fn mount(
        &mut self,
        chosen: &Chosen,
        mut findings: Vec<Finding>,
        tell: &mut dyn FnMut(Progress),
    ) -> (CheckedMount, Option<Run>) {
        let (Survey { baseline, inspection: Inspection { host, .. }, .. }, place) = (self.survey, &*chosen.mount_point);
        let Request { expectation, workload, load, .. } = *self.request;
        let mut checked = CheckedMount { mount_point: place.into(), ..CheckedMount::default() };
        let Some(mount) = chosen.mount(host) else {
            if !findings.iter().any(|found| found.id == check::NOT_MOUNTED) {
                findings.push(baseline.missing(place).unwrap_or_else(|| chosen.missing(host)));
            }
            self.add(Sorted::of(findings, &[], expectation));
            return (checked, None);
        };
        checked.export = Some(mount.stats.export.clone());
        let answers = chosen.answer.as_ref().map(|answer| check::answers(mount, answer));
        let may_read = load == Load::Sweep && answers.as_ref().is_some_and(|check| check.status == Status::Passed);
        let differences = baseline.differences(host, mount);
        let good = baseline.rate(place, workload);
        let throughput = Throughput {
            mount_point: place,
            good,
            is_in_baseline: baseline.has(place),
            expectation,
            differs: !differences.is_empty(),
        };
        let measured = may_read.then(|| self.sweeper.measure(chosen, host, &throughput, tell));
        let (rate_check, run) = measured.map_or((None, None), |measured| {
            checked.bytes_per_second = measured.bytes_per_second;
            checked.baseline_bytes_per_second = throughput.demand().good;
            checked.least_bytes_per_second = throughput.demand().least();
            // The sweep's rules know more, so their words replace the inspection's.
            findings.retain(|known| measured.findings.iter().all(|found| found.id != known.id));
            findings.extend(measured.findings);
            (Some(measured.check), measured.run)
        });
        findings.extend(differences);
        self.result.checks.extend(answers);
        let changes = self.changes.get(place).copied().unwrap_or_default();
        self.add(Sorted::of(findings, changes, expectation).or_passed(place, baseline.has(place)));
        self.result.checks.extend(rate_check);
        (checked, run)
    }

    fn add(&mut self, more: Sorted) {
        self.result.checks.extend(more.checks);
        self.result.findings.extend(more.findings);
    }
}

/// The run of a mount that was not swept. That of a missing one has a mount point and no device.
fn without_load(snapshot: HostSnapshot, chosen: &Chosen, inspection: &Inspection) -> Run {
    let mount = chosen.mount(&inspection.host);
    let target = Target {
        path: chosen.mount_point.clone(),
        mount_point: chosen.mount_point.clone(),
        device: mount.and_then(|mount| mount.device.clone()).unwrap_or_default(),
        fs_type: mount.map(|mount| mount.stats.fs_type.clone()).unwrap_or_default(),
        ..Target::default()
    };
    let mut run = Run::begin(Kind::Sweep, snapshot, target, Timestamp::now());
    let answers = mount.zip(chosen.answer.as_ref()).map(|(mount, answer)| check::answers(mount, answer));
    match (&chosen.answer, answers.filter(|check| check.status == Status::Failed)) {
        (_, None) => {}
        (Some(Answer::Silent { .. }), _) => {
            Halt::Stalled(format!("no answer from {}", chosen.mount_point)).end(&mut run)
        }
        (_, Some(failure)) => Halt::Unavailable(failure.first_sentence().into()).end(&mut run),
    }
    run
}
