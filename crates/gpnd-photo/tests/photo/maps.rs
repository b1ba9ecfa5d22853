//! Maps on other grids.

use crate::assert_near;
use gpnd_density::Result;
use gpnd_photo::ScoreMap;

/// As PyTorch's bilinear `interpolate`: pixel `i` of four lies at `i / 2 - 1/4` of two cells.
#[test]
fn enlarging_keeps_each_cell_over_its_own_pixels() -> Result<()> {
    let map = ScoreMap::new(vec![0.0, 4.0, 8.0, 20.0], 2, 2)?;
    assert_near(
        map.resized(2, 4)?.values(),
        &[0.0, 1.0, 3.0, 4.0, 8.0, 11.0, 17.0, 20.0],
    );
    assert_near(map.resized(4, 1)?.values(), &[2.0, 5.0, 11.0, 14.0]);
    assert_eq!(map.resized(2, 2)?, map);

    assert!(map.resized(0, 3).is_err() && map.resized(usize::MAX, 3).is_err());
    assert!(
        ScoreMap::new(vec![0.0], 1, 2).is_err() && ScoreMap::new(vec![f32::NAN], 1, 1).is_err()
    );
    Ok(())
}

#[test]
fn each_peak_has_a_box_down_to_half_its_height_and_a_slope_has_none() -> Result<()> {
    let rows = [
        [0.0, 3.0, 8.0, 0.0, 0.0, 0.0],
        [0.0, 5.0, 3.0, 0.0, 0.0, 1.5],
        [2.0, 0.0, 0.0, 0.0, 0.9, 1.2],
    ];
    let regions = ScoreMap::new(rows.concat(), 3, 6)?.regions(1.0, [30, 120]);
    let found = regions.iter();
    let found = found.map(|it| ([it.x, it.y, it.width, it.height, it.area], it.score));
    assert_eq!(
        Vec::from_iter(found),
        [([20, 0, 40, 20, 400], 8.0), ([100, 10, 20, 20, 400], 1.5)]
    );
    Ok(())
}

#[test]
fn a_lesser_lobe_is_in_its_defects_box_and_a_speck_has_none() -> Result<()> {
    let hill = |at: usize, [x, y]: [f32; 2], width: f32, height: f32| {
        let distance = ((at % 300) as f32 - x).hypot((at / 300) as f32 - y);
        height * (-0.5 * (distance / width).powi(2)).exp()
    };
    let heat = (0..200 * 300).map(|at| {
        let lobes = hill(at, [60.0, 60.0], 20.0, 9.0) + hill(at, [125.0, 60.0], 20.0, 3.5);
        lobes + hill(at, [250.0, 150.0], 9.0, 1.02)
    });
    let regions = ScoreMap::new(heat.collect(), 200, 300)?.regions(1.0, [200, 300]);
    let is_boxed = |x| {
        regions
            .iter()
            .any(|it| (it.x..it.x + it.width).contains(&x))
    };
    assert!(is_boxed(40) && is_boxed(145) && !is_boxed(25) && !is_boxed(250));
    Ok(())
}
