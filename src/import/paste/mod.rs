//! What a terminal, a mail or a parallel shell put around a tool's output, taken off again.

mod margins;

use std::collections::{BTreeMap, BTreeSet};

pub use margins::plain;

/// dshbak draws 16, and clubak 15.
const SHORTEST_RULE: usize = 10;
/// A line that stands for a set of nodes is copied to each, for as long as the copies stay within this.
const MOST_COPIED_BYTES: usize = 1 << 27;
const LARGEST_SET: usize = 4096;

/// The output that one node gave.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// `None` for the text that no node's name stands before.
    pub name: Option<String>,
    pub text: String,
}

/// Each node's own text, by name: without prompts, code fences, quoting, colours or a common indentation.
///
/// A remark between the outputs stays, so a node's text may hold nothing that a reader knows.
pub fn clean(text: &str) -> Vec<Node> {
    let plain = plain(text);
    let lines: Vec<&str> = plain.split_inclusive('\n').collect();
    let mut prefixes = Prefixes::of(&lines);
    // One host in the prompts may be a laptop, or a login node.
    let by_prompt = lines.iter().filter_map(|line| prompt(line)?).collect::<BTreeSet<_>>().len() > 1;
    let mut texts: BTreeMap<Option<String>, String> = BTreeMap::new();
    let (mut current, mut rest) = (None, lines.as_slice());
    while let [line, after @ ..] = rest {
        if let Some((name, length)) = heading(rest) {
            (current, rest) = (Some(name.to_owned()), &rest[length..]);
            continue;
        }
        if let Some((names, own)) = prefixes.split(line) {
            names.into_iter().for_each(|name| texts.entry(Some(name)).or_default().push_str(own));
        } else if let Some(host) = prompt(line) {
            current = host.filter(|_| by_prompt).map(str::to_owned).or(current);
        } else if !line.trim_start().starts_with("```") {
            texts.entry(current.clone()).or_default().push_str(line);
        }
        rest = after;
    }
    let node = |(name, text): (Option<String>, String)| Node {
        name,
        text: if text.trim_start_matches('\n').starts_with([' ', '\t']) { textwrap::dedent(&text) } else { text },
    };
    texts.into_iter().filter(|(_, text)| !text.trim().is_empty()).map(node).collect()
}

/// The nodes whose names stand before their lines.
struct Prefixes {
    known: BTreeSet<String>,
    copied_bytes: usize,
}

impl Prefixes {
    fn of(lines: &[&str]) -> Self {
        // The source of a mount has bare colons too, as in `10.0.0.1@tcp:10.0.0.2@tcp:/fs`.
        let is_apart =
            |line: &str, own: &str| own.starts_with("device ") || !line[..line.len() - own.len()].ends_with(':');
        let opening =
            lines.iter().filter_map(|line| prefixed(line).filter(|(_, own)| names_a_mount(own) && is_apart(line, own)));
        let mut prefixes = Self { known: BTreeSet::new(), copied_bytes: 0 };
        for (set, own) in opening {
            let members = prefixes.members(set, own);
            prefixes.known.extend(members);
        }
        Self { copied_bytes: 0, ..prefixes }
    }

    /// The nodes that a line is from, and its own text. `clush -bL` gives one line for all that agree on it.
    fn split<'a>(&mut self, line: &'a str) -> Option<(Vec<String>, &'a str)> {
        let (set, own) = prefixed(line).filter(|_| !self.known.is_empty())?;
        Some((self.members(set, own), own)).filter(|(names, _)| names.iter().any(|name| self.known.contains(name)))
    }

    fn members(&mut self, set: &str, own: &str) -> Vec<String> {
        let is_set = set.contains(['[', ',']) && set.len() <= LARGEST_SET && self.copied_bytes < MOST_COPIED_BYTES;
        if !is_set {
            return vec![set.into()];
        }
        let names = expanded(set);
        self.copied_bytes += names.as_ref().map_or(LARGEST_SET, Vec::len) * (own.len() + set.len());
        names.unwrap_or_else(|| vec![set.into()])
    }
}

/// Each host of `gpu[01-04,07],login`. `None` where it is no such set, or too large.
fn expanded(set: &str) -> Option<Vec<String>> {
    let (mut all, mut heads, mut rest) = (Vec::new(), vec![String::new()], set);
    while let Some(at) = rest.find(['[', ',']) {
        heads.iter_mut().for_each(|head| head.push_str(&rest[..at]));
        if rest[at..].starts_with(',') {
            all.append(&mut std::mem::replace(&mut heads, vec![String::new()]));
            rest = &rest[at + 1..];
            continue;
        }
        let (ranges, after) = rest[at + 1..].split_once(']')?;
        let mut longer = Vec::new();
        for (first, last) in ranges.split(',').map(|range| range.split_once('-').unwrap_or((range, range))) {
            let numbers = first.parse::<u32>().ok()?..=last.parse().ok()?;
            let named = |number| heads.iter().map(move |head| format!("{head}{number:0width$}", width = first.len()));
            longer.extend(numbers.take(LARGEST_SET + 1).flat_map(named).take(LARGEST_SET + 1));
            (all.len() + longer.len() <= LARGEST_SET).then_some(())?;
        }
        (heads, rest) = (longer, after);
    }
    all.extend(heads.into_iter().map(|head| head + rest));
    Some(all)
}

/// A host, a rank, or a set of hosts such as `gpu[01-04,07]`.
fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-@[],".contains(c))
}

/// `gpu01: LINE` of pdsh, clush and `srun --label`, the tab of `parallel --tag`, or the bare colon of `grep` over a file for
/// each node. Many of the tools' own lines look the same.
pub(super) fn prefixed(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start();
    let (name, rest) = line.split_at(line.find([':', '\t'])?);
    let own = match rest.strip_prefix(':') {
        Some(export) if export.starts_with('/') => return None,
        Some(rest) => rest.strip_prefix([' ', '\u{a0}']).unwrap_or(rest),
        None => &rest[1..],
    };
    (!name.is_empty() && name.split('/').all(is_name)).then_some((name, own))
}

/// Every tool starts a line with a mount, and never with a label before it.
fn names_a_mount(line: &str) -> bool {
    let has_word = |test: fn(&str) -> bool| line.split_whitespace().any(test);
    line.contains('/')
        && (has_word(|word| word == "mounted") && has_word(|word| word == "on")
            || has_word(|word| word == "from") && has_word(|word| word.contains(":/"))
            || has_word(|word| ["rw,", "ro,"].iter().any(|flag| word.trim_start_matches('(').starts_with(flag)))
                && has_word(|word| word.starts_with('/')))
}

/// The node that the next lines come from, and the length of its heading: that of dshbak, clubak, Ansible or pssh.
fn heading<'a>(lines: &[&'a str]) -> Option<(&'a str, usize)> {
    let is_rule = |line: &str| line.trim().len() >= SHORTEST_RULE && line.trim().bytes().all(|byte| byte == b'-');
    let (title, length) = match lines {
        [above, title, below, ..] if is_rule(above) && is_rule(below) => (title.split(" (").next()?, 3),
        [line, ..] if line.trim_end().ends_with(">>") && line.contains("| rc=") => (line.split('|').next()?, 1),
        [line, ..] if line.starts_with('[') => (line.split_once(" [SUCCESS] ")?.1, 1),
        _ => return None,
    };
    Some((title.trim(), length)).filter(|(name, _)| is_name(name))
}

/// `Some` for a prompt and its command, with the host that it shows: `[root@gpu01 ~]#`, `me@gpu01:~$` or `$`.
fn prompt(line: &str) -> Option<Option<&str>> {
    let line = line.trim_start();
    if line.starts_with(['$', '#', '%']) {
        return line[1..].chars().next().is_none_or(char::is_whitespace).then_some(None);
    }
    // A Python environment puts its name in front.
    let line = line.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(line, |(_, rest)| rest);
    let (user, place) = line.trim_start_matches('[').split_once('@')?;
    let (place, command) = place.split_once(['$', '#', '%'])?;
    let host = place.split([':', ' ', ']']).next()?;
    let is_prompt = is_name(user) && is_name(host) && place.split_whitespace().count() <= 2;
    (is_prompt && command.chars().next().is_none_or(char::is_whitespace)).then_some(Some(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = "device nas:/a mounted on /a with fstype nfs\n\tage:\t5\n\n\tREAD: 1 1\n";
    const TWO: &str = "/a from nas:/a\n Flags:\trw,vers=3\n";

    fn led_by(lead: &str, text: &str) -> String {
        text.lines().map(|line| format!("{lead}{line}\n")).collect()
    }

    fn nodes(text: &str) -> Vec<(String, String)> {
        clean(text).into_iter().map(|node| (node.name.unwrap_or_default(), node.text)).collect()
    }

    #[test]
    fn what_surrounds_one_output_goes() {
        let forms = [
            led_by("    ", ONE),
            led_by("> > ", ONE),
            format!("```console\n[root@gpu01 ~]# cat /proc/self/mountstats\n{ONE}[root@gpu01 ~]# \n```\n"),
            format!("(ml) me@gpu01:~/a$ date; cat x\n{ONE}$"),
        ];
        for form in forms {
            assert_eq!(nodes(&form), [(String::new(), ONE.into())], "{form}");
        }
    }

    #[test]
    fn a_date_a_source_with_colons_and_a_cut_stay() {
        let text =
            "1767225600\nThu Jan  1 00:00:00 UTC 2026\nm1@tcp:m2@tcp:/fs on /fs type lustre (rw,flock)\nREAD: 12";
        assert_eq!(nodes(text), [(String::new(), text.into())]);
    }

    #[test]
    fn a_line_of_several_nodes_goes_to_each() {
        let text = "n[08-09],x: /a from nas:/a\nn08:  Flags: rw\nn09,x:  Flags: ro\n";
        let own = |name: &str, flag| (name.to_owned(), format!("/a from nas:/a\n Flags: {flag}\n"));
        assert_eq!(nodes(text), [own("n08", "rw"), own("n09", "ro"), own("x", "ro")]);
        assert_eq!(expanded("r[1-2]n[1,3]").unwrap(), ["r1n1", "r2n1", "r1n3", "r2n3"]);
        assert_eq!(expanded("n[1-4000000000]"), None);
    }

    #[test]
    fn each_node_gets_its_own_lines() {
        let (one, two) = (led_by("gpu01: ", ONE), led_by("GPU2: ", TWO));
        let (first, rest) = one.split_once('\n').unwrap();
        let forms = [
            format!("$ pdsh -a cat\n{first}\n{two}{rest}"),
            led_by("\x1b[94mgpu01: \x1b[0m", ONE) + &two,
            format!(
                "---------------\ngpu01 (1)\n---------------\n{ONE}----------------\nGPU2\n----------------\n{TWO}"
            ),
            led_by("gpu01\t", ONE) + &led_by("GPU2\t", TWO),
            led_by("gpu01:", ONE) + &two,
            format!("[1] 10:00:00 [SUCCESS] gpu01\n{ONE}[2] 10:00:00 [SUCCESS] GPU2\n{TWO}"),
            format!("gpu01 | CHANGED | rc=0 >>\n{ONE}GPU2 | CHANGED | rc=0 >>\n{TWO}"),
            format!("root@gpu01:~# cat x\n{ONE}[root@GPU2 ~]# nfsstat -m\n{TWO}"),
        ];
        for form in forms {
            assert_eq!(nodes(&form), [("GPU2".into(), TWO.into()), ("gpu01".into(), ONE.into())], "{form}");
        }
    }
}
