//! The little language of rule files: conditions, expressions and text with `{{ ... }}` in it.
//!
//! minijinja evaluates it. It has no statement, filter or attribute, so it can neither loop nor reach outside.

mod condition;
mod expression;
mod template;
mod words;

#[cfg(test)]
mod tests;

pub use condition::Condition;
pub use expression::Expression;
pub use template::Template;
