//! A result that C can read as it is.

use crate::boundary::{Result, boxed, c_text, free};
use gpnd_core::{Detector, Inspection, Live};
use std::ffi::{CString, c_char};
use std::ptr::null;

/// What a model says of a sample. All that it points to lasts until gpnd_result_free. What it lacks is NULL.
#[repr(C)]
pub struct GpndResult {
    /// Higher is more novel.
    pub score: f64,
    /// The share of normal samples that score at least this high.
    pub p_value: f64,
    /// The model's.
    pub threshold: f64,
    /// The class of a normal sample, if the model tells classes apart.
    pub label: *const c_char,
    /// Rows of pixels, which cover the whole frame. Nine normal frames in ten stay below 1.
    pub heat: *const f32,
    /// The pixels in each of those rows.
    pub heat_width: usize,
    /// Their number.
    pub heat_height: usize,
    /// The defects of a novel frame. One whose layout is wrong gets a box around all of it, first.
    pub boxes: *const GpndBox,
    /// Their number.
    pub box_count: usize,
    /// The columns of a row that are most to blame.
    pub reasons: *const GpndReason,
    /// Their number.
    pub reason_count: usize,
    /// In a live stream, the event that this row ended, as a sentence.
    pub event: *const c_char,
    /// Whether the score is above the threshold.
    pub is_novel: bool,
    /// In a live stream, whether its source has changed.
    pub has_drifted: bool,
}

/// A defect, in the frame's own pixels from its top left corner.
#[repr(C)]
#[expect(missing_docs, reason = "the names say it")]
pub struct GpndBox {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
    /// The pixels inside its outline.
    pub area: usize,
    /// Its highest heat.
    pub score: f32,
}

/// A column that is to blame.
#[repr(C)]
pub struct GpndReason {
    /// Its name.
    pub column: *const c_char,
    /// What the other columns point to.
    pub expected: *const c_char,
    /// Such as "heat = 35.1 (expected 20.3)".
    pub sentence: *const c_char,
    /// How much of the score it causes.
    pub weight: f64,
}

/// A result with all that it points to. That comes first, so a pointer to either is one to both.
#[repr(C)]
pub(crate) struct Owned {
    result: GpndResult,
    heat: Vec<f32>,
    boxes: Vec<GpndBox>,
    reasons: Vec<GpndReason>,
    /// Each with its zero byte.
    texts: Vec<Vec<u8>>,
}

impl Owned {
    pub(crate) fn new(detector: &Detector, inspection: Inspection, live: Option<&Live>) -> Self {
        let mut texts = Vec::new();
        let mut keep = |text: &str| {
            texts.push(CString::into_bytes_with_nul(c_text(text)));
            texts[texts.len() - 1].as_ptr().cast::<c_char>()
        };
        let reasons = inspection.reasons.iter().map(|reason| GpndReason {
            column: keep(&reason.column),
            expected: keep(&reason.expected),
            sentence: keep(&reason.to_string()),
            weight: reason.weight,
        });
        let reasons: Vec<_> = reasons.collect();
        let regions = inspection.explanation.iter().flat_map(|found| {
            found
                .layout_region()
                .into_iter()
                .chain(found.regions.iter().copied())
        });
        let boxes: Vec<_> = regions
            .map(|it| GpndBox {
                x: it.x,
                y: it.y,
                width: it.width,
                height: it.height,
                area: it.area,
                score: it.score,
            })
            .collect();
        let heat = inspection
            .explanation
            .map_or(Vec::new(), |found| found.heat);
        let [heat_height, heat_width] = match detector.input_shape().dims()[..] {
            [_, height, width] if !heat.is_empty() => [height, width],
            _ => [0; 2],
        };
        let verdict = inspection.verdict;
        let result = GpndResult {
            score: verdict.score,
            p_value: verdict.p_value,
            threshold: detector.threshold(),
            label: verdict
                .class
                .map_or(null(), |class| keep(&detector.classes()[class])),
            heat: first(&heat),
            heat_width,
            heat_height,
            boxes: first(&boxes),
            box_count: boxes.len(),
            reasons: first(&reasons),
            reason_count: reasons.len(),
            event: live
                .and_then(|live| live.ended_events().first())
                .map_or(null(), |event| keep(&event.to_string())),
            is_novel: verdict.is_novel,
            has_drifted: live.and_then(Live::drift).is_some(),
        };
        Self {
            result,
            heat,
            boxes,
            reasons,
            texts,
        }
    }

    pub(crate) fn hand_over(work: impl FnOnce() -> Result<Self>) -> *mut GpndResult {
        boxed(work).cast()
    }
}

fn first<T>(values: &[T]) -> *const T {
    if values.is_empty() {
        null()
    } else {
        values.as_ptr()
    }
}

/// Frees a result, and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_result_free(result: *mut GpndResult) {
    // SAFETY: it came from `hand_over`, and the caller frees it once.
    unsafe { free(result.cast::<Owned>()) }
}
