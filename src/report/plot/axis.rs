//! An axis: its ends and its ticks, chosen to suit the data.

use jiff::Timestamp;

use crate::units;

const MOST_LINEAR_INTERVALS: f64 = 6.0;
const MOST_DOUBLINGS: f64 = 13.0;
const MOST_CLOCK_INTERVALS: f64 = 7.0;
const DAY_SECONDS: f64 = 86_400.0;
const CLOCK_STEPS_SECONDS: [f64; 18] = [
    0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0, 7200.0, 10_800.0, 21_600.0,
    43_200.0,
];

#[derive(Clone, Debug)]
pub struct Axis {
    title: String,
    scale: Scale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// From zero.
    Linear,
    /// Bytes per second from zero; the title gets the unit.
    Rate,
    /// Each doubling takes the same room.
    Doubling,
    /// Seconds since 1970, shown as the time of day in UTC.
    Clock,
}

/// An axis laid over its data.
#[derive(Clone, Debug)]
pub struct Span {
    pub title: String,
    /// Values with their labels, rising.
    pub ticks: Vec<(f64, String)>,
    low: f64,
    high: f64,
    doubling: bool,
}

impl Axis {
    pub fn new(title: impl Into<String>, scale: Scale) -> Self {
        Self { title: title.into(), scale }
    }

    pub fn span(&self, values: impl Iterator<Item = f64>) -> Span {
        let usable = values.filter(|value| value.is_finite() && *value > 0.0);
        let ends = usable.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (least, most) = ends.unwrap_or((1.0, 1.0));
        let title = self.title.clone();
        match self.scale {
            Scale::Linear => linear(title, most, 1.0),
            Scale::Rate => {
                let unit = 1000f64.powf((most.log10() / 3.0).floor().clamp(0.0, 5.0));
                let name = units::rate(unit).split(' ').next_back().unwrap_or_default().to_owned();
                linear(format!("{title} ({name})"), most, unit)
            }
            Scale::Doubling => doubling(title, least, most),
            Scale::Clock => clock(title, least, most.max(least + 1.0)),
        }
    }
}

impl Span {
    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let position = if self.doubling { value.log2() } else { value };
        let share = (position - self.low) / (self.high - self.low);
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }
}

/// The multiples of `step` from `low` to `high`.
fn multiples(step: f64, low: f64, high: f64) -> impl Iterator<Item = f64> {
    let first = (low / step).ceil();
    (0..=MOST_DOUBLINGS as u32).map(move |index| (first + f64::from(index)) * step).filter(move |tick| *tick <= high)
}

fn linear(title: String, most: f64, unit: f64) -> Span {
    // A little room above the highest point keeps a plateau clear of the frame.
    let top = most * 1.03;
    let decade = 10f64.powf((top / MOST_LINEAR_INTERVALS).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * decade);
    let step = steps.find(|step| top / step <= MOST_LINEAR_INTERVALS).unwrap_or(10.0 * decade);
    let high = (top / step).ceil() * step;
    let decimals = (-(step / unit).log10() - 1e-9).ceil().clamp(0.0, 6.0) as usize;
    let label = |tick: f64| match decimals {
        0 => units::whole(tick / unit),
        _ => format!("{:.decimals$}", tick / unit),
    };
    let ticks = multiples(step, 0.0, high).map(|tick| (tick, label(tick))).collect();
    Span { title, ticks, low: 0.0, high, doubling: false }
}

fn doubling(title: String, least: f64, most: f64) -> Span {
    let low = least.log2().floor();
    let high = (most.log2() - 1e-9).ceil().max(low + 1.0);
    let label = |tick: f64| if tick < 1.0 { tick.to_string() } else { units::whole(tick) };
    let ticks = multiples(((high - low) / MOST_DOUBLINGS).ceil(), low, high).map(f64::exp2);
    Span { title, ticks: ticks.map(|tick| (tick, label(tick))).collect(), low, high, doubling: true }
}

fn clock(title: String, low: f64, high: f64) -> Span {
    let least_step = (high - low) / MOST_CLOCK_INTERVALS;
    let within_a_day = CLOCK_STEPS_SECONDS.into_iter().find(|step| *step >= least_step);
    let step = within_a_day.unwrap_or_else(|| (least_step / DAY_SECONDS).ceil() * DAY_SECONDS);
    let format = match step {
        ..1.0 => "%H:%M:%S%.1f",
        ..60.0 => "%H:%M:%S",
        ..DAY_SECONDS => "%H:%M",
        _ => "%b %-d",
    };
    let label = |tick: f64| {
        Some((tick, Timestamp::from_millisecond((tick * 1000.0) as i64).ok()?.strftime(format).to_string()))
    };
    Span { title, ticks: multiples(step, low, high).filter_map(label).collect(), low, high, doubling: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, values: &[f64]) -> Vec<String> {
        Axis::new("", scale).span(values.iter().copied()).ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_figures_that_cover_the_data() {
        assert_eq!(labels(Scale::Linear, &[3.0, 128.0]), ["0", "50", "100", "150"]);
        assert_eq!(labels(Scale::Rate, &[1.3e9]), ["0.0", "0.5", "1.0", "1.5"]);
        assert_eq!(labels(Scale::Doubling, &[1.0, 12.0]), ["1", "2", "4", "8", "16"]);
        assert_eq!(labels(Scale::Clock, &[3590.0, 3900.0])[..2], ["01:00", "01:01"]);
        assert_eq!(labels(Scale::Clock, &[1.3, 1.9]), ["00:00:01.5", "00:00:02.0"]);
    }

    #[test]
    fn a_rate_axis_names_its_unit() {
        assert_eq!(Axis::new("Reads", Scale::Rate).span([4.2e7].into_iter()).title, "Reads (MB/s)");
    }

    #[test]
    fn odd_data_still_gives_positions_on_the_axis() {
        for scale in [Scale::Linear, Scale::Rate, Scale::Doubling, Scale::Clock] {
            for values in [&[][..], &[0.0], &[5.0, 5.0], &[f64::NAN, f64::INFINITY], &[1e-300, f64::MAX]] {
                let span = Axis::new("", scale).span(values.iter().copied());
                assert!(span.ticks.len() <= 14);
                assert!(values.iter().all(|value| (0.0..=1.0).contains(&span.share(*value))));
            }
        }
    }
}
