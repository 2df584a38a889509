//! Rows that sum up other rows, and are no measurements.

use super::grid::Line;
use crate::observe::Point;

const TOTALS: &str = "total totals subtotal sum overall average averages avg mean median aggregate stddev stdev";
/// Behind the figures, one of these is a remark on a real row.
const EXTREMES: &str = "min max minimum maximum peak best";
/// With fewer rows above it, a straight line would pass for a sum: 1, 2, 3.
const FEWEST_SUMMED: usize = 3;
/// A total is rounded as its parts are.
const ROUNDING: f64 = 0.002;

/// Whether a cell calls the row a total, an average or the like.
pub fn is_named(line: &Line) -> bool {
    let first_number = line.numbers.iter().position(Option::is_some).unwrap_or(usize::MAX);
    let last_number = line.numbers.iter().rposition(Option::is_some).unwrap_or(0);
    line.cells.iter().enumerate().filter(|(column, _)| line.written(*column).is_none()).any(|(column, cell)| {
        let cell = cell.to_lowercase();
        let words: Vec<_> = cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let has = |list: &str| list.split(' ').any(|known| words.contains(&known));
        // Between the figures, such a word stands in place of a repeat's number.
        let leads = column < first_number || column < last_number && words.len() == 1;
        if leads { has(TOTALS) || has(EXTREMES) } else { words.len() <= 2 && has(TOTALS) }
    })
}

/// How many of the last points are the sum or the mean of those above them, whatever they are called.
pub fn at_the_end(points: &[Point]) -> usize {
    let sums_up = |above: &[Point], last: &Point| {
        let (depth, throughput) = above.iter().fold((0.0, 0.0), |sum, p| (sum.0 + p.depth, sum.1 + p.throughput));
        let rows = above.len() as f64;
        let is_near = |found: f64, expected: f64| (found / expected - 1.0).abs() <= ROUNDING;
        let is_mean = (last.depth - depth / rows).abs() <= 0.5 && above.iter().all(|p| p.depth != last.depth);
        last.depth == depth && is_near(last.throughput, throughput)
            || is_mean && is_near(last.throughput, throughput / rows)
    };
    let are_totals = |count: &usize| {
        let (above, last) = points.split_at(points.len() - count);
        last.iter().all(|point| sums_up(above, point))
    };
    (1..=points.len().saturating_sub(FEWEST_SUMMED).min(2)).rev().find(are_totals).unwrap_or(0)
}
