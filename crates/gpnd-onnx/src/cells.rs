//! What is computed from a photograph's cells without a backbone: which ones it sees, and their colours.

use crate::Result;
use crate::graph::Setting::{Int, Ints};
use crate::graph::Value;
use gpnd_photo::{Area, Saliency, ScoreMap};

/// Some of each image's cells.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    /// `(N, count)`. `None` for all, in their order.
    pub positions: Option<Value<'a>>,
    pub count: usize,
    /// The rows and columns of all.
    pub size: [usize; 2],
}

impl<'a> Cells<'a> {
    /// The cells of each [`Area`] of `(N, C, H, W)` `images`, of which a backbone sees so many `tokens`.
    pub fn of_areas(
        images: Value<'a>,
        size: [usize; 2],
        cell: usize,
        tokens: Option<usize>,
    ) -> Result<Vec<Self>> {
        let all = size[0] * size[1];
        let cells = |positions, count| Self {
            positions,
            count,
            size,
        };
        let Some(tokens) = tokens else {
            return Ok(vec![cells(None, all)]);
        };
        let (_, ranked) = saliency(images, size, cell)?.largest(all);
        let spans = [0..tokens, tokens..all].into_iter();
        Ok(spans
            .map(|span| cells(Some(ranked.slice(span.clone())), span.len()))
            .collect())
    }

    /// Their rows of `(N, all, D)` ones.
    pub fn pick(self, rows: Value<'a>) -> Value<'a> {
        self.positions
            .map_or(rows, |positions| rows.rows_at(positions))
    }

    /// `(N, rows, columns)` maps with these `(N, count)` `values`, and their least elsewhere.
    pub fn map(self, values: Value<'a>) -> Value<'a> {
        self.scatter(values, values.reduce("ReduceMin", 1))
    }

    fn scatter(self, values: Value<'a>, elsewhere: Value<'a>) -> Value<'a> {
        let Some(positions) = self.positions else {
            return values.shaped(&self.size);
        };
        let all = elsewhere + values.graph.vector(&vec![0.0; self.size[0] * self.size[1]]);
        all.op("ScatterElements", &[positions, values], &[Int("axis", 1)])
            .shaped(&self.size)
    }

    /// From all cells' `(N, all, 3)` `colours`, the `(N, count, 6)` descriptions of these.
    pub fn describe(self, colours: Value<'a>) -> Result<Value<'a>> {
        let (graph, all) = (colours.graph, self.size[0] * self.size[1]);
        let logs = self.pick((colours.at_least(0.0) + graph.float(Area::BLACK)).apply("Log"));
        let planes = [0, 1, 2].map(|channel| logs.gather(2, channel..=channel).apply("Flatten"));
        let zero = planes[0].slice(0..1) * graph.float(0.0);
        let ones = zero + graph.vector(&vec![1.0; self.count]);
        let [own, around] = Area::BLURS.map(|blur| -> Result<Value<'a>> {
            let smooth = |values| {
                Ok(self
                    .pick(blurred(self.scatter(values, zero), self.size, blur)?.shaped(&[all, 1])))
            };
            let sums = planes.into_iter().map(smooth).collect::<Result<Vec<_>>>()?;
            Ok(sums[0].op("Concat", &sums[1..], &[Int("axis", 2)]) / smooth(ones)?)
        });
        let (own, around) = (own?, around?);
        let level = own.reduce("ReduceMean", 1).reduce("ReduceMean", 2);
        Ok((own - level).op("Concat", &[own - around], &[Int("axis", 2)]))
    }
}

/// The `(N, all, 3)` mean colours of the cells of grey or RGB `images`.
pub(super) fn colours(images: Value<'_>, size: [usize; 2], cell: usize) -> Value<'_> {
    let means = cell_means(images, cell) + images.graph.floats(vec![0.0; 3], &[3, 1, 1]);
    means.shaped(&[3, size[0] * size[1]]).transposed(&[0, 2, 1])
}

fn cell_means(images: Value<'_>, cell: usize) -> Value<'_> {
    let settings = [
        Ints("kernel_shape", &[cell; 2]),
        Ints("strides", &[cell; 2]),
    ];
    images.op("AveragePool", &[], &settings)
}

/// `(N, all)`.
fn saliency(images: Value<'_>, size: [usize; 2], cell: usize) -> Result<Value<'_>> {
    let (graph, [rows, columns]) = (images.graph, size);
    let spread =
        |axis, len: usize, maps| Value::gather(maps, axis, (0..len * cell).map(|at| at / cell));
    let deviations = images - spread(2, rows, spread(3, columns, cell_means(images, cell)));
    let variances = cell_means(deviations * deviations, cell).reduce("ReduceMean", 1);
    let own = blurred(variances.shaped(&size), size, Saliency::BLUR)?.shaped(&[1, rows, columns]);
    // The highest so far in each direction, as the maximum of a window that reaches to the edge.
    let highest = [0, 1, 2, 3].map(|side| {
        let (mut window, mut pads) = ([1; 2], [0; 4]);
        (window[side % 2], pads[side]) = (size[side % 2], size[side % 2] - 1);
        own.op(
            "MaxPool",
            &[],
            &[Ints("kernel_shape", &window), Ints("pads", &pads)],
        )
    });
    let sums = highest[0].op("Min", &highest[1..], &[]) + own * graph.float(Saliency::OWN_SHARE);
    let tie_breaks: Vec<_> = Saliency::tie_breaks(rows * columns).collect();
    Ok(sums.apply("Flatten") + graph.vector(&tie_breaks))
}

pub(super) fn blurred(maps: Value<'_>, size: [usize; 2], cells: f32) -> Result<Value<'_>> {
    filtered(maps, size, size, |line, _| Ok(line.blurred(cells)))
}

/// Applies a linear `filter`, which takes a line and its new length, along both axes of `maps`.
pub(super) fn filtered(
    maps: Value<'_>,
    from: [usize; 2],
    to: [usize; 2],
    filter: impl Fn(&ScoreMap, usize) -> gpnd_density::Result<ScoreMap>,
) -> Result<Value<'_>> {
    let [down, across] = [0, 1].map(|axis| -> Result<Value<'_>> {
        let mut responses = Vec::new();
        for at in 0..from[axis] {
            let impulse = (0..from[axis]).map(|cell| f32::from(cell == at)).collect();
            responses.extend(filter(&ScoreMap::new(impulse, 1, from[axis])?, to[axis])?.values());
        }
        Ok(maps.graph.floats(responses, &[from[axis], to[axis]]))
    });
    Ok(maps.resampled([down?, across?]))
}
