use super::*;

#[test]
fn figures_agree_with_the_scores_and_lead_with_plain_counts() {
    let desk = Desk::fitted();
    for index in 0..10 {
        part(100 + index, 16, 16)
            .save(desk.path(&format!("test/good/{index}.png")))
            .unwrap();
        chipped(index, 16, 16)
            .save(desk.path(&format!("test/chip/{index}.png")))
            .unwrap();
        part(200 + index, 16, 16)
            .save(desk.path(&format!("test/unseen/{index}.png")))
            .unwrap();
    }
    let (normal, novel): (Vec<_>, Vec<_>) = desk
        .score("test")
        .into_iter()
        .partition(|row| row.0.contains("good"));
    let pairs_in_order = novel
        .iter()
        .map(|novel| normal.iter().filter(|normal| normal.1 < novel.1).count())
        .sum::<usize>();
    let misses = novel.iter().filter(|row| !row.3).count();

    let figures = desk.json("eval model test --json");
    assert!((figures["auroc"].as_f64().unwrap() - pairs_in_order as f64 / 200.0).abs() < 1e-12);
    assert_eq!(
        figures["false_alarms"]["count"],
        normal.iter().filter(|row| row.3).count()
    );
    assert!(
        figures["misses_by_class"]["unseen"]["count"] == misses
            && figures["misses_by_class"]["chip"]["count"] == 0
    );
    assert!(
        desk.succeed("eval model test --normal good")
            .contains(&format!("{misses} of 20"))
    );
    assert_eq!(
        desk.json("eval model test --json --normal good,unseen")["auroc"],
        1.0
    );

    let only_normal = desk.json("eval model test/good --json");
    assert!(
        only_normal["auroc"].is_null() && only_normal["false_alarms"] == figures["false_alarms"]
    );
    desk.fail(1, "eval model test --normal fine", "fine");
    fs::rename(desk.path("test/good"), desk.path("test/lot7")).unwrap();
    desk.fail(1, "eval model test", "--normal");
}

#[cfg(unix)]
#[test]
fn names_stay_text_in_the_report_and_in_a_spreadsheet() {
    let desk = Desk::fitted();
    part(100, 16, 16)
        .save(desk.path("=1+1/good/a;=b,\"c\".png"))
        .unwrap();
    chipped(100, 16, 16)
        .save(desk.path("=1+1/<script>/<img src=x>.png"))
        .unwrap();

    let text = desk.succeed("score model =1+1");
    let ids: Vec<String> = rows(&text).into_iter().map(|row| row.0).collect();
    assert_eq!(
        ids,
        [
            "./=1+1/<script>/<img src=x>.png",
            "./=1+1/good/a;=b,\"c\".png"
        ]
    );

    desk.succeed("eval model =1+1 --report report.html");
    let page = fs::read_to_string(desk.path("report.html")).unwrap();
    assert!(
        page.contains("&lt;script&gt;")
            && page.contains("data:image/png")
            && page.contains("<polyline")
    );
    assert!(!page.contains("<script") && !page.contains("<img src=x") && !page.contains("http"));
}

#[test]
fn defects_alone_give_the_misses() {
    let desk = Desk::fitted();
    for index in 0..10 {
        let image = if index < 6 { chipped } else { part };
        image(index, 16, 16)
            .save(desk.path(&format!("test/chip/{index}.png")))
            .unwrap();
    }
    fs::write(desk.path("ones.csv"), "1\n".repeat(10)).unwrap();
    let missed = desk.score("test").iter().filter(|row| !row.3).count();
    assert!((1..=4).contains(&missed));
    for arguments in [
        "test --normal good --report report.html",
        "test --defects",
        "test/chip --normal good",
        "test/chip --defects --report report.html",
        "test --labels ones.csv --normal 0",
    ] {
        let figures = desk.json(&format!("eval model {arguments} --json"));
        assert_eq!(figures["misses"]["count"], missed, "{arguments}");
        assert_eq!(figures["misses"]["total"], 10);
        assert!(figures["auroc"].is_null() && figures["false_alarm_rate"].is_null());
    }
    let normal = desk.json("eval model good --normal good --json");
    assert_eq!(normal["false_alarms"]["total"], 60);
    desk.fail(1, "eval model test --normal chpi", "--defects");
}
