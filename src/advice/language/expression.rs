//! One expression over facts, checked when it is loaded and compiled once.

use std::sync::{LazyLock, Mutex};

use anyhow::{Result, anyhow, bail, ensure};
use minijinja::{Environment, UndefinedBehavior, Value};

use super::words::{self, Class, Word};
use crate::advice::facts::{self, FactId, Facts, Kind};

const FUEL: u64 = 5000;
const KEYWORDS: [&str; 8] = ["and", "or", "not", "in", "if", "else", "true", "false"];
const FUNCTIONS: [&str; 4] = ["min", "max", "ceil", "floor"];

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::empty();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(FUEL));
    engine.set_debug(false);
    engine.add_function("min", |a: f64, b: f64| a.min(b));
    engine.add_function("max", |a: f64, b: f64| a.max(b));
    engine.add_function("ceil", |a: f64| a.ceil());
    engine.add_function("floor", |a: f64| a.floor());
    engine
});

#[derive(Debug)]
pub struct Expression {
    compiled: minijinja::Expression<'static, 'static>,
    facts: Vec<FactId>,
    /// The fact, where the expression is only its name.
    alone: Option<FactId>,
    /// A node's thousands of mounts are mostly alike, so the last answer usually stands.
    last: Mutex<Option<Evaluation>>,
}

#[derive(Debug)]
struct Evaluation {
    inputs: Vec<Value>,
    value: Option<Value>,
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self> {
        let words = words::split(source)?;
        ensure!(!words.is_empty(), "an expression is missing; write one like `rsize < 65536`");
        let facts = named_facts(&words)?;
        check_kinds(&words, &facts)?;
        check_values(&words)?;
        let explain = |error: minijinja::Error| {
            let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
            anyhow!("`{source}` is not a valid expression: {cause}")
        };
        let compiled = ENGINE.compile_expression_owned(source.to_owned()).map_err(explain)?;
        // A dry run shows a fault now, and not on the day that the rule should fire.
        compiled.eval(Value::from_pairs(facts.iter().map(|fact| (fact.name(), fact.example())))).map_err(explain)?;
        let alone = facts.first().copied().filter(|_| words.len() == 1);
        Ok(Self { compiled, facts, alone, last: Mutex::default() })
    }

    /// `None` where it names a fact that was not observed, or has no value, as after a division by zero.
    pub fn value(&self, facts: &Facts) -> Option<Value> {
        if let Some(fact) = self.alone {
            return facts.get(fact).cloned();
        }
        self.facts.iter().all(|fact| facts.get(*fact).is_some()).then_some(())?;
        let inputs = || self.facts.iter().filter_map(|fact| facts.get(*fact));
        let mut last = self.last.lock().ok()?;
        if !last.as_ref().is_some_and(|last| inputs().eq(&last.inputs)) {
            let inputs: Vec<Value> = inputs().cloned().collect();
            *last = Some(Evaluation { value: self.evaluate(&inputs), inputs });
        }
        last.as_ref()?.value.clone()
    }

    fn evaluate(&self, inputs: &[Value]) -> Option<Value> {
        let named = self.facts.iter().map(|fact| fact.name()).zip(inputs.iter().cloned());
        let value = self.compiled.eval(Value::from_pairs(named)).ok()?;
        (!value.is_undefined() && as_number(&value).is_none_or(f64::is_finite)).then_some(value)
    }

    pub fn number(&self, facts: &Facts) -> Option<f64> {
        as_number(&self.value(facts)?)
    }
}

pub fn as_number(value: &Value) -> Option<f64> {
    value.is_number().then(|| f64::try_from(value.clone()).ok())?
}

fn named_facts(words: &[Word]) -> Result<Vec<FactId>> {
    let mut facts = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let called = words.get(index + 1).is_some_and(|next| next.text == "(");
        match word.text {
            "|" => bail!("a `|` may only end a {{{{ ... }}}} in a message, as in {{{{ rsize | size }}}}"),
            name if word.class != Class::Name || KEYWORDS.contains(&name) => {}
            name if called && FUNCTIONS.contains(&name) => {}
            name if called => bail!("there is no function `{name}`; there are {}", FUNCTIONS.join(", ")),
            name => facts.push(FactId::named(name)?),
        }
    }
    facts.sort();
    facts.dedup();
    Ok(facts)
}

/// Keeps text and lists out of products, which would repeat them without bound, and catches `version == 3`.
fn check_kinds(words: &[Word], facts: &[FactId]) -> Result<()> {
    let has = |class| words.iter().any(|word| word.class == class);
    let has_any = |texts: &[&str]| words.iter().any(|word| texts.contains(&word.text));
    let wordy = facts.iter().find(|fact| matches!(fact.kind(), Kind::Text | Kind::List));
    if has_any(&["*", "%"]) {
        let plain = wordy.is_none() && !has(Class::Quoted) && !has_any(&["["]) && !has_tuple(words);
        ensure!(plain, "`*` and `%` take numbers only; move the text or list to a comparison of its own");
    }
    if let [fact] = facts {
        let name = fact.name();
        let unquoted = wordy.is_some() && has(Class::Number) && !has(Class::Quoted);
        ensure!(!unquoted, "`{name}` is text; put the value in quotes, as in version == '4.1'");
        let quoted = wordy.is_none() && has(Class::Quoted) && !has_any(&["if"]);
        ensure!(!quoted, "`{name}` is not text; write the value without quotes");
    }
    Ok(())
}

/// Catches `limit == 'rpc_slot'`, which would never hold.
fn check_values(words: &[Word]) -> Result<()> {
    for window in words.windows(4) {
        let [name, first, second, value] = window else { continue };
        if !matches!((first.text, second.text, value.class), ("=" | "!", "=", Class::Quoted)) {
            continue;
        }
        let Some(known) = facts::values_of(name.text) else { continue };
        let typed = &value.text[1..value.text.len() - 1];
        ensure!(
            known.iter().any(|one| one == typed),
            "`{}` is never {}; it is one of {}",
            name.text,
            value.text,
            known.join(", ")
        );
    }
    Ok(())
}

/// Whether a comma stands anywhere but between a function's arguments.
fn has_tuple(words: &[Word]) -> bool {
    words.iter().enumerate().filter(|(_, word)| word.text == ",").any(|(index, comma)| {
        let opening = words[..index].iter().rposition(|word| word.depth < comma.depth);
        !opening.and_then(|at| at.checked_sub(1)).is_some_and(|at| FUNCTIONS.contains(&words[at].text))
    })
}
