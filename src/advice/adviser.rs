//! The rules and the flags that they answer to, applied to a run or to a host at rest.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail};

use super::apply;
use super::facts::Facts;
use super::outcome::{Advice, Finding};
use super::proposal::{Goal, Proposal};
use super::rules::{RuleScope, RuleSet};
use super::server::{Allowance, Standing};
use super::subject::Subject;
use crate::diagnosis::{Analysis, Limit, analyse};
use crate::host::config::Definition;
use crate::host::{Host, Mount};
use crate::observe::lifetime::Periods;
use crate::run::{AdviceFlags, Run};
use crate::text::shell_word;
use crate::units;

/// The rule whose finding is worth hearing before a sweep starts.
const CAUTION: &str = "burst-credits";

/// A run with all that is derived from it.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub run: Run,
    pub analysis: Analysis,
    /// Most severe first.
    pub findings: Vec<Finding>,
    pub advice: Advice,
}

#[derive(Clone, Debug, Default)]
pub struct Adviser {
    pub flags: AdviceFlags,
    /// What `--rules` named.
    pub rule_paths: Vec<String>,
    pub(super) rules: RuleSet,
}

impl Adviser {
    /// Fails if the flags name a profile that the rules lack.
    pub fn new(rules: RuleSet, mut flags: AdviceFlags) -> Result<Self> {
        if let Some(name) = &mut flags.server {
            *name = rules.profile(name).context("--server")?.id().into();
        }
        Ok(Self { flags, rule_paths: Vec::new(), rules })
    }

    /// One that advises as this did on a run with these flags, and says nothing in the site's own words.
    pub fn anonymous(&self, flags: &AdviceFlags) -> Result<Self> {
        let server = flags.server.as_deref().map(|id| self.rules.public_profile_id(id));
        Ok(Self {
            flags: AdviceFlags { server, ..flags.clone() },
            rule_paths: Vec::new(),
            rules: self.rules.anonymous()?,
        })
    }

    /// Analyses the run and advises on it. Flags that were not given are taken from the run.
    pub fn assess(&self, run: Run) -> Result<Assessment> {
        self.assess_given(run, &[])
    }

    /// As [`Self::assess`], with each `SETTING=VALUE` of `--set` in place of the rules' changes.
    pub fn assess_given(&self, run: Run, given: &[String]) -> Result<Assessment> {
        let parsed = given.iter().map(|text| Proposal::given(text).with_context(|| format!("--set {text}")));
        let proposals: Vec<_> = parsed.collect::<Result<_>>()?;
        let analysis = analyse(&run);
        let assessment = self.assess_analysed(run, analysis, &proposals);
        let Advice { changes, refusals, .. } = &assessment.advice;
        for (text, Proposal { goal, to, .. }) in given.iter().zip(&proposals) {
            let is_taken = changes.iter().any(|change| Goal::Set(change.setting) == *goal && change.to == *to);
            match refusals.first() {
                _ if is_taken || assessment.analysis.diagnosis.limit == Limit::Inconclusive => {}
                Some(refusal) => bail!("--set {text}: {refusal}"),
                None => bail!(
                    "--set {text}: the run's verdict, its kernel or the server's limits rule it out; `nfstune report` \
                     shows them"
                ),
            }
        }
        Ok(assessment)
    }

    pub(super) fn assess_analysed(&self, mut run: Run, analysis: Analysis, given: &[Proposal]) -> Assessment {
        run.advice_flags = self.flags.or(&run.advice_flags);
        let subject = Subject::new(&analysis.host, analysis.mount.as_ref(), Some((&run, &analysis)));
        let (mut findings, mut advice) =
            apply::advise(&self.rules, &self.with_flags(subject, &run.advice_flags), given);
        if analysis.mount.is_some() {
            findings.extend(self.inspect_host(&analysis.host));
        } else if run.is_without_load() {
            let due = analysis.host.unmounted().into_iter().filter(|found| found.mount_point == run.target.mount_point);
            findings.extend(due.flat_map(|found| self.inspect_unmounted(&analysis.host, found)));
        }
        // A site's folder and its profile are among the names that redaction withholds.
        if !run.redacted {
            advice.flags = self.typed_flags(&run.advice_flags);
        }
        Assessment { findings: by_severity(findings), advice, run, analysis }
    }

    /// Findings and changes from a mount's settings and counters alone.
    pub fn inspect(&self, host: &Host, mount: &Mount) -> Result<(Vec<Finding>, Advice)> {
        Ok(self.inspect_over(host, mount, &Periods::of(&mount.stats)))
    }

    pub(super) fn inspect_over(&self, host: &Host, mount: &Mount, periods: &Periods) -> (Vec<Finding>, Advice) {
        let subject = Subject { periods: Some(periods), ..self.at_rest(host, mount) };
        let (findings, advice) = apply::advise(&self.rules, &subject, &[]);
        (by_severity(findings), Advice { flags: self.typed_flags(&self.flags), ..advice })
    }

    /// Findings about the node as a whole, which [`Self::inspect`] leaves out.
    pub fn inspect_host(&self, host: &Host) -> Vec<Finding> {
        let subject = self.with_flags(Subject::new(host, None, None), &self.flags);
        by_severity(apply::findings(&self.rules, RuleScope::Host, &subject))
    }

    /// Findings about one of [`Host::unmounted`].
    pub fn inspect_unmounted(&self, host: &Host, definition: &Definition) -> Vec<Finding> {
        let subject = Subject { unmounted: Some(definition), ..Subject::new(host, None, None) };
        apply::findings(&self.rules, RuleScope::Unmounted, &subject)
    }

    pub fn allowance(&self, host: &Host, mount: &Mount) -> Allowance {
        self.at_rest(host, mount).allowance()
    }

    /// What an operator should hear before a sweep loads this mount.
    pub fn caution(&self, host: &Host, mount: &Mount) -> Option<String> {
        let findings = apply::findings(&self.rules, RuleScope::Mount, &self.at_rest(host, mount));
        findings.into_iter().find(|finding| finding.id == CAUTION).map(|finding| finding.message)
    }

    /// The flags as a command line has them, each after a space.
    pub(super) fn typed_flags(&self, flags: &AdviceFlags) -> String {
        let rate = |exact: f64| {
            let short = units::rate(exact).replace(' ', "");
            if units::parse_rate(&short).is_ok_and(|read| read == exact) { short } else { format!("{exact}B/s") }
        };
        let named = [
            ("server", flags.server.clone()),
            ("clients", flags.clients.map(|clients| clients.to_string())),
            ("target", flags.target_bytes_per_second.map(rate)),
        ];
        let all = named.into_iter().chain(self.rule_paths.iter().map(|path| ("rules", Some(path.clone()))));
        all.filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(&value?)))).collect()
    }

    fn at_rest<'a>(&'a self, host: &'a Host, mount: &'a Mount) -> Subject<'a> {
        self.with_flags(Subject::new(host, Some(mount), None), &self.flags)
    }

    fn with_flags<'a>(&'a self, subject: Subject<'a>, flags: &'a AdviceFlags) -> Subject<'a> {
        let facts = Facts::of(&subject);
        let chosen = flags.server.as_deref().and_then(|name| self.rules.profile(name).ok());
        Subject {
            server: chosen
                .map(|profile| profile.server(Standing::Chosen, &facts))
                .or_else(|| self.rules.suggest(&facts)),
            missing_profile: flags.server.as_deref().filter(|_| chosen.is_none()),
            clients: flags.clients,
            target_bytes_per_second: flags.target_bytes_per_second,
            ..subject
        }
    }
}

fn by_severity(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| Reverse(finding.severity));
    findings
}
