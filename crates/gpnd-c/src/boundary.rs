//! What keeps errors, panics and null pointers from crossing into C.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{self, AssertUnwindSafe};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last failed call failed. The text lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn gpnd_last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn gpnd_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Gives `None` if the `work` fails or panics, and keeps the reason.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Option<T> {
    let message = match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "gpnd has a bug, which it has described on standard error".into(),
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    None
}

/// As [`guarded`], for something that the caller must give to [`free`].
pub(crate) fn boxed<T>(work: impl FnOnce() -> Result<T>) -> *mut T {
    guarded(work).map_or(std::ptr::null_mut(), |value| Box::into_raw(value.into()))
}

pub(crate) unsafe fn free<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: it came from `boxed`, and the caller frees it once.
        let value = unsafe { Box::from_raw(pointer) };
        guarded(|| {
            drop(value);
            Ok(())
        });
    }
}

pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

pub(crate) fn null(name: &str) -> String {
    format!("{name} is a null pointer")
}

pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(null(name).into());
    }
    // SAFETY: the caller ends its text with a zero byte.
    Ok(unsafe { CStr::from_ptr(pointer) }
        .to_str()
        .map_err(|_| format!("{name} is not UTF-8"))?)
}

pub(crate) unsafe fn slice<'a, T>(name: &str, pointer: *const T, len: usize) -> Result<&'a [T]> {
    if pointer.is_null() {
        return Err(null(name).into());
    }
    if !pointer.is_aligned() || len > isize::MAX as usize / size_of::<T>() {
        return Err(format!("{name} is misaligned, or has an impossible length").into());
    }
    // SAFETY: the caller has so many values there.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

pub(crate) unsafe fn one<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    // SAFETY: the caller has a value there.
    Ok(&unsafe { slice(name, pointer, 1) }?[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert!(boxed::<u8>(|| panic!("on purpose")).is_null());
        // SAFETY: it is this thread's own text.
        let message = unsafe { text("the error", gpnd_last_error()) };
        assert!(message.unwrap().contains("has a bug"));
    }
}
