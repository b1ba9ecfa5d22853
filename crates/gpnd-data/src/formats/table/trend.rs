//! Tells a counter, a clock or a running total from a measurement.

/// With fewer rows, equal steps may be chance or design.
const FEWEST_EVEN: usize = 10;
/// Sorted measurements lie near a line too, until there are enough to show their tails.
const FEWEST_UNEVEN: usize = 100;
/// The correlation with the row's number. That of sorted Gaussian values is 0.98.
const STRAIGHT: f64 = 0.995;

/// How a column's numbers go from row to row.
#[derive(Clone, Default)]
pub(super) struct Trend {
    count: usize,
    rises: usize,
    falls: usize,
    /// The first row and value, which the sums are relative to.
    first: [f64; 2],
    last: f64,
    /// The sum of the squares of the steps.
    squared_steps: f64,
    /// Of the rows, the values, their squares and their products.
    sums: [f64; 5],
}

impl Trend {
    pub fn add(&mut self, row: usize, value: f64) {
        if self.count == 0 {
            (self.first, self.last) = ([row as f64, value], value);
        }
        self.count += 1;
        self.rises += usize::from(value > self.last);
        self.falls += usize::from(value < self.last);
        self.squared_steps += (value - self.last).powi(2);
        self.last = value;
        let (x, y) = (row as f64 - self.first[0], value - self.first[1]);
        for (sum, term) in self.sums.iter_mut().zip([x, y, x * x, y * y, x * y]) {
            *sum += term;
        }
    }

    /// Whether it goes up in a row of many steps, and never down.
    pub fn only_rises(&self) -> bool {
        self.falls == 0 && self.rises >= FEWEST_EVEN - 1
    }

    /// Whether its last value is about the mean of all, if they vary.
    pub fn ends_at_its_mean(&self) -> Option<bool> {
        let ([_, sum, _, squares, _], count) = (self.sums, self.count as f64);
        let deviation = (squares / count - (sum / count).powi(2)).sqrt();
        (deviation > 0.0)
            .then(|| (self.last - self.first[1] - sum / count).abs() <= 0.1 * deviation)
    }

    /// Whether its steps are alike. Those between sorted measurements are exponential, with a mean square of twice
    /// their mean's square.
    pub fn has_even_steps(&self) -> bool {
        self.squared_steps * (self.count as f64 - 1.0) < 1.5 * (self.last - self.first[1]).powi(2)
    }

    /// Whether it moves one way in most rows, along a line.
    pub fn is_steady(&self) -> bool {
        let (along, against) = (self.rises.max(self.falls), self.rises.min(self.falls));
        let ([x, y, xx, yy, xy], n) = (self.sums, self.count as f64);
        let correlation = (xy - x * y / n).abs() / ((xx - x * x / n) * (yy - y * y / n)).sqrt();
        let least = match self.count {
            ..FEWEST_EVEN => return false,
            FEWEST_EVEN..FEWEST_UNEVEN => 1.0 - 1e-9,
            _ => STRAIGHT,
        };
        2 * along >= self.count && 50 * against <= along && correlation >= least
    }
}
