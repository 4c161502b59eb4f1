use std::{fs, path::Path};

use stripelog_engine::{Bytes, Init, Store, Wait};
use tempfile::TempDir;

pub fn small(folder: impl AsRef<Path>) -> Init {
    Init::new(folder).ssd_size(3 << 20).hdd_size(32 << 20)
}

pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A closed store whose log "a" holds "one".
pub fn store_with_a_record() -> TempDir {
    let folder = scratch();
    small(&folder).create().unwrap();
    let store = Store::open(&folder).wait().unwrap();
    store.log("a").wait().unwrap().append("one").wait().unwrap();
    store.close().wait().unwrap();
    folder
}

pub fn entries(store: &Store, log: &str) -> Vec<Bytes> {
    let mut reader = store.open_log(log).wait().unwrap().read(..);
    std::iter::from_fn(|| reader.next().wait().unwrap()).map(|entry| entry.data).collect()
}

pub fn edit_settings(folder: impl AsRef<Path>, edit: impl FnOnce(String) -> String) {
    let path = folder.as_ref().join("stripelog.toml");
    fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
}
