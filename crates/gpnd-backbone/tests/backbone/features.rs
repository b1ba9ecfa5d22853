//! What the features are, and what they do not depend on.

use crate::small::{Tensors, assert_near, flat, grid, waves};
use candle_core::{Device, Tensor};
use gpnd_backbone::{Backbone, Precision, Result, TensorBackbone, Wanted};
use rayon::prelude::*;

#[test]
fn the_cpu_kernels_match_candles_operations() -> Result<()> {
    for weights in [Tensors::dinov2().weights(), Tensors::resnet().weights()] {
        let (fast, stock) = (
            Backbone::new(&weights)?,
            TensorBackbone::new(&weights, &Device::Cpu)?,
        );
        let cell = weights.family().cell();
        for [rows, columns, channels] in [[1, 1, 3], [4, 4, 1], [3, 7, 3], [11, 10, 3]] {
            let grid = grid(rows * cell, columns * cell, channels);
            let images = [waves(grid), waves(grid).into_iter().rev().collect()];
            let batch = Tensor::from_vec(images.concat(), &grid.batch(2), &Device::Cpu)?;
            let expected = stock.features(&batch)?;
            assert_eq!(expected.patches.dims(), fast.patch_grid(grid)?.batch(2));
            assert_eq!(expected.whole.dims(), [2, fast.whole_len()]);
            for (index, image) in images.iter().enumerate() {
                let found = fast.features(image, grid)?;
                assert_near(&found.whole, &flat(&expected.whole.get(index)?), 2e-4);
                assert_near(&found.patches, &flat(&expected.patches.get(index)?), 2e-4);
                assert_eq!(found.earlier_patches.len(), expected.earlier_patches.len());
                for (found, expected) in found.earlier_patches.iter().zip(&expected.earlier_patches)
                {
                    assert_near(found, &flat(&expected.get(index)?), 2e-4);
                }
                let early = fast.features_of(&[image], grid, Wanted::Patches)?;
                assert_eq!(early[0].patches, found.patches);
            }
        }
    }
    Ok(())
}

#[test]
fn a_transformer_sees_the_chosen_cells_in_their_places_and_no_others() -> Result<()> {
    let (weights, grid) = (Tensors::dinov2().weights(), grid(42, 56, 3));
    let backbone = Backbone::new(&weights)?;
    let at =
        |image: &[f32], cells: &[usize]| backbone.features_at(image, grid, cells, Wanted::Both);
    let (mut image, every) = (waves(grid), Vec::from_iter(0..12));
    assert_eq!(at(&image, &every)?, backbone.features(&image, grid)?);

    let chosen = [vec![1, 6, 11], vec![0, 2, 7]];
    let batch = Tensor::from_vec(image.repeat(2), &grid.batch(2), &Device::Cpu)?;
    let stock = TensorBackbone::new(&weights, &Device::Cpu)?.features_at(&batch, Some(&chosen))?;
    for (index, cells) in chosen.iter().enumerate() {
        assert_near(
            &at(&image, cells)?.patches,
            &flat(&stock.patches.get(index)?),
            2e-4,
        );
    }
    let before = at(&image, &chosen[0])?;
    image[..3 * 14].fill(0.0);
    assert_eq!(at(&image, &chosen[0])?, before);

    let resnet = Backbone::new(&Tensors::resnet().weights())?;
    assert!(at(&image, &[]).is_err() && at(&image, &[12]).is_err());
    let grey = crate::small::grid(8, 8, 1);
    assert!(
        resnet
            .features_at(&[0.0; 64], grey, &[0], Wanted::Both)
            .is_err()
    );
    Ok(())
}

#[test]
fn rounded_features_are_near_those_in_f32_on_any_number_of_threads() -> Result<()> {
    for weights in [Tensors::dinov2().weights(), Tensors::resnet().weights()] {
        let cell = weights.family().cell();
        let grid = grid(11 * cell, 10 * cell, 3);
        let exact = Backbone::new(&weights)?.features(&waves(grid), grid)?;
        for (precision, tolerance) in [
            (Precision::Int16, 1e-2),
            (Precision::Bf16, 0.1),
            (Precision::Int8, 0.2),
        ] {
            let backbone = Backbone::with_precision(&weights, precision)?;
            let [one, three] = [1, 3].map(|threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
                (pool.build().unwrap()).install(|| backbone.features(&waves(grid), grid).unwrap())
            });
            assert_eq!(one, three);
            assert_near(&one.patches, &exact.patches, tolerance);
        }
    }
    Ok(())
}

#[test]
fn threads_and_earlier_images_change_no_bit() -> Result<()> {
    for weights in [Tensors::dinov2().weights(), Tensors::resnet().weights()] {
        let cell = weights.family().cell();
        let grids = [5, 2, 7, 3, 5, 1, 6, 2].map(|cells| grid(cells * cell, 3 * cell, 3));
        let shared = Backbone::new(&weights)?;
        let together = grids
            .par_iter()
            .map(|&grid| shared.features(&waves(grid), grid));
        for (found, grid) in together.collect::<Result<Vec<_>>>()?.into_iter().zip(grids) {
            assert_eq!(
                found,
                Backbone::new(&weights)?.features(&waves(grid), grid)?
            );
        }
    }
    Ok(())
}

#[test]
fn an_image_has_the_same_bits_in_any_group() -> Result<()> {
    for weights in [Tensors::dinov2().weights(), Tensors::resnet().weights()] {
        let (backbone, grid) = (Backbone::new(&weights)?, grid(56, 112, 3));
        let dimmed = |by: u8| Vec::from_iter(waves(grid).iter().map(|value| value / f32::from(by)));
        let images: Vec<_> = (1..12).map(dimmed).collect();
        let alone = images.iter().map(|image| backbone.features(image, grid));
        let alone = alone.collect::<Result<Vec<_>>>()?;
        assert!(backbone.features_of(&images, grid, Wanted::Both)? == alone);
    }
    Ok(())
}

#[test]
fn a_grey_image_is_its_colour_copy() -> Result<()> {
    let backbone = Backbone::new(&Tensors::resnet().weights())?;
    let grey = waves(grid(16, 24, 1));
    let colour: Vec<_> = grey.iter().flat_map(|&value| [value; 3]).collect();
    let expected = backbone.features(&colour, grid(16, 24, 3))?;
    assert_eq!(backbone.features(&grey, grid(16, 24, 1))?, expected);
    Ok(())
}

/// With filters that only average, each stage's response to a spot is centred on that spot.
#[test]
fn resnet_patches_line_up_with_the_image() -> Result<()> {
    let mut tensors = Tensors::resnet();
    for (name, (dims, values)) in &mut tensors.0 {
        let inputs = (values.len() / dims[0]) as f32;
        let is_shift = name.ends_with("bias") || name.ends_with("mean");
        values.fill(if is_shift { 0.0 } else { inputs.recip() });
    }
    let backbone = Backbone::new(&tensors.weights())?;
    let grid = grid(256, 256, 1);
    let in_spot = |at: usize| (112..144).contains(&(at / 256)) && (112..144).contains(&(at % 256));
    let image = Vec::from_iter((0..grid.size()).map(|at| if in_spot(at) { 1.0 } else { 0.44 }));
    let (patches, map) = (
        backbone.features(&image, grid)?.patches,
        backbone.patch_grid(grid)?,
    );
    for channel in [0, 16, 40] {
        let response = patches[channel..].iter().step_by(map.channels);
        let middle = |cell: usize| (cell % map.width * 8 + 4) as f32;
        let moment: f32 = response
            .clone()
            .enumerate()
            .map(|(at, value)| middle(at) * value)
            .sum();
        let centre = moment / response.sum::<f32>();
        assert!(
            (centre - 128.0).abs() < 0.75,
            "channel {channel} is centred on {centre}"
        );
    }
    Ok(())
}
