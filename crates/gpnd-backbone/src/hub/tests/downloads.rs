use super::server::{Reply, Server};
use super::*;
use tempfile::TempDir;

/// A hub at `server` with an empty cache, which does not pause between tries.
fn hub_at(server: &Server, variables: &[(&str, &str)]) -> (Hub, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let usual = [
        ("HF_ENDPOINT", &*format!("http://{}/", server.address)),
        ("HF_HOME", folder.path().to_str().unwrap()),
        ("HF_TOKEN", "letters"),
        ("HF_HUB_DOWNLOAD_TIMEOUT", "600"),
    ];
    let mut hub = hub(&[variables, &usual].concat());
    hub.first_pause = Duration::ZERO;
    (hub, folder)
}

/// Downloads the published file from `server`, which either caches it or leaves nothing.
fn download(server: &Server, variables: &[(&str, &str)]) -> Result<(), String> {
    let ((hub, _folder), (bytes, checksum)) = (hub_at(server, variables), published());
    let result = fetch(&hub, &checksum);
    match result {
        Ok(_) => assert!(fs::read(hub.cached_file(MODEL)).unwrap() == bytes),
        Err(_) => assert!(!hub.cache.exists()),
    }
    result.map(drop).map_err(|error| error.to_string())
}

#[test]
fn a_download_reports_progress_and_is_then_cached() {
    let (bytes, checksum) = published();
    let server = Server::http([Reply::whole(&bytes)]);
    let (mut hub, _folder) = hub_at(&server, &[]);
    let mut seen = Vec::new();
    let mut observer = |download: Download| {
        seen.push((download.done, download.total));
        ControlFlow::Continue(())
    };
    hub.with_checksum(MODEL, &checksum, &mut observer).unwrap();
    let len = bytes.len() as u64;
    assert!(seen.len() > 2 && seen.is_sorted() && seen.ends_with(&[(len, Some(len))]));
    let request = &server.requests()[0];
    assert!(request.starts_with("GET /timm/resnet18.a1_in1k/resolve/491b427b"));
    assert!(request.contains("Bearer letters"));
    hub.offline = true;
    fetch(&hub, &checksum).unwrap();
}

#[test]
fn a_failure_names_its_cause_and_is_tried_again_only_if_it_may_pass() {
    let (bytes, _) = published();
    let mut altered = bytes.clone();
    altered[5000] = 1;
    for (reply, reason, tries) in [
        (Reply::empty("404"), "404 Not Found", 1),
        (Reply::empty("401"), "401", 2),
        (Reply::empty("503"), "503", 6),
        (Reply::empty("429\nRetry-After: 86400"), "429", 1),
        (Reply::empty("302\nLocation: /again"), "redirects", 11),
        (Reply::default(), "disconnected", 6),
        (Reply::part(&bytes, 0, 9000), "disconnected", 6),
        (Reply::part(&bytes, 9000, 9900), "wrong part", 1),
        (
            Reply::new("200\nContent-Length: 999000000", &[]),
            "too large",
            1,
        ),
        (Reply::whole(&altered), "wrong checksum", 1),
    ] {
        let server = Server::http(vec![reply; 20]);
        let message = download(&server, &[]).unwrap_err();
        assert!(
            message.contains(reason) && message.contains("offline"),
            "{message}"
        );
        assert_eq!(server.requests().len(), tries, "{message}");
    }
}

#[test]
fn the_observer_can_stop_a_transfer_or_a_pause() {
    let (bytes, checksum) = published();
    for reply in [Reply::whole(&bytes), Reply::empty("429\nRetry-After: 200")] {
        let server = Server::http([reply]);
        let (hub, _folder) = hub_at(&server, &[]);
        let stopped = hub.with_checksum(MODEL, &checksum, &mut |_| ControlFlow::Break(()));
        assert!(matches!(stopped, Err(Error::Stopped)) && !hub.cache.exists());
    }
}

#[test]
fn a_busy_server_is_asked_again() {
    let busy = ["500", "502", "429", "504"].map(Reply::empty);
    let last = [Reply::default(), Reply::whole(&published().0)];
    download(&Server::http(busy.into_iter().chain(last)), &[]).unwrap();
}

#[test]
fn a_transfer_goes_on_from_each_break_for_as_long_as_it_gains() {
    let (bytes, _) = published();
    let starts = (0..bytes.len()).step_by(70_000);
    let piece = |start| Reply::part(&bytes, start, bytes.len().min(start + 70_000));
    let server = Server::http(starts.clone().map(piece));
    download(&server, &[]).unwrap();
    let ranges: Vec<_> = starts.map(|start| format!("bytes={start}-")).collect();
    assert_eq!(server.headers("Range")[1..], ranges[1..]);
}

#[test]
fn a_server_may_resume_from_earlier_or_not_at_all() {
    let (bytes, _) = published();
    for start in [0, 4096] {
        let replies = [(0, 9000), (start, bytes.len())];
        let server = Server::http(replies.map(|(start, end)| Reply::part(&bytes, start, end)));
        download(&server, &[]).unwrap();
    }
}

#[test]
fn a_server_that_falls_silent_is_asked_again() {
    let (bytes, _) = published();
    let server = Server::http([
        Reply::default().then_silence(),
        Reply::part(&bytes, 0, 9000).then_silence(),
        Reply::whole(&bytes),
        // For a machine so busy that a good reply times out too.
        Reply::whole(&bytes),
        Reply::whole(&bytes),
    ]);
    download(&server, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]).unwrap();
}

#[test]
fn redirects_keep_the_range_and_take_the_token_to_no_other_server() {
    let (bytes, _) = published();
    let store =
        Server::http([(0, 9000), (9000, bytes.len())].map(|(a, b)| Reply::part(&bytes, a, b)));
    let renamed = Reply::empty("307\nLocation: /renamed/model.safetensors");
    let away = Reply::empty(&format!(
        "302\nLocation: http://{}/x?signed=1",
        store.address
    ));
    let server = Server::http([renamed.clone(), away.clone(), renamed, away]);
    download(&server, &[]).unwrap();
    assert_eq!(server.headers("Authorization"), ["Bearer letters"; 4]);
    let requests = store.requests();
    assert!(!requests.concat().contains("letters"));
    assert!(requests[1].starts_with("GET /x?signed=1 ") && requests[1].contains("bytes=9000-"));
}

#[test]
fn an_expired_token_does_not_keep_a_public_file_from_us() {
    let server = Server::http([Reply::empty("401"), Reply::whole(&published().0)]);
    download(&server, &[]).unwrap();
    assert_eq!(server.headers("Authorization"), ["Bearer letters", ""]);
}

#[test]
fn a_socks_proxy_is_given_the_hosts_name() {
    for scheme in ["socks5", "socks5h"] {
        let (server, proxy) = (
            Server::http([]),
            Server::socks([Reply::whole(&published().0)]),
        );
        let host = format!("localhost:{}", server.address.port());
        let variables = [
            ("HF_ENDPOINT", &*format!("http://{host}")),
            ("ALL_PROXY", &format!("{scheme}://{}", proxy.address)),
        ];
        download(&server, &variables).unwrap();
        assert!(proxy.requests()[0].starts_with(&format!("{host}\nGET /timm/")));
        assert!(server.requests().is_empty());
    }
}

#[test]
fn an_http_proxy_is_used_unless_the_host_is_exempt() {
    for (exempt, requests) in [("", [0, 1]), ("127.0.0.1", [1, 0])] {
        let [server, proxy] = [(); 2].map(|()| Server::http([Reply::whole(&published().0)]));
        let address = proxy.address.to_string();
        download(&server, &[("HTTP_PROXY", &address), ("NO_PROXY", exempt)]).unwrap();
        assert_eq!([server, proxy].map(|it| it.requests().len()), requests);
    }
}

#[test]
fn a_proxy_that_cannot_be_used_is_not_gone_around() {
    let server = Server::http([Reply::whole(&published().0)]);
    let proxy = format!("gopher://me:secret@{}", server.address);
    let message = download(&server, &[("ALL_PROXY", &proxy)]).unwrap_err();
    assert!(
        message.contains("ALL_PROXY") && !message.contains("secret"),
        "{message}"
    );
    assert!(server.requests().is_empty());
}
