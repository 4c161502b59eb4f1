//! A daemon on free ports. Commands on its [`Store`] go through it.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    net::SocketAddr,
    sync::{Mutex, mpsc},
    thread,
};

use rustix::process::Signal;
use serde_json::Value;

use super::{Process, Store};

/// It is killed when this is dropped, as by `kill -9`. A failed test shows its log.
pub struct Node {
    pub kafka: SocketAddr,
    pub http: SocketAddr,
    /// For UDP and TCP.
    pub syslog: SocketAddr,
    process: Process,
    log: Mutex<mpsc::Receiver<Value>>,
}

impl Store {
    /// Returns once the daemon is ready.
    #[track_caller]
    pub fn serve(&self) -> Node {
        Node::start(self, "serve s --kafka 0 --http 0 --syslog 0")
    }

    /// As [`Store::serve`], after adding lines such as `serve.max_partitions = 3` to the settings.
    #[track_caller]
    pub fn serve_with(&self, settings: &str) -> Node {
        self.write("s/stripelog.toml", format!("{}\n{settings}\n", self.settings()));
        self.serve()
    }
}

impl Node {
    /// `line` must have it listen for every protocol.
    #[track_caller]
    pub fn start(store: &Store, line: &str) -> Self {
        let mut process = store.start(line);
        let (lines, (sender, log)) =
            (BufReader::new(process.take_stderr()).lines(), mpsc::channel());
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                println!("{line}");
                let _ = sender.send(serde_json::from_str(&line).unwrap_or(Value::String(line)));
            }
        });
        let mut bound = BTreeMap::new();
        loop {
            let event: Value = log.recv().expect("the daemon ended before it was ready");
            let text = |field: &str| event[field].as_str().unwrap_or_default().to_owned();
            match &*text("message") {
                "listening" => _ = bound.insert(text("protocol"), text("address").parse().unwrap()),
                "ready" => break,
                _ => {}
            }
        }
        let (kafka, http, syslog) = (bound["kafka"], bound["http"], bound["syslog"]);
        Self { kafka, http, syslog, process, log: Mutex::new(log) }
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Waits for the next event in its log whose message starts so.
    #[track_caller]
    pub fn logged(&self, message: &str) -> Value {
        let is_it =
            |event: &Value| event["message"].as_str().is_some_and(|it| it.starts_with(message));
        self.log.lock().unwrap().iter().find(is_it).expect("the daemon has ended")
    }

    /// Stops it as a service manager does, which must go well.
    #[track_caller]
    pub fn stop(self) {
        self.signal(Signal::TERM);
        self.expect_clean_end();
    }

    #[track_caller]
    pub fn expect_clean_end(mut self) {
        self.logged("stopped");
        self.process.finish().ok();
    }
}
