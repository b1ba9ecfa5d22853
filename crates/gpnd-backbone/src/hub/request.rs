//! One request, followed through its redirects.
//!
//! ureq could follow them, but it would give the token to any port of a host, and keep one proxy
//! for every scheme.

use super::Hub;
use super::retry::Failure;
use oxiri::IriRef;
use ureq::Body;
use ureq::http::{Response, StatusCode, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};

const MAX_REDIRECTS: usize = 10;

impl Hub {
    /// The successful answer to a request for the file at `url`, from byte `start` on.
    pub(super) fn get(&self, url: &str, start: u64) -> Result<Response<Body>, Failure> {
        let endpoint = parse(url)?;
        let (mut address, mut token) = (endpoint.clone(), self.token.as_deref());
        for _ in 0..=MAX_REDIRECTS {
            let sent_token = token.filter(|_| may_have_token(&endpoint, &address));
            let response = self.send(&address, start, sent_token)?;
            let location = response.headers().get(header::LOCATION);
            match (response.status(), location) {
                (status, _) if status.is_success() => return Ok(response),
                (status, Some(location)) if status.is_redirection() => {
                    address = resolve(&address, &String::from_utf8_lossy(location.as_bytes()))?;
                }
                // The hub refuses even a public file to a token that has expired.
                (StatusCode::UNAUTHORIZED, _) if sent_token.is_some() => token = None,
                (status, _) => return Err(Failure::of_answer(status, response.headers())),
            }
        }
        Err(ureq::Error::TooManyRedirects.into())
    }

    fn send(
        &self,
        address: &Uri,
        start: u64,
        token: Option<&str>,
    ) -> Result<Response<Body>, Failure> {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which a public file with a known checksum does not need, and it is a far smaller build than the default"
        )]
        let certificates = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .tls_config(certificates.build())
            .proxy(self.proxies.to(address)?)
            .user_agent(concat!("gpnd/", env!("CARGO_PKG_VERSION")))
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_resolve(Some(self.timeout))
            .timeout_connect(Some(self.timeout))
            .timeout_per_read(Some(self.timeout));
        let mut request = config.build().new_agent().get(address);
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if start > 0 {
            request = request.header(header::RANGE, format!("bytes={start}-"));
        }
        Ok(request.call()?)
    }
}

fn parse(url: &str) -> Result<Uri, ureq::Error> {
    url.parse().map_err(|_| ureq::Error::BadUri(url.to_owned()))
}

fn resolve(base: &Uri, location: &str) -> Result<Uri, ureq::Error> {
    let base = IriRef::parse_unchecked(base.to_string());
    parse(&base.resolve_unchecked(&IriRef::parse_unchecked(location)))
}

/// Whether `address` is the endpoint's own server, or that server's move from HTTP to HTTPS.
fn may_have_token(endpoint: &Uri, address: &Uri) -> bool {
    let service = |uri: &Uri| match uri.scheme_str() {
        Some("https") => Some(("https", uri.port_u16().unwrap_or(443))),
        Some("http") => Some(("http", uri.port_u16().unwrap_or(80))),
        _ => None,
    };
    let host = |uri: &Uri| uri.host().map(str::to_ascii_lowercase);
    let is_same = |(from, to)| from == to || (from, to) == (("http", 80), ("https", 443));
    host(endpoint) == host(address) && service(endpoint).zip(service(address)).is_some_and(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_location_is_an_address_or_an_error() {
        let base = parse("https://hub.test/a/b?c").unwrap();
        let pieces = ["", "/", "//", ":", "..", "?", "#", "@", "[", "é", " ", "a"];
        let mut refused = 0;
        for number in 0..pieces.len().pow(4) {
            let piece = |place| pieces[number / pieces.len().pow(place) % pieces.len()];
            let location: String = (0..4).map(piece).collect();
            match resolve(&base, &location) {
                Ok(address) if may_have_token(&base, &address) => {
                    assert_eq!(address.host(), Some("hub.test"))
                }
                found => refused += usize::from(found.is_err()),
            }
        }
        assert!(refused > 0);
    }

    #[test]
    fn the_token_stays_with_the_endpoints_scheme_host_and_port() {
        for (endpoint, location, expected) in [
            ("https://hub.test/a/b", "/c?d=https://cdn.test", true),
            ("https://hub.test/a/b", "../c", true),
            ("https://hub.test/a/b", "https://HUB.test:443/c", true),
            ("http://hub.test/a/b", "https://hub.test/c", true),
            ("http://hub.test:8080/a/b", "https://hub.test/c", false),
            ("https://hub.test/a/b", "http://hub.test/c", false),
            ("https://hub.test/a/b", "http://hub.test:443/c", false),
            ("https://hub.test/a/b", "https://hub.test:8443/c", false),
            ("http://hub.test/a/b", "ftp://hub.test/c", false),
            ("https://hub.test/a/b", "//cdn.test/c", false),
            ("https://hub.test/a/b", "https://cdn.hub.test/c", false),
            ("https://hub.test/a/b", "https://hub.test.cdn.test/", false),
            ("https://hub.test/a/b", "https://hub.test@cdn.test/", false),
        ] {
            let endpoint = parse(endpoint).unwrap();
            let address = resolve(&endpoint, location).unwrap();
            assert_eq!(may_have_token(&endpoint, &address), expected, "{address}");
        }
    }
}
