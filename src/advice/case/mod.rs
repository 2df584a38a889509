//! One run or several as a case for a vendor: what was expected, what was measured, and which verdict decides.

mod exhibit;

pub use exhibit::{Exhibit, Rate, RateSource};

use self::exhibit::MET_SHARE;
use super::adviser::Assessment;
use super::fleet::FleetAssessment;
use super::outcome::Finding;
use crate::diagnosis::{Diagnosis, Limit, Side};
use crate::fleet::{Explanation, Fleet, Node, Problem, Role};
use crate::host::config::exported_path;
use crate::statistics::ratio;

/// Below this share of another run's rate, a run is clearly slower.
const CLEARLY_LESS: f64 = 0.75;

#[derive(Clone, Debug)]
pub struct Case {
    /// In the order of their roles; never empty.
    pub exhibits: Vec<Exhibit>,
    pub fleet: Option<FleetAssessment>,
    /// The runs that are neither shown nor part of the fleet.
    pub left_out: usize,
    /// Files in a folder that could not be read, unless the fleet names them.
    pub problems: Vec<Problem>,
}

/// What runs show together, and none of them alone.
#[derive(Clone, Copy, Debug)]
pub enum Sign<'a> {
    /// The mount gave a sweep clearly more than the job got, or about as much.
    SweepGotMore(Rate<'a>),
    SweepGotNoMore(Rate<'a>),
    /// The sweep has no requests of the job's size, which is this many bytes.
    SweepIsUnlike(f64),
    /// Another run of the same load got more, or about as much.
    ReferenceGotMore(&'a Exhibit),
    ReferenceGotNoMore(&'a Exhibit),
    /// All nodes together got clearly more than this one, or about as much.
    FleetGotMore(f64),
    FleetGotNoMore(f64),
    Straggles(&'a Explanation),
}

pub struct Claim<'a> {
    pub expected: Option<Rate<'a>>,
    pub measured: Option<Rate<'a>>,
    /// The run that the claim is about.
    pub subject: &'a Exhibit,
    /// The run whose verdict decides; `None` where the fleet's does.
    pub deciding: Option<&'a Exhibit>,
    pub diagnosis: &'a Diagnosis,
    pub signs: Vec<Sign<'a>>,
}

impl Case {
    pub fn of_one(assessment: Assessment, file: Option<String>) -> Self {
        let role = if assessment.run.watch.is_some() { Role::Job } else { Role::Sweep };
        Self { exhibits: vec![Exhibit { role, file, assessment }], fleet: None, left_out: 0, problems: Vec::new() }
    }

    /// The run, where there is no other.
    pub fn only_run(&self) -> Option<&Exhibit> {
        self.exhibits.first().filter(|_| self.exhibits.len() == 1 && self.fleet.is_none())
    }

    pub fn with(&self, role: Role) -> Option<&Exhibit> {
        self.exhibits.iter().find(|exhibit| exhibit.role == role)
    }

    /// Those of the job, its sweep and the fleet.
    pub fn findings(&self) -> Vec<&Finding> {
        let own = self.exhibits.iter().filter(|exhibit| exhibit.role <= Role::Sweep);
        let of_fleet = self.fleet.iter().flat_map(|fleet| &fleet.findings).map(|found| &found.finding);
        own.flat_map(|exhibit| &exhibit.assessment.findings).chain(of_fleet).collect()
    }

    /// What `--expect` goes by: the job or the sweep that the claim is about, or else the fleet's total.
    pub fn judged(&self) -> &Diagnosis {
        let subject = &self.exhibits[0];
        let fleet = self.fleet.as_ref().filter(|_| subject.role == Role::FleetNode);
        fleet.and_then(|assessment| assessment.fleet.judged()).unwrap_or(subject.diagnosis())
    }

    pub fn claim(&self) -> Claim<'_> {
        let (subject, fleet) = (&self.exhibits[0], self.fleet.as_ref().map(|assessment| &assessment.fleet));
        if let Some(fleet) = fleet.filter(|_| subject.role == Role::FleetNode) {
            return of_fleet(fleet, subject);
        }
        let sweep = self.with(Role::Sweep).filter(|_| subject.role == Role::Job);
        let (measured, swept) = (subject.rate(), sweep.and_then(|sweep| sweep.rate_for(subject)));
        let expected = self.expected(swept);
        let sweep_decides = |sweep: &&Exhibit| {
            let job_got_as_much = !is_clearly_less(measured, swept);
            let mount_falls_short_too =
                matches!(subject.diagnosis().side(), Side::Client | Side::Neither) && is_clearly_less(swept, expected);
            let is_of_its_verdict = swept.is_some_and(|swept| matches!(swept.source, RateSource::Run(_)));
            let can_decide = is_of_its_verdict && sweep.found_a_limit() && !subject.shows_a_fault();
            can_decide && (job_got_as_much || mount_falls_short_too)
        };
        let deciding = sweep.filter(sweep_decides).unwrap_or(subject);
        let of_sweep = sweep.and_then(|sweep| sweep_beside_job(sweep, subject));
        let of_fleet = fleet.into_iter().flat_map(|fleet| self.beside_fleet(fleet));
        let signs = of_sweep.into_iter().chain(self.beside_references()).chain(of_fleet).collect();
        Claim { expected, measured, subject, deciding: Some(deciding), diagnosis: deciding.diagnosis(), signs }
    }

    /// `swept` is what the job's own sweep got.
    fn expected<'a>(&'a self, swept: Option<Rate<'a>>) -> Option<Rate<'a>> {
        let subject = &self.exhibits[0];
        // A run that got no more than this one sets no expectation: both may be slow.
        let if_missed = |rate: Option<Rate<'a>>| {
            rate.filter(|rate| subject.rate().is_none() || is_less(subject.rate(), Some(*rate), MET_SHARE))
        };
        let of_sweep =
            |other: &'a Exhibit| if subject.role == Role::Job { other.rate_for(subject) } else { other.rate() };
        let in_the_claim = self.exhibits.iter().filter(|exhibit| exhibit.role != Role::Other);
        std::iter::once(subject)
            .chain(in_the_claim)
            .find_map(|exhibit| exhibit.target(false))
            .or_else(|| if_missed(self.with(Role::ReferenceJob)?.rate()))
            .or_else(|| if_missed(subject.baseline_rate(self.with(Role::Sweep))))
            .or_else(|| if_missed(of_sweep(self.with(Role::ReferenceSweep)?)))
            .or_else(|| swept.filter(|_| is_clearly_less(subject.rate(), swept)))
    }

    fn beside_references(&self) -> impl Iterator<Item = Sign<'_>> {
        let sign = |(own, other): (Role, Role)| {
            let (own, other) = (self.with(own)?.rate()?, self.with(other)?);
            match other.rate()? {
                rate if is_less(Some(own), Some(rate), MET_SHARE) => Some(Sign::ReferenceGotMore(other)),
                rate if is_less(Some(rate), Some(own), MET_SHARE) => None,
                _ => Some(Sign::ReferenceGotNoMore(other)),
            }
        };
        [(Role::Sweep, Role::ReferenceSweep), (Role::Job, Role::ReferenceJob)].into_iter().filter_map(sign)
    }

    fn beside_fleet<'a>(&'a self, fleet: &'a Fleet) -> Vec<Sign<'a>> {
        let (subject, sweep) = (&self.exhibits[0], self.with(Role::Sweep));
        let Some(mount) = subject.mount() else { return Vec::new() };
        let has_its_path =
            |node: &Node| node.export.as_deref().map(exported_path) == Some(exported_path(&mount.export));
        let has_its_server = |node: &Node| {
            let address = node.observed.export.as_ref().and_then(|(address, _)| address.parse().ok());
            node.export.as_ref() == Some(&mount.export) || address.is_some() && address == subject.server_address()
        };
        let Some(typical) = fleet.typical().filter(|node| has_its_path(node) && fleet.nodes.iter().any(has_its_server))
        else {
            return Vec::new();
        };
        let workload = sweep.and_then(|sweep| Some(sweep.assessment.analysis.lead_series()?.workload()));
        let total = fleet.diagnosis.as_ref().and_then(|found| Some((found.limit, found.peak_bytes_per_second?)));
        let of_total = match total.zip(sweep.and_then(Exhibit::rate)).filter(|_| typical.observed.workload == workload)
        {
            Some(((_, total), own)) if own.bytes_per_second < CLEARLY_LESS * total => Some(Sign::FleetGotMore(total)),
            Some(((Limit::ServerCapacity, total), _)) => Some(Sign::FleetGotNoMore(total)),
            _ => None,
        };
        let is_about_it = |found: &&Explanation| found.hosts.iter().any(|host| Some(host.as_str()) == subject.host());
        of_total.into_iter().chain(fleet.explanations.iter().find(is_about_it).map(Sign::Straggles)).collect()
    }
}

fn sweep_beside_job<'a>(sweep: &'a Exhibit, job: &Exhibit) -> Option<Sign<'a>> {
    let (got, _) = job.rate().zip(sweep.rate())?;
    match sweep.rate_for(job) {
        None => job.diagnosis().request_bytes.map(Sign::SweepIsUnlike),
        Some(swept) if is_clearly_less(Some(got), Some(swept)) => Some(Sign::SweepGotMore(swept)),
        Some(swept) => sweep.found_a_limit().then_some(Sign::SweepGotNoMore(swept)),
    }
}

impl Claim<'_> {
    /// The measured rate as a share of the expected one.
    pub fn share(&self) -> Option<f64> {
        ratio(self.measured?.bytes_per_second, self.expected?.bytes_per_second)
    }

    /// `None` where either rate is missing.
    pub fn is_met(&self) -> Option<bool> {
        Some(self.share()? >= 1.0)
    }

    /// Whether other nodes show that the server has more to give than this one gets.
    pub fn is_this_nodes_own(&self) -> bool {
        let own_sweep = self.deciding.filter(|exhibit| exhibit.role == Role::Sweep).and_then(Exhibit::rate);
        let shows_it = |sign: &Sign| match sign {
            Sign::ReferenceGotMore(other) => {
                let is_far_ahead = is_clearly_less(own_sweep, other.rate());
                let is_a_neighbour = other.host() != self.subject.host() && other.has_the_server_of(self.subject);
                is_far_ahead && is_a_neighbour && other.role == Role::ReferenceSweep
            }
            Sign::FleetGotMore(_) | Sign::Straggles(_) => true,
            _ => false,
        };
        self.signs.iter().any(shows_it)
    }
}

/// A joint sweep is about its stragglers, unless the server as a whole falls short of a target.
fn of_fleet<'a>(fleet: &'a Fleet, typical: &'a Exhibit) -> Claim<'a> {
    let diagnosis = fleet.diagnosis.as_ref().unwrap_or(typical.diagnosis());
    let total =
        diagnosis.peak_bytes_per_second.map(|total| Rate { bytes_per_second: total, source: RateSource::FleetTotal });
    let (expected, signs) = (typical.target(true), Vec::new());
    let whole = Claim { expected, measured: total, subject: typical, deciding: None, diagnosis, signs };
    let is_full = matches!(diagnosis.limit, Limit::ServerCapacity | Limit::ServerThrottle);
    let Some(found) = fleet.explanations.first().filter(|_| !is_full || whole.is_met() != Some(false)) else {
        return whole;
    };
    let ranked = fleet.ranked();
    let slowest = ranked.iter().find(|(node, _)| found.files.contains(&node.file));
    let usual = ranked.iter().find(|(node, _)| node.file == fleet.typical_file);
    let Some((&(node, own), &(_, usual))) = slowest.zip(usual) else { return whole };
    Claim {
        expected: Some(Rate { bytes_per_second: usual, source: RateSource::Peers }),
        measured: Some(Rate { bytes_per_second: own, source: RateSource::Straggler(&node.name) }),
        diagnosis: &node.diagnosis,
        signs: vec![Sign::Straggles(found)],
        ..whole
    }
}

fn is_clearly_less(own: Option<Rate>, other: Option<Rate>) -> bool {
    is_less(own, other, CLEARLY_LESS)
}

fn is_less(own: Option<Rate>, other: Option<Rate>, share: f64) -> bool {
    own.zip(other).is_some_and(|(own, other)| own.bytes_per_second < share * other.bytes_per_second)
}
