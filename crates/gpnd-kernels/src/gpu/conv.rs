//! Convolutions and their gradients, as matrix products.

use super::Arg::{self, Fields, Float, In, Int, Out};
use super::tiles::{self, Rounding, SEGMENT};
use super::{Blocks, Gpu};
use crate::Result;
use crate::geometry::{Direction, Geometry, Grid, Window};
use candle_core::Tensor;

/// Up to this many output channels would leave most of a tile empty.
const FEW_CHANNELS: usize = 4;

/// What follows a linear map, as in `finish.cu`.
#[derive(Clone, Default)]
pub(crate) struct Finish {
    pub bias: Option<Tensor>,
    pub scale: Option<Tensor>,
    pub mean: Option<Tensor>,
    pub variance: Option<Tensor>,
    /// The outputs of the pass whose derivative this is.
    pub gates: Option<Tensor>,
    pub slope: f32,
    pub epsilon: f32,
}

impl Finish {
    pub(crate) fn none() -> Self {
        Self {
            slope: 1.0,
            ..Self::default()
        }
    }

    /// For `count` values, in samples of `grid`.
    fn fields(&self, grid: Grid, count: usize) -> [Arg<'_>; 10] {
        let repeat = self
            .gates
            .as_ref()
            .map_or(1, |gates| count / gates.elem_count());
        let [a, b, c, d, e] = [
            &self.bias,
            &self.scale,
            &self.mean,
            &self.variance,
            &self.gates,
        ]
        .map(|tensor| Arg::maybe_in(tensor.as_ref()));
        [
            a,
            b,
            c,
            d,
            e,
            Int(grid.channels),
            Int(grid.size()),
            Int(repeat),
            Float(self.slope),
            Float(self.epsilon),
        ]
    }
}

/// One kernel family's work, as `phases` products of a `rows` x `depth` and a `depth` x `columns` matrix.
struct Product<'a> {
    family: &'static str,
    geometry: Geometry,
    samples: usize,
    operands: [&'a Tensor; 2],
    rows: usize,
    columns: usize,
    depth: usize,
    phases: usize,
}

impl Gpu {
    /// Sends channels-last samples through the convolution in `direction`.
    pub(crate) fn convolve(
        &self,
        (geometry, direction): (Geometry, Direction),
        source: &Tensor,
        weights: &Tensor,
        finish: &Finish,
        rounding: Rounding,
    ) -> Result<Tensor> {
        let (from, to) = geometry.ends(direction);
        let samples = source.elem_count() / from.size();
        let target = self.empty(&to.batch(samples))?;
        let finish = finish.fields(to, target.elem_count());
        let operands = [source, weights];
        if direction == Direction::Up && !geometry.is_dense() && to.channels <= FEW_CHANNELS {
            let dense = dense(geometry.patch_len(), from.channels);
            let patches = self.convolve(
                (dense, direction),
                source,
                weights,
                &Finish::none(),
                rounding,
            )?;
            let count = target.elem_count();
            let args = [
                Fields(&fields(geometry, samples)),
                In(&patches),
                Fields(&finish),
                Out(&target),
                Int(count),
            ];
            self.launch("overlay_patches", Blocks::for_values(count), &args)?;
            return Ok(target);
        }
        let geometry = simplified(geometry);
        let (
            Geometry {
                fine,
                coarse,
                window,
            },
            phases,
        ) = (geometry, 1);
        let product = match direction {
            Direction::Down => {
                let (rows, columns, depth) = (
                    samples * coarse.pixels(),
                    coarse.channels,
                    geometry.patch_len(),
                );
                Product {
                    family: "down",
                    geometry,
                    samples,
                    operands,
                    rows,
                    columns,
                    depth,
                    phases,
                }
            }
            Direction::Up => {
                let Window {
                    kernel,
                    stride,
                    dilation,
                    ..
                } = window;
                let tap_step = (1..stride)
                    .find(|step| (step * dilation).is_multiple_of(stride))
                    .unwrap_or(stride);
                Product {
                    family: "up",
                    geometry,
                    samples,
                    operands,
                    rows: samples * fine.height.div_ceil(stride) * fine.width.div_ceil(stride),
                    columns: fine.channels,
                    depth: kernel[0].div_ceil(tap_step)
                        * kernel[1].div_ceil(tap_step)
                        * coarse.channels,
                    phases: stride.min(fine.height) * stride.min(fine.width),
                }
            }
        };
        self.multiply(&product, rounding, Some(&finish), &target)?;
        Ok(target)
    }

    /// Adds to the weights' `gradient`, given a convolution's source and the gradient of its result.
    pub(crate) fn learn(
        &self,
        (geometry, direction): (Geometry, Direction),
        source: &Tensor,
        upstream: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        let operands = if direction == Direction::Down {
            [source, upstream]
        } else {
            [upstream, source]
        };
        let (geometry, samples) = (
            simplified(geometry),
            operands[0].elem_count() / geometry.fine.size(),
        );
        let (rows, columns, depth) = (
            geometry.patch_len(),
            geometry.coarse.channels,
            samples * geometry.coarse.pixels(),
        );
        let product = Product {
            family: "learn",
            geometry,
            samples,
            operands,
            rows,
            columns,
            depth,
            phases: 1,
        };
        self.multiply(&product, Rounding::Free, None, gradient)
    }

    /// Applies `finish` to samples of `grid`, or without any to an identity matrix for each of `samples`.
    pub(crate) fn finish(
        &self,
        values: Option<&Tensor>,
        finish: &Finish,
        grid: Grid,
        samples: usize,
    ) -> Result<Tensor> {
        let target = self.empty(&grid.batch(if values.is_some() {
            samples
        } else {
            samples * grid.size()
        }))?;
        let count = target.elem_count();
        let (finish, blocks) = (finish.fields(grid, count), Blocks::for_values(count));
        match values {
            Some(values) => self.launch(
                "finish_parts",
                blocks,
                &[
                    In(values),
                    Int(1),
                    Fields(&finish),
                    Int(0),
                    Out(&target),
                    Int(count),
                ],
            )?,
            None => self.launch(
                "finish_identity",
                blocks,
                &[Fields(&finish), Out(&target), Int(count)],
            )?,
        }
        Ok(target)
    }

    /// Writes the finished product to `target`, or adds it there if there is no `finish`.
    fn multiply(
        &self,
        product: &Product,
        rounding: Rounding,
        finish: Option<&[Arg]>,
        target: &Tensor,
    ) -> Result<()> {
        let &Product {
            rows,
            columns,
            phases,
            ..
        } = product;
        let (processors, segments) = (self.multiprocessors()?, product.depth.div_ceil(SEGMENT));
        let (tile, segments_per_block) =
            tiles::choose([phases, rows, columns], segments, rounding, processors);
        let (parts, count) = (segments.div_ceil(segments_per_block), target.elem_count());
        let run = |finish: &[Arg], values: &Tensor| {
            let (geometry, target) = (
                fields(product.geometry, product.samples),
                [Out(values), Int(count), Int(segments_per_block)],
            );
            let [a, b] = product.operands.map(In);
            let blocks = Blocks {
                grid: [tile.count(rows, columns), phases, parts],
                threads: tiles::BLOCK,
            };
            self.launch(
                &format!("{}_{}", product.family, tile.name),
                blocks,
                &[Fields(&geometry), a, b, Fields(finish), Fields(&target)],
            )
        };
        if let (Some(finish), 1) = (finish, parts) {
            return run(finish, target);
        }
        let (partial, none) = (self.empty((parts, count))?, Finish::none());
        let none = none.fields(Grid::vector(1), count);
        run(&none, &partial)?;
        let args = [
            In(&partial),
            Int(parts),
            Fields(finish.unwrap_or(&none)),
            Int(finish.is_none().into()),
            Out(target),
            Int(count),
        ];
        self.launch("finish_parts", Blocks::for_values(count), &args)
    }
}

fn dense(fine: usize, coarse: usize) -> Geometry {
    let fine = Grid::vector(fine);
    Geometry {
        fine,
        coarse: Grid::vector(coarse),
        window: Window::covering(fine),
    }
}

/// A window that covers its grid is one tap on a vector.
fn simplified(geometry: Geometry) -> Geometry {
    if geometry.is_dense() {
        dense(geometry.fine.size(), geometry.coarse.channels)
    } else {
        geometry
    }
}

fn fields(
    Geometry {
        fine,
        coarse,
        window,
    }: Geometry,
    samples: usize,
) -> [Arg<'static>; 12] {
    let [rows, columns] = window.kernel;
    [
        samples,
        fine.height,
        fine.width,
        fine.channels,
        coarse.height,
        coarse.width,
        coarse.channels,
        rows,
        columns,
        window.stride,
        window.padding,
        window.dilation,
    ]
    .map(Int)
}
