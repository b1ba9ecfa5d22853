//! The model of rows, against closed forms.

use gpnd_tabular::{NeighbourModel, NeighbourParts};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

const NAN: f32 = f32::NAN;

fn noise(count: usize, seed: u64) -> Vec<f32> {
    let values = rng(seed).sample_iter(rand_distr::StandardNormal);
    values.take(count).map(|value: f64| value as f32).collect()
}

/// Two parts, their total, and a reading that has nothing to do with them.
fn bills(count: usize, seed: u64) -> Vec<f32> {
    let values = noise(3 * count, seed);
    let bill = |it: &[f32]| [it[0], it[1], 0.7 * (it[0] + it[1]), it[2]];
    values.chunks(3).flat_map(bill).collect()
}

fn with_missing(mut rows: Vec<f32>, share: f64, seed: u64) -> Vec<f32> {
    let mut rng = rng(seed);
    let missing = rows.iter_mut().filter(|_| rng.random_bool(share));
    missing.for_each(|value| *value = NAN);
    rows
}

fn totals(model: &NeighbourModel, rows: &[f32]) -> Vec<f64> {
    let scores = model.score(rows).unwrap();
    scores.iter().map(|score| score.total()).collect()
}

fn share_above_one(model: &NeighbourModel, rows: &[f32]) -> f64 {
    let scores = totals(model, rows);
    scores.iter().filter(|&&score| score > 1.0).count() as f64 / scores.len() as f64
}

#[test]
fn the_distance_and_the_expected_row_are_those_of_a_plain_search() {
    // Neither count fills its last block, and the inputs make two blocks of the covariance.
    let (dim, rows) = (301, noise(150 * 301, 1));
    let model = NeighbourModel::fit(&rows, dim, None).unwrap();
    let new = with_missing(noise(5 * dim, 2), 0.1, 3);
    for (row, score) in new.chunks(dim).zip(model.score(&new).unwrap()) {
        let present = Vec::from_iter((0..dim).filter(|&at| !row[at].is_nan()));
        let distance = |other: &[f32]| {
            let gap = |&at: &usize| f64::from(row[at].asinh() - other[at].asinh()).powi(2);
            (present.iter().map(gap).sum::<f64>() / present.len() as f64).sqrt()
        };
        let mut all = Vec::from_iter(rows.chunks(dim).map(|other| (distance(other), other)));
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mean = |weight: &dyn Fn(usize) -> f64, value: &dyn Fn(usize) -> f64| {
            (0..16).map(|at| weight(at) * value(at)).sum::<f64>() / (0..16).map(weight).sum::<f64>()
        };
        let expected = mean(&|at| (at as f64 + 1.0).powf(-1.5), &|at| all[at].0);
        assert_close(score.distance / model.parts().weights[0], expected, 1e-5);
        let input = present[7];
        let expected = mean(&|at| all[16].0 - all[at].0, &|at| all[at].1[input].into());
        assert_close(score.expected[input].into(), expected, 1e-3);
    }
}

#[test]
fn a_score_is_the_same_alone_and_from_the_parts() {
    let model = NeighbourModel::fit(&bills(300, 1), 4, None).unwrap();
    let (rebuilt, new) = (model.parts().clone(), with_missing(bills(70, 2), 0.2, 3));
    let rebuilt = NeighbourModel::new(rebuilt).unwrap();
    let alone = Vec::from_iter(new.chunks(4).map(|row| totals(&rebuilt, row)[0]));
    assert_eq!(alone, totals(&model, &new));
}

#[test]
fn a_relation_is_learned_through_missing_values_and_they_do_not_breach_it() {
    let model = NeighbourModel::fit(&with_missing(bills(1000, 1), 0.05, 2), 4, None).unwrap();
    let alarms = share_above_one(&model, &with_missing(bills(1000, 3), 0.05, 4));
    assert!((0.02..0.09).contains(&alarms), "{alarms}");
    let mut broken = bills(200, 5);
    broken.chunks_mut(4).for_each(|row| row[2] += 0.1);
    assert!(share_above_one(&model, &broken) > 0.95);
    let expected = &model.score(&[0.5, NAN, 0.0, 0.3]).unwrap()[0].expected;
    assert_close(expected[1].into(), -0.5, 0.01);
}

#[test]
fn a_missing_value_is_evidence_only_where_there_never_was_one() {
    let mut rows = bills(1000, 1);
    rows.chunks_mut(40).for_each(|row| row[3] = NAN);
    let model = NeighbourModel::fit(&rows, 4, None).unwrap();
    let scores = totals(&model, &[0.0, 0.0, 0.0, NAN, NAN, 0.0, 0.0, 0.0]);
    assert!(scores[0] < 0.7 && scores[1] > 1.3, "{scores:?}");
}

#[test]
fn near_duplicates_do_not_set_what_is_usual() {
    let (rows, new) = (bills(200, 1).repeat(5), bills(1000, 2));
    let groups = Vec::from_iter((0..1000).map(|row| row % 200));
    let alarms = |groups| share_above_one(&NeighbourModel::fit(&rows, 4, groups).unwrap(), &new);
    assert!(alarms(Some(&groups)) < 0.1 && alarms(None) > 0.5);
}

#[test]
fn faults_among_the_rows_still_rank_high() {
    let spoiled = |count: usize, seed: u64| {
        let mut rows = noise(6 * count, seed);
        rows.chunks_mut(6)
            .for_each(|row| row[0] = 4.5 + 0.1 * row[0]);
        rows
    };
    let model =
        NeighbourModel::fit(&[noise(6 * 950, 1), spoiled(50, 2)].concat(), 6, None).unwrap();
    let normal = totals(&model, &noise(6 * 500, 3));
    for fault in totals(&model, &spoiled(50, 4)) {
        assert!(normal.iter().filter(|&&score| score > fault).count() < 50);
    }
}

#[test]
fn the_spoiled_column_is_blamed_with_the_value_it_should_have() {
    for dim in [8, 40] {
        // Each input follows one of two causes.
        let table = |count: usize, seed: u64| {
            let (causes, own) = (noise(2 * count, seed), noise(dim * count, seed + 1));
            Vec::from_iter((0..dim * count).map(|at| causes[at / dim * 2 + at % 2] + 0.1 * own[at]))
        };
        let model = NeighbourModel::fit(&table(800, 1), dim, None).unwrap();
        let columns = Vec::from_iter((0..dim).map(|at| at..at + 1));
        for (number, row) in table(20, 3).chunks(dim).enumerate() {
            let (column, mut spoiled) = (7 * number % dim, row.to_vec());
            spoiled[column] = [row[column] - row[column].signum() * 1.5, NAN][number % 2];
            let first = model.blame(&spoiled, &columns).unwrap().remove(0);
            assert_eq!(first.column, column);
            assert_close(first.expected[column].into(), row[column].into(), 0.5);
        }
    }
}

#[test]
fn degenerate_rows_give_finite_scores() {
    let probes = [0.0, 0.0, NAN, NAN, f32::INFINITY, -f32::MAX, 1.0, NAN];
    for rows in [
        vec![0.0, 1.0, 1.0, 0.0],
        vec![0.0; 200],
        vec![NAN; 200],
        [1.0, NAN, -1.0, NAN].repeat(30),
        [f32::MAX, 0.0, f32::NEG_INFINITY, 1.0, 0.0, NAN].to_vec(),
    ] {
        let one_group = vec![0; rows.len() / 2];
        let model = NeighbourModel::fit(&rows, 2, Some(&one_group)).unwrap();
        assert!(totals(&model, &probes).iter().all(|it| it.is_finite()));
    }
}

#[test]
fn misshapen_rows_and_damaged_parts_are_refused() {
    let rows = bills(20, 1);
    assert!(NeighbourModel::fit(&rows[..4], 4, None).is_err());
    assert!(NeighbourModel::fit(&rows, 0, None).is_err());
    assert!(NeighbourModel::fit(&rows, 4, Some(&[0])).is_err());
    let model = NeighbourModel::fit(&rows, 4, None).unwrap();
    assert!(model.score(&rows[..5]).is_err());
    assert!(model.blame(&rows[..4], &[0..1, 3..5]).is_err());
    let damages: [fn(&mut NeighbourParts); 7] = [
        |parts| parts.rows[3] = NAN,
        |parts| parts.rows.truncate(40),
        |parts| parts.radii[0] = 0.0,
        |parts| parts.whitening.truncate(15),
        |parts| parts.weights[1] = -1.0,
        |parts| parts.tails.clear(),
        |parts| parts.missing_costs.truncate(3),
    ];
    for damage in damages {
        let mut parts = model.parts().clone();
        damage(&mut parts);
        assert!(NeighbourModel::new(parts).is_err());
    }
}
