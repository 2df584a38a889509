//! The edits that make a node's own files hold the advice, and those that undo them.

mod option_list;
mod record;
mod sites;

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;

use super::Direction;
use super::mounts::{self, Mounts};
use super::request::Request;
use crate::host::config::scan::Span;
use crate::host::config::{Config, Definition, Files};
use record::Record;
use sites::{Place, Site};

/// What a site or a file holds; `None` where it is absent.
type Content = Option<Vec<u8>>;

#[derive(Clone, Debug, PartialEq)]
pub struct FileEdit {
    /// Absolute, with symbolic links followed.
    pub path: String,
    pub before: Content,
    pub after: Content,
}

/// The edits, and notes on them.
pub fn edits(
    request: &Request,
    files: &dyn Files,
    config: &Config,
    direction: Direction,
) -> Result<(Vec<FileEdit>, Vec<String>)> {
    let mounts = Mounts::find(request, config);
    let sites = sites::find(request, files, config, &mounts);
    let mut record = Record::open(request, files)?;
    let (settings, notes) = match direction {
        Direction::Apply => {
            let settings = apply(&sites, &mut record);
            let in_place = settings.iter().filter_map(|(site, _)| site.note());
            let notes = mounts::notes(request, config, &mounts).into_iter().chain(in_place).collect();
            (settings, notes)
        }
        Direction::Revert => (revert(&sites, &mut record), record.leftover().into_iter().collect()),
    };
    let mut edits = by_file(files, &settings);
    edits.extend(record.edit()?);
    Ok((edits, notes))
}

type Setting<'a> = (&'a Site<'a>, Content);

/// Also records whatever a revert could not work out from the run.
fn apply<'a>(sites: &'a [Site], record: &mut Record) -> Vec<Setting<'a>> {
    let settings: Vec<_> = sites.iter().filter(|site| site.needed && !site.holds_advice()).collect();
    if !settings.is_empty() {
        let ends_with_advice = sites.iter().filter(|site| site.needed || site.holds_advice());
        ends_with_advice.filter(|site| site.now != site.assumed).for_each(|site| record.add(&site.key, &site.now));
    }
    settings.into_iter().map(|site| (site, Some(site.wanted.clone()))).collect()
}

fn revert<'a>(sites: &'a [Site], record: &mut Record) -> Vec<Setting<'a>> {
    let patched = sites.iter().filter(|site| site.holds_advice());
    let earlier = patched.map(|site| (site, record.take(&site.key).unwrap_or_else(|| site.assumed.clone())));
    earlier.filter(|(site, earlier)| site.now != *earlier).collect()
}

fn by_file(files: &dyn Files, settings: &[Setting]) -> Vec<FileEdit> {
    let mut grouped: BTreeMap<&str, Vec<&Setting>> = BTreeMap::new();
    settings.iter().for_each(|setting| grouped.entry(&setting.0.key.file).or_default().push(setting));
    let edit = |(path, settings): (&str, Vec<&Setting>)| {
        let before = files.read(path).map(|bytes| bytes.to_vec());
        let after = match settings.as_slice() {
            [(Site { place: Place::WholeFile, .. }, content)] => content.clone(),
            _ => before.as_ref().map(|bytes| spliced(bytes, &settings)),
        };
        FileEdit { path: path.to_owned(), before, after }
    };
    grouped.into_iter().map(edit).filter(|edit| edit.before != edit.after).collect()
}

fn spliced(bytes: &[u8], settings: &[&Setting]) -> Vec<u8> {
    let mut splices: Vec<(Span, Vec<u8>)> = Vec::new();
    let mut lists: BTreeMap<usize, (&Definition, Vec<_>)> = BTreeMap::new();
    for (site, content) in settings {
        match &site.place {
            Place::Option(definition, name) => {
                let (_, options) = lists.entry(definition.field.span.start).or_insert((definition, Vec::new()));
                options.push((*name, content.as_deref()));
            }
            Place::Value(set) => splices.extend(content.clone().map(|value| (set.span.clone(), value))),
            Place::WholeFile => {}
        }
    }
    splices.extend(lists.values().map(|(definition, options)| option_list::rewrite(bytes, definition, options)));
    splices.sort_by_key(|(span, _)| span.start);
    let (mut edited, mut end) = (Vec::with_capacity(bytes.len()), 0);
    for (span, replacement) in splices {
        // One file can be reached under two names, which gives the same splice twice.
        if let Some(untouched) = bytes.get(end..span.start) {
            edited.extend(untouched);
            edited.extend(replacement);
            end = span.end;
        }
    }
    edited.extend(&bytes[end..]);
    edited
}

/// Files as they would be after some edits.
pub struct Overlay<'a> {
    base: &'a dyn Files,
    edited: BTreeMap<&'a str, &'a Content>,
}

impl<'a> Overlay<'a> {
    pub fn new(base: &'a dyn Files, edits: &'a [FileEdit]) -> Self {
        Self { base, edited: edits.iter().map(|edit| (edit.path.as_str(), &edit.after)).collect() }
    }
}

impl Files for Overlay<'_> {
    fn read(&self, path: &str) -> Option<Rc<[u8]>> {
        match self.edited.get(self.base.real_path(path).as_str()) {
            Some(content) => content.as_deref().map(Rc::from),
            None => self.base.read(path),
        }
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let prefix = format!("{}/", self.base.real_path(folder));
        let added =
            self.edited.keys().filter_map(|path| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned()));
        self.base.list(folder).into_iter().chain(added).collect()
    }

    fn real_path(&self, path: &str) -> String {
        self.base.real_path(path)
    }
}
