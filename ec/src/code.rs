//! The Reed-Solomon code: k data shards and m parity shards, of which any k give back the rest.

use std::{fmt, str::FromStr, sync::OnceLock};

use crate::{kernel::Transform, matrix::Matrix};

/// The most shards that a code can have. A set of shards is thus a `u32`, with a bit for each.
pub const MAX_SHARDS: usize = 32;

/// The number by which disks name this code: GF(2^8) with the polynomial 0x11D, and the systematic
/// Vandermonde matrix of `reed-solomon-erasure`.
pub const CODEC: u32 = 1;

/// Why there is no such code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeError {
    /// k is 0.
    #[error("a code needs at least one data shard; the smallest code is 1+1, a mirror")]
    NoData,
    /// m is 0.
    #[error("a code without parity would not survive the loss of a disk; use at least one parity")]
    NoParity,
    /// k+m is above [`MAX_SHARDS`].
    #[error("the code {data}+{parity} is too wide; use at most {MAX_SHARDS} shards in all")]
    TooWide {
        /// The data shards asked for.
        data: usize,
        /// The parity shards asked for.
        parity: usize,
    },
    /// The text is not two numbers with a plus between them.
    #[error("{0:?} is not a code; write data shards, a plus and parity shards, such as 4+2")]
    Malformed(String),
}

/// More shards are gone than the code has parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("only {present} shards are left, and reconstruction needs {needed}")]
pub struct TooFewShards {
    /// How many shards there are.
    pub present: usize,
    /// How many it takes.
    pub needed: usize,
}

/// A code k+m. Shards 0 to k-1 are the data, and the parity follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code {
    data: u8,
    parity: u8,
}

struct Tables {
    generator: Matrix,
    encoder: Transform,
}

impl Code {
    /// The code `data`+`parity`.
    pub fn new(data: usize, parity: usize) -> Result<Code, CodeError> {
        if data == 0 {
            Err(CodeError::NoData)
        } else if parity == 0 {
            Err(CodeError::NoParity)
        } else if data.saturating_add(parity) > MAX_SHARDS {
            Err(CodeError::TooWide { data, parity })
        } else {
            Ok(Code { data: data as u8, parity: parity as u8 })
        }
    }

    /// k, the number of data shards.
    pub fn data(&self) -> usize {
        self.data.into()
    }

    /// m, the number of parity shards.
    pub fn parity(&self) -> usize {
        self.parity.into()
    }

    /// k+m.
    pub fn shards(&self) -> usize {
        self.data() + self.parity()
    }

    /// Overwrites `parity` with the parity of `data`.
    ///
    /// # Panics
    /// Unless there are k and m shards, all of one length.
    pub fn encode(&self, data: &[&[u8]], parity: &mut [&mut [u8]]) {
        self.tables().encoder.apply(data, parity);
    }

    /// Overwrites each shard that is `wanted` and not `present`, and touches no other. Shards that
    /// are neither may be empty.
    ///
    /// # Panics
    /// Unless there are k+m shards, and the present and wanted ones have one length.
    pub fn reconstruct(
        &self,
        shards: &mut [&mut [u8]],
        present: u32,
        wanted: u32,
    ) -> Result<(), TooFewShards> {
        assert_eq!(shards.len(), self.shards(), "the code {self} has another number of shards");
        if let Some(decoder) = self.decoder(present, wanted)? {
            decoder.apply(shards.iter_mut().map(|shard| &mut **shard));
        }
        Ok(())
    }

    /// Computes the parity of k+m shards in place.
    pub(crate) fn encode_in_place<'a>(&self, shards: impl Iterator<Item = &'a mut [u8]>) {
        let data = first_shards(self.data());
        route(&self.tables().encoder, shards, data, !data);
    }

    /// What rebuilds the wanted shards from the present ones, unless there is nothing to rebuild.
    pub(crate) fn decoder(
        &self,
        present: u32,
        wanted: u32,
    ) -> Result<Option<Decoder>, TooFewShards> {
        let all = first_shards(self.shards());
        let (mut sources, targets) = (present & all, wanted & !present & all);
        if targets == 0 {
            return Ok(None);
        }
        let (present, needed) = (sources.count_ones() as usize, self.data());
        if present < needed {
            return Err(TooFewShards { present, needed });
        }
        for _ in needed..present {
            sources ^= 1 << sources.ilog2();
        }
        let generator = &self.tables().generator;
        let matrix = generator.select(targets).times(&generator.select(sources).inverse());
        Ok(Some(Decoder { transform: Transform::new(&matrix), sources, targets }))
    }

    fn tables(&self) -> &'static Tables {
        static TABLES: [[OnceLock<Box<Tables>>; MAX_SHARDS]; MAX_SHARDS] =
            [const { [const { OnceLock::new() }; MAX_SHARDS] }; MAX_SHARDS];
        TABLES[self.data()][self.parity()].get_or_init(|| {
            let generator = Matrix::generator(self.data(), self.shards());
            let encoder = Transform::new(&generator.select(!first_shards(self.data())));
            Box::new(Tables { generator, encoder })
        })
    }
}

fn first_shards(count: usize) -> u32 {
    u32::MAX >> (MAX_SHARDS - count)
}

/// Rebuilds one set of shards from another.
pub(crate) struct Decoder {
    transform: Transform,
    sources: u32,
    targets: u32,
}

impl Decoder {
    pub(crate) fn apply<'a>(&self, shards: impl Iterator<Item = &'a mut [u8]>) {
        route(&self.transform, shards, self.sources, self.targets);
    }
}

/// Applies `transform` from the `sources` among `shards` to the `targets`, without allocating.
fn route<'a>(
    transform: &Transform,
    shards: impl Iterator<Item = &'a mut [u8]>,
    sources: u32,
    targets: u32,
) {
    let mut inputs: [&[u8]; MAX_SHARDS] = Default::default();
    let mut outputs: [&mut [u8]; MAX_SHARDS] = Default::default();
    let (mut input_count, mut output_count) = (0, 0);
    for (number, shard) in shards.enumerate() {
        if sources >> number & 1 == 1 {
            inputs[input_count] = shard;
            input_count += 1;
        } else if targets >> number & 1 == 1 {
            outputs[output_count] = shard;
            output_count += 1;
        }
    }
    transform.apply(&inputs[..input_count], &mut outputs[..output_count]);
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}+{}", self.data, self.parity))
    }
}

impl FromStr for Code {
    type Err = CodeError;

    fn from_str(text: &str) -> Result<Self, CodeError> {
        let malformed = || CodeError::Malformed(text.to_owned());
        let number = |part: &str| part.trim().parse().map_err(|_| malformed());
        let (data, parity) = text.split_once('+').ok_or_else(malformed)?;
        Self::new(number(data)?, number(parity)?)
    }
}
