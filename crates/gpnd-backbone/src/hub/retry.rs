//! Which failures are worth another try, and how long to wait. The numbers are those of the hub's
//! Python client.

use std::io::ErrorKind;
use std::time::Duration;
use ureq::http::{HeaderMap, StatusCode};

pub(super) const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// The pause before each further try, in first pauses.
const PAUSES: [u32; 5] = [1, 2, 4, 8, 8];
/// The hub counts requests over five minutes. A server that asks for more is not waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const TRANSIENT_STATUSES: [u16; 6] = [408, 429, 500, 502, 503, 504];

/// Why a try did not bring the whole file.
#[derive(Debug)]
pub(super) enum Failure {
    Transient {
        cause: String,
        /// How long the server asked us to wait.
        retry_after: Duration,
    },
    /// There is no way to the server: its name is unknown, say, or its certificate is refused.
    Unreachable(String),
    Permanent(String),
    Stopped,
}

impl Failure {
    pub(super) fn transient(cause: impl ToString) -> Self {
        Self::Transient {
            cause: cause.to_string(),
            retry_after: Duration::ZERO,
        }
    }

    pub(super) fn of_answer(status: StatusCode, headers: &HeaderMap) -> Self {
        let cause = format!("it answered {status}");
        let text = |name| headers.get(name)?.to_str().ok();
        // The hub sends `RateLimit: "resolvers";r=0;t=55` when no request remains for 55 seconds.
        let until_reset = || Some(text("ratelimit")?.split_once(";r=0;t=")?.1);
        let seconds = text("retry-after").or_else(until_reset);
        let retry_after = Duration::from_secs(seconds.and_then(|it| it.parse().ok()).unwrap_or(0));
        match TRANSIENT_STATUSES.contains(&status.as_u16()) && retry_after <= LONGEST_PAUSE {
            true => Self::Transient { cause, retry_after },
            false => Self::Permanent(cause),
        }
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ErrorKind::*;
        use ureq::Error::{ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Timeout};
        match &error {
            Timeout(_) | ConnectionFailed => Self::transient(error),
            Io(cause) => match cause.kind() {
                BrokenPipe | ConnectionAborted | ConnectionRefused | ConnectionReset | TimedOut
                | UnexpectedEof => Self::transient(cause),
                _ => Self::Unreachable(cause.to_string()),
            },
            HostNotFound | ConnectProxyFailed(_) => Self::Unreachable(error.to_string()),
            _ => Self::Permanent(error.to_string()),
        }
    }
}

/// Counts the tries since the download last got further than before.
pub(super) struct Backoff {
    first_pause: Duration,
    furthest: u64,
    retries: usize,
}

impl Backoff {
    pub(super) fn new(first_pause: Duration) -> Self {
        Self {
            first_pause,
            furthest: 0,
            retries: 0,
        }
    }

    /// How long to wait after a try that left us with `done` bytes, or the failure to give up with.
    pub(super) fn pause_after(&mut self, failure: Failure, done: u64) -> Result<Duration, Failure> {
        if done > self.furthest {
            (self.furthest, self.retries) = (done, 0);
        }
        let least = match failure {
            Failure::Transient { retry_after, .. } => retry_after,
            // A network that worked may come back. A machine without one should hear so at once.
            Failure::Unreachable(_) if self.furthest > 0 => Duration::ZERO,
            _ => return Err(failure),
        };
        let factor = *PAUSES.get(self.retries).ok_or(failure)?;
        self.retries += 1;
        Ok((self.first_pause * factor).max(least))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_and_begin_again_after_progress() {
        let mut backoff = Backoff::new(FIRST_PAUSE);
        let seconds = [0, 0, 7, 7, 3, 7, 7, 7].map(|done| {
            let pause = backoff.pause_after(Failure::transient("cut"), done);
            pause.map_or(0, |pause| pause.as_secs())
        });
        assert_eq!(seconds, [1, 2, 1, 2, 4, 8, 8, 0]);
    }

    #[test]
    fn an_unknown_host_is_tried_again_only_in_the_middle_of_a_download() {
        let unknown = || ureq::Error::HostNotFound.into();
        assert!(Backoff::new(FIRST_PAUSE).pause_after(unknown(), 0).is_err());
        assert!(Backoff::new(FIRST_PAUSE).pause_after(unknown(), 9).is_ok());
    }

    #[test]
    fn a_busy_server_sets_the_pause_within_reason() {
        for (name, value, expected) in [
            ("retry-after", "30", Some(30)),
            ("retry-after", "soon", Some(1)),
            ("retry-after", "86400", None),
            ("ratelimit", r#""resolvers";r=0;t=55"#, Some(55)),
            ("ratelimit", r#""resolvers";r=90;t=55"#, Some(1)),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            let failure = Failure::of_answer(StatusCode::TOO_MANY_REQUESTS, &headers);
            let pause = Backoff::new(FIRST_PAUSE).pause_after(failure, 0);
            assert_eq!(pause.ok(), expected.map(Duration::from_secs), "{value}");
        }
    }
}
