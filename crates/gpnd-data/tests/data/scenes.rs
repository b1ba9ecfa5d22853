//! Scenes, objects on a plain ground, and textures.

use gpnd_data::Dataset;

use crate::synthetic::Random;

/// Forty pictures of 32 px. `pixel` is given its picture's own random numbers, and its place.
fn shows_scenes(pixel: impl Fn(&[f32], usize, usize) -> f32) -> bool {
    let pictures = Random::new().samples(40, 1024);
    let pixels = (0..40 * 1024).map(|at| pixel(&pictures[at / 1024], at / 32 % 32, at % 32));
    let images = Dataset::from_vec(pixels.collect(), [40, 32, 32]).unwrap();
    images.shows_scenes().unwrap()
}

#[test]
fn only_pictures_that_differ_broadly_and_everywhere_are_scenes() {
    let blocks = |own: &[f32], y: usize, x: usize| own[y / 8 * 4 + x / 8];
    let inside = |at: usize| f32::from((4..28).contains(&at));
    assert!(shows_scenes(blocks));
    assert!(
        shows_scenes(|own, y, x| blocks(own, y, x) * inside(y)),
        "letterboxed"
    );

    let in_disc =
        |y: usize, x: usize| f32::from(y.abs_diff(16).pow(2) + x.abs_diff(16).pow(2) < 200);
    assert!(
        !shows_scenes(|own, y, x| blocks(own, y, x) * in_disc(y, x)),
        "an object"
    );
    assert!(!shows_scenes(|own, y, x| own[32 * y + x]), "a texture");
    assert!(
        !shows_scenes(|own, y, _| own[0] / 2.0 + y as f32 / 64.0),
        "one view in changing light"
    );
}
