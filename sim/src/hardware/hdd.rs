//! A hard disk: one arm that serves a queue in order, over platters that never stop.
//!
//! Real drives reorder their queues and are faster at the rim than at the hub. This one does not,
//! and has one speed throughout.

use std::{num::NonZero, ops::Range, time::Duration};

use bytesize::ByteSize;
use fastrand::Rng;
use humantime::parse_duration;

use super::{BLOCK, transfer_time};
use crate::{Access, Timing};

/// An HDD's data sheet. The defaults are typical of a 7,200 rpm SATA drive for servers.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Each HDD (the defaults are typical of a SATA drive for servers)")]
pub struct HddSpec {
    /// Its capacity
    #[arg(id = "hdd-size", long, value_name = "SIZE", default_value = "20TB")]
    pub size: ByteSize,
    /// What it transfers in a second, averaged over the platter
    #[arg(id = "hdd-bandwidth", long, value_name = "SIZE", default_value = "200MB")]
    pub bandwidth: ByteSize,
    /// Its turns in a minute
    #[arg(id = "hdd-rpm", long, value_name = "COUNT", default_value = "7200")]
    pub rpm: NonZero<u32>,
    /// A seek to the next track
    #[arg(id = "hdd-min-seek", long, value_name = "TIME", default_value = "600us")]
    #[arg(value_parser = parse_duration)]
    pub min_seek: Duration,
    /// A seek across the platter. Shorter ones go by the square root of their distance
    #[arg(id = "hdd-max-seek", long, value_name = "TIME", default_value = "15ms")]
    #[arg(value_parser = parse_duration)]
    pub max_seek: Duration,
    /// The part of its cache that takes writes
    #[arg(id = "hdd-cache", long, value_name = "SIZE", default_value = "64MiB")]
    pub cache: ByteSize,
    /// What its cable carries into that cache in a second
    #[arg(id = "hdd-link", long, value_name = "SIZE", default_value = "550MB")]
    pub link: ByteSize,
    /// What a flush takes once the cache is empty
    #[arg(id = "hdd-flush", long, value_name = "TIME", default_value = "1ms")]
    #[arg(value_parser = parse_duration)]
    pub flush: Duration,
}

/// The [`Timing`] of an HDD.
pub struct Hdd {
    /// What is added to each of its answers.
    pub late_by: Duration,
    spec: HddSpec,
    turn_nanos: u128,
    block_nanos: u128,
    /// How far the platter had turned at time zero.
    lead_nanos: u128,
    /// The block after the last one in the queue.
    head: u64,
    is_reading_ahead: bool,
    arm_free_at: Duration,
    link_free_at: Duration,
    busy: Duration,
}

impl Hdd {
    /// An idle disk with its arm at block 0, which passed under it `turned` of a turn ago.
    pub fn new(spec: HddSpec, turned: f64) -> Self {
        let turn = Duration::from_secs(60) / spec.rpm.get();
        Self {
            late_by: Duration::ZERO,
            spec,
            turn_nanos: turn.as_nanos().max(1),
            block_nanos: transfer_time(BLOCK, spec.bandwidth).as_nanos(),
            lead_nanos: turn.mul_f64(turned).as_nanos(),
            head: 0,
            is_reading_ahead: false,
            arm_free_at: Duration::ZERO,
            link_free_at: Duration::ZERO,
            busy: Duration::ZERO,
        }
    }

    /// How much work its arm has been given.
    pub fn busy(&self) -> Duration {
        self.busy
    }

    fn seek(&self, to: u64) -> Duration {
        let HddSpec { size, min_seek, max_seek, .. } = self.spec;
        let distance = self.head.abs_diff(to);
        if u128::from(distance) * self.block_nanos < self.turn_nanos {
            return Duration::ZERO;
        }
        let share = (distance * BLOCK) as f64 / size.0 as f64;
        min_seek + max_seek.saturating_sub(min_seek).mul_f64(share.sqrt())
    }

    /// How long after `at` a block comes under the head. The blocks lie on one spiral, so a
    /// transfer that goes on from the last without a pause never waits.
    fn rotation(&self, at: Duration, block: u64) -> Duration {
        let angle = (at.as_nanos() + self.lead_nanos) % self.turn_nanos;
        let wait =
            (u128::from(block) * self.block_nanos + self.turn_nanos - angle) % self.turn_nanos;
        Duration::from_nanos(wait as u64)
    }

    fn occupy_arm(&mut self, now: Duration, work: Duration) -> Duration {
        self.busy += work;
        self.arm_free_at = self.arm_free_at.max(now) + work;
        self.arm_free_at
    }

    fn transfer(&mut self, now: Duration, blocks: &Range<u64>, is_read: bool) -> Duration {
        let mut work = Duration::from_nanos((blocks.end - blocks.start) * self.block_nanos as u64);
        if !(is_read && self.is_reading_ahead && blocks.start == self.head) {
            let seek = self.seek(blocks.start);
            work += seek + self.rotation(self.arm_free_at.max(now) + seek, blocks.start);
        }
        (self.head, self.is_reading_ahead) = (blocks.end, is_read);
        self.occupy_arm(now, work)
    }
}

impl Timing for Hdd {
    fn completion(&mut self, now: Duration, access: &Access, _: &mut Rng) -> Duration {
        self.late_by
            + match access {
                Access::Read(blocks) => self.transfer(now, blocks, true),
                Access::SynchronousWrite(blocks) => self.transfer(now, blocks, false),
                Access::Write(blocks) => {
                    let sending =
                        transfer_time((blocks.end - blocks.start) * BLOCK, self.spec.link);
                    self.link_free_at = self.link_free_at.max(now) + sending;
                    // The cache has room for it once the arm is no further behind than a full cache.
                    let backlog = transfer_time(self.spec.cache.0, self.spec.bandwidth);
                    self.transfer(now, blocks, false).saturating_sub(backlog).max(self.link_free_at)
                }
                Access::Flush => self.occupy_arm(now, self.spec.flush),
                Access::Discard(_) => now,
            }
    }
}
