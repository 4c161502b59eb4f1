//! A run of the program.

use std::{
    env,
    ffi::OsString,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use serde_json::Value;

/// Turns a hang into a failure. It is no measure of speed.
pub const HANG: Duration = Duration::from_secs(300);

pub fn program() -> OsString {
    env::var_os("STRIPELOG_BIN")
        .unwrap_or_else(|| env!("CARGO_BIN_EXE_stripelog-under-test").into())
}

/// It is killed when this is dropped.
pub struct Process {
    child: Child,
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<BufReader<ChildStdout>>,
    _watchdog: mpsc::Sender<()>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (pid, (watchdog, done)) = (Pid::from_child(&child), mpsc::channel());
        thread::spawn(move || {
            if done.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout) {
                let _ = kill_process(pid, Signal::KILL);
            }
        });
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take().map(BufReader::new));
        Self { child, stdin, stdout, _watchdog: watchdog }
    }

    pub fn send(&mut self, text: &str) {
        self.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn expect(&mut self, line: &str) {
        let mut actual = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut actual).unwrap();
        if actual.is_empty() {
            panic!("it ended before {line:?}: {}", self.finish().stderr);
        }
        assert_eq!(actual.strip_suffix('\n'), Some(line));
    }

    pub fn take_stderr(&mut self) -> ChildStderr {
        self.child.stderr.take().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Kills it, unless it has ended, and says how it ended.
    pub fn kill(mut self) -> Outcome {
        self.child.kill().unwrap();
        self.finish()
    }

    /// From now on its writes to files fail, with SIGXFSZ unless it ignores that.
    pub fn forbid_writes(&self) {
        let nothing = Rlimit { current: Some(0), maximum: Some(0) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, nothing).unwrap();
    }

    /// Sends `input`, which it need not take, and waits for its end.
    pub fn feed(mut self, input: &[u8]) -> Outcome {
        let mut stdin = self.stdin.take().unwrap();
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            self.finish()
        })
    }

    /// Waits for its end, and leaves its input open.
    pub fn finish(&mut self) -> Outcome {
        let (mut stdout, mut stderr) = (Vec::new(), String::new());
        if let Some(pipe) = &mut self.stdout {
            pipe.read_to_end(&mut stdout).unwrap();
        }
        if let Some(mut pipe) = self.child.stderr.take() {
            pipe.read_to_string(&mut stderr).unwrap();
        }
        Outcome { status: self.child.wait().unwrap(), stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[must_use]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Vec<u8> {
        assert!(self.status.success(), "{}: {}", self.status, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_slice(&self.ok()).unwrap()
    }

    /// It ended with `code`, said each of `phrases`, and printed no data.
    #[track_caller]
    pub fn fails(self, code: i32, phrases: &[&str]) {
        assert_eq!(self.status.code(), Some(code), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in: {}", self.stderr);
        }
        assert_eq!(String::from_utf8_lossy(&self.stdout), "");
    }
}
