//! A limit on how fast a stream is read.

use std::{
    io::{self, Read},
    num::NonZeroU64,
    thread,
    time::{Duration, Instant},
};

/// The most time that one read may cost, and that a pause may be made up by.
const SLICE: Duration = Duration::from_millis(100);

pub struct Paced<R> {
    input: R,
    bytes_per_second: Option<NonZeroU64>,
    /// When the bytes read so far are paid for.
    due: Instant,
}

impl<R> Paced<R> {
    pub fn new(input: R, bytes_per_second: Option<NonZeroU64>) -> Self {
        Self { input, bytes_per_second, due: Instant::now() }
    }
}

impl<R: Read> Read for Paced<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(rate) = self.bytes_per_second else { return self.input.read(buffer) };
        let rate = rate.get() as f64;
        let most = buffer.len().min((rate * SLICE.as_secs_f64()).ceil() as usize);
        let bytes = self.input.read(&mut buffer[..most])?;
        let now = Instant::now();
        self.due += now.saturating_duration_since(self.due + SLICE);
        self.due += Duration::from_secs_f64(bytes as f64 / rate);
        thread::sleep(self.due.saturating_duration_since(now));
        Ok(bytes)
    }
}
