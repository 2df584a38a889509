//! Which line is the header, and which columns hold concurrency and throughput.

use anyhow::{Context, Result, bail, ensure};

use super::grid::Line;
use super::heading::{self, Role};
use super::model::{Hints, MOST_LISTED, some_of};
use crate::text::shell_word;

const DEPTH_FLAG: &str = "--depth-column";
const THROUGHPUT_FLAG: &str = "--throughput-column";
/// A column that starts higher holds sizes or years.
const LARGEST_FIRST_DEPTH: f64 = 1024.0;
/// A throughput seldom falls below this share in its first step. The time of a run nearly always does.
const FALLS_LIKE_A_TIME: f64 = 0.85;

/// A table's lines below its header.
pub struct Body<'a> {
    /// Empty where there is no header.
    pub headings: Vec<String>,
    pub lines: &'a [Line],
}

pub struct Columns {
    /// Multiplied together: a queue depth and a count of jobs.
    pub depth: Vec<usize>,
    pub throughput: usize,
    /// Whether a column was taken by its position alone.
    pub assumed: bool,
    /// Whether `throughput` holds the time of a run, so that less is faster.
    pub is_time: bool,
}

impl<'a> Body<'a> {
    /// Passes over titles and remarks. `None` where no line has two numbers.
    pub fn find(lines: &'a [Line]) -> Option<Self> {
        let last_data = lines.iter().rposition(Line::is_data)?;
        let named = lines[..last_data].iter().position(|line| roles_named(line) == 2);
        // One line of numbers above the header is a remark; more are rows of their own.
        let named = named.filter(|at| lines[..*at].iter().filter(|line| line.is_data()).count() < 2).unwrap_or(0);
        let first_data = named + lines[named..].iter().position(Line::is_data)?;
        let width = lines[first_data].width();
        let is_header = |line: &Line| {
            let filled = line.cells.iter().filter(|cell| !cell.is_empty()).count();
            filled >= 2 && line.numbers.iter().all(Option::is_none) && (line.width() == width || roles_named(line) > 0)
                || roles_named(line) == 2
        };
        let rank = |at: &usize| (roles_named(&lines[*at]), lines[*at].width() == width, !lines[*at].is_comment);
        let Some(header) = (named..first_data).filter(|at| is_header(&lines[*at])).max_by_key(rank) else {
            return Some(Self { headings: Vec::new(), lines });
        };
        let mut body = Self { headings: lines[header].cells.clone(), lines: &lines[header + 1..] };
        // pandas gives its row numbers no heading.
        let is_numbered = |(index, line): (usize, &Line)| line.cell(0) == index.to_string();
        if body.headings.len() + 1 == width && body.data().enumerate().all(is_numbered) {
            body.headings.insert(0, "#".into());
        }
        if let [units, rest @ ..] = body.lines
            && units.numbers.iter().all(Option::is_none)
            && units.cells.iter().skip(1).any(|cell| heading::is_unit(cell.trim_matches(['(', ')', '[', ']'])))
        {
            body.headings.iter_mut().zip(&units.cells).for_each(|(name, unit)| *name = format!("{name} {unit}"));
            body.lines = rest;
        }
        Some(body)
    }

    pub fn name(&self, column: usize) -> String {
        let heading = self.headings.get(column).map(|heading| heading.trim()).filter(|heading| !heading.is_empty());
        heading.map_or_else(|| format!("column {}", column + 1), str::to_owned)
    }

    /// The role that a column's heading gives it, unless the unit in its cells says otherwise.
    pub fn role(&self, column: usize) -> Role {
        let named = self.headings.get(column).map_or(Role::Unknown, |heading| heading::role(heading));
        match (self.cell_unit(column), named) {
            ("", named) => named,
            (unit, _) if heading::seconds_in(unit).is_some() => Role::Measure,
            (unit, Role::Throughput) if heading::role(unit) != Role::Measure => Role::Throughput,
            (unit, Role::Unknown | Role::Throughput) => heading::role(unit),
            (unit, named) if named.is_depth() && !heading::role(unit).is_depth() => heading::role(unit),
            (_, named) => named,
        }
    }

    fn cell_unit(&self, column: usize) -> &str {
        self.data().find_map(|line| line.written(column)).map_or("", |number| &number.unit)
    }

    /// The heading, with the unit that its cells carry.
    fn described(&self, column: usize) -> String {
        match self.cell_unit(column) {
            "" => self.name(column),
            unit => format!("{} ({unit})", self.name(column)),
        }
    }

    fn is_run_time(&self, column: usize) -> bool {
        let described = self.described(column);
        heading::is_duration(&described) && !heading::is_latency(&described)
    }

    pub fn width(&self) -> usize {
        self.data().map(Line::width).max().unwrap_or(0)
    }

    fn data(&self) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().filter(|line| line.is_data())
    }

    pub fn choose(&self, hints: &Hints) -> Result<Columns> {
        let depth = hints.depth_column.as_ref().map(|typed| self.given_depth(typed)).transpose()?;
        let throughput = hints.throughput_column.as_ref().map(|typed| self.given_throughput(typed)).transpose()?;
        let is_depth = |column: &usize| depth.as_ref().is_some_and(|given| given.contains(column));
        ensure!(!throughput.as_ref().is_some_and(is_depth), "both flags name one column; name two");
        let rows = self.data().count();
        let mostly_numbers = |column: &usize| 2 * self.data().filter_map(|line| line.written(*column)).count() >= rows;
        let taken = |column: &usize| is_depth(column) || throughput == Some(*column);
        let free: Vec<usize> = (0..self.width()).filter(mostly_numbers).filter(|column| !taken(column)).collect();
        let given = (0..self.width()).filter(taken).count();
        let mut depth = depth.map_or_else(|| self.depth_by_name(&free, hints), Ok)?;
        let throughput = throughput.map_or_else(|| self.throughput_by_name(&free), |column| Ok(Some(column)))?;
        let mut unknown = self.unnamed(&free, given, depth.is_empty());
        let missing = usize::from(depth.is_empty()) + usize::from(throughput.is_none());
        if missing > 0 && unknown.len() != missing {
            let (what, flags) = match (depth.is_empty(), throughput) {
                (true, None) => ("concurrency and throughput", format!("{DEPTH_FLAG} and {THROUGHPUT_FLAG}")),
                (true, Some(_)) => ("concurrency", DEPTH_FLAG.into()),
                (false, _) => ("throughput", THROUGHPUT_FLAG.into()),
            };
            if let Some(time) = free.iter().find(|column| self.is_run_time(**column)).map(|column| self.name(*column))
                && unknown.is_empty()
                && !depth.is_empty()
            {
                let typed = shell_word(&time);
                bail!("{time} is a time, not a throughput; if every row did the same work, give {flags} {typed}");
            }
            bail!("cannot tell where the {what} is among {}; give {flags} a heading or a position", self.list_all());
        }
        let is_by_position = [depth.is_empty(), throughput.is_none()];
        if depth.is_empty() {
            depth.push(unknown.remove(0));
        }
        let throughput = throughput.or(unknown.pop()).context("no column is left for throughput")?;
        self.check_guesses(depth[0], throughput, is_by_position)?;
        Ok(Columns { depth, throughput, assumed: missing > 0, is_time: self.is_run_time(throughput) })
    }

    /// A column that was taken by its position must behave like what it was taken for.
    fn check_guesses(&self, depth: usize, throughput: usize, is_by_position: [bool; 2]) -> Result<()> {
        let pair = |line: &Line| Some((line.written(depth)?.value('.'), line.written(throughput)?.value('.')));
        let mut rows: Vec<(f64, f64)> = self.data().filter_map(pair).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let doubles = |value: f64| value.log2().fract() == 0.0;
        let are_swapped =
            rows.len() >= 3 && rows.iter().all(|row| doubles(row.1)) && !rows.iter().all(|row| doubles(row.0));
        ensure!(
            !(is_by_position == [true; 2] && are_swapped),
            "the second column looks like the concurrency; if so, give {DEPTH_FLAG} {} {THROUGHPUT_FLAG} {}",
            throughput + 1,
            depth + 1
        );
        let falls_at_once =
            matches!(rows[..], [first, second, ..] if second.0 > first.0 && second.1 < FALLS_LIKE_A_TIME * first.1);
        let name = self.name(throughput);
        ensure!(
            !(is_by_position[1] && falls_at_once),
            "{name} falls as a time would. If it is one, give it a heading with its unit, such as `time (s)`; \
             if it is a throughput, give {THROUGHPUT_FLAG} {}",
            throughput + 1
        );
        Ok(())
    }

    /// The columns for which only their position could speak, so that their figures must look the part.
    fn unnamed(&self, free: &[usize], given: usize, starts_with_depth: bool) -> Vec<usize> {
        let mut unknown = self.with_role(free, |role| role == Role::Unknown);
        unknown.retain(|column| !heading::is_no_axis(&self.described(*column)));
        // Without a header, numbers among words are a log's, and one that never changes is a year or a setting.
        let is_log = self.width() > free.len() + given + 1
            || self.data().count() > 1 && unknown.last().is_some_and(|column| !self.varies(*column));
        let starts_high = |column: &usize| {
            self.data().filter_map(|line| line.written(*column)).all(|number| number.value('.') > LARGEST_FIRST_DEPTH)
        };
        let is_unfit =
            self.headings.is_empty() && is_log || starts_with_depth && unknown.first().is_some_and(starts_high);
        if is_unfit { Vec::new() } else { unknown }
    }

    fn given_depth(&self, typed: &str) -> Result<Vec<usize>> {
        let factor = |typed: &str| {
            let column = self.named(typed, DEPTH_FLAG)?;
            let described = self.described(column);
            let is_count = self.role(column) != Role::Throughput && !heading::is_no_axis(&described);
            let is_suited = self.role(column).is_depth() || is_count;
            ensure!(is_suited, "{DEPTH_FLAG}: {described} is no count of threads or requests; name a column that is");
            Ok(column)
        };
        if self.named(typed, DEPTH_FLAG).is_ok() {
            Ok(vec![factor(typed)?])
        } else {
            typed.split('*').map(factor).collect()
        }
    }

    fn given_throughput(&self, typed: &str) -> Result<usize> {
        let column = self.named(typed, THROUGHPUT_FLAG)?;
        let described = self.described(column);
        let is_other = heading::is_latency(&described) || described.contains('%');
        ensure!(!is_other, "{THROUGHPUT_FLAG}: {described} is no throughput; name a rate, or the time of a whole run");
        Ok(column)
    }

    fn named(&self, typed: &str, flag: &str) -> Result<usize> {
        let by_heading = self.headings.iter().position(|heading| heading::same_name(heading, typed));
        let by_position = || typed.trim().parse::<usize>().ok()?.checked_sub(1).filter(|column| *column < self.width());
        let found = by_heading.or_else(by_position);
        found.with_context(|| format!("{flag}: there is no column {typed}; there are: {}", self.list_all()))
    }

    fn depth_by_name(&self, free: &[usize], hints: &Hints) -> Result<Vec<usize>> {
        let mut found = self.with_role(free, |role| matches!(role, Role::QueueDepth | Role::Workers));
        if !found.iter().any(|column| self.varies(*column)) {
            let loose = self.with_role(free, |role| role == Role::LooseDepth);
            if found.is_empty() || loose.iter().any(|column| self.varies(*column)) {
                found = loose;
            }
        }
        if let [overall] =
            found.iter().copied().filter(|column| heading::is_overall(&self.name(*column))).collect::<Vec<_>>()[..]
        {
            return Ok(vec![overall]);
        }
        if let [a, b] = found[..]
            && self.role(a) != self.role(b)
        {
            return Ok(found);
        }
        if found.len() > 1 {
            let pinned = |column| hints.only.iter().any(|(name, _)| heading::same_name(&self.name(column), name));
            found.retain(|column| self.varies(*column) && !pinned(*column));
        }
        let product = found.iter().map(|column| self.name(*column)).collect::<Vec<_>>().join("*");
        let ask = self.ask("concurrency", &found, DEPTH_FLAG);
        ensure!(found.len() < 2, "{ask}, or multiply them with {DEPTH_FLAG} {}", shell_word(&product));
        Ok(found)
    }

    fn throughput_by_name(&self, free: &[usize]) -> Result<Option<usize>> {
        let mut found = self.with_role(free, |role| role == Role::Throughput);
        if found.iter().any(|column| self.varies(*column)) {
            found.retain(|column| self.data().any(|line| line.written(*column).is_some_and(|n| n.value('.') != 0.0)));
        }
        let preference = |column: &usize| heading::preference(&self.name(*column));
        let best = found.iter().map(preference).max();
        found.retain(|column| Some(preference(column)) == best);
        ensure!(found.len() < 2, self.ask("throughput", &found, THROUGHPUT_FLAG));
        Ok(found.pop())
    }

    fn with_role(&self, columns: &[usize], wanted: impl Fn(Role) -> bool) -> Vec<usize> {
        columns.iter().copied().filter(|column| wanted(self.role(*column))).collect()
    }

    fn varies(&self, column: usize) -> bool {
        let mut numbers = self.data().filter_map(|line| line.written(column));
        numbers.next().is_some_and(|first| numbers.any(|number| number != first))
    }

    fn ask(&self, what: &str, among: &[usize], flag: &str) -> String {
        let example = among.first().map(|column| shell_word(&self.name(*column))).unwrap_or_default();
        format!("several columns could be the {what} ({}); choose one, as in {flag} {example}", self.list(among))
    }

    fn list(&self, columns: &[usize]) -> String {
        some_of(&columns.iter().map(|column| self.name(*column)).collect::<Vec<_>>())
    }

    /// Every column, with the likeliest first where they are too many to list.
    fn list_all(&self) -> String {
        let mut all: Vec<_> = (0..self.width()).collect();
        if all.len() > MOST_LISTED {
            all.sort_by_cached_key(|column| (self.role(*column) != Role::Throughput, !self.role(*column).is_depth()));
        }
        self.list(&all)
    }
}

/// How many of concurrency and throughput a line of words names.
pub fn roles_named(line: &Line) -> usize {
    if line.is_data() || line.width() < 2 {
        return 0;
    }
    let words = line.cells.iter().zip(&line.numbers).filter(|(_, number)| number.is_none());
    let roles: Vec<_> = words.map(|(cell, _)| heading::role(cell)).collect();
    usize::from(roles.iter().any(|role| role.is_depth())) + usize::from(roles.contains(&Role::Throughput))
}
