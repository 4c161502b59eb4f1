//! An HTTP client that sends exactly what it is told, on a connection for each request.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use serde_json::Value;

use super::{HANG, Node};

/// A request whose headers have been sent.
pub struct Call(TcpStream);

pub struct Answer {
    pub status: u16,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    reader: BufReader<TcpStream>,
}

impl Node {
    /// `line` is such as `GET /`. The node's address is the host, unless `headers` name one.
    pub fn call(&self, line: &str, headers: &[&str]) -> Call {
        let stream = TcpStream::connect(self.http).unwrap();
        stream.set_read_timeout(Some(HANG)).unwrap();
        let mut head = format!("{line} HTTP/1.1\r\nConnection: close\r\n");
        if !headers.iter().any(|it| it.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.http);
        }
        head.extend(headers.iter().flat_map(|it| [it, "\r\n"]));
        Call(stream).send(head + "\r\n")
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call(&format!("GET {path}"), &[]).answer()
    }

    pub fn post(&self, path: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Answer {
        let length = format!("Content-Length: {}", body.as_ref().len());
        self.call(&format!("POST {path}"), &[headers, &[&length]].concat()).send(body).answer()
    }

    /// `series` is a name, with its labels as they are printed.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").text();
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("there is no {series} in {text}")).parse().unwrap()
    }
}

impl Call {
    pub fn send(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Reads up to the body.
    pub fn answer(self) -> Answer {
        let mut reader = BufReader::new(self.0);
        let mut lines = (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty());
        let status = lines.next().expect("there is an answer")[9..12].parse().unwrap();
        let split =
            |line: String| line.split_once(": ").map(|(name, it)| (name.to_lowercase(), it.into()));
        Answer { status, headers: lines.filter_map(split).collect(), reader }
    }
}

impl Answer {
    /// An empty one is the last. `None` if the answer broke off.
    pub fn chunk(&mut self) -> Option<Vec<u8>> {
        let line = (&mut self.reader).lines().next()?.ok()?;
        let mut chunk = vec![0; usize::from_str_radix(&line, 16).unwrap() + 2];
        self.reader.read_exact(&mut chunk).ok()?;
        chunk.truncate(chunk.len() - 2);
        Some(chunk)
    }

    /// The body, and whether it is whole.
    pub fn rest(mut self) -> (Vec<u8>, bool) {
        let mut body = Vec::new();
        if let Some(length) = self.headers.get("content-length") {
            self.reader.read_to_end(&mut body).unwrap();
            let is_whole = body.len().to_string() == *length;
            return (body, is_whole);
        }
        loop {
            match self.chunk() {
                Some(chunk) if !chunk.is_empty() => body.extend(chunk),
                end => return (body, end.is_some()),
            }
        }
    }

    #[track_caller]
    pub fn ok(self) -> Vec<u8> {
        let (status, (body, is_whole)) = (self.status, self.rest());
        assert!(status == 200 && is_whole, "{status}: {}", String::from_utf8_lossy(&body));
        body
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_slice(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn refused(self, status: u16, phrase: &str) {
        let (actual, body) = (self.status, self.rest().0);
        let body = String::from_utf8_lossy(&body);
        assert!(actual == status && body.contains(phrase), "{actual}: {body}");
    }
}
