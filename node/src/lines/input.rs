//! A file or standard input, checked as far as it can be before anything is stored.

use std::{
    ffi::OsString,
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    os::{
        fd::AsFd,
        unix::fs::{FileExt, OpenOptionsExt},
    },
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::{Access, OFlags};
use serde::{Deserialize, Serialize};

use super::{MAX_LINE_BYTES, too_long};

const WINDOW_BYTES: u64 = 64 << 10;
const PIPE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Not a `PathBuf`, which can be sent only if it is UTF-8.
    path: OsString,
    /// Known only for a regular file.
    pub bytes: Option<u64>,
}

impl Input {
    /// The path that stands for standard input.
    pub const STDIN: &str = "-";

    /// Standard input, unchecked.
    pub fn stdin() -> Self {
        Self { path: Self::STDIN.into(), bytes: None }
    }

    /// A file is not kept open, since there may be thousands.
    pub fn check(path: &Path) -> Result<Self> {
        let mut input = Self { path: path.into(), bytes: None };
        input.bytes = input.examine().with_context(|| input.to_string())?;
        Ok(input)
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Self::STDIN
    }

    fn file(&self) -> Option<&Path> {
        (!self.is_stdin()).then(|| self.path())
    }

    pub fn open(&self) -> Result<File> {
        self.open_with(OFlags::empty())
    }

    /// Does not wait for a named pipe's writer. Poll the file before each read.
    pub fn open_at_once(&self) -> Result<File> {
        self.open_with(OFlags::NONBLOCK)
    }

    fn open_with(&self, flags: OFlags) -> Result<File> {
        let file = match self.file() {
            Some(path) => File::options().read(true).custom_flags(flags.bits() as i32).open(path),
            None => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        };
        let file = file.map_err(unreadable)?;
        // A longer pipe makes for fuller entries. This fails, harmlessly, on all else.
        let _ = rustix::pipe::fcntl_setpipe_size(&file, PIPE_BYTES);
        Ok(file)
    }

    fn examine(&self) -> Result<Option<u64>> {
        let metadata = match self.file() {
            // Opening a named pipe would wait for its writer, and closing it would end the writer.
            Some(path) => rustix::fs::access(path, Access::READ_OK)
                .map_err(io::Error::from)
                .and_then(|()| path.metadata()),
            None => self.open()?.metadata(),
        };
        let metadata = metadata.map_err(unreadable)?;
        if metadata.is_dir() {
            bail!("it is a folder; name the files in it");
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        let mut file = self.open()?;
        let start = file.stream_position()?;
        match find_long_line(&file, start..metadata.len())? {
            Some(at) => Err(too_long(count_lines(file, start..at)? + 1)),
            None => Ok(Some(metadata.len().saturating_sub(start))),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file() {
            Some(path) => path.display().fmt(f),
            None => f.write_str("standard input"),
        }
    }
}

fn unreadable(cause: io::Error) -> anyhow::Error {
    anyhow!("{cause}; check the path, and that this user may read it")
}

/// Where the first line past the limit starts. From each line it leaps the limit ahead and looks
/// back for a line feed, so it reads about a thousandth of an ordinary file.
fn find_long_line(file: &File, bytes: Range<u64>) -> io::Result<Option<u64>> {
    let reach = MAX_LINE_BYTES as u64 + 1;
    let mut line = bytes.start;
    while line + reach <= bytes.end {
        match last_line_feed(file, line..line + reach)? {
            Some(feed) => line = feed + 1,
            None => return Ok(Some(line)),
        }
    }
    Ok(None)
}

fn last_line_feed(file: &File, mut bytes: Range<u64>) -> io::Result<Option<u64>> {
    let mut window = vec![0; WINDOW_BYTES as usize];
    while !bytes.is_empty() {
        let window = &mut window[..(bytes.end - bytes.start).min(WINDOW_BYTES) as usize];
        bytes.end -= window.len() as u64;
        file.read_exact_at(window, bytes.end)?;
        if let Some(at) = memchr::memrchr(b'\n', window) {
            return Ok(Some(bytes.end + at as u64));
        }
    }
    Ok(None)
}

fn count_lines(mut file: File, bytes: Range<u64>) -> io::Result<u64> {
    file.seek(SeekFrom::Start(bytes.start))?;
    let part = file.take(bytes.end - bytes.start);
    let (mut reader, mut lines) = (BufReader::with_capacity(WINDOW_BYTES as usize, part), 0);
    while let window @ [_, ..] = reader.fill_buf()? {
        lines += memchr::memchr_iter(b'\n', window).count() as u64;
        let seen = window.len();
        reader.consume(seen);
    }
    Ok(lines)
}
