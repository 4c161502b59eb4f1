//! Real disks on both back ends. Tests that need root say so and pass when they do not have it.

#![allow(clippy::unwrap_used)]

/// Makes a test for each back end of each function that takes a `Backend`.
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use stripelog_disk::real::Backend;

            #[test]
            fn io_uring() {
                if crate::support::has_io_uring() {
                    super::$test(Backend::IoUring);
                }
            }

            #[test]
            fn threads() {
                super::$test(Backend::Threads);
            }
        }
    )*};
}

mod devices;
mod full;
mod io;
mod labels;
mod opening;
mod probing;
mod root;
mod runtime;
mod sandboxes;
mod support;
