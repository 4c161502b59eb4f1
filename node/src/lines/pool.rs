//! Read buffers that come back when the engine is done with them, so that a steady stream costs no
//! allocation, no zeroing and no page faults.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use stripelog_engine::Bytes;

const IDLE_BUFFERS: usize = 128;

pub struct Pool {
    buffer_bytes: usize,
    idle: Receiver<Vec<u8>>,
    home: SyncSender<Vec<u8>>,
}

impl Pool {
    pub fn new(buffer_bytes: usize) -> Self {
        let (home, idle) = sync_channel(IDLE_BUFFERS);
        Self { buffer_bytes, idle, home }
    }

    pub fn take(&self) -> Vec<u8> {
        self.idle.try_recv().unwrap_or_else(|_| vec![0; self.buffer_bytes])
    }

    pub fn lend(&self, buffer: Vec<u8>) -> Bytes {
        Bytes::from_owner(Loan { buffer, home: self.home.clone() })
    }
}

struct Loan {
    buffer: Vec<u8>,
    home: SyncSender<Vec<u8>>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.home.try_send(std::mem::take(&mut self.buffer));
    }
}
