//! A list of checks, of which the first to blame something decides. A check that has nothing to say answers `None`.

use super::doubt::Doubt;
use super::limit::{Confidence, Limit};
use super::verdict::Diagnosis;

pub enum Answer {
    Blames(Box<Diagnosis>),
    RulesOut(String),
    /// It is not the limit, but cannot be cleared.
    Suspects(Limit, Doubt),
    CannotTell(Doubt),
}

pub fn blame(diagnosis: Diagnosis) -> Option<Answer> {
    Some(Answer::Blames(Box::new(diagnosis)))
}

pub fn blames(answer: Option<Answer>) -> bool {
    matches!(answer, Some(Answer::Blames(_)))
}

/// The first verdict among the answers, with what the others ruled out or left open.
pub fn decide(answers: impl Iterator<Item = Answer>, otherwise: impl FnOnce() -> Diagnosis) -> Diagnosis {
    let (mut first, mut ruled_out, mut doubts, mut suspects) = (None, Vec::new(), Vec::new(), Vec::new());
    for answer in answers {
        match answer {
            Answer::Blames(diagnosis) => first = first.or(Some(*diagnosis)),
            Answer::RulesOut(what) => ruled_out.push(what),
            Answer::Suspects(limit, doubt) => {
                suspects.push(limit);
                doubts.push(doubt);
            }
            Answer::CannotTell(doubt) => doubts.push(doubt),
        }
    }
    let diagnosis = first.unwrap_or_else(otherwise);
    if !diagnosis.is_sound() {
        return diagnosis;
    }
    suspects.retain(|limit| *limit != diagnosis.limit);
    let diagnosis = Diagnosis { ruled_out, ..diagnosis }.doubting(doubts);
    suspects.into_iter().fold(diagnosis, |diagnosis, limit| diagnosis.or(limit).at_most(Confidence::Medium))
}
