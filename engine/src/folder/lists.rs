//! Edits the lists of disks in `stripelog.toml`, and leaves the rest as the user wrote it.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use stripelog_disk::{DiskId, Tier};
use toml_edit::{Array, DocumentMut, InlineTable, RawString, Value};

use super::{FolderError, SETTINGS_FILE, paths};
use crate::Result;

pub(super) struct Lists<'a> {
    folder: &'a Path,
    document: DocumentMut,
}

/// The file as it was at one time.
#[derive(Debug)]
pub(super) struct Snapshot {
    path: PathBuf,
    text: String,
}

impl Snapshot {
    pub fn of(folder: &Path) -> Result<Self> {
        // The file may be a link into a folder of configuration.
        let path = paths::resolve(&folder.join(SETTINGS_FILE))?;
        let text = fs::read_to_string(&path).map_err(FolderError::io("read", &path))?;
        Ok(Self { path, text })
    }

    pub fn restore(self) -> Result<()> {
        let is_same = fs::read_to_string(&self.path).is_ok_and(|text| text == self.text);
        if is_same { Ok(()) } else { save(&self.path, &self.text) }
    }
}

/// Replaces the file at one stroke, unless `change` leaves it as it is.
pub(super) fn edit(folder: &Path, change: impl FnOnce(&mut Lists<'_>)) -> Result<()> {
    let Snapshot { path, text } = Snapshot::of(folder)?;
    let document = text.parse::<DocumentMut>().map_err(|error| FolderError::Settings {
        path: path.clone(),
        problem: format!("{}; correct the file", error.message()),
    })?;
    let before = document.to_string();
    let mut lists = Lists { folder, document };
    change(&mut lists);
    let after = lists.document.to_string();
    if after == before { Ok(()) } else { save(&path, &after) }
}

/// Keeps the mode and the owner of a file that is there, since root may be editing a user's.
pub(super) fn save(path: &Path, text: &str) -> Result<()> {
    let draft_path = path.with_extension("toml.edit");
    let write = || {
        let mut draft = File::create(&draft_path)?;
        if let Ok(old) = path.metadata() {
            draft.set_permissions(old.permissions())?;
            // Only root may give a file away.
            let _ = fchown(&draft, Some(old.uid()), Some(old.gid()));
        }
        draft.write_all(text.as_bytes())?;
        draft.sync_all()?;
        fs::rename(&draft_path, path)
    };
    write().map_err(|cause: io::Error| {
        let _ = fs::remove_file(&draft_path);
        FolderError::io("write", path)(cause)
    })?;
    Ok(paths::sync_parent(path)?)
}

/// A path alone, or with the number of the disk that was last seen there.
pub(super) fn entry(listed_as: &str, id: Option<DiskId>) -> Value {
    let Some(id) = id else { return listed_as.into() };
    InlineTable::from_iter([("id", Value::from(i64::from(id.0))), ("path", listed_as.into())])
        .into()
}

fn listed_as(entry: &Value) -> &str {
    let path = entry.as_inline_table().and_then(|table| table.get("path")).unwrap_or(entry);
    path.as_str().unwrap_or_default()
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

impl Lists<'_> {
    pub fn add(&mut self, tier: Tier, listed_as: &str, id: Option<DiskId>) {
        if let Some(home) = self.document.get_mut("home") {
            *home = toml_edit::value(&*self.folder.to_string_lossy());
        }
        let list = self.document.entry(&format!("{tier}s")).or_insert(Array::new().into());
        let Some(list) = list.as_array_mut() else { return };
        // A comment after the last entry stays with it.
        let prefix = format!("{}\n    ", text(Some(list.trailing())).trim_end());
        list.push_formatted(entry(listed_as, id).decorated(prefix, ""));
        list.set_trailing("\n");
        list.set_trailing_comma(true);
    }

    /// Notes that disk `id` is, or was last, at `path`.
    pub fn number(&mut self, path: &Path, id: DiskId) {
        let folder = self.folder;
        let entries = self.both().flat_map(Array::iter_mut);
        for old in entries.filter(|old| absolute(folder, old) == path) {
            let mut new = entry(listed_as(old), Some(id));
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
    }

    pub fn remove(&mut self, path: &Path) {
        let folder = self.folder;
        for list in self.both() {
            let find = |list: &Array| list.iter().position(|it| absolute(folder, it) == path);
            while let Some(index) = find(list) {
                remove_but_comments(list, index);
            }
        }
    }

    fn both(&mut self) -> impl Iterator<Item = &mut Array> {
        let lists =
            self.document.iter_mut().filter(|(key, _)| matches!(key.get(), "ssds" | "hdds"));
        lists.filter_map(|(_, list)| list.as_array_mut())
    }
}

fn absolute(folder: &Path, entry: &Value) -> PathBuf {
    folder.join(listed_as(entry))
}

/// The parser hands each comment to the entry after it, so an entry's own are often its neighbour's.
fn remove_but_comments(list: &mut Array, index: usize) {
    let removed = list.remove(index);
    let (prefix, suffix) = (text(removed.decor().prefix()), text(removed.decor().suffix()));
    let joined = |rest: &str| format!("{prefix}{}{}", suffix.trim_start(), rest.trim_start());
    match list.get_mut(index) {
        Some(next) => {
            let prefix = joined(text(next.decor().prefix()));
            next.decor_mut().set_prefix(prefix);
        }
        None => {
            let trailing = joined(text(Some(list.trailing())));
            list.set_trailing(trailing.trim_end_matches([' ', '\t']));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, change: impl FnOnce(&mut Lists<'_>)) -> String {
        let mut lists = Lists { folder: Path::new("/s"), document: text.parse().unwrap() };
        change(&mut lists);
        lists.document.to_string()
    }

    #[test]
    fn comments_outlast_every_edit() {
        let text =
            "# mine\nhdds = [\n    'a', # bay 1\n    'b', # bay 2\n    'c', # bay 3\n] # end\n";
        let text = edited(text, |lists| {
            lists.add(Tier::Hdd, "/d", None);
            lists.number(Path::new("/s/a"), DiskId(4));
            lists.remove(Path::new("/s/b"));
        });
        let kept = "# mine\nhdds = [\n    { id = 4, path = \"a\" }, # bay 1\n    # bay 2\n    'c', # bay 3\n";
        assert_eq!(text, format!("{kept}    \"/d\",\n] # end\n"));
        assert_eq!(
            edited(&text, |lists| lists.remove(Path::new("/d"))),
            format!("{kept}] # end\n")
        );
    }

    #[test]
    fn a_list_that_was_left_out_is_made() {
        let text = edited("hdds = ['a']\n", |lists| lists.add(Tier::Ssd, "b", None));
        assert_eq!(text, "hdds = ['a']\nssds = [\n    \"b\",\n]\n");
    }
}
