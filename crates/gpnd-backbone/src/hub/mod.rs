//! The Hugging Face hub, and the cache that its other clients share.

#[cfg(feature = "hub")]
mod download;
#[cfg(feature = "hub")]
mod proxy;
#[cfg(feature = "hub")]
mod request;
#[cfg(feature = "hub")]
mod retry;
#[cfg(test)]
mod tests;

use crate::pretrained::WEIGHTS_FILE;
use crate::{Error, Pretrained, Result, Weights};
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs};

pub(crate) const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// How far a download has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Download {
    /// Whose weights these are.
    pub model: Pretrained,
    /// Bytes received.
    pub done: u64,
    /// Bytes in all, if the server says.
    pub total: Option<u64>,
}

/// Where published weights are kept and fetched from.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hub {
    /// The cache: `HF_HUB_CACHE`, or else `hub` in `HF_HOME`, which is by default `huggingface` in
    /// `XDG_CACHE_HOME` or `~/.cache`.
    pub cache: PathBuf,
    /// The server: `HF_ENDPOINT`, or else the public hub.
    pub endpoint: String,
    /// Use only the cache: `HF_HUB_OFFLINE`.
    pub offline: bool,
    /// Sent to `endpoint` and to no other host: `HF_TOKEN`, or else what is in the file
    /// `HF_TOKEN_PATH`, by default `token` in `HF_HOME`. `HF_HUB_DISABLE_IMPLICIT_TOKEN` leaves it
    /// out. The public hub needs none.
    pub token: Option<String>,
    /// How long to wait for a silent server: `HF_HUB_DOWNLOAD_TIMEOUT`, or else 10 seconds.
    pub timeout: Duration,
    #[cfg(feature = "hub")]
    proxies: proxy::Proxies,
    #[cfg(feature = "hub")]
    first_pause: Duration,
}

impl Hub {
    /// Reads the environment variables that the hub's Python client does. Downloads also follow
    /// `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, to an HTTP or a SOCKS proxy, and
    /// trust the system's certificates.
    pub fn from_env() -> Self {
        let home = env::home_dir().unwrap_or_default();
        Self::from_variables(&home, |name| env::var_os(name))
    }

    fn from_variables(home: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        let text = |name: &str| set(name).map(|value| value.to_string_lossy().trim().to_owned());
        let is_on = |name| {
            let value = text(name).unwrap_or_default().to_lowercase();
            ["1", "on", "yes", "true"].contains(&&*value)
        };
        let path = |name| {
            let path = PathBuf::from(set(name)?);
            let in_home = path.strip_prefix("~").map(|rest| home.join(rest));
            Some(in_home.unwrap_or(path))
        };
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
        let root = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        let token_file = path("HF_TOKEN_PATH").unwrap_or_else(|| root.join("token"));
        let token = text("HF_TOKEN")
            .or_else(|| text("HUGGING_FACE_HUB_TOKEN"))
            .or_else(|| Some(fs::read_to_string(token_file).ok()?.trim().to_owned()));
        let seconds = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|value| value.parse::<u32>().ok());
        Self {
            cache: cache.unwrap_or_else(|| root.join("hub")),
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into()),
            offline: is_on("HF_HUB_OFFLINE"),
            token: token
                .filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            timeout: Duration::from_secs(seconds.unwrap_or(10).into()),
            #[cfg(feature = "hub")]
            proxies: proxy::Proxies::from_variables(text),
            #[cfg(feature = "hub")]
            first_pause: retry::FIRST_PAUSE,
        }
    }

    /// The weights of `model`: from the cache without touching the network, or else downloaded
    /// into it. `observer` sees a download's progress, and can stop it. A download that breaks off
    /// goes on from where it was, and is given up after five more tries that bring nothing new.
    ///
    /// # Errors
    /// [`Error::Unavailable`], which says how to supply the weights offline, or [`Error::Stopped`].
    pub fn weights(
        &self,
        model: Pretrained,
        mut observer: impl FnMut(Download) -> ControlFlow<()>,
    ) -> Result<Weights> {
        self.with_checksum(model, model.checksum(), &mut observer)
    }

    fn with_checksum(
        &self,
        model: Pretrained,
        checksum: &str,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<Weights> {
        // Another client may have fetched the same weights under a later revision.
        let revisions = fs::read_dir(self.snapshots(model)).into_iter().flatten();
        let files = revisions
            .flatten()
            .map(|entry| entry.path().join(WEIGHTS_FILE));
        let mut cached = files.filter_map(|file| Weights::open(file).ok()?.verified(checksum).ok());
        if let Some(weights) = cached.next() {
            return Ok(weights);
        }
        if self.offline {
            return Err(self.unavailable(model, "HF_HUB_OFFLINE is set"));
        }
        self.download(model, checksum, observer)
    }

    #[cfg(not(feature = "hub"))]
    fn download(
        &self,
        model: Pretrained,
        _: &str,
        _: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<Weights> {
        Err(self.unavailable(model, "this build lacks the `hub` feature"))
    }

    fn snapshots(&self, model: Pretrained) -> PathBuf {
        let folder = format!("models--{}", model.repository().replace('/', "--"));
        self.cache.join(folder).join("snapshots")
    }

    fn cached_file(&self, model: Pretrained) -> PathBuf {
        let snapshot = self.snapshots(model).join(model.revision());
        snapshot.join(WEIGHTS_FILE)
    }

    fn unavailable(&self, model: Pretrained, reason: impl fmt::Display) -> Error {
        let cached = self.cached_file(model);
        let state = match cached.exists() {
            true => "the cached copy is damaged",
            false => "they are not in the cache",
        };
        Error::Unavailable {
            model,
            reason: format!("{state}, and {reason}"),
            cached,
        }
    }
}

/// Leaves out the token, and the proxies with their passwords.
impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub")
            .field("cache", &self.cache)
            .field("endpoint", &self.endpoint)
            .field("offline", &self.offline)
            .finish_non_exhaustive()
    }
}
