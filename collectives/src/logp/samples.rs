//! The mean of repeated timings, and its confidence interval.

use super::Estimate;
use std::f64::consts::FRAC_PI_2;

/// The probability that Student's t lies within `±sqrt(freedom) * tan(angle)`. For whole degrees of freedom it is a
/// finite series in the angle's cosine.
fn coverage(angle: f64, freedom: usize) -> f64 {
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cos } else { 1.0 });
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { (angle + sin * sum) / FRAC_PI_2 } else { sin * sum }
}

/// The bound within which Student's t lies with the probability `confidence`.
fn student(confidence: f64, freedom: usize) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..32 {
        let middle = f64::midpoint(low, high);
        *if coverage(middle, freedom) < confidence { &mut low } else { &mut high } = middle;
    }
    (freedom as f64).sqrt() * low.tan()
}

/// Timings, in rising order.
#[derive(Default)]
pub(super) struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, time: f64) {
        self.0.insert(self.0.partition_point(|&other| other <= time), time);
    }

    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    /// The estimate, and how many timings it rests on. A timing that exceeds the median by more than `slack`
    /// was interrupted, or paid for flow control. It could outweigh all the others, so it is left out.
    pub fn estimate(&self, confidence: f64, slack: f64) -> (Estimate, usize) {
        let kept = &self.0[..self.0.partition_point(|&time| time <= self.median() + slack)];
        let (count, mean) = (kept.len(), kept.iter().sum::<f64>() / kept.len() as f64);
        let squares: f64 = kept.iter().map(|time| (time - mean).powi(2)).sum();
        let half_width = match count {
            1 => 0.0,
            _ => student(confidence, count - 1) * (squares / (count * (count - 1)) as f64).sqrt(),
        };
        (Estimate { mean, min: kept[0], half_width }, count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_t_matches_the_published_table() {
        let table = [(0.9, 1, 6.314), (0.9, 2, 2.920), (0.9, 5, 2.015), (0.95, 10, 2.228), (0.99, 30, 2.750)];
        for (confidence, freedom, t) in table.into_iter().chain([(0.95, 1000, 1.962), (0.99, 3, 5.841)]) {
            assert!((student(confidence, freedom) - t).abs() < 1e-3, "{confidence} with {freedom}");
        }
    }

    #[test]
    fn an_interrupted_timing_is_left_out() {
        let mut samples = Samples::default();
        [11.0, 4000.0, 9.0, 10.0].into_iter().for_each(|time| samples.add(time));
        let (estimate, count) = samples.estimate(0.9, 5.0);
        assert_eq!((estimate.mean, estimate.min, count), (10.0, 9.0, 3));
        assert!((estimate.half_width - 2.920 / 3f64.sqrt()).abs() < 1e-3);
    }
}
