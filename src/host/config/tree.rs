//! The files that configuration is read from, and a record of which of their bytes were used.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;

use super::scan::{self, Joining, Line, Span};
use super::{Configured, Origin};
use crate::host::escapes::escape_invalid;
use crate::run::HostSnapshot;

/// Where modprobe, sysctl, udev and systemd look. A file hides those of its name in later folders.
const LAYERS: [&str; 5] = ["/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"];

/// Files by absolute path.
pub trait Files {
    fn read(&self, path: &str) -> Option<Rc<[u8]>>;

    /// The names in a folder.
    fn list(&self, folder: &str) -> Vec<String>;

    /// The path with its symbolic links followed.
    fn real_path(&self, path: &str) -> String {
        path.to_owned()
    }
}

pub type MemoryFiles = BTreeMap<String, Vec<u8>>;

impl<T: AsRef<[u8]>> Files for BTreeMap<String, T> {
    fn read(&self, path: &str) -> Option<Rc<[u8]>> {
        self.get(path).map(|contents| contents.as_ref().into())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let prefix = format!("{folder}/");
        let after = self.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        let names = after.map_while(|(path, _)| path.strip_prefix(&prefix)?.split('/').next());
        let mut names: Vec<String> = names.map(str::to_owned).collect();
        names.dedup();
        names
    }
}

impl Files for HostSnapshot {
    fn read(&self, path: &str) -> Option<Rc<[u8]>> {
        self.files.read(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.files.list(folder)
    }
}

pub struct File {
    pub path: String,
    pub bytes: Rc<[u8]>,
    used: RefCell<Vec<Span>>,
}

impl File {
    pub fn lines(&self, joining: Joining) -> Vec<Line> {
        scan::lines(&self.bytes, joining)
    }

    pub fn text(&self, span: &Span) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes[span.clone()])
    }

    /// Marks these bytes as bearing on NFS, so that a capture keeps them.
    pub fn keep(&self, span: &Span) {
        self.used.borrow_mut().push(span.clone());
    }

    pub fn origin(&self, line: &Line) -> Origin {
        Origin { file: self.path.clone(), line: line.number }
    }

    pub fn configured(&self, line: &Line, value: Span) -> Configured {
        let text = self.text(&value).trim_matches(['"', '\'']).to_owned();
        Configured { value: text, origin: self.origin(line), span: value, line_start: line.start }
    }

    /// The bytes that were used, each on the line where it stood.
    fn excerpt(&self) -> String {
        let mut spans = self.used.take();
        spans.sort_by_key(|span| span.start);
        let (mut kept, mut end) = (Vec::new(), 0);
        for span in spans {
            if span.start > end {
                let newlines = self.bytes[end..span.start].iter().filter(|byte| **byte == b'\n').count();
                kept.extend(if newlines == 0 && end > 0 { vec![b' '] } else { vec![b'\n'; newlines] });
            }
            kept.extend(self.bytes.get(span.start.max(end)..span.end).unwrap_or_default());
            end = end.max(span.end);
        }
        escape_invalid(&kept) + "\n"
    }
}

pub struct Tree<'a> {
    files: &'a dyn Files,
    opened: RefCell<BTreeMap<String, Rc<File>>>,
}

impl<'a> Tree<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, opened: RefCell::default() }
    }

    pub fn open(&self, path: &str) -> Option<Rc<File>> {
        if let Some(file) = self.opened.borrow().get(path) {
            return Some(Rc::clone(file));
        }
        let file = Rc::new(File { path: path.to_owned(), bytes: self.files.read(path)?, used: RefCell::default() });
        self.opened.borrow_mut().insert(path.to_owned(), Rc::clone(&file));
        Some(file)
    }

    /// The files of one folder that end in `suffix`, by name.
    pub fn folder(&self, folder: &str, suffix: &str) -> Vec<Rc<File>> {
        self.first_of_each_name([folder.to_owned()], suffix)
    }

    /// A file such as /etc/nfs.conf, then those in its `.d` folder.
    pub fn with_drop_ins(&self, path: &str) -> Vec<Rc<File>> {
        self.open(path).into_iter().chain(self.folder(&format!("{path}.d"), ".conf")).collect()
    }

    /// The files in force of a folder such as `modprobe.d`, in the order in which they are read.
    pub fn layered(&self, folder: &str, suffix: &str) -> Vec<Rc<File>> {
        self.first_of_each_name(LAYERS.map(|layer| format!("{layer}/{folder}")), suffix)
    }

    /// The names that such a folder holds in any layer.
    pub fn layered_names(&self, folder: &str) -> impl Iterator<Item = String> {
        LAYERS.iter().flat_map(move |layer| self.files.list(&format!("{layer}/{folder}")))
    }

    fn first_of_each_name(&self, folders: impl IntoIterator<Item = String>, suffix: &str) -> Vec<Rc<File>> {
        let mut paths = BTreeMap::new();
        for folder in folders {
            for name in self.files.list(&folder) {
                if name.ends_with(suffix) && !name.starts_with('.') {
                    paths.entry(name).or_insert_with_key(|name| format!("{folder}/{name}"));
                }
            }
        }
        paths.values().filter_map(|path| self.open(path)).collect()
    }

    pub fn excerpts(self) -> Vec<(String, String)> {
        let used = self.opened.into_inner().into_iter().filter(|(_, file)| !file.used.borrow().is_empty());
        used.map(|(path, file)| (path, file.excerpt())).collect()
    }
}
