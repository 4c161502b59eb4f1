//! The choice between io_uring and threads.

use std::{
    env, fmt, io,
    str::FromStr,
    sync::{Arc, Once},
};

use super::{driver::Driver, signal::Signal, threads::Threads, uring::Uring};

const OVERRIDE: &str = "STRIPELOG_IO";

/// How IO reaches the kernel. Its names in text are `auto`, `io_uring` and `threads`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// What the variable `STRIPELOG_IO` names; else io_uring if it works, else threads.
    #[default]
    Auto,
    /// io_uring, which needs Linux 5.15.
    IoUring,
    /// Blocking calls, on threads that each serve one disk.
    Threads,
}

impl Backend {
    /// Starts a driver, and says which kind it is.
    pub(super) fn start(self, signal: &Arc<Signal>) -> io::Result<(Backend, Box<dyn Driver>)> {
        let wanted = if self == Self::Auto { Self::from_environment()? } else { self };
        if wanted != Self::Threads {
            match Uring::new(signal.clone()) {
                Ok(uring) => return Ok((Self::IoUring, Box::new(uring))),
                Err(error) if wanted == Self::IoUring => {
                    let advice = format!("set {OVERRIDE}=threads to do without it");
                    let message = format!("{}; {advice}", unavailable(&error));
                    return Err(io::Error::new(error.kind(), message));
                }
                Err(error) => {
                    static SAID: Once = Once::new();
                    SAID.call_once(|| {
                        tracing::warn!("{}; using threads, which are as safe", unavailable(&error));
                    });
                }
            }
        }
        Ok((Self::Threads, Box::new(Threads::new(signal.clone()))))
    }

    fn from_environment() -> io::Result<Self> {
        let Some(name) = env::var_os(OVERRIDE).filter(|name| !name.is_empty()) else {
            return Ok(Self::Auto);
        };
        let in_variable =
            |error: io::Error| io::Error::new(error.kind(), format!("{OVERRIDE}: {error}"));
        name.to_string_lossy().parse().map_err(in_variable)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::IoUring => "io_uring",
            Self::Threads => "threads",
        }
    }
}

fn unavailable(error: &io::Error) -> String {
    let likely = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "a seccomp filter or kernel.io_uring_disabled forbids it"
        }
        io::ErrorKind::OutOfMemory => "it needs 8 KiB of this user's locked memory (ulimit -l)",
        _ => "it needs Linux 5.15 or later, and a sandbox that allows it",
    };
    format!("io_uring is not available: {error}; {likely}")
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = io::Error;

    fn from_str(name: &str) -> io::Result<Self> {
        let all = [Self::Auto, Self::IoUring, Self::Threads];
        all.into_iter().find(|backend| backend.name() == name).ok_or_else(|| {
            let message = format!("{name:?} is not an IO back end; use auto, io_uring or threads");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })
    }
}
