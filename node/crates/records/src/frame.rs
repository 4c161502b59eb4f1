//! The zstd frames that the node itself stores. Each is small, and states its inflated length.

use std::cell::RefCell;

use stripelog_engine::limits::MAX_ENTRY_BYTES;
use zstd::zstd_safe::{self, CCtx, DCtx};

/// The level of zstd in the node's own entries.
pub const ZSTD_LEVEL: i32 = 1;

thread_local! {
    // Setting up a context costs about as much as a small frame.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static INFLATER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// `None` unless the frame is shorter than `bytes`.
pub fn compress(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    COMPRESSOR.with_borrow_mut(|it| it.compress(&mut frame, bytes, ZSTD_LEVEL)).ok()?;
    (frame.len() < bytes.len()).then_some(frame)
}

/// Replaces `out` with the content of `frame`. `None` if it is damaged.
pub fn expand(frame: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let len = zstd_safe::get_frame_content_size(frame).ok()??;
    let len = usize::try_from(len).ok().filter(|len| *len <= MAX_ENTRY_BYTES)?;
    out.clear();
    out.reserve(len);
    (INFLATER.with_borrow_mut(|it| it.decompress(out, frame)) == Ok(len)).then_some(())
}
