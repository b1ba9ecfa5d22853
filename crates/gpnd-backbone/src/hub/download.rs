//! Fetches one file into the cache, in as many pieces as the connection breaks it into.

use super::retry::{Backoff, Failure};
use super::{Download, Hub};
use crate::{Error, Pretrained, Result, Weights};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};
use ureq::Body;
use ureq::http::{Response, StatusCode, header};

/// Above the size of every [`Pretrained`] network.
const MAX_BYTES: u64 = 512 << 20;
const BYTES_PER_REPORT: u64 = 256 << 10;
const PAUSE_PER_REPORT: Duration = Duration::from_millis(100);

impl Hub {
    pub(super) fn download(
        &self,
        model: Pretrained,
        checksum: &str,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<Weights> {
        let failed = |cause: &str| {
            let reason = format!("downloading from {} failed ({cause})", self.endpoint);
            self.unavailable(model, reason)
        };
        let mut transfer = Transfer {
            model,
            bytes: Vec::new(),
            total: None,
            observer,
        };
        let bytes = match transfer.complete(self) {
            Ok(()) => transfer.bytes,
            Err(Failure::Stopped) => return Err(Error::Stopped),
            Err(
                Failure::Transient { cause, .. }
                | Failure::Unreachable(cause)
                | Failure::Permanent(cause),
            ) => {
                return Err(failed(&cause));
            }
        };
        let weights = Weights::from_bytes(&bytes).and_then(|weights| weights.verified(checksum));
        let weights = weights.map_err(|_| failed("it sent a file with the wrong checksum"))?;
        store(&bytes, &self.cached_file(model)).map_err(|cause| {
            let reason = format!("that cannot be written ({cause}); set HF_HOME to another folder");
            self.unavailable(model, reason)
        })?;
        Ok(weights)
    }
}

/// What has arrived of a file.
struct Transfer<'a> {
    model: Pretrained,
    bytes: Vec<u8>,
    total: Option<u64>,
    observer: &'a mut dyn FnMut(Download) -> ControlFlow<()>,
}

impl Transfer<'_> {
    fn complete(&mut self, hub: &Hub) -> Result<(), Failure> {
        let (url, mut backoff) = (self.model.url(&hub.endpoint), Backoff::new(hub.first_pause));
        loop {
            // Each try begins at the hub, since the address that it redirects to soon expires.
            let response = hub.get(&url, self.done());
            match response.and_then(|response| self.receive(response)) {
                Ok(()) => return Ok(()),
                Err(failure) => self.pause(backoff.pause_after(failure, self.done())?)?,
            }
        }
    }

    fn receive(&mut self, response: Response<Body>) -> Result<(), Failure> {
        let (start, total) = extent(&response)
            .filter(|&(start, _)| start <= self.done())
            .ok_or_else(|| Failure::Permanent("it sent the wrong part of the file".into()))?;
        self.bytes.truncate(start as usize);
        self.total = total.or(self.total);
        let mut body = response.into_body().into_reader();
        loop {
            if self.total.unwrap_or(0).max(self.done()) > MAX_BYTES {
                return Err(Failure::Permanent("its file is far too large".into()));
            }
            self.report()?;
            if self.total == Some(self.done()) {
                return Ok(());
            }
            let mut piece = (&mut body).take(BYTES_PER_REPORT);
            let read = piece.read_to_end(&mut self.bytes);
            match (read.map_err(Failure::transient)?, self.total) {
                (0, None) => return Ok(()),
                (0, Some(_)) => return Err(Failure::transient("the file ended early")),
                _ => {}
            }
        }
    }

    /// Keeps reporting, so that the observer can stop a long wait.
    fn pause(&mut self, mut left: Duration) -> Result<(), Failure> {
        while !left.is_zero() {
            self.report()?;
            thread::sleep(left.min(PAUSE_PER_REPORT));
            left = left.saturating_sub(PAUSE_PER_REPORT);
        }
        Ok(())
    }

    fn report(&mut self) -> Result<(), Failure> {
        let (model, done, total) = (self.model, self.done(), self.total);
        match (self.observer)(Download { model, done, total }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Failure::Stopped),
        }
    }

    fn done(&self) -> u64 {
        self.bytes.len() as u64
    }
}

/// Where in the file the body starts, and the file's length. A server may answer a request for a
/// part with the whole.
fn extent(response: &Response<Body>) -> Option<(u64, Option<u64>)> {
    if response.status() != StatusCode::PARTIAL_CONTENT {
        return Some((0, response.body().content_length()));
    }
    let range = response.headers().get(header::CONTENT_RANGE)?;
    let (part, total) = range
        .to_str()
        .ok()?
        .strip_prefix("bytes ")?
        .split_once('/')?;
    Some((part.split_once('-')?.0.parse().ok()?, total.parse().ok()))
}

/// A plain file in a snapshot is what the hub's own client leaves where there are no symbolic links.
fn store(bytes: &[u8], path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // A cache may be shared, and a temporary file's own permissions are its owner's alone.
    let create = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(folder, create)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
