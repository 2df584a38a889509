//! `report` of several runs: they are read, given their roles, and joined into one case.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::fleet::run_files;
use super::library::{Library, Summary};
use crate::advice::{Adviser, Case, Exhibit};
use crate::fleet::{Node, Role, roles};
use crate::report::redact::Redactor;
use crate::run::Outcome;

/// The runs that a page shows one by one.
const MOST_EXHIBITS: usize = 8;
const NOTHING_MEASURED: &str = "none of these runs measured anything; name a run of a sweep or a watch, or compare their set-ups with `nfstune fleet`";

/// A file that was named must be a run. One that was only found in a folder is a problem that the case names.
pub fn assess(paths: &[PathBuf], adviser: &Adviser, redactor: Option<Redactor>) -> Result<Case> {
    let has_names = redactor.is_none();
    let mut library = Library::read(&run_files(paths)?, adviser, redactor)?;
    if let Some(index) = library.unreadable.iter().position(|failure| paths.contains(&failure.path)) {
        return Err(library.unreadable.swap_remove(index).error);
    }
    // A run may be named, and lie in a named folder too.
    let mut seen = HashSet::new();
    let runs: Vec<&Summary> = library.runs.iter().filter(|run| seen.insert(run.node.observed.fingerprint)).collect();
    let nodes: Vec<&Node> = runs.iter().map(|run| &run.node).collect();
    ensure!(nodes.iter().any(|node| node.has_load() || node.outcome != Outcome::Complete), NOTHING_MEASURED);
    let members: HashSet<&String> = roles::members(&nodes).into_iter().map(|node| &node.file).collect();
    let in_fleet: Vec<&Summary> = runs.iter().copied().filter(|run| members.contains(&run.node.file)).collect();
    let fleet = (!in_fleet.is_empty()).then(|| library.fleet(&in_fleet)).transpose()?;

    let cast = roles::assign(&nodes, fleet.as_ref().map(|assessment| &assessment.fleet));
    let shown = cast.iter().take(MOST_EXHIBITS);
    let shown = shown.filter_map(|(role, node)| Some((*role, *runs.iter().find(|run| run.node.file == node.file)?)));
    let shown: Vec<(Role, &Summary)> = shown.collect();
    let sweep = shown.iter().find(|(role, _)| *role == Role::Sweep).map(|(_, sweep)| *sweep);
    let exhibit = |&(role, run): &(Role, &Summary)| {
        let file = (has_names && run.node.file != "-").then(|| run.node.file.clone());
        let assessment = match sweep.filter(|_| role == Role::Job) {
            Some(sweep) => library.assess_beside(run, sweep)?,
            None => library.assess(run)?,
        };
        Ok(Exhibit { role, file, assessment })
    };
    let exhibits: Vec<Exhibit> = shown.iter().map(exhibit).collect::<Result<_>>()?;
    ensure!(!exhibits.is_empty(), NOTHING_MEASURED);
    let problems =
        library.unreadable.iter().filter(|_| fleet.is_none()).map(|failure| failure.problem.clone()).collect();
    Ok(Case { left_out: cast.len() - exhibits.len(), exhibits, fleet, problems })
}
