//! Loads a model, and scores samples that stand alone.

use crate::boundary::{Result, boxed, c_text, free, guarded, one, slice, text};
use crate::input::{self, GpndCell, GpndFrame};
use crate::result::{GpndResult, Owned};
use gpnd_core::{Detector, Outputs};
use std::ffi::{CString, c_char};
use std::ops::ControlFlow;

/// A model with its threshold.
pub struct GpndModel {
    pub(crate) detector: Detector,
    id: CString,
    columns: Vec<CString>,
}

impl GpndModel {
    fn new(detector: Detector) -> Result<Self> {
        detector.prepare(|_| ControlFlow::Continue(()))?;
        let columns = detector
            .table_columns()
            .encoding()
            .iter()
            .map(|column| c_text(&column.name))
            .collect();
        Ok(Self {
            id: c_text(detector.id().unwrap_or_default()),
            columns,
            detector,
        })
    }
}

/// Opens a model's file, and finds any backbone's weights. Free it with gpnd_model_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_model_load(path: *const c_char) -> *mut GpndModel {
    // SAFETY: the caller's pointers are null or valid.
    boxed(|| GpndModel::new(Detector::load(unsafe { text("path", path) }?)?))
}

/// As gpnd_model_load, for a file's contents, which are not needed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_model_from_bytes(bytes: *const u8, len: usize) -> *mut GpndModel {
    boxed(|| {
        // SAFETY: the caller's pointers are null or valid.
        let bytes = unsafe { slice("bytes", bytes, len) }?;
        GpndModel::new(Detector::from_bytes(bytes)?)
    })
}

/// Its results and live streams stay valid. NULL is passed over, as by every function that frees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_model_free(model: *mut GpndModel) {
    // SAFETY: the caller frees it once.
    unsafe { free(model) }
}

/// The SHA-256 of its file. The text lasts as long as the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_model_id(model: *const GpndModel) -> *const c_char {
    // SAFETY: the caller's pointers are null or valid.
    guarded(|| Ok(unsafe { one("model", model) }?.id.as_ptr())).unwrap_or(std::ptr::null())
}

/// The name of a row's cell at this index, or NULL beyond the last. The text lasts as long as the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_model_column(model: *const GpndModel, index: usize) -> *const c_char {
    guarded(|| {
        // SAFETY: the caller's pointers are null or valid.
        let model = unsafe { one("model", model) }?;
        Ok(model
            .columns
            .get(index)
            .ok_or("the model has no such column")?
            .as_ptr())
    })
    .unwrap_or(std::ptr::null())
}

/// Judges a frame. With `explain` the result has its heat map and boxes. Free it with gpnd_result_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_score_frame(
    model: *const GpndModel,
    frame: *const GpndFrame,
    explain: bool,
) -> *mut GpndResult {
    Owned::hand_over(|| {
        // SAFETY: the caller's pointers are null or valid.
        let (model, frame) = unsafe { (one("model", model)?, input::frame(frame)?) };
        let inspection = model.detector.inspect_one(
            frame,
            Outputs {
                explanation: explain,
                ..Outputs::default()
            },
        )?;
        Ok(Owned::new(&model.detector, inspection, None))
    })
}

/// Judges a row, with a cell for each gpnd_model_column. With `explain` the result has its reasons. A log's rows are
/// refused, since they need gpnd_live_score.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_score_row(
    model: *const GpndModel,
    cells: *const GpndCell,
    count: usize,
    explain: bool,
) -> *mut GpndResult {
    Owned::hand_over(|| {
        // SAFETY: the caller's pointers are null or valid.
        let (model, row) = unsafe { (one("model", model)?, input::row(cells, count)?) };
        if model.detector.takes_log() {
            return Err(
                "this model judges a row by those before it, so use gpnd_live_score".into(),
            );
        }
        let inspection = model.detector.inspect_one(
            &row[..],
            Outputs {
                reasons: explain,
                ..Outputs::default()
            },
        )?;
        Ok(Owned::new(&model.detector, inspection, None))
    })
}
