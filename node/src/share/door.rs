//! Where to find the process that holds a store.
//!
//! A door is an abstract Unix socket: only one process can have its name, it goes when that process
//! does, and it leaves nothing in the folder. It has no permissions, so each side checks the other.

use std::{
    io::{self, ErrorKind},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::MetadataExt,
            net::{SocketAddr, UnixListener, UnixStream},
        },
    },
    path::Path,
};

use anyhow::{Context, Result};
use rustix::{
    net::sockopt::socket_peercred,
    process::{Uid, geteuid},
};
use stripelog_engine::Folder;

const NO_SOCKET: &str = "cannot make a local socket; raise the limit on open files (ulimit -n)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A writer that also runs the others' commands. It has the writer's door too.
    Daemon,
    Writer,
    Reader,
}

pub struct Door {
    address: SocketAddr,
    /// The user that owns the store's folder.
    owner: u32,
}

pub enum Knock {
    Nobody,
    /// Another user, who would not answer us or whom we would not believe.
    Stranger,
    Answered(Holder),
}

pub struct Holder {
    pub stream: UnixStream,
    pub pid: i32,
}

impl Door {
    /// Named after the folder itself, so every path to it agrees and a copy of it differs, and
    /// after the store, whose holder may linger when another has been made in its place.
    pub fn of(path: &Path, folder: &Folder, role: Role) -> Result<Self> {
        let inode = path.metadata().with_context(|| path.display().to_string())?;
        let store = folder.id().map(|id| id.to_string()).unwrap_or_default();
        let name = format!("stripelog/{}/{}/{store}/{role:?}", inode.dev(), inode.ino());
        Ok(Self { address: SocketAddr::from_abstract_name(name)?, owner: inode.uid() })
    }

    /// `None` if it is taken.
    pub fn claim(&self) -> Result<Option<UnixListener>> {
        match UnixListener::bind_addr(&self.address) {
            Err(error) if error.kind() == ErrorKind::AddrInUse || is_forbidden(&error) => Ok(None),
            bound => bound.map(Some).context(NO_SOCKET),
        }
    }

    /// Whether we and `other` are those two, in either order.
    fn is_root_and_owner(&self, other: Uid) -> bool {
        [[self.owner, 0], [0, self.owner]].contains(&[geteuid().as_raw(), other.as_raw()])
    }

    pub fn knock(&self) -> Result<Knock> {
        let stream = match UnixStream::connect_addr(&self.address) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => return Ok(Knock::Nobody),
            Err(error) if is_forbidden(&error) => return Ok(Knock::Stranger),
            connected => connected.context(NO_SOCKET)?,
        };
        Ok(match socket_peercred(&stream) {
            Ok(peer) if peer.uid == geteuid() || self.is_root_and_owner(peer.uid) => {
                Knock::Answered(Holder { stream, pid: peer.pid.as_raw_pid() })
            }
            _ => Knock::Stranger,
        })
    }
}

/// In a sandbox without sockets, commands still work one at a time.
fn is_forbidden(error: &io::Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied
        || error.raw_os_error() == Some(rustix::io::Errno::AFNOSUPPORT.raw_os_error())
}

/// What a holder does for a caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Trusted,
    /// Root gives the store up to the owner of its folder, and does nothing else on that one's word.
    Owner,
}

/// `None` for a stranger.
pub fn standing(caller: &UnixStream, folder: &Path) -> Option<Standing> {
    let (us, peer) = (geteuid(), socket_peercred(caller).ok()?.uid);
    if peer == us || peer.is_root() {
        return Some(Standing::Trusted);
    }
    (us.is_root() && folder.metadata().ok()?.uid() == peer.as_raw()).then_some(Standing::Owner)
}
