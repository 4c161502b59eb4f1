//! Keeps web pages from elsewhere away from the port, which a browser on the same machine can reach.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header, uri::Authority};
use stripelog_access::Peer;

use crate::refusal::Refusal;

/// Trusted Types with no policy leave a script no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 7] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

/// Adds what every answer tells a browser.
pub(crate) fn protect(headers: &mut HeaderMap) {
    headers.extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
}

pub(crate) fn check<B>(request: &Request<B>, peer: &Peer, hosts: &[String]) -> Result<(), Refusal> {
    let value = |name: &str| request.headers().get(name).map(|it| it.to_str().unwrap_or("?"));
    let host = value("host");
    // A stranger can point a name of theirs at this address. Under TLS, the certificate stops that.
    if let Some(host) = host.filter(|host| !peer.is_encrypted && !is_own(host, hosts)) {
        return Err(Refusal::forbidden(format!(
            "the node is not known as {host:?}; use its IP address, or add the name to serve.http.hosts"
        )));
    }
    let is_own_origin = |origin: &str| {
        // A proxy in front may have ended TLS.
        let clear = origin.strip_prefix("http://").filter(|_| !peer.is_encrypted);
        let authority = origin.strip_prefix("https://").or(clear);
        authority.zip(host).is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
    };
    // A link may lead to the page, which only reads.
    let is_link = request.method() == Method::GET
        && request.uri().path() == "/"
        && value("sec-fetch-dest") == Some("document");
    let is_own_site = |site| matches!(site, "same-origin" | "none") || is_link;
    match value("origin").is_none_or(is_own_origin)
        && value("sec-fetch-site").is_none_or(is_own_site)
    {
        true => Ok(()),
        false => Err(Refusal::forbidden("a web page from elsewhere cannot use this node")),
    }
}

fn is_own(host: &str, hosts: &[String]) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_end_matches('.');
        let mut known = hosts.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || known.any(|known| known.eq_ignore_ascii_case(name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(is_encrypted: bool, path: &str, headers: &[(&str, &str)]) -> bool {
        let address = ([127, 0, 0, 1], 9480).into();
        let request =
            headers.iter().fold(Request::get(path), |it, (name, value)| it.header(*name, *value));
        let peer = Peer { address, local_address: address, is_encrypted };
        check(&request.body(()).unwrap(), &peer, &["logs.example".to_owned()]).is_ok()
    }

    #[test]
    fn only_names_that_no_stranger_controls_are_served_in_clear() {
        for host in ["localhost", "LocalHost.:1", "127.0.0.1:9480", "[::1]:9480", "logs.example:80"]
        {
            assert!(passes(false, "/", &[("host", host)]), "{host}");
        }
        for host in
            ["other.example", "127.0.0.1.other.example", "localhost.other.example", "", "a b"]
        {
            assert!(!passes(false, "/", &[("host", host)]), "{host}");
        }
        assert!(passes(true, "/", &[("host", "other.example")]));
    }

    #[test]
    fn only_its_own_page_may_call_it() {
        let from =
            |tls, origin| passes(tls, "/v1/logs", &[("host", "localhost:1"), ("origin", origin)]);
        assert!(from(false, "http://localhost:1") && from(true, "https://localhost:1"));
        for origin in ["null", "http://localhost:2", "http://localhost", "http://other.example", ""]
        {
            assert!(!from(false, origin), "{origin}");
        }
        assert!(!from(true, "http://localhost:1"));
        assert!(!passes(false, "/", &[("origin", "http://localhost:1")]));
    }

    #[test]
    fn another_site_may_only_link_to_the_page() {
        let fetch = |path, site, dest| {
            passes(false, path, &[("sec-fetch-site", site), ("sec-fetch-dest", dest)])
        };
        assert!(fetch("/?q=a", "cross-site", "document") && fetch("/metrics", "none", "document"));
        assert!(!fetch("/", "cross-site", "iframe"));
        assert!(!fetch("/metrics", "cross-site", "document"));
        assert!(!fetch("/api/topics", "same-site", "script"));
    }
}
