//! What only a GPU has: its variants of the matrix product, and its driver's rules.

use super::conv::Finish;
use super::tiles::{FORCED, Rounding, SEGMENT, Tile};
use super::*;
use crate::geometry::{Direction, Grid, Window};
use crate::testing::*;
use crate::{open_device, ops};

/// With several tiles each way, the last ones partly filled, and with several segments of depth.
/// Channels that are no multiple of four are copied one by one.
#[test]
#[ignore = "needs a GPU"]
fn every_tile_and_sharing_of_the_depth_matches_candle_on_cuda() -> Result<()> {
    let device = open_device("cuda:0")?;
    let gpu = Gpu::on(&device)?.unwrap();
    for [fine, coarse] in [[36, 132], [129, 33]] {
        let grid = Grid {
            height: 10,
            width: 10,
            channels: fine,
        };
        let geometry = Window::HALVING.over(grid, coarse).unwrap();
        let [x, y, w] = [
            noise_tensor(&grid.batch(6), 1),
            noise_tensor(&geometry.coarse.batch(6), 2),
            noise_tensor(&[4, 4, fine, coarse], 3),
        ];
        let turned = |it: &Tensor, axes: [usize; 4]| precise(it).permute(axes)?.contiguous();
        let [planes, filters, across] = [[0, 3, 1, 2], [3, 2, 0, 1], [3, 0, 1, 2]];
        let down = turned(&x, planes)?.conv2d(&turned(&w, filters)?, 1, 2, 1, 1)?;
        let up = turned(&y, planes)?.conv_transpose2d(&turned(&w, filters)?, 1, 0, 2, 1)?;
        let learned = turned(&x, across)?.conv2d(&turned(&y, across)?, 1, 1, 2, 1)?;
        let expected = [
            down.permute((0, 2, 3, 1))?,
            up.permute((0, 2, 3, 1))?,
            learned.permute((2, 3, 0, 1))?,
        ];

        let [x, y, w] = [x, y, w].map(|it| on(&device, &it));
        let convolve = |direction, source| {
            let map = (geometry, direction);
            gpu.convolve(map, source, &w, &Finish::none(), Rounding::Fixed)
        };
        let mut first = None;
        for tile in [Tile::TALL, Tile::SQUARE, Tile::WIDE] {
            for segments_per_block in [1, geometry.patch_len().div_ceil(SEGMENT)] {
                FORCED.set(Some((tile, segments_per_block)));
                let gradient = gpu.zeros(w.shape())?;
                gpu.learn((geometry, Direction::Down), &x, &y, &gradient)?;
                let found = [
                    convolve(Direction::Down, &x)?,
                    convolve(Direction::Up, &y)?,
                    gradient,
                ];
                let context = format!("{fine} to {coarse}, {:?}", FORCED.take());
                for (found, expected) in found.iter().zip(&expected) {
                    assert_tensors_close(found, expected, TENSOR_CORE_ERROR, &context);
                }
                // The batch decides the choice, and must not change a score.
                let bits = found.each_ref().map(values);
                assert!(*first.get_or_insert(bits.clone()) == bits, "{context}");
            }
        }
    }
    Ok(())
}

/// Cudarc keeps an error in freeing memory, and gives it to the next caller.
#[test]
#[ignore = "needs a GPU"]
fn a_thread_that_never_used_the_gpu_can_drop_its_memory_on_cuda() -> Result<()> {
    let device = open_device("cuda:0")?;
    let dropped = ops::mean(&tensor(&device, &[1.0, 5.0]))?;
    std::thread::spawn(move || drop(dropped)).join().unwrap();
    let dropped_last = ops::mean(&tensor(&device, &[1.0, 3.0]))?;
    assert_eq!(values(&dropped_last), [2.0]);
    std::thread::spawn(move || drop((dropped_last, device)))
        .join()
        .unwrap();
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
#[cfg(feature = "cuda")]
fn freed_memory_stays_in_the_pool_on_cuda() -> Result<()> {
    use candle_core::cuda::cudarc::driver::{result, sys::CUmemPool_attribute};
    let (device, mut reserved) = (open_device("cuda:0")?, 0u64);
    drop(Gpu::on(&device)?.unwrap().empty(1 << 26)?);
    device.synchronize()?;
    // SAFETY: the pool is the open device's, and the attribute has 64 bits.
    unsafe {
        result::mem_pool::get_attribute(
            result::device::get_mem_pool(result::device::get(0)?)?,
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
            (&raw mut reserved).cast(),
        )?;
    }
    assert!(reserved >= 4 << 26, "{reserved} bytes");
    Ok(())
}
