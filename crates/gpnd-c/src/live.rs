//! Follows a live series.

use crate::boundary::{boxed, free, guarded, null, one, slice};
use crate::input::{self, GpndCell};
use crate::model::GpndModel;
use crate::result::{GpndResult, Owned};
use gpnd_core::{Detector, Live, Outputs};

/// What is remembered of a stream's rows. It takes constant memory.
pub struct GpndLive {
    detector: Detector,
    live: Live,
}

/// Starts a stream, or with a `state` from gpnd_live_save goes on with one. Free it with gpnd_live_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_live_new(
    model: *const GpndModel,
    state: *const u8,
    len: usize,
) -> *mut GpndLive {
    boxed(|| {
        // SAFETY: the caller's pointers are null or valid.
        let detector = unsafe { one("model", model) }?.detector.clone();
        let live = match state.is_null() && len == 0 {
            true => detector.live(),
            // SAFETY: as above.
            false => detector.resume_live(unsafe { slice("state", state, len) }?)?,
        };
        Ok(GpndLive { detector, live })
    })
}

/// As gpnd_score_row, for the next row. `time` is in seconds since 1970, or NAN for none. After a failure, the stream can go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_live_score(
    live: *mut GpndLive,
    time: f64,
    cells: *const GpndCell,
    count: usize,
    explain: bool,
) -> *mut GpndResult {
    Owned::hand_over(|| {
        // SAFETY: the caller's pointers are null or valid, and no other thread uses the stream.
        let (GpndLive { detector, live }, row) = unsafe {
            (
                live.as_mut().ok_or_else(|| null("live"))?,
                input::row(cells, count)?,
            )
        };
        let inspection = live.inspect_one(
            Some(time).filter(|time| time.is_finite()),
            &row[..],
            Outputs {
                reasons: explain,
                ..Outputs::default()
            },
        )?;
        Ok(Owned::new(detector, inspection, Some(live)))
    })
}

/// Writes a log's state to a `buffer` of `*len` bytes, and its length to `len`. If the buffer is NULL or too short, it
/// fails and writes only the length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_live_save(
    live: *const GpndLive,
    buffer: *mut u8,
    len: *mut usize,
) -> bool {
    let save = || {
        // SAFETY: the caller's pointers are null or valid.
        let (state, len) = unsafe {
            (
                one("live", live)?.live.to_bytes(),
                len.as_mut().ok_or_else(|| null("len"))?,
            )
        };
        if std::mem::replace(len, state.len()) < state.len() || buffer.is_null() {
            return Err(format!("the state needs a buffer of {len} bytes").into());
        }
        // SAFETY: the buffer has room, and is not the state's own.
        unsafe { buffer.copy_from_nonoverlapping(state.as_ptr(), state.len()) };
        Ok(())
    };
    guarded(save).is_some()
}

/// Its results stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpnd_live_free(live: *mut GpndLive) {
    // SAFETY: the caller frees it once.
    unsafe { free(live) }
}
