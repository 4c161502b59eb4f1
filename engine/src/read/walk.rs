//! Goes over a log's index.

use stripelog_disk::Priority;

use super::Reads;
use crate::format::{Offset, Piece};

impl Reads {
    /// Shows `visit`, in order, `top` and the pieces under it that end after `offset`, and opens the
    /// pages for which it says so. Gives those that could not be read.
    pub async fn walk(
        &self,
        top: Piece,
        offset: Offset,
        mut visit: impl FnMut(&Piece) -> bool,
    ) -> Vec<Piece> {
        let (mut stack, mut unreadable) = (vec![top], Vec::new());
        while let Some(piece) = stack.pop() {
            if piece.end() > offset && visit(&piece) && piece.height > 0 {
                match self.children(&piece, Priority::Upkeep).await {
                    Ok(children) => stack.extend(children.into_iter().rev()),
                    Err(_) => unreadable.push(piece),
                }
            }
        }
        unreadable
    }
}
