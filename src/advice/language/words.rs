//! Splits an expression into words, so that it can be checked before it runs.

use anyhow::{Result, bail, ensure};

const LONGEST_EXPRESSION: usize = 1000;
const MOST_WORDS: usize = 150;
const DEEPEST_NESTING: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Name,
    Number,
    Quoted,
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub class: Class,
    pub text: &'a str,
    /// Its offset in the expression.
    pub start: usize,
    /// How many brackets surround it. A bracket does not surround itself.
    pub depth: usize,
}

/// The part of `source` that a run of its words covers.
pub fn span<'a>(source: &'a str, words: &[Word]) -> &'a str {
    words.first().zip(words.last()).map_or("", |(first, last)| &source[first.start..last.start + last.text.len()])
}

pub fn split(source: &str) -> Result<Vec<Word<'_>>> {
    ensure!(source.len() <= LONGEST_EXPRESSION, "longer than {LONGEST_EXPRESSION} characters; split the rule");
    let (mut words, mut depth, mut rest) = (Vec::new(), 0usize, source.trim_start());
    while !rest.is_empty() {
        let (class, length) = next_word(rest)?;
        let text = &rest[..length];
        if matches!(text, ")" | "]") {
            ensure!(depth > 0, "`{text}` closes nothing; remove it");
            depth -= 1;
        }
        words.push(Word { class, text, start: source.len() - rest.len(), depth });
        depth += usize::from(matches!(text, "(" | "["));
        ensure!(depth <= DEEPEST_NESTING, "brackets nest more than {DEEPEST_NESTING} deep; simplify it");
        rest = rest[length..].trim_start();
    }
    ensure!(words.len() <= MOST_WORDS, "more than {MOST_WORDS} words and signs; split the rule");
    ensure!(depth == 0, "a bracket is left open; close it");
    Ok(words)
}

fn next_word(text: &str) -> Result<(Class, usize)> {
    let run_of = |belongs: fn(char) -> bool| text.find(|c| !belongs(c)).unwrap_or(text.len());
    Ok(match text.chars().next().unwrap_or(' ') {
        'a'..='z' | 'A'..='Z' | '_' => (Class::Name, run_of(|c| c.is_ascii_alphanumeric() || c == '_')),
        '0'..='9' => (Class::Number, run_of(|c| c.is_ascii_alphanumeric() || "._".contains(c))),
        quote @ ('\'' | '"') => match text[1..].find([quote, '\\']) {
            Some(end) if text[1 + end..].starts_with(quote) => (Class::Quoted, end + 2),
            Some(_) => bail!("quoted text may not hold a backslash; use the other kind of quote"),
            None => bail!("a quote is left open; close it"),
        },
        '&' | '|' if text[1..].starts_with(['&', '|']) => bail!("`{}` is not known; write `and` or `or`", &text[..2]),
        '{' | '}' => bail!("an expression takes no braces; write it like `rsize < 65536`"),
        sign if "()[],+-*/%<>=!|".contains(sign) => (Class::Sign, 1),
        other => bail!("`{other}` has no meaning here; use facts, numbers, 'text', comparisons, and, or, not"),
    })
}
