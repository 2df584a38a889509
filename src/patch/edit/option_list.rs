//! Setting and removing options in a definition's list, so that the one exactly undoes the other.

use crate::host::config::scan::{self, Span};
use crate::host::config::{Definition, DefinitionKind, OptionsField};

/// The last option of this name, which is the one that counts.
pub fn find(bytes: &[u8], list: Span, name: &str) -> Option<Span> {
    let is_named = |option: &Span| bytes[option.clone()].split(|byte| *byte == b'=').next() == Some(name.as_bytes());
    scan::options(bytes, list).into_iter().rfind(is_named)
}

/// An open quote or a last backslash would swallow whatever is appended.
pub fn can_grow(list: &[u8]) -> bool {
    list.iter().filter(|byte| **byte == b'"').count() % 2 == 0 && !list.ends_with(b"\\")
}

/// The bytes to replace and their replacement, for options by name. `None` removes one.
pub fn rewrite(bytes: &[u8], definition: &Definition, options: &[(&str, Option<&[u8]>)]) -> (Span, Vec<u8>) {
    let OptionsField { span, lead, .. } = &definition.field;
    let mut list = bytes[span.clone()].to_vec();
    options.iter().for_each(|(name, option)| set(&mut list, name, *option));
    if span.is_empty() {
        return (span.clone(), [lead.as_bytes(), &list].concat());
    }
    if !list.is_empty() {
        return (span.clone(), list);
    }
    // In fstab, later fields would move up into the gap.
    let next = bytes[span.end..].iter().find(|byte| !matches!(byte, b' ' | b'\t' | b'\r' | b'\x0c'));
    let may_go = definition.kind != DefinitionKind::Fstab || matches!(next, None | Some(b'\n' | b'#'));
    if may_go && bytes[..span.start].ends_with(lead.as_bytes()) {
        return (span.start - lead.len()..span.end, list);
    }
    (span.clone(), b"defaults".to_vec())
}

fn set(list: &mut Vec<u8>, name: &str, option: Option<&[u8]>) {
    match (find(list, 0..list.len(), name), option) {
        (Some(old), Some(new)) => _ = list.splice(old, new.iter().copied()),
        (None, Some(new)) if list.is_empty() => list.extend(new),
        (None, Some(new)) => list.extend([b",", new].concat()),
        (Some(old), None) => match list[..old.start].iter().rposition(|byte| *byte == b',') {
            Some(comma) => _ = list.drain(comma..old.end),
            None => _ = list.drain(..list.len().min(old.end + 1)),
        },
        (None, None) => {}
    }
}
