use super::*;
use gpnd_core::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

#[test]
fn a_dimmed_lamp_is_noticed_and_defects_are_not() {
    let (desk, mut rng) = (Desk::new(), ChaCha8Rng::seed_from_u64(0));
    let mut shoot = |name: String, is_chipped: bool, lamp: f32| {
        let draw = if is_chipped { chipped } else { part };
        let mut image = draw(rng.random_range(0..10_000), 16, 16);
        for Luma([level]) in image.pixels_mut() {
            *level = (f32::from(*level) * lamp + rng.random_range(-4.0..4.0)) as u8;
        }
        image.save(desk.path(&name)).unwrap();
    };
    for index in 0..400 {
        let lamp = if index < 200 { 1.0 } else { 0.6 };
        shoot(format!("normal/{index:03}.png"), false, 1.0);
        shoot(format!("steady/{index:03}.png"), index % 20 == 0, 1.0);
        shoot(format!("dimmed/{index:03}.png"), false, lamp);
    }
    desk.succeed("fit normal -o model --epochs 8");

    let steady = desk.json("drift model steady --json");
    assert!(steady["drifted"] == false && steady["at"].is_null());
    let dimmed = desk.json("drift model dimmed --json");
    assert!(dimmed["drifted"] == true);
    let at = dimmed["at"].as_u64().unwrap();
    assert!((200..400).contains(&at), "{dimmed}");
    let text = desk.succeed("drift model dimmed");
    assert!(text.contains(&format!("{at}.png")) && text.contains("gpnd calibrate"));

    let (results, message) = desk.expect(0, "score model steady");
    let novel = results.matches("true").count();
    let tally = format!("{novel} of 400 samples are novel. Expect about 20 false alarms");
    assert!(message.lines().last().unwrap().starts_with(&tally));
}

#[test]
fn the_column_that_moved_is_named() {
    let (desk, mut rng) = (Desk::new(), ChaCha8Rng::seed_from_u64(0));
    let mut write = |name: &str, moves_at: usize| {
        let row = |index| {
            let [heat, flow, noise] = [(); 3].map(|()| rng.random::<f64>());
            let offset = if index < moves_at { 0.0 } else { -1.0 };
            format!("{heat},{},{}\n", flow + offset, heat + 0.1 * noise)
        };
        let rows: String = (0..600).map(row).collect();
        fs::write(desk.path(name), format!("heat,flow,load\n{rows}")).unwrap();
    };
    write("normal.csv", 600);
    write("later.csv", 300);
    desk.succeed("fit normal.csv -o model");
    let drift = desk.json("drift model later.csv --json");
    assert!(
        drift["since"].as_u64().unwrap().abs_diff(300) < 20,
        "{drift}"
    );
    let columns = drift["columns"].as_array().unwrap();
    assert!(
        columns.len() == 1 && columns[0]["name"] == "flow",
        "{drift}"
    );
    // A uniform variable's deviation is its width over the root of 12.
    assert!((columns[0]["shift"].as_f64().unwrap() + 12f64.sqrt()).abs() < 0.5);
}
