//! Convolution, transposed convolution and their gradients, as matrix products.
//!
//! Every [`Algorithm`] has the same three steps. It *lowers* one side of the convolution into the
//! rows of some matrices, multiplies each by a matrix of packed weights, and *raises* the products
//! onto the other side. The two directions are exact adjoints, and the weight gradient is the
//! product of the two lowered sides, so one sweep over the images serves all of them.

mod algorithm;
mod packed;
mod patches;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;
mod weight_gradient;
mod winograd;

pub(crate) use packed::Packed;

use super::gemm::Instruction;
use super::part_len;
use super::pool::{Buffer, Pool};
use super::simd::Isa;
use crate::Precision;
use crate::geometry::{Direction, Geometry};
use algorithm::{Algorithm, Lowering};
use rayon::prelude::*;

/// Below this many multiplications, a task ends sooner than another thread wakes.
const PRODUCTS_PER_TASK: usize = 1 << 19;

/// Work on whole output images, done while they are still in cache.
pub(crate) type Finish<'a> = &'a (dyn Fn(&mut [f32]) + Sync);

/// A geometry with the means to compute it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conv {
    pub geometry: Geometry,
    algorithm: Algorithm,
    pub isa: Isa,
    precision: Precision,
}

impl Conv {
    /// For one parallel pass of training over `images`, which has to pay for packing the weights.
    pub(crate) fn for_batch(
        geometry: Geometry,
        isa: Isa,
        precision: Precision,
        images: usize,
    ) -> Self {
        let images = images_per_task(&geometry, images);
        Self::cheapest(
            Self::usable(geometry, isa, precision.at_least_16_bits()),
            images,
        )
    }

    /// The one to use at every batch size, so that results never depend on the batch: the cheapest
    /// for many images among those that give a lone image enough rows to fill the registers.
    pub(crate) fn for_inference(geometry: Geometry, isa: Isa, precision: Precision) -> Self {
        let busy = Self::usable(geometry, isa, precision).filter(|conv| {
            conv.algorithm == Algorithm::Patches || conv.lowering().rows_per_image >= 4
        });
        Self::cheapest(busy, 2 * isa.lanes())
    }

    /// With each algorithm that can compute `geometry`.
    fn usable(geometry: Geometry, isa: Isa, precision: Precision) -> impl Iterator<Item = Self> {
        let all = Algorithm::usable(&geometry, isa)
            .iter()
            .map(move |&algorithm| Self {
                geometry,
                algorithm,
                isa,
                precision,
            });
        // The larger tiles magnify rounding more than eight bits can bear.
        all.filter(|conv| {
            conv.algorithm != Algorithm::Tiles4
                || matches!(
                    conv.instruction().precision(),
                    Precision::F32 | Precision::Int16
                )
        })
    }

    fn cheapest(choices: impl Iterator<Item = Self>, images: usize) -> Self {
        let cycles = |conv: &Self| conv.lowering().cycles(conv.instruction(), images);
        let cheapest = choices.min_by(|a, b| cycles(a).total_cmp(&cycles(b)));
        cheapest.expect("patches compute any geometry")
    }

    fn lowering(&self) -> Lowering {
        self.algorithm.lowering(&self.geometry)
    }

    fn instruction(&self) -> Instruction {
        let Lowering { fine, coarse, .. } = self.lowering();
        // Either side may be the depth.
        let precision = match coarse % 4 {
            0 => self.precision,
            _ => self.precision.at_least_16_bits(),
        };
        Instruction::new(self.isa, precision, [fine, coarse])
    }

    /// Sends `source` through the convolution in `direction`, on all threads.
    pub(crate) fn forward(
        &self,
        direction: Direction,
        weights: &[f32],
        source: &[f32],
        finish: Finish,
        pool: &Pool,
    ) -> Buffer {
        let (from, to) = self.geometry.ends(direction);
        let images = source.len() / from.size();
        let share = images_per_task(&self.geometry, images);
        let packed = Packed::new(*self, direction, weights, pool);
        let mut target = pool.take(images * to.size());
        source
            .par_chunks(share * from.size())
            .zip(target.par_chunks_mut(share * to.size()))
            .for_each(|(source, target)| packed.apply(source, target, finish, pool));
        target
    }

    /// Takes the gradient of [`Self::forward`]'s result back, on all threads.
    ///
    /// Given `weights`, it returns the gradient of the source. Given the source and a weight
    /// gradient, it adds to that.
    pub(crate) fn backward(
        &self,
        direction: Direction,
        gradient: &[f32],
        weights: Option<&[f32]>,
        learn: Option<(&[f32], &mut [f32])>,
        pool: &Pool,
    ) -> Option<Buffer> {
        let (from, to) = self.geometry.ends(direction);
        let images = gradient.len() / to.size();
        let share = images_per_task(&self.geometry, images);
        let back = direction.reversed();
        let packed = weights.map(|weights| Packed::new(*self, back, weights, pool));
        let mut result = weights.map(|_| pool.take(images * from.size()));
        let (source, total) = learn.unzip();

        let mut targets = result
            .iter_mut()
            .flat_map(|all| all.chunks_mut(share * from.size()));
        let mut sources = source
            .iter()
            .flat_map(|all| all.chunks(share * from.size()));
        let tasks: Vec<_> = gradient
            .chunks(share * to.size())
            .map(|gradient| (gradient, targets.next(), sources.next()))
            .collect();
        let parts: Vec<Buffer> = tasks
            .into_par_iter()
            .filter_map(|(gradient, target, source)| {
                let mut part = source.map(|_| pool.zeros(self.geometry.weight_len()));
                let send = packed.as_ref().zip(target);
                let learn = source.zip(part.as_deref_mut());
                self.sweep(back, gradient, send, learn, &|_| {}, pool);
                part
            })
            .collect();
        if let Some(total) = total {
            add_parts(total, &parts);
        }
        result
    }
}

fn images_per_task(geometry: &Geometry, images: usize) -> usize {
    let products = geometry.coarse.pixels() * geometry.weight_len();
    let tasks = (images * products / PRODUCTS_PER_TASK).clamp(1, rayon::current_num_threads());
    images.div_ceil(tasks).max(1)
}

/// Adds in the parts' order, so that the sum does not depend on which thread finished first.
fn add_parts(total: &mut [f32], parts: &[Buffer]) {
    let len = part_len(total.len(), 1);
    total
        .par_chunks_mut(len)
        .enumerate()
        .for_each(|(index, total)| {
            for part in parts {
                for (total, part) in total.iter_mut().zip(&part[index * len..]) {
                    *total += part;
                }
            }
        });
}
