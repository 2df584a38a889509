//! Numbers as people write them: either decimal mark, separated thousands, and a unit behind.

use super::heading;

/// A number whose decimal mark may not be known yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    /// The value where `.` is the decimal mark, and where `,` is. At least one is valid.
    with_point: Option<f64>,
    with_comma: Option<f64>,
    /// `MB/s` in `319 MB/s`; empty for a bare number.
    pub unit: String,
}

impl Written {
    pub fn parse(cell: &str) -> Option<Self> {
        let cell = without_depth_prefix(cell.trim_start_matches(['~', '≈', '\'', '+', ' ']));
        if let Some(seconds) = as_time_prints(cell) {
            return Some(Self { with_point: Some(seconds), with_comma: Some(seconds), unit: "s".into() });
        }
        let (sign, cell) = cell.strip_prefix(['-', '−']).map_or((1.0, cell), |rest| (-1.0, rest));
        let end = cell.find(|c: char| !(c.is_ascii_digit() || c == '.' || c == ',' || is_spacer(c)));
        let (digits, rest) = cell.split_at(end.unwrap_or(cell.len()));
        let (exponent, rest) = split_exponent(rest);
        let (multiplier, unit) = split_unit(rest)?;
        let read = |mark| {
            let value: f64 = format!("{}{exponent}", plain_digits(digits.trim_end(), mark)?).parse().ok()?;
            Some(sign * value * multiplier).filter(|value| value.is_finite())
        };
        let (with_point, with_comma) = (read('.'), read(','));
        with_point.or(with_comma).map(|_| Self { with_point, with_comma, unit: unit.to_owned() })
    }

    /// The decimal mark that this number proves to be in use.
    pub fn proven_mark(&self) -> Option<char> {
        match (self.with_point, self.with_comma) {
            (Some(_), None) => Some('.'),
            (None, Some(_)) => Some(','),
            _ => None,
        }
    }

    /// Whether it has two readings, as `1,145` and `1.145` do.
    pub fn is_ambiguous(&self) -> bool {
        self.with_point.zip(self.with_comma).is_some_and(|(point, comma)| point != comma)
    }

    pub fn value(&self, mark: char) -> f64 {
        let asked = if mark == ',' { self.with_comma } else { self.with_point };
        asked.or(self.with_point).or(self.with_comma).unwrap_or_default()
    }
}

/// The one decimal mark that these numbers prove, if they agree.
pub fn proven_mark<'a>(numbers: impl IntoIterator<Item = &'a Written>) -> Option<char> {
    let mut marks = numbers.into_iter().filter_map(Written::proven_mark);
    let first = marks.next()?;
    marks.all(|mark| mark == first).then_some(first)
}

/// The mark under which a column's values lie clearly closer together: `319, 1.145` means 1145, and `2, 3.039` does not.
pub fn likelier_mark(column: &[&Written], scale_of: impl Fn(&Written) -> f64) -> Option<char> {
    let span = |mark| {
        let values = column.iter().map(|number| number.value(mark) * scale_of(number)).filter(|value| *value > 0.0);
        values.clone().fold(f64::MIN, f64::max) / values.fold(f64::MAX, f64::min)
    };
    match span('.') / span(',') {
        ratio if ratio > 5.0 => Some(','),
        ratio if ratio < 0.2 => Some('.'),
        _ => None,
    }
}

/// The seconds in the shell's `1m40.250s`.
fn as_time_prints(cell: &str) -> Option<f64> {
    let (minutes, seconds) = cell.strip_suffix('s')?.split_once('m')?;
    let seconds = seconds.replace(',', ".").parse::<f64>().ok().filter(|seconds| (0.0..60.0).contains(seconds))?;
    Some(60.0 * f64::from(minutes.parse::<u32>().ok()?) + seconds)
}

fn is_spacer(c: char) -> bool {
    matches!(c, ' ' | '\'' | '’' | '_')
}

/// `32` of `QD32`, `iodepth=32` and `x32`.
fn without_depth_prefix(cell: &str) -> &str {
    let (prefix, rest) = cell.split_at(cell.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0));
    let known = ["qd", "q", "iodepth", "x"].iter().any(|name| prefix.eq_ignore_ascii_case(name));
    if known { rest.trim_start_matches(['=', ' ']) } else { cell }
}

/// The digits in Rust's own spelling, if they are well formed under this decimal mark.
fn plain_digits(digits: &str, mark: char) -> Option<String> {
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<&str> = whole.split(|c: char| !c.is_ascii_digit()).collect();
    let well_grouped = match groups.as_slice() {
        [only] => !only.is_empty() || (fraction.is_some() && mark == '.'),
        // Groups of two are the Indian way: 12,34,567.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        [] => false,
    };
    let good_fraction = fraction.is_none_or(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit()));
    (well_grouped && good_fraction).then(|| format!("{}.{}", groups.concat(), fraction.unwrap_or("0")))
}

fn split_exponent(text: &str) -> (&str, &str) {
    let Some(after) = text.strip_prefix(['e', 'E']) else { return ("", text) };
    let unsigned = after.strip_prefix(['+', '-']).unwrap_or(after);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() == unsigned.len() { ("", text) } else { text.split_at(text.len() - rest.len()) }
}

/// What follows the digits, as a multiplier and a unit; `None` where the cell is no number after all.
fn split_unit(text: &str) -> Option<(f64, &str)> {
    // A tolerance, a remark or a footnote's mark may follow the value.
    let text = text.split(['±', '(', '*', '†']).next().unwrap_or(text);
    let text = text.split("+/-").next().unwrap_or(text).trim();
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let (multiplier, unit) = match first {
        "k" | "K" => (1e3, rest),
        "M" => (1e6, rest),
        "G" => (1e9, rest),
        _ => (1.0, text),
    };
    (unit.is_empty() || heading::is_unit(unit)).then_some((multiplier, unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_reads_the_same_however_it_is_spelt() {
        let spellings =
            ["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1'234.5", "1.2345E+03", "1.2345k", "~1234.5 MB/s"];
        for cell in spellings {
            let number = Written::parse(cell).unwrap();
            assert!((number.value('.') - 1234.5).abs() < 1e-9 && !number.is_ambiguous(), "{cell}");
        }
    }

    #[test]
    fn three_digits_after_one_mark_have_two_readings() {
        let number = Written::parse("1,145").unwrap();
        assert_eq!((number.value('.'), number.value(',')), (1145.0, 1.145));
        assert!(!Written::parse("0.985").unwrap().is_ambiguous());
    }

    #[test]
    fn dates_ranges_and_typing_errors_are_no_numbers() {
        for cell in ["", "-", "2024-01-02", "1.2.3", "12x4", "1-4", "4 1145", "1,", "NaN", "inf", "1e999", "3O0", "31O"]
        {
            assert_eq!(Written::parse(cell), None, "{cell}");
        }
    }
}
