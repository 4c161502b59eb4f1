//! Everything that the simulator does to a store.

/// A kind of fault.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::EnumIter,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case", prefix = "fault.")]
pub enum Fault {
    /// The process dies, and each unflushed sector is kept, dropped or garbled.
    PowerCut,
    /// The process dies, and the disks keep their caches.
    ProcessCrash,
    /// Stored bits flip.
    BitRot,
    /// Stored blocks give read errors until they are written again.
    BadSector,
    /// A write is reported done, and never happens.
    LostWrite,
    /// A write lands somewhere else.
    MisdirectedWrite,
    /// A write is reported failed, and lands much later.
    LateWrite,
    /// Reads fail, some or all, for a while.
    ReadError,
    /// Writes fail, and may have landed in part.
    WriteError,
    /// Flushes fail, and the cache keeps its data.
    FlushError,
    /// A flush fails and its data never becomes durable, though later flushes succeed.
    FlushDropsData,
    /// The file system under a sparse HDD is full, so only blocks that were written before can be.
    FullFileSystem,
    /// Operations take much longer.
    Slow,
    /// Operations get no answer for a while, and then complete.
    Hang,
    /// A disk loses power and its cache, and returns later with what it had.
    Vanish,
    /// A disk is put back as it was some time ago.
    StaleImage,
    /// A disk is swapped for a blank one.
    Blank,
    /// The disks are offered in another order.
    ReorderedPaths,
    /// The wall clock leaps, either way.
    ClockJump,
}

/// Situations that the simulator itself must reach.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case", prefix = "sim.")]
pub(crate) enum Scene {
    CrashWhileOpening,
    CrashWhileClosing,
    CrashDuringWalWrite,
    CrashDuringBandWrite,
    CrashDuringRootWrite,
    CrashDuringFlush,
    CrashDuringDiscard,
    PowerCutAfterProcessCrash,
    SectorGarbled,
    StaleDiskReturned,
    FutureDropped,
    OutcomeUnknown,
    UnacknowledgedCommitKept,
    UnacknowledgedCommitLost,
    CleanClose,
    LeakCheck,
    LeakCheckInFaultedProcess,
    SecondLoss,
    LossPastParity,
    LastFramesTakenForTorn,
    RetentionCheck,
    Renewal,
    Salvage,
}
