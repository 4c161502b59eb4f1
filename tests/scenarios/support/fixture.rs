//! The files in `tests/fixtures`, each a store as a release wrote it, and what goes with it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use super::Store;

type Packer = tar::Builder<GzEncoder<Vec<u8>>>;

pub struct Fixture(PathBuf);

impl Fixture {
    pub fn numbered(kind: &str, format: u32) -> Self {
        Self(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{kind}-{format}.tar.gz")))
    }

    pub fn all(kind: &str, latest: u32) -> impl Iterator<Item = Self> {
        (1..=latest).map(move |format| Self::numbered(kind, format))
    }

    pub fn unpack(&self) -> Store {
        let store = Store::none();
        tar::Archive::new(GzDecoder::new(File::open(&self.0).unwrap()))
            .unpack(store.path(""))
            .unwrap();
        store
    }

    /// Begins one with the store as it is now, less the note of where it was made.
    pub fn packer(store: &Store) -> Packer {
        let settings = store.settings();
        let portable = settings.split_inclusive('\n').filter(|line| !line.starts_with("home ="));
        store.write("s/stripelog.toml", portable.collect::<String>());
        let mut packer = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
        packer.mode(tar::HeaderMode::Deterministic);
        packer.append_dir_all("s", store.path("s")).unwrap();
        packer
    }

    pub fn save(&self, packer: Packer) {
        fs::write(&self.0, packer.into_inner().unwrap().finish().unwrap()).unwrap();
    }
}
