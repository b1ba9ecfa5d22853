//! Distances to linear manifolds.

use crate::{assert_near, noise, rng};
use gpnd_density::Result;
use gpnd_photo::{LinearManifolds, ManifoldArrays, ManifoldOptions};

const OPTIONS: ManifoldOptions = ManifoldOptions {
    clusters: 4,
    rank: 3,
    ridge: 0.5,
};

/// With every direction kept, the distance is Mahalanobis's, which NumPy gives by inversion:
///
/// ```python
/// x = np.sin(np.arange(120.0) ** 2).reshape(40, 3) @ [[3, 1, 0], [0, 1, 0.5], [0, 0, 0.2]]
/// x[1::2] = x[1::2, ::-1] + 4
/// y = np.array([[0, 0, 0], [5, 3, 1], [-2, 1, 9.0]])
/// own = [np.cov(x[c::2].T, bias=True) for c in (0, 1)]
/// ridge = 0.5 * np.trace(sum(own) / 2) / 3
/// offsets = [y - x[c::2].mean(0) for c in (0, 1)]
/// squares = [(d @ np.linalg.inv(np.eye(3) + s / ridge) * d).sum(1) for d, s in zip(offsets, own)]
/// print(np.sqrt(np.min(squares, 0)).round(5).tolist())
/// ```
#[test]
fn full_rank_distances_match_numpy() -> Result<()> {
    let points = (0..40).flat_map(|row| {
        let [a, b, c] = [0, 1, 2].map(|at| f64::from(3 * row + at).powi(2).sin() as f32);
        let [a, b, c] = [3.0 * a, a + b, 0.5 * b + 0.2 * c];
        if row % 2 == 0 {
            [a, b, c]
        } else {
            [c + 4.0, b + 4.0, a + 4.0]
        }
    });
    let (points, classes): (Vec<_>, _) = (points.collect(), [3, 8].repeat(20));
    let model = LinearManifolds::fit_classes(&points, 3, &classes, &OPTIONS)?;
    let distances = model.distances(&[0.0, 0.0, 0.0, 5.0, 3.0, 1.0, -2.0, 1.0, 9.0])?;
    assert_near(&distances, &[0.08197, 1.52192, 6.5936]);
    Ok(())
}

#[test]
fn the_gap_between_two_clouds_is_far_from_both() -> Result<()> {
    let mut points = noise(4000, &mut rng(0));
    points[2000..].iter_mut().for_each(|value| *value += 20.0);
    let gap_to_cloud = |clusters| -> Result<f32> {
        let options = ManifoldOptions {
            clusters,
            ..OPTIONS
        };
        let model = LinearManifolds::fit(&points, 4, &options, &mut rng(1))?;
        let distances = model.distances([[10.0; 4], [20.9; 4]].as_flattened())?;
        Ok(distances[0] / distances[1])
    };
    assert!(gap_to_cloud(1)? < 1.0 && gap_to_cloud(4)? > 5.0);
    Ok(())
}

#[test]
fn constant_and_repeated_points_still_tell_new_ones_apart() -> Result<()> {
    for points in [
        [7.0; 6].repeat(20),
        [7.0, 7.0, 7.0, -900.0, 50.0, 0.0].repeat(20),
    ] {
        let model = LinearManifolds::fit(&points, 3, &OPTIONS, &mut rng(0))?;
        let distances = model.distances(&[7.0, 7.0, 7.0, 7.0, 7.0, 17.0, 1e12, -1e12, 0.0])?;
        assert!(
            distances[0] < 0.5 * distances[1] && distances[1] < distances[2],
            "{distances:?}"
        );
        assert!(distances[2].is_finite());
    }
    Ok(())
}

#[test]
fn bad_points_and_damaged_arrays_are_refused() -> Result<()> {
    let points = noise(300, &mut rng(0));
    let fit =
        |points: &[f32], dim, options| LinearManifolds::fit(points, dim, &options, &mut rng(0));
    for (points, dim) in [
        (&points[..], 0),
        (&points, 7),
        (&points[..3], 3),
        (&[0.0, 1e13], 1),
    ] {
        assert!(fit(points, dim, OPTIONS).is_err());
    }
    for (clusters, ridge) in [(0, 0.5), (4, f64::NAN)] {
        let mut options = OPTIONS;
        (options.clusters, options.ridge) = (clusters, ridge);
        assert!(fit(&points, 3, options).is_err());
    }
    assert!(LinearManifolds::fit_classes(&points, 3, &[0], &OPTIONS).is_err());

    let model = fit(&points, 3, OPTIONS)?;
    assert!(model.distances(&[0.0; 4]).is_err() && model.distances(&[f32::NAN; 3]).is_err());
    let damages: [fn(&mut ManifoldArrays); 5] = [
        |arrays| arrays.origin.clear(),
        |arrays| arrays.centres.clear(),
        |arrays| arrays.directions.truncate(3),
        |arrays| arrays.directions[0] = 2.0,
        |arrays| arrays.centres[1] = 1e30,
    ];
    for damage in damages {
        let mut arrays = model.arrays().clone();
        damage(&mut arrays);
        assert!(LinearManifolds::new(arrays).is_err());
    }
    Ok(())
}
