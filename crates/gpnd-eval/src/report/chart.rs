//! A line chart in SVG.

use maud::{Markup, html};

const COLOURS: [&str; 9] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888",
    "#7f3c8d",
];

/// The plotting area inside a 360 x 270 picture: left, right, bottom and top.
const AREA: [f64; 4] = [56.0, 346.0, 230.0, 10.0];

/// A line chart, drawn as SVG.
pub struct Chart<'a> {
    /// Its caption.
    pub title: &'a str,
    /// The names of the horizontal and the vertical axis.
    pub axes: [&'a str; 2],
    /// Named lines. The axes cover them all.
    pub series: Vec<(&'a str, Vec<[f64; 2]>)>,
    /// A named place on the horizontal axis.
    pub mark: Option<(&'a str, f64)>,
}

impl Chart<'_> {
    /// For a page that has the report's style sheet.
    pub(super) fn render(&self) -> Markup {
        html! {
            figure {
                figcaption { (self.title) }
                svg viewBox="0 0 360 270" role="img" aria-label=(self.title) { (self.drawing(false)) }
                @if self.series.len() > 1 {
                    div.legend {
                        @for (index, (name, _)) in self.series.iter().enumerate() {
                            span style={ "color:" (colour(index)) } { "━ " (name) }
                        }
                    }
                }
            }
        }
    }

    /// A file of its own, with the points marked and the legend beside them.
    pub fn picture(&self) -> String {
        let height = 270.max(16 * self.series.len() + 40);
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 600 " (height) } width="720" font-family="sans-serif" font-size="11" {
                rect width="100%" height="100%" fill="white" {}
                (self.drawing(true))
                text x="365" y="20" font-weight="bold" { (self.title) }
                @for (index, (name, _)) in self.series.iter().enumerate() {
                    text x="365" y=(40 + 16 * index) fill=(colour(index)) { "━ " (name) }
                }
                style { "line { stroke: #ddd }" }
            }
        };
        svg.into_string() + "\n"
    }

    fn drawing(&self, with_dots: bool) -> Markup {
        let [left, right, bottom, top] = AREA;
        let (x, y) = (self.axis(0, left, right), self.axis(1, bottom, top));
        let path = |points: &[[f64; 2]]| {
            let pixel = |&[a, b]: &[f64; 2]| format!("{},{}", x.place(a), y.place(b));
            let mut pixels: Vec<_> = points.iter().map(pixel).collect();
            pixels.dedup();
            pixels.join(" ")
        };
        html! {
            @for (at, label) in x.ticks() {
                line x1=(at) x2=(at) y1=(top) y2=(bottom) {}
                text x=(at) y=(bottom + 15.0) text-anchor="middle" { (label) }
            }
            @for (at, label) in y.ticks() {
                line x1=(left) x2=(right) y1=(at) y2=(at) {}
                text x=(left - 5.0) y=(at + 4.0) text-anchor="end" { (label) }
            }
            text x=((left + right) / 2.0) y="264" text-anchor="middle" { (self.axes[0]) }
            text transform="translate(11 120) rotate(-90)" text-anchor="middle" { (self.axes[1]) }
            @for (index, (_, points)) in self.series.iter().enumerate() {
                polyline fill="none" stroke=(colour(index)) stroke-width="1.8" points=(path(points)) {}
                @for [a, b] in points.iter().filter(|_| with_dots) {
                    circle cx=(x.place(*a)) cy=(y.place(*b)) r="2.5" fill=(colour(index)) {}
                }
            }
            @if let Some((name, at)) = self.mark {
                line.mark x1=(x.place(at)) x2=(x.place(at)) y1=(top) y2=(bottom) {}
                text x=(x.place(at).min(right - 45.0) + 4.0) y=(top + 12.0) { (name) }
            }
        }
    }

    fn axis(&self, coordinate: usize, start: f64, end: f64) -> Axis {
        let points = self.series.iter().flat_map(|(_, points)| points);
        let values = points.map(|point| point[coordinate]);
        let low = values.clone().fold(f64::MAX, f64::min);
        Axis::new([low, values.fold(f64::MIN, f64::max)], start, end)
    }
}

fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
}

pub(super) struct Axis {
    low: f64,
    high: f64,
    start: f64,
    end: f64,
}

impl Axis {
    /// Maps values from `low` to `high` onto pixels from `start` to `end`.
    pub fn new([low, high]: [f64; 2], start: f64, end: f64) -> Self {
        let [low, high] = if low < high {
            [low, high]
        } else {
            [high - 1.0, high + 1.0]
        };
        Self {
            low,
            high,
            start,
            end,
        }
    }

    /// To half a pixel, which lets a long curve drop most of its points.
    pub fn place(&self, value: f64) -> f64 {
        let pixel =
            self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low);
        (pixel * 2.0).round() / 2.0
    }

    /// At most seven round values, each with its place.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let least = (self.high - self.low) / 6.0;
        let power = 10f64.powf(least.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps.find(|&step| step >= least).unwrap_or(10.0 * power);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let values = (0..7).map(move |index| ((self.low / step).ceil() + f64::from(index)) * step);
        values
            .take_while(move |value| *value <= self.high + 1e-9 * step)
            .map(move |value| {
                let label = if value.abs() < 1e6 {
                    format!("{value:.decimals$}")
                } else {
                    format!("{value:.1e}")
                };
                (self.place(value), label)
            })
    }
}
