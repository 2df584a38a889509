//! From a table's text to its rows. A line that is left out or in doubt is always named.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::columns::{Body, Columns, roles_named};
use super::grid::{self, Line, Separator};
use super::heading::{self, Role, Unit};
use super::model::{Hints, Row, Table, excerpt, some_of};
use super::number::{self, Written};
use super::totals;
use crate::observe::Point;
use crate::units;

const MOST_BYTES: u64 = units::MIB;
/// Within this range, sums of squares stay finite.
const SANE: std::ops::RangeInclusive<f64> = 1e-30..=1e30;
const NOT_MEASURED: [&str; 12] = ["", "-", "--", "–", "—", "?", "n/a", "na", "#n/a", "nan", "null", "none"];
/// More is a date, or a count of bytes.
const MOST_DEPTH: f64 = 1e7;
/// A number that lost a digit is under this share of the one above it.
const CUT_SHORT: f64 = 0.2;
const SECONDS_PER_HOUR: f64 = 3600.0;
/// How the note about lines that lack a figure ends.
pub const NO_FIGURES: &str = "with no concurrency or no throughput.";
const SUMS_UP: &str = "as a total or an average of other rows.";
const NOT_A_TABLE: &str = "found no rows of numbers; give a table with a column for concurrency and one for \
    throughput, or the output of fio or elbencho";

pub fn parse(text: &str, hints: &Hints) -> Result<Table> {
    ensure!(!text.contains('\0'), "not text; save a spreadsheet as CSV first");
    ensure!(
        text.len() as u64 <= MOST_BYTES,
        "a table may have {}; check that this is the right file",
        units::size(MOST_BYTES)
    );
    let data_lines = |lines: &[Line]| lines.iter().filter(|line| line.is_data()).count();
    let mut readings: Vec<_> = Separator::ALL.iter().map(|by| (*by, grid::lines(text, *by))).collect();
    let most = readings.iter().map(|(_, lines)| data_lines(lines)).max().unwrap_or(0);
    readings.retain(|(_, lines)| data_lines(lines) == most);
    readings.sort_by_key(|(_, lines)| std::cmp::Reverse(lines.iter().map(roles_named).max()));
    let open_line = (!text.ends_with('\n')).then(|| text.lines().count());
    let mut outcomes = readings.iter().map(|(separator, lines)| read(lines, *separator, open_line, hints));
    let first = outcomes.next().context(NOT_A_TABLE)?;
    first.or_else(|error| outcomes.find_map(Result::ok).ok_or(error))
}

/// `open_line` is the number of a last line that has no end.
fn read(lines: &[Line], separator: Separator, open_line: Option<usize>, hints: &Hints) -> Result<Table> {
    let body = Body::find(lines).context(NOT_A_TABLE)?;
    check_widths(&body, separator)?;
    let columns = body.choose(hints)?;
    let depth_name = columns.depth.iter().map(|column| body.name(*column)).collect::<Vec<_>>().join(" x ");
    let mut table = Table { depth_name, throughput_name: body.name(columns.throughput), ..Table::default() };
    if columns.assumed {
        table.notes.push(format!(
            "Took {} for concurrency and {} for throughput; --depth-column and --throughput-column change that.",
            table.depth_name, table.throughput_name
        ));
    }
    let measured = measured_lines(&body, &columns, &mut table.notes)?;
    let mut reader = Reader { lines: &measured, separator, hints, notes: &mut table.notes };
    let mut depths = vec![1.0; measured.len()];
    for column in &columns.depth {
        depths.iter_mut().zip(reader.values(*column, |_| 1.0)).for_each(|(depth, factor)| *depth *= factor);
    }
    let throughputs = if columns.is_time {
        table.unit.name = Some("runs/hour".into());
        let usual = heading::time_unit(&table.throughput_name).unwrap_or(1.0);
        let times = reader.values(columns.throughput, |number| heading::seconds_in(&number.unit).unwrap_or(usual));
        table
            .notes
            .push(format!("Took {} for the time of one run, with the same work in every row.", table.throughput_name));
        table.throughput_name = format!("1 / {}", table.throughput_name);
        times.into_iter().map(|seconds| if seconds == 0.0 { 0.0 } else { SECONDS_PER_HOUR / seconds }).collect()
    } else {
        table.unit = unit_of(&measured, columns.throughput, &table.throughput_name)?;
        reader.values(columns.throughput, |number| scale_to(&table.unit, number).unwrap_or(1.0))
    };
    if let (Some(last), [.., before, value]) = (measured.last(), &throughputs[..]) {
        let stops_in_it = Some(last.number) == open_line && last.cells.len() == columns.throughput + 1;
        ensure!(
            !(stops_in_it && *value > 0.0 && *value < CUT_SHORT * before),
            "line {}: the file ends at `{}`, which looks cut short; copy it again, or end the line if it is whole",
            last.number,
            excerpt(last.cell(columns.throughput))
        );
    }
    let points: Vec<_> =
        depths.into_iter().zip(throughputs).map(|(depth, throughput)| Point { depth, throughput }).collect();
    let (measured, summed) = measured.split_at(measured.len() - totals::at_the_end(&points));
    table.notes.extend(left_out(summed, SUMS_UP));
    let labels = label_columns(&body, &columns);
    for (line, Point { depth, throughput }) in measured.iter().zip(points) {
        if throughput == 0.0 || depth == 0.0 {
            table.notes.push(format!("Left out line {}, which has a zero.", line.number));
            continue;
        }
        ensure!(
            SANE.contains(&depth) && depth <= MOST_DEPTH && SANE.contains(&throughput),
            "line {}: {throughput:e} at a concurrency of {depth:e} is no measurement; correct or remove the line",
            line.number
        );
        let labels = labels.iter().map(|(name, column)| (name.clone(), line.cell(*column).to_owned())).collect();
        table.rows.push(Row { point: Point { depth, throughput }, labels });
    }
    Ok(table)
}

/// A row with a cell too many or too few would put another column's number in place of the throughput.
fn check_widths(body: &Body, separator: Separator) -> Result<()> {
    let mut data = body.lines.iter().filter(|line| line.is_data() && !totals::is_named(line)).peekable();
    let first = data.peek().map_or(0, |line| line.cells.len());
    let expected = if body.headings.is_empty() { first } else { body.headings.len() };
    let (shifts_left, remedy) = match separator {
        Separator::Byte(b',') => (false, "put quotes around a number that holds a comma, or save with `;` or tabs"),
        Separator::Byte(_) => (false, "give every column a heading"),
        Separator::Gap | Separator::Space => (true, "separate the columns with commas or tabs"),
    };
    match data.find(|line| line.width() > expected || shifts_left && line.width() < expected) {
        Some(line) => bail!("line {} has {} cells where {expected} were expected; {remedy}", line.number, line.width()),
        None => Ok(()),
    }
}

/// The lines with both numbers. Remarks are passed over, and a damaged row among the others is an error.
fn measured_lines<'a>(body: &Body<'a>, columns: &Columns, notes: &mut Vec<String>) -> Result<Vec<&'a Line>> {
    let has_depth = |line: &Line| columns.depth.iter().all(|column| line.written(*column).is_some());
    let is_whole = |line: &Line| has_depth(line) && line.written(columns.throughput).is_some();
    let last = body.lines.iter().rposition(is_whole).context(NOT_A_TABLE)?;
    // Where every row has such a word, it is the name of the test.
    let has_plain_rows = body.lines.iter().any(|line| is_whole(line) && !totals::is_named(line));
    let (mut measured, mut lacking, mut summed) = (Vec::new(), Vec::new(), Vec::new());
    for (index, line) in body.lines.iter().enumerate() {
        let among_rows = !measured.is_empty() && index < last;
        let unreadable = |column: usize| {
            let (cell, name) = (excerpt(line.cell(column)), body.name(column));
            anyhow!("line {}: `{cell}` under {name} is not a number; correct or remove the line", line.number)
        };
        if has_plain_rows && line.written(columns.throughput).is_some() && totals::is_named(line) {
            summed.push(line);
        } else if is_whole(line) {
            measured.push(line);
        } else if line.is_comment {
        } else if among_rows && roles_named(line) == 2 {
            let repeated = line.cells.iter().zip(&body.headings).all(|(cell, heading)| heading.starts_with(cell));
            ensure!(repeated, "line {} starts a second table; put each in a file of its own", line.number);
        } else if has_depth(line) {
            let blank = NOT_MEASURED.contains(&line.cell(columns.throughput).to_lowercase().as_str());
            ensure!(blank, unreadable(columns.throughput));
            lacking.push(line);
        } else if line.written(columns.throughput).is_some() && (!measured.is_empty() || !body.headings.is_empty()) {
            let column = columns.depth.iter().find(|column| line.written(**column).is_none());
            ensure!(index > last || totals::is_named(line), unreadable(column.copied().unwrap_or_default()));
            lacking.push(line);
        } else if !measured.is_empty() && line.cell(columns.depth[0]).starts_with(char::is_numeric) {
            lacking.push(line);
        }
    }
    notes.extend(left_out(&lacking, NO_FIGURES).into_iter().chain(left_out(&summed, SUMS_UP)));
    Ok(measured)
}

fn left_out(lines: &[&Line], why: &str) -> Option<String> {
    let numbers: Vec<_> = lines.iter().map(|line| line.number.to_string()).collect();
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("Left out {noun} {}, {why}", some_of(&numbers)))
}

/// The heading's unit, or else that of the first cell which has one.
fn unit_of(lines: &[&Line], column: usize, heading: &str) -> Result<Unit> {
    let cells = || lines.iter().filter_map(|line| Some((line.number, line.written(column)?)));
    // `MB` alone is an amount, and says nothing of the time.
    let mut unit = if heading::role(heading) == Role::Throughput { heading::unit(heading) } else { Unit::default() };
    let has_prefix = |line: &&&Line| line.cell(column).ends_with(['M', 'G']) && unit.bytes_per_second >= Some(1e5);
    if let Some(line) = lines.iter().find(has_prefix) {
        let cell = excerpt(line.cell(column));
        bail!(
            "line {}: `{cell}` under {heading} has two sizes; write the whole unit in the cells, or none",
            line.number
        );
    }
    let first = cells().find(|(_, number)| !number.unit.is_empty()).map(|(_, number)| number.unit.as_str());
    if let Some(first) = first.filter(|_| unit.name.is_none()) {
        unit = heading::unit(first);
        unit.name.get_or_insert_with(|| first.to_owned());
    }
    match cells().find(|(_, number)| scale_to(&unit, number).is_none()) {
        Some((line, number)) => bail!("line {line}: {} is not the column's unit; write all in one unit", number.unit),
        None => Ok(unit),
    }
}

/// What turns a cell's own unit into the column's.
fn scale_to(unit: &Unit, number: &Written) -> Option<f64> {
    if number.unit.is_empty() || unit.name.as_ref() == Some(&number.unit) {
        return Some(1.0);
    }
    let own = heading::unit(&number.unit);
    if own.name.is_some() && own == *unit { Some(1.0) } else { Some(own.bytes_per_second? / unit.bytes_per_second?) }
}

fn label_columns(body: &Body, columns: &Columns) -> BTreeMap<String, usize> {
    let is_label = |column: &usize| {
        *column != columns.throughput
            && (columns.depth.len() > 1 || !columns.depth.contains(column))
            && !matches!(body.role(*column), Role::Throughput | Role::Measure | Role::Index)
    };
    (0..body.width()).filter(is_label).map(|column| (body.name(column), column)).collect()
}

/// Settles each column's decimal mark.
struct Reader<'a> {
    lines: &'a [&'a Line],
    separator: Separator,
    hints: &'a Hints,
    notes: &'a mut Vec<String>,
}

impl Reader<'_> {
    fn values(&mut self, column: usize, scale_of: impl Fn(&Written) -> f64) -> Vec<f64> {
        let numbers: Vec<&Written> = self.lines.iter().filter_map(|line| line.written(column)).collect();
        let mark = self.hints.decimal_mark.or_else(|| number::proven_mark(numbers.iter().copied()));
        let mark = mark.unwrap_or_else(|| self.infer_mark(column, number::likelier_mark(&numbers, &scale_of)));
        numbers.iter().map(|number| number.value(mark) * scale_of(number)).collect()
    }

    /// Goes by the other columns, the neighbouring values and the separator, and says so where a doubt is left.
    fn infer_mark(&mut self, column: usize, likelier: Option<char>) -> char {
        let elsewhere = number::proven_mark(self.lines.iter().flat_map(|line| line.numbers.iter().flatten()));
        let usual = if self.separator == Separator::Byte(b';') { ',' } else { '.' };
        let mark = elsewhere.or(likelier).unwrap_or(usual);
        let settled = likelier.is_none_or(|likelier| likelier == mark)
            && (elsewhere.is_some() || mark == '.' && self.separator == Separator::Byte(b','));
        let doubtful =
            self.lines.iter().find_map(|line| Some((line, line.written(column).filter(|n| n.is_ambiguous())?)));
        if let Some((line, number)) = doubtful.filter(|_| !settled) {
            let (cell, value, other) =
                (line.cell(column), number.value(mark), if mark == '.' { "comma" } else { "point" });
            self.notes
                .push(format!("Read `{cell}` on line {} as {value}; --decimal {other} changes that.", line.number));
        }
        mark
    }
}
