//! The commits that wait to be admitted.

use std::collections::VecDeque;

use super::Request;

pub(super) struct Queue {
    requests: VecDeque<Request>,
    /// An entry this long is a piece of the index wherever it is written, so the index gets no
    /// longer if it does not go through the buffer.
    bulky_from_bytes: usize,
    bulky_bytes: usize,
}

impl Queue {
    pub fn new(bulky_from_bytes: usize) -> Self {
        Self { requests: VecDeque::new(), bulky_from_bytes, bulky_bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// The length of the commit's entries if they are all bulky, else zero.
    fn bulk(&self, request: &Request) -> usize {
        let mut lengths = request.entries().map(|entry| entry.data.len());
        let add = |sum, bytes| (bytes >= self.bulky_from_bytes).then_some(sum + bytes);
        lengths.try_fold(0, add).unwrap_or(0)
    }

    pub fn push(&mut self, request: Request) {
        self.bulky_bytes += self.bulk(&request);
        self.requests.push_back(request);
    }

    /// The first commit and, if it is bulky, the length of all those that are.
    pub fn front(&self) -> Option<(&Request, Option<usize>)> {
        let request = self.requests.front()?;
        Some((
            request,
            (self.bulky_bytes > 0 && self.bulk(request) > 0).then_some(self.bulky_bytes),
        ))
    }

    pub fn pop(&mut self) -> Option<Request> {
        let request = self.requests.pop_front()?;
        if self.bulky_bytes > 0 {
            self.bulky_bytes -= self.bulk(&request);
        }
        Some(request)
    }
}
