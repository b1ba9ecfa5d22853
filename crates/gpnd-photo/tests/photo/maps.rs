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
