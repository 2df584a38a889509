//! The mounts and their options, from `mount`, `findmnt`, `nfsstat -m`, /proc/mounts or mountinfo.

use serde::Deserialize;

use crate::host::escapes::unescape;
use crate::host::mountinfo::MountLine;
use crate::host::mountstats::MOST_MOUNTS;
use crate::host::{MountOptions, MountStats};

/// Far more than the kernel's longest list of options.
const LONGEST_OPTIONS_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub struct MountTable {
    /// The NFS mounts, with no counters.
    pub mounts: Vec<MountStats>,
    /// The NFS lines of mountinfo, which also give each mount's device.
    pub mountinfo: String,
    /// Whether it lists other file systems, and no NFS mount that could not be read.
    pub is_without_nfs: bool,
}

/// `findmnt --json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tree {
    target: Option<String>,
    source: Option<String>,
    fstype: Option<String>,
    options: Option<String>,
    #[serde(alias = "filesystems")]
    children: Vec<Self>,
}

pub fn parse(text: &str) -> MountTable {
    let mut table = MountTable::default();
    let is_json = text.trim_start().starts_with('{');
    let tree = is_json.then(|| serde_json::Deserializer::from_str(text).into_iter::<Tree>().next()?.ok()).flatten();
    let lines = tree.map_or_else(|| unwrapped(text), Tree::lines);
    let (mut has_others, mut has_nfs) = (false, false);
    let mut title: Option<(&str, &str)> = None;
    for line in &lines {
        let words: Vec<&str> = line.split(' ').collect();
        let found = if let Some(info) = MountLine::parse(line).filter(MountLine::is_nfs) {
            table.mountinfo.extend([line.as_str(), "\n"]);
            mount(&info.source(), &info.mount_point(), info.super_options)
        } else if let ["Flags:", options] = words[..] {
            title.take().and_then(|(place, export)| mount(&unescape(export), &unescape(place), options))
        } else {
            title = line.rsplit_once(" from ").filter(|(place, _)| place.starts_with('/'));
            of_one_line(line, &words)
        };
        has_nfs |= words.iter().any(|word| is_nfs(word));
        has_others |= words.iter().any(|word| options_in(word).is_some()) && line.contains('/');
        table.mounts.extend(found.filter(|_| table.mounts.len() < MOST_MOUNTS));
    }
    MountTable { is_without_nfs: has_others && !has_nfs, ..table }
}

impl Tree {
    fn lines(self) -> Vec<String> {
        let own = [self.target, self.source, self.fstype, self.options].map(Option::unwrap_or_default).join(" ");
        std::iter::once(own).chain(self.children.into_iter().flat_map(Self::lines)).collect()
    }
}

/// `grep` names the file before each line, where it searches several.
fn without_file_name(line: &str) -> &str {
    let is_a_table = |file: &str| ["/mounts", "/mountinfo", "/mtab"].iter().any(|name| file.ends_with(name));
    line.split_once(':').filter(|(file, _)| is_a_table(file) && !file.contains(' ')).map_or(line, |(_, rest)| rest)
}

/// The lines that may matter, with single spaces, and with a list of options that was wrapped put together again.
fn unwrapped(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in text.lines().map(str::trim).map(without_file_name).filter(|line| !line.is_empty()) {
        let first = line.split_whitespace().next().unwrap_or_default();
        let goes_on = !line.contains('/') && !first.ends_with(':') && (first == line || first.contains([',', '=']));
        let respaced = || line.split_whitespace().collect::<Vec<_>>().join(" ");
        match lines.last_mut().filter(|last| is_open && goes_on && last.len() < LONGEST_OPTIONS_BYTES) {
            Some(last) if options_in(first).is_some() => last.extend([" ", &respaced()]),
            Some(last) if last.rsplit(' ').next().and_then(options_in).is_some() => last.push_str(&respaced()),
            _ if line.contains('/') || first == "Flags:" => lines.push(respaced()),
            _ => is_open = false,
        }
        is_open = (is_open && goes_on || line.contains('/') || first == "Flags:")
            && lines.last().is_some_and(|last| !last.ends_with(')') && !last.contains(",addr="));
    }
    lines
}

/// The columns may come in any order, since `findmnt` lets its user choose.
fn of_one_line(line: &str, words: &[&str]) -> Option<MountStats> {
    let options = words.iter().find_map(|word| options_in(word))?;
    // A line of fstab looks like one of /proc/mounts, but is not what is in force.
    let is_fstab = words.last().is_some_and(|last| last.len() == 1) && !options.contains(",addr=");
    words.iter().find(|word| is_nfs(word) && !is_fstab)?;
    if let Some((source, rest)) = line.split_once(" on /") {
        // A remark may stand before it.
        let export = &source[source[..source.find(":/")?].rfind(' ').map_or(0, |at| at + 1)..];
        return mount(export, &format!("/{}", rest.rsplit_once(" type ")?.0), options);
    }
    let source = words.iter().position(|word| word.contains(":/"))?;
    let in_tree = |word: &str| value(word).trim_start_matches(['│', '├', '└', '─', '|', '`', '-']).to_owned();
    let target = words.iter().position(|word| in_tree(word).starts_with('/'))?;
    let end = if source > target { source } else { target + 1 };
    let name = words[target..end].iter().take_while(|word| !is_nfs(word) && options_in(word).is_none());
    let place = in_tree(&name.copied().collect::<Vec<_>>().join(" ")).replace("\\x20", " ");
    // findmnt puts the folder of a bind mount in brackets.
    let export = value(words[source]).trim_end_matches(']').replace("[/", "/");
    mount(&unescape(&export), &unescape(&place), options)
}

/// Without the `NAME="` and `"` of `findmnt --pairs`.
fn value(word: &str) -> &str {
    word.split_once("=\"").map_or(word, |(_, quoted)| quoted).trim_end_matches('"')
}

fn is_nfs(word: &str) -> bool {
    matches!(value(word), "nfs" | "nfs4")
}

fn options_in(word: &str) -> Option<&str> {
    Some(value(word).trim_matches(['(', ')'])).filter(|list| list.starts_with("rw,") || list.starts_with("ro,"))
}

fn mount(export: &str, mount_point: &str, options: &str) -> Option<MountStats> {
    let options = MountOptions::parse(options.get(..LONGEST_OPTIONS_BYTES).unwrap_or(options));
    export.contains(':').then(|| MountStats::of_options(export, mount_point, options))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPTIONS: &str = "rw,relatime,vers=4.1,rsize=1048576,hard,proto=tcp,nconnect=4,local_lock=none,addr=10.0.0.1";

    #[test]
    fn every_tool_gives_the_same_mount() {
        let forms = [
            "proc on /proc type proc (rw,nosuid)\nnas:/a on /my data type nfs4 (OPTIONS)",
            "We have this: nas:/a on /my data type nfs4 (OPTIONS)",
            "/proc/self/mountinfo:40 1 0:50 / /my\\040data rw,relatime shared:1 - nfs4 nas:/a OPTIONS\n",
            "/proc/mounts:nas:/a /my\\040data nfs4 OPTIONS 0 0\n",
            "nas:/a on /my data type nfs4\n(OPTIONS)\n",
            "nas:/a /my\\040data nfs4 OPTIONS 0 0\nnas:/b /b nfs rw,vers=3 0 0\n",
            "40 1 0:50 / /my\\040data rw,relatime shared:1 - nfs4 nas:/a OPTIONS\n",
            "TARGET SOURCE FSTYPE OPTIONS\n/    /dev/vda ext4 rw,relatime\n│ └─/my data  nas:/a   nfs4 OPTIONS\n",
            "`-/my\\x20data nas:/a nfs4 OPTIONS\n",
            "nfs4 OPTIONS nas:/a /my\\x20data\n",
            "TARGET=\"/my data\" SOURCE=\"nas:/a\" FSTYPE=\"nfs4\" OPTIONS=\"OPTIONS\"\n",
            r#"{"filesystems": [{"target": "/my data", "source": "nas:/a", "fstype": "nfs4", "options": "OPTIONS"}]}"#,
            "/my data from nas:/a\n Flags:\tOPTIONS\n\nThanks\n",
        ];
        let expected = [MountStats::of_options("nas:/a", "/my data", MountOptions::parse(OPTIONS))];
        for form in forms {
            let whole = form.replace("OPTIONS=\"OPTIONS", "O=\"OPTIONS").replace("OPTIONS", OPTIONS);
            assert_eq!(parse(&whole).mounts, expected, "{form}");
            if !form.contains('"') && !form.starts_with("nfs4") {
                assert_eq!(parse(&whole.replace("rsize=104", "rsize=104\n")).mounts, expected, "{form}");
            }
        }
    }

    #[test]
    fn a_list_that_findmnt_cut_short_gives_no_wrong_figure() {
        let stats = parse("/data nas:/a nfs4 rw,relatime,vers=4.1,rsize=104\n").mounts.remove(0);
        assert_eq!((stats.version.as_deref(), stats.rsize(), stats.data_connections()), (Some("4.1"), None, None));
    }
}
