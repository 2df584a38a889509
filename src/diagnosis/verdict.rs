//! The verdict, and the words that go with it.

use schemars::JsonSchema;
use serde::Serialize;

use super::doubt::Doubt;
use super::limit::{Cause, Confidence, Limit};
use crate::curve::Estimate;
use crate::curve::steadiness::Unsteady;
use crate::detect::slots::Ceiling;
use crate::run::Operation;
use crate::text::sentence;

/// Which queue limits the mount. Ceiling, knee, collapse and sufficient depth count NFS requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Diagnosis {
    pub limit: Limit,
    /// What lies behind the limit, where it has several forms.
    pub cause: Option<Cause>,
    pub confidence: Confidence,
    pub operation: Operation,
    /// The verdict in one sentence.
    pub summary: String,
    /// Other limits that are close behind, or that could not be told apart from this one.
    pub also: Vec<Limit>,
    pub evidence: Vec<String>,
    pub ruled_out: Vec<String>,
    #[schemars(with = "Vec<String>")]
    pub unknown: Vec<Doubt>,
    /// What to do for a firmer answer.
    pub next_step: Option<String>,
    /// The most requests that a slot table in the client let through.
    pub ceiling: Option<Ceiling>,
    /// Where throughput stops rising: peak throughput x unloaded latency.
    pub knee: Option<Estimate>,
    /// Where throughput starts to fall, or the server starts to refuse.
    pub collapse: Option<Estimate>,
    /// The least depth that reaches 95% of the plateau.
    pub sufficient_depth: Option<f64>,
    pub peak_bytes_per_second: Option<f64>,
    /// The range of the peak, where the server's speed changed during a sweep.
    pub unsteady: Option<Unsteady>,
    /// The time that a request takes when none waits.
    pub unloaded_latency_ms: Option<f64>,
    /// The mean payload of an NFS request.
    pub request_bytes: Option<f64>,
}

impl Diagnosis {
    pub fn new(limit: Limit, confidence: Confidence, summary: impl Into<String>) -> Self {
        Self { limit, confidence, summary: summary.into(), ..Self::default() }
    }

    /// `why` and `evidence` are clauses, without a capital or a full stop.
    pub fn inconclusive(cause: Cause, why: &str, evidence: &str, next_step: &str) -> Self {
        let diagnosis = Self::new(Limit::Inconclusive, Confidence::Low, format!("No verdict: {why}."));
        diagnosis.caused_by(cause).because([sentence(evidence)]).next(next_step)
    }

    pub fn caused_by(self, cause: impl Into<Option<Cause>>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// Adds sentences of evidence.
    pub fn because(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    /// Adds what is not known, which may lower the confidence.
    pub fn doubting(mut self, doubts: impl IntoIterator<Item = Doubt>) -> Self {
        for doubt in doubts {
            self.confidence = self.confidence.min(doubt.allows());
            self.unknown.push(doubt);
        }
        self
    }

    /// Names another limit beside this one.
    pub fn or(mut self, limit: Limit) -> Self {
        if limit != self.limit && !self.also.contains(&limit) {
            self.also.push(limit);
        }
        self
    }

    pub fn at_most(self, confidence: Confidence) -> Self {
        Self { confidence: self.confidence.min(confidence), ..self }
    }

    pub fn next(self, step: impl Into<String>) -> Self {
        Self { next_step: Some(step.into()), ..self }
    }

    /// Applies `change` where the condition holds.
    pub fn when(self, condition: bool, change: impl FnOnce(Self) -> Self) -> Self {
        if condition { change(self) } else { self }
    }

    /// Each doubt as a sentence.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        self.unknown.iter().map(Doubt::to_string)
    }

    /// Whether the figures can be trusted, as they can where only the side of the limit is open.
    pub fn is_sound(&self) -> bool {
        self.limit != Limit::Inconclusive || self.cause == Some(Cause::RoomUnknown)
    }

    /// Whether a sweep answers what a watch left open.
    pub fn needs_a_sweep(&self) -> bool {
        let is_open = matches!(self.cause, Some(Cause::RoomUnknown | Cause::Unaccounted));
        // No sweep makes the calls of a job that waits for metadata.
        let is_of_room = self.cause == Some(Cause::RoomUnknown) || self.unknown.contains(&Doubt::RoomOnTheServer);
        let is_sweepable = !is_of_room || self.operation != Operation::Metadata;
        self.next_step.is_some() && is_sweepable && (is_open || self.unknown.iter().any(Doubt::a_sweep_can_tell))
    }

    pub fn peak_requests_per_second(&self) -> Option<f64> {
        Some(self.peak_bytes_per_second? / self.request_bytes.filter(|bytes| *bytes > 0.0)?)
    }

    /// Whether the ceiling lies clearly past the knee, so that a queue there is only a symptom.
    pub fn ceiling_is_past_the_knee(&self) -> bool {
        let is_past = self.knee.zip(self.ceiling).is_some_and(|(knee, ceiling)| knee.high < ceiling.value.into());
        is_past && !self.also.iter().any(|limit| limit.is_gate())
    }
}
