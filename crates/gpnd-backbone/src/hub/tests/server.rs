//! A server on the loopback interface that gives prepared replies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

/// What one connection is sent.
#[derive(Clone, Default)]
pub struct Reply {
    bytes: Vec<u8>,
    stays_open: bool,
}

impl Reply {
    /// `head` is the status code, and then any headers, a line each.
    pub fn new(head: &str, body: &[u8]) -> Self {
        let (status, headers) = head.split_at(3);
        let headers = headers.replace('\n', "\r\n");
        let head = format!("HTTP/1.1 {status} Status{headers}\r\n\r\n");
        Self {
            bytes: [head.as_bytes(), body].concat(),
            stays_open: false,
        }
    }

    pub fn empty(head: &str) -> Self {
        Self::new(&format!("{head}\nContent-Length: 0"), &[])
    }

    /// Promises all of `file` from `start` on, and sends it up to `end`.
    pub fn part(file: &[u8], start: usize, end: usize) -> Self {
        let len = file.len();
        let head = match start {
            0 => "200".to_owned(),
            _ => format!("206\nContent-Range: bytes {start}-{}/{len}", len - 1),
        };
        let head = format!("{head}\nContent-Length: {}", len - start);
        Self::new(&head, &file[start..end])
    }

    pub fn whole(file: &[u8]) -> Self {
        Self::part(file, 0, file.len())
    }

    /// Says nothing more, but does not hang up.
    pub fn then_silence(self) -> Self {
        Self {
            stays_open: true,
            ..self
        }
    }
}

pub struct Server {
    pub address: SocketAddr,
    requests: Receiver<String>,
}

impl Server {
    /// Gives each connection the next reply, and 404 once there is none.
    pub fn http(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::start(replies, |_| Ok(String::new()))
    }

    /// A SOCKS5 proxy that gives the replies itself. Each request begins with its destination.
    pub fn socks(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::start(replies, socks_handshake)
    }

    fn start(
        replies: impl IntoIterator<Item = Reply>,
        handshake: fn(&mut TcpStream) -> io::Result<String>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (sender, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
        let mut replies = Vec::from_iter(replies).into_iter();
        thread::spawn(move || {
            let mut silent = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let destination = handshake(&mut stream).unwrap();
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                sender.send(destination + &head.join("\n")).ok();
                let reply = replies.next().unwrap_or_else(|| Reply::empty("404"));
                // A client that stops closes the connection.
                stream.write_all(&reply.bytes).ok();
                silent.extend(reply.stays_open.then_some(stream));
            }
        });
        Self { address, requests }
    }

    /// The head of each request since the last call.
    pub fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }

    /// One header of each request since the last call, empty where it is missing.
    pub fn headers(&self, name: &str) -> Vec<String> {
        let value = |request: &String| {
            let mut headers = request.lines().filter_map(|line| line.split_once(": "));
            let found = headers.find(|header| header.0.eq_ignore_ascii_case(name));
            found.unwrap_or_default().1.to_owned()
        };
        self.requests().iter().map(value).collect()
    }
}

/// RFC 1928, with no password, for a destination that is given by name.
fn socks_handshake(stream: &mut TcpStream) -> io::Result<String> {
    let (mut greeting, mut command) = ([0; 3], [0; 5]);
    stream.read_exact(&mut greeting)?;
    stream.write_all(&[5, 0])?;
    stream.read_exact(&mut command)?;
    assert_eq!((greeting, &command[..4]), ([5, 1, 0], &[5, 1, 0, 3][..]));
    let (mut host, mut port) = (vec![0; command[4].into()], [0; 2]);
    stream.read_exact(&mut host)?;
    stream.read_exact(&mut port)?;
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let (host, port) = (String::from_utf8_lossy(&host), u16::from_be_bytes(port));
    Ok(format!("{host}:{port}\n"))
}
