//! A file's edit as a unified diff that both GNU patch and `git apply` accept.

use std::io::{self, Write};

use super::edit::FileEdit;

/// Writes plain headers: under git's own, `git apply` in a repository's subfolder skips every file in silence.
pub fn write(edit: &FileEdit, out: &mut Vec<u8>) -> io::Result<()> {
    let name = |side: &str, contents: &Option<Vec<u8>>| match contents {
        Some(_) => quoted(&format!("{side}{}", edit.path)),
        None => "/dev/null".to_owned(),
    };
    writeln!(out, "--- {}\n+++ {}", name("a", &edit.before), name("b", &edit.after))?;
    let (before, after) = (edit.before.as_deref().unwrap_or_default(), edit.after.as_deref().unwrap_or_default());
    let mut with_headers = Vec::new();
    let formatter = diffy::PatchFormatter::new().suppress_blank_empty(false);
    formatter.write_patch_into(&diffy::create_patch_bytes(before, after), &mut with_headers)?;
    out.write_all(with_headers.splitn(3, |byte| *byte == b'\n').nth(2).unwrap_or_default())
}

fn quoted(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    if name.bytes().all(is_plain) {
        return name.to_owned();
    }
    let escape =
        |byte: u8| if is_plain(byte) || byte == b' ' { char::from(byte).to_string() } else { format!("\\{byte:03o}") };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}
