//! A scratch folder in which commands run. The store in it is `s`.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::fs::{FileExt, MetadataExt},
    path::PathBuf,
    process::Command,
    thread,
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{MIB, Outcome, Process, program};

pub struct Store {
    scratch: TempDir,
}

impl Store {
    /// An empty scratch folder.
    pub fn none() -> Self {
        Self { scratch: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap() }
    }

    /// The default store's shape, with files of these sizes.
    pub fn sized(ssd: &str, hdd: &str) -> Self {
        let store = Self::none();
        store.run(&format!("init s --ssd-size {ssd} --hdd-size {hdd}")).ok();
        store
    }

    pub fn new() -> Self {
        Self::sized("8MiB", "1GiB")
    }

    /// Small enough to fill, and to compare whole.
    pub fn tiny() -> Self {
        Self::sized("2MiB", "12MiB")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Makes a sparse file that can become a disk.
    pub fn blank(&self, name: &str, mib: usize) {
        File::create_new(self.path(name)).unwrap().set_len((mib * MIB) as u64).unwrap();
    }

    pub fn settings(&self) -> String {
        fs::read_to_string(self.path("s/stripelog.toml")).unwrap()
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(program());
        command.current_dir(&self.scratch).args(line.split_whitespace());
        command
    }

    /// The exit status, output and messages of a command, with no trace of where the scratch folder is.
    pub fn transcript(&self, line: &str, input: &[u8]) -> String {
        let Outcome { status, stdout, stderr } = self.start(line).feed(input);
        let text = format!("$ {line}\n{}{stderr}{status}\n", String::from_utf8_lossy(&stdout));
        text.replace(&*self.scratch.path().to_string_lossy(), "")
    }

    pub fn start(&self, line: &str) -> Process {
        Process::start(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).feed(b"")
    }

    /// Kills the command later each time, so in each of its phases, until it succeeds in time.
    pub fn kill_until_done(&self, line: &str, mut check: impl FnMut()) {
        for round in 0.. {
            let process = self.start(line);
            thread::sleep(Duration::from_millis(8).mul_f64(1.5f64.powi(round)));
            let outcome = process.kill();
            check();
            if outcome.status.code().is_some() {
                outcome.ok();
                return;
            }
        }
    }

    #[track_caller]
    pub fn append(&self, log: &str, input: impl AsRef<[u8]>) {
        self.start(&format!("append s {log}")).feed(input.as_ref()).ok();
    }

    /// A writer that has made `line` durable, as the first of the log `a`, and waits for more.
    pub fn writer_after(&self, line: &str) -> Process {
        let mut writer = self.start("append s a --acks");
        writer.send(&format!("{line}\n"));
        writer.expect("1");
        writer
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.run("status s --json").json()
    }

    #[track_caller]
    pub fn log_names(&self) -> Vec<String> {
        let logs = self.run("logs s --json").json();
        logs.as_array().unwrap().iter().map(|log| log["name"].as_str().unwrap().into()).collect()
    }

    /// The space in use by the store's own count, and by the file system's.
    pub fn used_bytes(&self) -> [u64; 2] {
        let files = fs::read_dir(self.path("s/disks")).unwrap();
        let on_disk = files.map(|file| file.unwrap().metadata().unwrap().blocks() * 512);
        [self.status()["used_bytes"].as_u64().unwrap(), on_disk.sum()]
    }

    pub fn lose(&self, disks: impl IntoIterator<Item: AsRef<str>>) {
        for disk in disks {
            fs::remove_file(self.path("s/disks").join(disk.as_ref())).unwrap();
        }
    }

    /// Spoils every block of data that an HDD of a tiny store has.
    pub fn rot(&self, disk: &str) {
        // After the label, the roots and the ring.
        const ZONES_START: usize = 2 * MIB;
        let path = self.path("s/disks").join(disk);
        let (content, file) =
            (fs::read(&path).unwrap(), File::options().write(true).open(&path).unwrap());
        for at in (ZONES_START..content.len()).step_by(4096) {
            if content[at..at + 4096] != [0; 4096] {
                file.write_all_at(&[!content[at]], at as u64).unwrap();
            }
        }
    }

    /// A checksum of each file in the scratch folder, and `None` for each folder.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Option<u32>> {
        let (mut snapshot, mut folders) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                folders.extend(path.is_dir().then(|| path.clone()));
                snapshot.insert(path.clone(), fs::read(path).ok().map(|it| crc32fast::hash(&it)));
            }
        }
        snapshot
    }
}
