//! Brings the descriptions of format versions 1 and 2 to today's layout. Their tensors need no change.

use serde_json::{Map, Value, json};

/// `scores` is the number of calibration scores.
pub(super) fn migrate(version: u64, content: Value, scores: usize) -> Result<Value, &'static str> {
    if version >= 3 {
        return Ok(content);
    }
    let Value::Object(mut fit) = content else {
        return Err("its description is no object");
    };
    fill_in_version_1(&mut fit);
    // A patch was one block's token, or the mean of two.
    if let Some(Value::Object(backbone)) =
        fit.get_mut("summary").and_then(|it| it.get_mut("backbone"))
    {
        let is_blended = backbone.remove("blends_blocks") == Some(json!(true));
        backbone.insert("earlier_blocks".into(), json!(u8::from(is_blended)));
    }
    let mut take = |name: &str| fit.remove(name).unwrap_or_default();

    // The model had no name, and showed only by which fields were null.
    let (scorer, neighbours, heat_unit) = (take("scorer"), take("neighbours"), take("usual_peak"));
    let patches = json!({ "manifold_classes": take("manifold_classes"), "heat_unit": heat_unit });
    let autoencoder = json!({
        "encoder": take("encoder"), "decoder": take("decoder"), "critic": take("critic"),
        "classifier": take("classifier"), "scorer": scorer, "heat_unit": heat_unit,
    });
    let (model, parameters) = match (scorer.is_null(), neighbours.is_null()) {
        (false, _) => ("autoencoder", autoencoder),
        (true, false) => ("neighbours", neighbours),
        (true, true) => ("patches", patches),
    };

    // A rate counted as the default if it was 5%, or the least that the calibration could keep.
    let per_group = take("scores_per_group").as_u64().unwrap_or(1);
    let default_rate = (per_group as f64 / (scores as f64 + per_group as f64)).max(0.05);
    let mut threshold = take("cut");
    if threshold == json!({ "false_alarm_rate": default_rate }) {
        threshold = json!({ "default_rate": default_rate });
    }

    // Every model recorded a method, though it means something only to networks and classes.
    if model != "autoencoder"
        && fit["classes"] == json!([])
        && let Some(Value::Object(summary)) = fit.get_mut("summary")
    {
        summary.remove("method");
    }
    Ok(json!({
        "model": model, "parameters": parameters, "threshold": threshold,
        "scores_per_group": per_group, "fit": fit,
    }))
}

/// Adds the fields that version 1 may lack, with the values that it took for granted.
fn fill_in_version_1(fit: &mut Map<String, Value>) {
    fn fill<const N: usize>(object: Option<&mut Value>, defaults: [(&str, Value); N]) {
        if let Some(Value::Object(object)) = object {
            for (name, value) in defaults {
                object.entry(name).or_insert(value);
            }
        }
    }
    for name in ["classes", "manifold_classes"] {
        fit.entry(name).or_insert(json!([]));
    }
    fill(
        fit.get_mut("summary"),
        [("method", json!("gpndi")), ("folds", json!(0))],
    );
    if let Some(summary) = fit.get_mut("summary") {
        fill(summary.get_mut("recipe"), [("classes", json!(1))]);
        fill(summary.get_mut("backbone"), [("precision", json!("f32"))]);
    }
}
