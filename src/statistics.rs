//! The few statistics that the analysis needs, with `None` in place of NaN.

use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    finite(values.mean())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    finite(Data::new(values.into_iter().collect::<Vec<_>>()).median())
}

pub fn largest(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    values.into_iter().reduce(f64::max)
}

pub fn smallest(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    values.into_iter().reduce(f64::min)
}

/// `None` where there is nothing to divide by.
pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    finite(part / whole)
}

/// The standard error of the mean, as a share of the mean.
pub fn relative_error(values: &[f64]) -> Option<f64> {
    finite(values.std_dev() / values.mean() / (values.len() as f64).sqrt())
}

/// How many standard errors a two-sided 95% interval spans on each side.
pub fn t_95(freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(0.975))
}

/// The upper end of the 95% interval of a standard deviation, from a sum of squares.
pub fn largest_deviation(squares: f64, freedom: f64) -> Option<f64> {
    finite((squares / ChiSquared::new(freedom).ok()?.inverse_cdf(0.025)).sqrt())
}

/// The value that this share of a histogram's counts does not exceed.
pub fn quantile(histogram: &[(u64, u64)], share: f64) -> Option<f64> {
    let mut left = share * histogram.iter().map(|(_, count)| *count as f64).sum::<f64>();
    let reached = histogram.iter().find(|(_, count)| {
        left -= *count as f64;
        left <= 0.0
    });
    reached.map(|(value, _)| *value as f64)
}

/// The variance of a histogram's values, over their mean squared.
pub fn relative_variance(histogram: &[(u64, u64)]) -> Option<f64> {
    let sum =
        |power: i32| histogram.iter().map(|(value, count)| (*value as f64).powi(power) * *count as f64).sum::<f64>();
    ratio(sum(0) * sum(2), sum(1).powi(2)).map(|ratio| (ratio - 1.0).max(0.0))
}

/// Whether neither figure is more than `factor` times the other.
pub fn alike(left: f64, right: f64, factor: f64) -> bool {
    left <= right * factor && right <= left * factor
}
