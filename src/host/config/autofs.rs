//! The autofs master map, and those of its maps that are plain files.

use std::collections::HashSet;
use std::rc::Rc;

use super::definition::{self, Definition, DefinitionKind, OptionList, OptionsField};
use super::scan::{self, Joining, Line, Quoting, Span};
use super::tree::{File, Tree};

/// Maps can include each other and serve many folders, so the work needs a bound of its own.
const MAX_MAP_BYTES_PARSED: usize = 16 << 20;
const MAX_OPTION_LISTS: usize = 16;
const MAX_PATH_BYTES: usize = 4096;

pub fn definitions(tree: &Tree) -> Vec<Definition> {
    let mut reader = Reader { tree, seen: HashSet::new(), bytes_left: MAX_MAP_BYTES_PARSED, found: Vec::new() };
    let masters = ["/etc/auto.master", "/etc/autofs/auto.master"].into_iter().filter_map(|path| tree.open(path));
    let mut pending: Vec<_> = masters.chain(tree.folder("/etc/auto.master.d", ".autofs")).rev().collect();
    while let Some(master) = pending.pop() {
        for line in reader.lines_once(&master, "") {
            pending.extend(reader.master_entry(&master, &line));
        }
    }
    reader.found
}

struct Reader<'a> {
    tree: &'a Tree<'a>,
    seen: HashSet<(String, String)>,
    bytes_left: usize,
    found: Vec<Definition>,
}

impl Reader<'_> {
    fn lines_once(&mut self, file: &File, folder: &str) -> Vec<Line> {
        if file.bytes.len() > self.bytes_left || !self.seen.insert((file.path.clone(), folder.to_owned())) {
            return Vec::new();
        }
        self.bytes_left -= file.bytes.len();
        file.lines(Joining::Backslash)
    }

    /// A map that is neither a program nor held by a directory service.
    fn open_map(&self, name: &str) -> Option<Rc<File>> {
        let path = match name.split_once(':') {
            Some((kind, path)) => matches!(kind, "file" | "file,sun" | "files").then_some(path)?,
            None => name,
        };
        let in_etc = || ["/etc", "/etc/autofs"].iter().find_map(|folder| self.tree.open(&format!("{folder}/{path}")));
        let file = if path.starts_with('/') { self.tree.open(path) } else { in_etc() };
        file.filter(|file| !file.bytes.starts_with(b"#!") && !file.bytes.starts_with(b"\x7fELF"))
    }

    /// Reads one line of a master map, and returns the master maps that it includes.
    fn master_entry(&mut self, master: &File, line: &Line) -> Vec<Rc<File>> {
        let words = words(master, line);
        let text = |index: usize| words.get(index).map(|word| unquote(&master.bytes[word.clone()])).unwrap_or_default();
        let (folder, map) = (text(0), text(1));
        if let Some(include) = folder.strip_prefix('+') {
            master.keep(&words[0]);
            return match include.strip_prefix("dir:") {
                Some(folder) => self.tree.folder(folder.trim_end_matches('/'), ".autofs"),
                None => self.open_map(include).into_iter().collect(),
            };
        }
        let [first, map_word, rest @ ..] = words.as_slice() else { return Vec::new() };
        let options = Options::none_after(map_word).with(master, line, &mount_options_of_master(master, rest));
        let before = self.found.len();
        if map == "-hosts" {
            self.found.extend(options.define(master, line, &format!("{folder}/*"), String::new()));
        } else if folder.len() <= MAX_PATH_BYTES {
            self.map(&map, if folder == "/-" { "/" } else { &folder }, &options);
        }
        if self.found.len() > before {
            master.keep(&(first.start..rest.last().unwrap_or(map_word).end));
        }
        Vec::new()
    }

    fn map(&mut self, name: &str, folder: &str, inherited: &Options) {
        let mut pending: Vec<_> = self.open_map(name).into_iter().collect();
        while let Some(file) = pending.pop() {
            for line in self.lines_once(&file, folder) {
                let words = words(&file, &line);
                let (Some(key), Some(last)) = (words.first(), words.last()) else { continue };
                let included = file.text(key).strip_prefix('+').and_then(|name| self.open_map(name));
                let mounts = map_entry(&file, &line, &words, folder, inherited);
                if included.is_some() || !mounts.is_empty() {
                    file.keep(&(key.start..last.end));
                }
                pending.extend(included);
                self.found.extend(mounts);
            }
        }
    }
}

/// `key [-options] location`, or `key [-options]` and any number of `/offset [-options] location`.
fn map_entry(file: &File, line: &Line, words: &[Span], folder: &str, inherited: &Options) -> Vec<Definition> {
    let Some((key, rest)) = words.split_first().filter(|(key, _)| key.len() <= MAX_PATH_BYTES) else {
        return Vec::new();
    };
    let base = format!("{folder}/{}", unquote(&file.bytes[key.clone()]));
    let mut of_key = Options { lists: inherited.lists.clone(), ..Options::none_after(key) };
    let mut offset: Option<(String, Options)> = None;
    let (mut found, mut placed) = (Vec::new(), false);
    for word in rest {
        let text = unquote(&file.bytes[word.clone()]);
        if text.starts_with('/') {
            offset = Some((text, Options { lists: of_key.lists.clone(), ..Options::none_after(word) }));
            placed = false;
            continue;
        }
        let (path, options) = offset.as_mut().map_or(("", &mut of_key), |(path, options)| (path.as_str(), options));
        if text.starts_with('-') {
            *options = options.with(file, line, std::slice::from_ref(word));
        } else if !placed && !text.starts_with(':') {
            // Later locations are replicas of the first.
            found.extend(options.define(file, line, &format!("{base}{path}"), text));
            placed = true;
        }
    }
    found
}

/// The options in force at some word of an entry.
#[derive(Clone)]
struct Options {
    lists: Vec<OptionList>,
    last: Span,
}

impl Options {
    fn none_after(word: &Span) -> Self {
        Self { lists: Vec::new(), last: word.end..word.end }
    }

    fn with(&self, file: &File, line: &Line, words: &[Span]) -> Self {
        let mut options = self.clone();
        for word in words.iter().take(MAX_OPTION_LISTS.saturating_sub(self.lists.len())) {
            options.last = word.start + usize::from(file.bytes[word.start] == b'-')..word.end;
            options.lists.push(definition::option_list(file, line, options.last.clone(), unescape));
        }
        options
    }

    fn define(&self, file: &File, line: &Line, mount_point: &str, export: String) -> Option<Definition> {
        let mut definition = Definition {
            kind: DefinitionKind::Autofs,
            mount_point: scan::normal_path(mount_point),
            export,
            fs_type: String::new(),
            origin: file.origin(line),
            lists: self.lists.clone(),
            field: OptionsField { span: self.last.clone(), lead: " -".into(), line_start: line.start },
        };
        definition.fs_type = definition.option("fstype").map_or_else(|| "nfs".into(), |fs_type| fs_type.value);
        let names_a_server = definition.export.is_empty() || definition.export.contains(':');
        (names_a_server && definition::is_nfs(&definition.fs_type, &definition.export)).then_some(definition)
    }
}

/// The words of a master entry that go to mount, without automount's own, such as `--timeout 60`.
fn mount_options_of_master(file: &File, words: &[Span]) -> Vec<Span> {
    let is_for_mount = |word: &&Span| match &file.bytes[(*word).clone()] {
        [b'-', b'-' | b'D', ..] | [b'-', _] | [b'-'] | [b'0'..=b'9', ..] | [b'-', _, b'0'..=b'9' | b'=', ..] => false,
        [b'-', name @ ..] | name => !matches!(name, b"browse" | b"nobrowse" | b"nobind" | b"symlink" | b"strictexpire"),
    };
    words.iter().filter(is_for_mount).cloned().collect()
}

fn words(file: &File, line: &Line) -> Vec<Span> {
    let words = scan::words(&file.bytes, line.span.clone(), Quoting::Quotes);
    words.into_iter().take_while(|word| file.bytes[word.start] != b'#').collect()
}

fn unquote(bytes: &[u8]) -> String {
    unescape(bytes).replace('"', "")
}

fn unescape(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text.split("\\\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join("\\")
}
