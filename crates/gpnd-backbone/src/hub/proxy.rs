//! Chooses a proxy as the hub's Python client does.
//!
//! ureq's own choice puts `ALL_PROXY` first, ignores the address's scheme, and goes direct if it
//! cannot read a variable.

use super::retry::Failure;
use ureq::Proxy;
use ureq::http::Uri;

/// The values of the proxy variables.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Proxies {
    http: Option<String>,
    https: Option<String>,
    all: Option<String>,
    exempt: String,
}

impl Proxies {
    pub(super) fn from_variables(text: impl Fn(&str) -> Option<String>) -> Self {
        let in_either_case = |name: &str| text(name).or_else(|| text(&name.to_uppercase()));
        Self {
            http: in_either_case("http_proxy"),
            https: in_either_case("https_proxy"),
            all: in_either_case("all_proxy"),
            exempt: in_either_case("no_proxy").unwrap_or_default(),
        }
    }

    /// The proxy on the way to `address`, if there is one.
    pub(super) fn to(&self, address: &Uri) -> Result<Option<Proxy>, Failure> {
        let (name, url) = match (address.scheme_str(), self) {
            _ if self.exempts(address) => return Ok(None),
            (
                Some("http"),
                Self {
                    http: Some(url), ..
                },
            ) => ("HTTP_PROXY", url),
            (
                Some("https"),
                Self {
                    https: Some(url), ..
                },
            ) => ("HTTPS_PROXY", url),
            (_, Self { all: Some(url), .. }) => ("ALL_PROXY", url),
            _ => return Ok(None),
        };
        // The proxy looks the host up, since a machine behind one often cannot.
        let proxy = Proxy::new(&url.replacen("socks5://", "socks5h://", 1));
        // The value may hold a password, so it is not shown.
        proxy.map(Some).map_err(|_| {
            Failure::Permanent(format!(
                "{name} is not the address of an HTTP or SOCKS proxy"
            ))
        })
    }

    /// An entry of `NO_PROXY` is a domain with all that is under it, perhaps at one port. One that
    /// ends in `*` is any host that begins so.
    fn exempts(&self, address: &Uri) -> bool {
        let host = address.host().unwrap_or_default().to_lowercase();
        let with_port = address.port().map(|port| format!("{host}:{port}"));
        let names = [Some(host.replace(['[', ']'], "")), with_port];
        let covers = |entry: &str| {
            if let Some(start) = entry.strip_suffix('*') {
                return host.starts_with(start);
            }
            let domain = entry.trim_start_matches(['*', '.']);
            let is_within = |name: &String| name == domain || name.ends_with(&format!(".{domain}"));
            !domain.is_empty() && names.iter().flatten().any(is_within)
        };
        self.exempt
            .to_lowercase()
            .split(',')
            .map(str::trim)
            .any(covers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy that these `NAME=value` words choose for `address`.
    fn chosen(variables: &str, address: &str) -> Option<String> {
        let proxies = Proxies::from_variables(|name| {
            let mut pairs = variables.split(' ').filter_map(|word| word.split_once('='));
            Some(pairs.find(|pair| pair.0 == name)?.1.to_owned())
        });
        let proxy = proxies.to(&address.parse().unwrap()).unwrap();
        proxy.map(|proxy| proxy.host().to_owned())
    }

    #[test]
    fn the_schemes_own_variable_comes_first_and_lower_case_before_upper() {
        for (variables, expected) in [
            ("ALL_PROXY=socks5://a HTTPS_PROXY=http://b", Some("b")),
            ("ALL_PROXY=socks5://a HTTP_PROXY=http://b", Some("a")),
            ("HTTPS_PROXY=a:3128 https_proxy=b:3128", Some("b")),
            ("HTTP_PROXY=http://a", None),
        ] {
            let found = chosen(variables, "https://hub.test/file");
            assert_eq!(found.as_deref(), expected, "{variables}");
        }
    }

    #[test]
    fn no_proxy_covers_a_domain_and_all_under_it() {
        for (exempt, address, is_direct) in [
            ("*", "https://hub.test", true),
            ("other,Hub.test", "https://hub.test", true),
            ("hub.test", "https://cdn.hub.test", true),
            (".hub.test", "https://cdn.hub.test", true),
            ("hub.test:8080", "http://hub.test:8080", true),
            ("192.0.2.*", "http://192.0.2.7", true),
            ("::1", "http://[::1]:8080", true),
            ("hub.test:8080", "http://hub.test:8081", false),
            ("hub.test", "https://github.test", false),
            (",", "https://hub.test.", false),
        ] {
            let found = chosen(&format!("ALL_PROXY=a NO_PROXY={exempt}"), address);
            assert_eq!(found.is_none(), is_direct, "{exempt} for {address}");
        }
    }
}
