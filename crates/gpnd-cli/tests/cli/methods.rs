use super::*;

#[path = "../../../gpnd-core/tests/detector/tiny_backbone.rs"]
mod tiny_backbone;

#[test]
fn a_model_with_labels_adds_the_class_column_and_keeps_names_as_text() {
    let desk = Desk::new();
    desk.fail(1, "fit good -o model --method open-set", "needs labels");
    for index in 0..60 {
        part(index, 16, 16)
            .save(desk.path(&format!("kinds/-1/{index:02}.png")))
            .unwrap();
        chipped(index, 16, 16)
            .save(desk.path(&format!("kinds/=a,b/{index:02}.png")))
            .unwrap();
    }
    for (name, image) in [
        ("0", part(7, 16, 16)),
        ("1", chipped(7, 16, 16)),
        ("2", GrayImage::from_pixel(16, 16, Luma([255]))),
    ] {
        image.save(desk.path(&format!("new/{name}.png"))).unwrap();
    }
    desk.succeed("fit kinds -o model --method open-set --epochs 100");
    let table = desk.succeed("score model new");
    assert!(table.starts_with("id,score,p_value,novel,class\n"));
    let classes: Vec<String> = csv::Reader::from_reader(table.as_bytes())
        .records()
        .map(|row| row.unwrap()[4].to_owned())
        .collect();
    assert_eq!(classes, ["-1", "'=a,b", "unknown"]);
    let info = desk.json("info model --json");
    assert!(info["method"] == "open-set" && info["classes"] == serde_json::json!(["-1", "=a,b"]));
    desk.fail(1, "export model -o model", "it is a model");

    desk.fail(
        1,
        "fit kinds --classes=-1 --calibration good -o other",
        "has no labels",
    );
    for (class, cause, command) in [
        ("strange", "does not know", "calibrate model more -o other"),
        ("Unknown", "rename it", "fit more --method oaae -o other"),
    ] {
        for index in 0..20 {
            part(index, 16, 16)
                .save(desk.path(&format!(
                    "more/{}/{index}.png",
                    if index < 10 { "-1" } else { class }
                )))
                .unwrap();
        }
        desk.fail(1, command, cause);
    }

    let table =
        desk.succeed("reproduce each-class --data kinds --contenders neighbours,pca -o out");
    assert!(
        table.contains("| neighbours | 1.000 | 1.000 | 1.000 |"),
        "{table}"
    );
    assert!(
        fs::read_to_string(desk.path("out/each-class-kinds.md")).unwrap() == table
            && desk.path("out/each-class-kinds.svg").exists()
    );
    desk.fail(
        1,
        "reproduce each-class --data kinds --contenders magic",
        "no contender",
    );
}

#[test]
fn photographs_go_through_a_backbone_to_heat_maps_and_the_auroc_by_pixel() {
    let desk = Desk::new();
    tiny_backbone::write(&desk.path("weights"), 0);
    let save = |image: GrayImage, name: String| image.save(desk.path(&name)).unwrap();
    (0..60).for_each(|index| {
        save(
            part(index, 120, 80),
            format!("train/part{}_{index}.png", index / 3),
        )
    });
    for index in 0..5 {
        save(part(100 + index, 120, 80), format!("test/good/{index}.png"));
        save(
            chipped(100 + index, 120, 80),
            format!("test/chip/{index}.png"),
        );
        save(
            GrayImage::from_fn(120, 80, |x, y| Luma([255 * u8::from(x >= 90 && y < 20)])),
            format!("masks/chip/{index}_mask.png"),
        );
    }
    let offline = desk
        .command("fit train -o model")
        .env("HF_HUB_OFFLINE", "1")
        .env("HF_HUB_CACHE", desk.path("empty"))
        .output()
        .unwrap();
    let message = String::from_utf8(offline.stderr).unwrap();
    assert!(
        !offline.status.success()
            && message.contains("backbone dinov2-small")
            && message.contains("To work offline"),
        "{message}"
    );
    desk.fail(
        1,
        "fit train -o model --backbone resnet",
        "there is no backbone resnet",
    );

    desk.succeed(r"fit train -o model --backbone weights --groups part(\d+)_");
    assert_eq!(desk.json("info model --json")["calibration_samples"], 20);
    let figures = desk.json("eval model test --masks masks --json --report report.html");
    assert!(
        figures["auroc"] == 1.0 && figures["pixel_auroc"].as_f64().unwrap() > 0.9,
        "{figures}"
    );
    desk.succeed("score model test --heat-maps maps");
    assert_eq!(
        gpnd_core::data::image::open(desk.path("maps/chip/0.png.heat.png"))
            .unwrap()
            .into_rgb8()
            .dimensions(),
        (120, 80)
    );
    assert!(!desk.path("model.checkpoint").exists());
    desk.succeed("score model test/chip/0.png --regions regions.jsonl");
    let regions = fs::read_to_string(desk.path("regions.jsonl")).unwrap();
    let worst: serde_json::Value = serde_json::from_str(regions.lines().next().unwrap()).unwrap();
    assert!(
        worst["id"] == "test/chip/0.png" && worst["x"].as_u64() > Some(60),
        "{worst}"
    );
    desk.fail(
        1,
        "score model test --regions both -o test/../both",
        "cannot both go",
    );
    desk.fail(1, "update model test -o updated", "only good photographs");
    desk.succeed("update model test/chip -o updated");
    assert!(
        rows(&desk.succeed("score updated test/chip"))
            .iter()
            .all(|row| !row.3)
    );
    desk.fail(
        1,
        "fit train -o other --backbone none --size full",
        "without patch features",
    );
    for command in [
        "fit train --backbone weights -o",
        "calibrate model train -o",
        "score model test -o",
        "score model test --regions",
        "update model train -o",
        "export model -o",
        "eval model test --report",
    ] {
        desk.fail(
            1,
            &format!("{command} weights/model.safetensors"),
            "the backbone's weights",
        );
    }
    desk.fail(
        1,
        "eval model test --masks masks --report masks/chip/0_mask.png",
        "it holds samples",
    );
    save(GrayImage::new(80, 120), "masks/chip/0_mask.png".to_owned());
    desk.fail(
        1,
        "eval model test --masks masks",
        "not the shape of its image",
    );

    desk.succeed("fit train -o model --backbone weights --whole-image");
    desk.fail(1, "score model test --heat-maps maps", "patch features");
    desk.fail(
        1,
        "score model test --regions regions.jsonl",
        "patch features",
    );
    desk.fail(1, "update model train -o model", "cannot be updated");
}
