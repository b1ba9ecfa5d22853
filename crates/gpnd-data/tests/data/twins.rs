use gpnd_data::Dataset;

/// Unrelated for different `thing`s.
fn picture(thing: usize) -> impl Iterator<Item = f32> {
    (0..64).map(move |pixel| {
        (43758.5453 * ((thing * 64 + pixel) as f64).sin())
            .fract()
            .abs() as f32
    })
}

fn group_sizes(pixels: Vec<f32>) -> Vec<usize> {
    let count = pixels.len() / 64;
    let groups = Dataset::from_vec(pixels, [count, 8, 8])
        .unwrap()
        .twin_groups()
        .unwrap();
    let mut members = groups.concat();
    members.sort_unstable();
    assert_eq!(members, Vec::from_iter(0..count));
    groups.iter().map(Vec::len).collect()
}

#[test]
fn exposures_of_one_thing_are_a_group_in_every_run_of_a_long_set() {
    let shots = (0..8400)
        .flat_map(|index| picture(index / 3).map(move |value| value / (1 + index % 3) as f32));
    assert_eq!(group_sizes(shots.collect()), [3; 2800]);
}

#[test]
fn unrelated_blank_and_often_repeated_images_stand_alone() {
    let images = (0..40)
        .flat_map(picture)
        .chain([0.5; 64 * 5])
        .chain((0..30).flat_map(|_| picture(99)));
    assert_eq!(group_sizes(images.collect()), [1; 75]);
}

#[test]
fn images_that_are_close_by_chance_stand_alone() {
    let spot = |thing| {
        let centre: Vec<f32> = picture(thing)
            .take(2)
            .map(|unit| 2.0 + 3.0 * unit)
            .collect();
        (0..64u8).map(move |i| {
            (-(f32::from(i % 8) - centre[0]).hypot(f32::from(i / 8) - centre[1])).exp()
        })
    };
    assert_eq!(group_sizes((0..300).flat_map(spot).collect()), [1; 300]);
}
