//! Reads and writes the text of `stripelog.toml`.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs,
    io::ErrorKind,
    ops::Range,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use humantime::{format_duration, parse_duration};
use serde::{Deserialize, de::IgnoredAny};
use stripelog_disk::{DiskId, StoreId, Tier};
use toml::{Spanned, Value};

use super::{Folder, FolderError, SETTINGS_FILE, lists};
use crate::{Error, Options, Result};

const FORMAT: u32 = 1;
const TESTING: &str = "\n# Its disks may share a device or live in memory.\ntesting = true\n";

/// Read first and alone, since a later format may have keys that this one does not know.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

type Setting = Option<Spanned<Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    #[serde(rename = "format")]
    _format: u32,
    id: Setting,
    home: Option<PathBuf>,
    #[serde(default)]
    testing: bool,
    #[serde(default)]
    ssds: Vec<Entry>,
    hdds: Vec<Entry>,
    memory: Setting,
    flush_age: Setting,
    io_timeout: Setting,
    recheck_after: Setting,
    slow_after: Setting,
    rebuild_after: Setting,
    scrub_every: Setting,
    clean_after: Setting,
    bypass_size: Setting,
    /// The program's, which reads it with [`Folder::visit_serve_table`].
    #[serde(rename = "serve")]
    _serve: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write a disk as \"PATH\", or as { id = N, path = \"PATH\" }")]
enum Entry {
    Path(PathBuf),
    Numbered { id: u32, path: PathBuf },
}

pub(super) struct Text {
    path: PathBuf,
    pub text: String,
}

pub(super) fn read(folder: &Path) -> Result<Folder> {
    Text::read(folder)?.parse(folder)
}

impl Text {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(SETTINGS_FILE);
        let bytes = fs::read(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => FolderError::NoStore(folder.into()),
            _ => FolderError::io("read", &path)(cause),
        })?;
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { path, text }),
            Err(_) => {
                let problem = "it is not UTF-8 text; save it again as UTF-8".to_owned();
                Err(FolderError::Settings { path, problem }.into())
            }
        }
    }

    fn parse(&self, folder: &Path) -> Result<Folder> {
        let Version { format } = self.deserialize()?;
        if format > FORMAT {
            let disk = self.path.display().to_string();
            return Err(Error::NewerFormat { disk, found: format });
        }
        let keys: Keys = self.deserialize()?;
        let (mut disks, mut numbers) = (Vec::new(), BTreeMap::new());
        for (tier, entries) in [(Tier::Ssd, &keys.ssds), (Tier::Hdd, &keys.hdds)] {
            for entry in entries {
                let (Entry::Path(path) | Entry::Numbered { path, .. }) = entry;
                disks.push((tier, folder.join(path)));
                if let Entry::Numbered { id, .. } = entry {
                    numbers.insert(folder.join(path), DiskId(*id));
                }
            }
        }
        let id = self.value(&keys.id, "write the id that the store was made with", |text| {
            text.parse::<StoreId>().ok()
        })?;

        let size = |setting| {
            self.value(setting, "write a size such as \"512MiB\"", |text| {
                text.parse::<ByteSize>().ok()?.0.try_into().ok()
            })
        };
        let time = |setting| {
            self.value(setting, "write a time such as \"30s\"", |text| parse_duration(text).ok())
        };
        // Checked after each key, so that a value out of range is blamed on its own line.
        let mut options = Options::default();
        let check = |options: &Options, setting: &Setting| {
            let span = setting.as_ref().map(Spanned::span);
            options.validate().map_err(|error| self.fault(span, error))
        };
        for (setting, option) in [
            (&keys.memory, (|it| &mut it.memory_bytes) as fn(&mut Options) -> &mut usize),
            (&keys.bypass_size, |it| &mut it.bypass_bytes),
        ] {
            if let Some(bytes) = size(setting)? {
                *option(&mut options) = bytes;
                check(&options, setting)?;
            }
        }
        for (setting, option) in [
            (&keys.flush_age, (|it| &mut it.flush_age) as fn(&mut Options) -> &mut _),
            (&keys.io_timeout, |it| &mut it.io_timeout),
            (&keys.recheck_after, |it| &mut it.recheck_after),
            (&keys.slow_after, |it| &mut it.slow_after),
            (&keys.rebuild_after, |it| &mut it.rebuild_after),
            (&keys.scrub_every, |it| &mut it.scrub_every),
            (&keys.clean_after, |it| &mut it.clean_after),
        ] {
            if let Some(time) = time(setting)? {
                *option(&mut options) = time;
                check(&options, setting)?;
            }
        }
        Ok(Folder {
            path: folder.to_owned(),
            home: keys.home,
            id,
            disks,
            numbers,
            is_testing: keys.testing,
            options,
        })
    }

    fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            // A key that is missing is on no line.
            let span = error.span().filter(|_| !error.message().starts_with("missing field"));
            self.fault(span, format_args!("{}; correct the file", error.message()))
        })
    }

    fn value<T>(
        &self,
        setting: &Setting,
        advice: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(setting) = setting else { return Ok(None) };
        let parsed = match setting.get_ref() {
            Value::String(text) => parse(text.trim()),
            Value::Integer(number) => parse(&number.to_string()),
            _ => None,
        };
        parsed.map(Some).ok_or_else(|| self.fault(Some(setting.span()), advice))
    }

    /// Quotes the line, which names the key.
    pub fn fault(&self, span: Option<Range<usize>>, problem: impl Display) -> Error {
        let before = span.and_then(|span| self.text.get(..span.start));
        let problem = match before.map(|before| before.matches('\n').count()) {
            Some(index) => {
                let line = self.text.lines().nth(index).unwrap_or_default().trim();
                format!("line {}, `{line:.80}`: {problem}", index + 1)
            }
            None => problem.to_string(),
        };
        FolderError::Settings { path: self.path.clone(), problem }.into()
    }
}

/// A new file. Each disk comes with how it is listed, and its number unless the order tells that.
pub(super) fn render(
    folder: &Path,
    id: StoreId,
    is_testing: bool,
    disks: &[(Tier, &str, Option<DiskId>)],
) -> String {
    let list = |tier| -> String {
        let disks = disks.iter().filter(|disk| disk.0 == tier);
        disks.map(|&(_, name, id)| format!("    {},\n", lists::entry(name, id))).collect()
    };
    let defaults = Options::default();
    format!(
        r#"# A Stripelog store. Its data is all on the disks; this file only says where they are.
format = {FORMAT}
id = "{id}"
# Where this file was written, so that a copy of the folder does not use the original's disks.
home = {home}
{testing}
# Disks are known by their labels, so these may be in any order. Relative paths start here.
ssds = [
{ssds}]
hdds = [
{hdds}]

# No setting affects durability. Changes apply when the store is next opened.

# The budget for buffers, caches and metadata.
#memory = "{memory}MiB"

# How long a commit may wait to reach the HDDs. It bounds the loss if every SSD dies at once.
#flush_age = "{flush_age}"

# A disk that takes longer over one operation is set aside.
#io_timeout = "{io_timeout}"

# How soon a disk that was set aside is checked again.
#recheck_after = "{recheck_after}"

# A disk that keeps taking longer than this, while the others do not, is avoided.
#slow_after = "{slow_after}"

# How long an HDD may be missing, failed or slow before its data is rebuilt on the others.
#rebuild_after = "{rebuild_after}"

# How often every block is verified. "0s" is never.
#scrub_every = "{scrub_every}"

# While space is not short, how long a partly dead band waits before it is cleaned.
#clean_after = "{clean_after}"

# Commits of this size go straight to the HDDs. Default, and at most: one full stripe.
#bypass_size = "4MiB"
"#,
        home = Value::from(&*folder.to_string_lossy()),
        testing = if is_testing { TESTING } else { "" },
        ssds = list(Tier::Ssd),
        hdds = list(Tier::Hdd),
        memory = defaults.memory_bytes >> 20,
        flush_age = format_duration(defaults.flush_age),
        io_timeout = format_duration(defaults.io_timeout),
        recheck_after = format_duration(defaults.recheck_after),
        slow_after = format_duration(defaults.slow_after),
        rebuild_after = format_duration(defaults.rebuild_after),
        scrub_every = format_duration(defaults.scrub_every),
        clean_after = format_duration(defaults.clean_after),
    )
}
