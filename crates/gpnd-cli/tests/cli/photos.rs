use super::*;
use gpnd_core::data::image::{self, DynamicImage, ImageFormat};

#[test]
fn a_model_from_one_process_flags_defects_in_another() {
    let desk = Desk::fitted();
    for index in 0..20 {
        part(100 + index, 16, 16)
            .save(desk.path(&format!("new/a{index}.png")))
            .unwrap();
        chipped(100 + index, 16, 16)
            .save(desk.path(&format!("new/b{index}.png")))
            .unwrap();
    }
    let rows = desk.score("new");
    let flagged = |rows: &[Row]| rows.iter().filter(|row| row.3).count();
    // With no anomalies to calibrate on, the threshold is still at the top of the normal scores.
    assert!(flagged(&rows[..20]) <= 5 && flagged(&rows[20..]) == 20);
    assert!(rows[20..].iter().all(|row| row.2 == 1.0 / 21.0));
    // The p-values have reached their floor, but the scores are not clipped.
    assert!(rows[20..].windows(2).all(|pair| pair[0].1 != pair[1].1));
    assert_eq!(desk.score("new --threads 1"), rows);
    assert_eq!(desk.score("new/b0.png")[0].1, rows[20].1);

    let info = desk.json("info model --json");
    assert!(
        info["method"] == "gpndi"
            && info["iterations"] == 150
            && info["input_shape"] == serde_json::json!([1, 16, 16])
    );
}

#[test]
fn one_picture_scores_the_same_however_it_is_stored() {
    let desk = Desk::fitted();
    let picture = DynamicImage::from(part(100, 16, 16));
    let path = |name: &str| desk.path(&format!(".hidden/{name}"));
    picture.save(path("a.png")).unwrap();
    picture.to_rgb8().save(path("b.png")).unwrap();
    picture.to_luma16().save(path("c.png")).unwrap();
    picture
        .to_rgba8()
        .save_with_format(path("d.TIF"), ImageFormat::Tiff)
        .unwrap();
    picture
        .save_with_format(path("e.JPG"), ImageFormat::Jpeg)
        .unwrap();
    for stray in [".DS_Store", "._a.png", "Thumbs.db", "notes.txt"] {
        fs::write(path(stray), "not an image").unwrap();
    }
    let rows = desk.score(".hidden");
    assert_eq!(rows.len(), 5);
    assert!(
        rows[..4].iter().all(|row| (row.1 - rows[0].1).abs() < 1e-3),
        "{rows:?}"
    );
}

#[test]
fn an_unreadable_image_is_named_and_the_others_are_scored() {
    let desk = Desk::fitted();
    fs::write(desk.path("good/30.png"), "broken").unwrap();
    desk.fail(
        1,
        "score model good -o scores.csv --heat-maps maps",
        "30.png",
    );
    assert_eq!(
        rows(&fs::read_to_string(desk.path("scores.csv")).unwrap()).len(),
        59
    );
    assert_eq!(fs::read_dir(desk.path("maps")).unwrap().count(), 59);
    fs::write(desk.path("good/31.png"), "broken").unwrap();
    let message = desk.expect(0, "fit good -o other --epochs 1").1;
    assert!(message.contains("Left out good/30.png") && message.contains("Left out good/31.png"));
    for name in ["good/32.png", "good/33.png"] {
        fs::write(desk.path(name), "broken").unwrap();
    }
    desk.fail(1, "fit good -o other", "4 of the 60 samples");

    desk.fail(1, "score model good/30.png -o scores.csv", "cannot decode");
    assert_eq!(
        rows(&fs::read_to_string(desk.path("scores.csv")).unwrap()).len(),
        59
    );
}

#[test]
fn a_heat_map_has_the_size_and_axes_of_its_original() {
    let desk = Desk::fitted();
    chipped(100, 512, 256)
        .save(desk.path("new/lot/wide.png"))
        .unwrap();
    desk.succeed("score model new --heat-maps maps");
    let map = image::open(desk.path("maps/lot/wide.png.heat.png"))
        .unwrap()
        .into_rgb8();
    assert_eq!(map.dimensions(), (512, 256));
    let warmth = |x, y| map[(x, y)].0[0] - map[(x, y)].0[2];
    // The heat is translucent, so even the hottest pixel keeps much of its white.
    assert!((61..=100).contains(&warmth(480, 20)) && warmth(20, 240) == 0 && warmth(20, 20) == 0);
    desk.fail(
        1,
        "score model new --heat-maps new/maps",
        "inside the data's own folder",
    );
}

#[test]
fn fitting_lists_a_defective_sample_among_the_suspects() {
    let desk = Desk::new();
    chipped(100, 16, 16)
        .save(desk.path("good/stray.png"))
        .unwrap();
    assert!(
        desk.expect(0, "fit good -o model --epochs 50 --report fit.html")
            .1
            .contains("stray.png")
    );
    let page = fs::read_to_string(desk.path("fit.html")).unwrap();
    assert!(page.matches("<img alt=\"sample\"").count() == 12 && page.contains("threshold"));
    assert_eq!(
        desk.expect(0, "fit good -o model --epochs 1 --quiet"),
        (String::new(), String::new())
    );
}

#[test]
fn calibration_can_come_from_other_data_at_fitting_or_later() {
    let desk = Desk::new();
    for index in 100..220 {
        // A mark, or some would be copies of training images to the last bit or two.
        let mut image = part(index, 16, 16);
        image[(0, 0)] = Luma([60]);
        image
            .save(desk.path(&format!("later/{index}.png")))
            .unwrap();
    }
    desk.succeed("fit good -o own --epochs 2 --calibration later");
    assert_eq!(desk.json("info own --json")["calibration_samples"], 120);

    desk.succeed("fit good -o model --epochs 2");
    desk.fail(1, "score model good --false-alarm-rate 0.01", "99");
    let before = desk.score("later");
    desk.succeed("calibrate model later -o model --false-alarm-rate 0.1");
    let after = desk.score("later");
    assert!(
        before
            .iter()
            .zip(&after)
            .all(|(before, after)| before.1 == after.1)
    );
    // Each sample also meets itself among the 120, so rank r has the p-value (r + 1) / 121.
    assert_eq!(after.iter().filter(|row| row.3).count(), 11);
}

#[test]
fn few_photographs_raise_the_default_rate_but_not_one_that_is_named() {
    let desk = Desk::new();
    for index in 0..9 {
        let image = part(index, 16, 16);
        image.save(desk.path(&format!("few/{index}.png"))).unwrap();
    }
    let message = desk.expect(0, "fit few -o model --epochs 2").1;
    assert!(
        message.contains("The false-alarm rate is 10.0%"),
        "{message}"
    );
    fs::write(desk.path("rate.toml"), "false_alarm_rate = 0.05").unwrap();
    for naming in ["--false-alarm-rate 0.05", "--config rate.toml"] {
        desk.fail(
            1,
            &format!("fit few -o model {naming}"),
            "needs at least 19",
        );
    }
}
