//! Conditions in three-valued logic: what was not observed is neither true nor false, under `not` too.

use anyhow::Result;

use super::Expression;
use super::words::{self, Word};
use crate::advice::facts::Facts;

#[derive(Debug)]
pub enum Condition {
    Any(Vec<Condition>),
    All(Vec<Condition>),
    Not(Box<Condition>),
    Test(Box<Expression>),
}

impl Condition {
    pub fn parse(source: &str) -> Result<Self> {
        Self::of_words(source, &words::split(source)?, 0)
    }

    fn of_words(source: &str, words: &[Word], depth: usize) -> Result<Self> {
        let is = |word: &Word, text: &str| word.depth == depth && word.text == text;
        let has = |text: &str| words.iter().any(|word| is(word, text));
        let parts = |joint: &str| -> Result<Vec<Self>> {
            words.split(|word| is(word, joint)).map(|part| Self::of_words(source, part, depth)).collect()
        };
        let test = || Ok(Self::Test(Box::new(Expression::parse(words::span(source, words))?)));
        match words {
            _ if has("if") => test(),
            _ if has("or") => Ok(Self::Any(parts("or")?)),
            _ if has("and") => Ok(Self::All(parts("and")?)),
            [first, rest @ ..] if first.text == "not" => Ok(Self::Not(Box::new(Self::of_words(source, rest, depth)?))),
            [first, inner @ .., _] if first.text == "(" && inner.iter().all(|word| word.depth > depth) => {
                Self::of_words(source, inner, depth + 1)
            }
            _ => test(),
        }
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        self.truth(facts) == Some(true)
    }

    fn truth(&self, facts: &Facts) -> Option<bool> {
        match self {
            Self::Any(parts) => Self::decided_by(true, parts, facts),
            Self::All(parts) => Self::decided_by(false, parts, facts),
            Self::Not(inner) => inner.truth(facts).map(|truth| !truth),
            Self::Test(expression) => expression.value(facts).map(|value| value.is_true()),
        }
    }

    /// One part that is `decisive` settles the whole; otherwise every part must be known.
    fn decided_by(decisive: bool, parts: &[Self], facts: &Facts) -> Option<bool> {
        let mut all_known = true;
        for part in parts {
            match part.truth(facts) {
                Some(truth) if truth == decisive => return Some(decisive),
                truth => all_known &= truth.is_some(),
            }
        }
        all_known.then_some(!decisive)
    }
}
