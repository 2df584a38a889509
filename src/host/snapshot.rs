//! Looking things up in a snapshot.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::run::HostSnapshot;

/// A file's text, without the space around it. `None` if it is missing or blank.
pub fn text<'a>(snapshot: &'a HostSnapshot, path: &str) -> Option<&'a str> {
    snapshot.files.get(path).map(|text| text.trim()).filter(|text| !text.is_empty())
}

pub fn number<T: FromStr>(snapshot: &HostSnapshot, path: &str) -> Option<T> {
    text(snapshot, path)?.parse().ok()
}

/// The last part of what a link points to.
pub fn link_name<'a>(snapshot: &'a HostSnapshot, path: &str) -> Option<&'a str> {
    snapshot.links.get(path)?.rsplit('/').next()
}

/// The entries whose key starts with `prefix`, each by the rest of its key.
pub fn under<'a>(entries: &'a BTreeMap<String, String>, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    entries.range(prefix.to_owned()..).map_while(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
}
