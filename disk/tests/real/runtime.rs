//! Wakes and timers. A lost wake shows as a test that hangs.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, SystemTime},
};

use futures_channel::oneshot;
use futures_lite::future::{or, yield_now};
use stripelog_disk::{
    Durability,
    real::{Backend, Runtime},
};

use crate::support::*;

on_both_back_ends!(
    no_wake_from_another_thread_is_lost,
    a_future_that_never_rests_starves_neither_io_nor_timers,
    timers_fire_in_order_and_never_early,
);

fn no_wake_from_another_thread_is_lost(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    let (ask, questions) = mpsc::channel::<(u64, oneshot::Sender<u64>)>();
    thread::spawn(move || questions.iter().try_for_each(|(number, reply)| reply.send(number)));
    runtime.block_on(async {
        for number in 0..5000 {
            // The thread waits in another way while there is IO in flight.
            let read = (number % 4 == 0).then(|| disk.read(0, pool().take_blocks(1)));
            let (reply, answer) = oneshot::channel();
            ask.send((number, reply)).unwrap();
            assert_eq!(answer.await, Ok(number));
            drop(read);
        }
    });
}

fn a_future_that_never_rests_starves_neither_io_nor_timers(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    let host = runtime.host();
    let restless = async {
        loop {
            yield_now().await;
        }
    };
    let work = async {
        host.sleep_until(host.now() + Duration::from_millis(1)).await;
        disk.write(5, noise(1, 1), Durability::Synchronous).await.unwrap();
        disk.flush().await.unwrap();
        disk.read(5, pool().take_blocks(1)).await.unwrap()
    };
    assert!(*runtime.block_on(or(restless, work)) == noise(1, 1));
}

fn timers_fire_in_order_and_never_early(backend: Backend) {
    let runtime = Runtime::new(backend).unwrap();
    let host = runtime.host();
    for millis in [0, 1, 20] {
        let deadline = host.now() + Duration::from_millis(millis);
        let sleep = |deadline| {
            let sleep = host.sleep_until(deadline);
            async move {
                sleep.await;
                deadline
            }
        };
        assert_eq!(runtime.block_on(or(sleep(Duration::MAX), sleep(deadline))), deadline);
        assert!(host.now() >= deadline);
    }
}

#[test]
fn the_host_tells_the_date_and_does_not_repeat_itself() {
    let host = Runtime::new(Backend::Threads).unwrap().host();
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    assert!((host.wall_clock_micros() / 1_000_000 - seconds).abs() < 86_400);
    assert_ne!(host.random(), host.random());
}
