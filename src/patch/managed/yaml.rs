//! Text as a YAML scalar that no reader takes for anything else.

use crate::text::is_control;

pub fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        c if is_control(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}') => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
