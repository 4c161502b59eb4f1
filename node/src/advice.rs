//! What an operator should do about a store, with the commands to type.

use std::path::Path;

use stripelog_engine::{DiskPlace, DiskState, Health, Status, Tier};

/// A command line in backquotes, with the store's folder as a shell needs it.
pub fn command(name: &str, store: &Path, rest: &str) -> String {
    let store = store.to_string_lossy();
    let is_plain = store.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@".contains(c));
    let store = if is_plain { store.into() } else { format!("'{}'", store.replace('\'', r"'\''")) };
    format!("`{}`", format!("stripelog {name} {store} {rest}").trim_end())
}

fn reconnect(store: &Path) -> String {
    let find = command("find", store, "");
    format!("reconnect the missing disks, or look for them at other paths with {find}")
}

/// The most pressing thing, if anything is wrong.
pub fn next_step(status: &Status, store: &Path) -> Option<String> {
    let staying = |state| status.disks.iter().filter(move |it| it.state == state && !it.is_leaving);
    let any = |state| staying(state).next().is_some();
    let replace = |state| {
        let commands =
            staying(state).map(|disk| command("disk replace", store, &format!("{} NEW", disk.id)));
        commands.collect::<Vec<_>>().join(" and ")
    };
    let add = command("disk add", store, "--hdd NEW");
    let is_blocked = status.rebuild.as_ref().is_some_and(|rebuild| rebuild.obstacle.is_some());
    // After a rebuild or a salvage, there is nothing to reconnect them for.
    let are_missing_empty =
        staying(DiskState::Missing).all(|disk| disk.tier == Tier::Hdd && disk.used_bytes == 0);
    let leaving = status.disks.iter().find(|disk| disk.is_leaving);

    let working = staying(DiskState::Ok).filter(|disk| disk.tier == Tier::Hdd).count();
    let has_too_few = !status.needs_salvage && working <= status.data_code.parity();
    let lacks_only_disks = has_too_few && staying(DiskState::Missing).any(|disk| disk.is_abandoned);
    // As a mirror that has lost one side, which a new disk cures.
    let lacks_only_quorum = has_too_few
        && any(DiskState::Missing)
        && staying(DiskState::Missing).all(|disk| disk.tier == Tier::Hdd);
    Some(if lacks_only_disks {
        replace(DiskState::Missing)
    } else if status.health == Health::Damaged && !lacks_only_quorum {
        let salvage = format!("{} lists what is lost", command("salvage", store, ""));
        if staying(DiskState::Missing).any(|disk| !disk.is_abandoned) {
            format!("{}; failing that, {salvage}", reconnect(store))
        } else if any(DiskState::Failed) {
            format!("check the failed disks and their cables (dmesg); failing that, {salvage}")
        } else {
            salvage
        }
    } else if let Some(disk) = staying(DiskState::Missing).next().filter(|_| are_missing_empty) {
        let remove = command("disk remove", store, &disk.id.to_string());
        let can_do_without = working >= status.data_code.shards();
        let or_remove =
            if can_do_without { format!(", or do without, as in {remove}") } else { String::new() };
        format!("no data is on the missing disks; {}{or_remove}", replace(DiskState::Missing))
    } else if any(DiskState::Missing) {
        format!("{}; failing that, {}", reconnect(store), replace(DiskState::Missing))
    } else if let Some(state) = [DiskState::Failed, DiskState::Slow].into_iter().find(|&it| any(it))
    {
        format!("check the {state} disks (dmesg, smartctl); if they stay so, {}", replace(state))
    } else if status.is_full {
        let retain = command("retain", store, "LOG --age TIME");
        format!("make room with `trim`, `delete` or {retain}, or with {add}; for files, check `df`")
    } else if is_blocked {
        format!("give the rebuild room, with {add} or by deleting logs")
    } else if let Some(disk) = leaving {
        let remove = command("disk remove", store, &disk.id.to_string());
        format!("{remove} finishes moving the data off disk {}", disk.id)
    } else if status.health != Health::Ok {
        format!("{} checks every block and restores the parity", command("scrub", store, ""))
    } else if !status.problems.is_empty() {
        "take the paths that are not used out of stripelog.toml".to_owned()
    } else {
        return None;
    })
}

/// For a store that does not open.
pub fn to_open(disks: &[DiskPlace], store: &Path) -> String {
    match disks.iter().any(|disk| disk.state == DiskState::Missing) {
        true => reconnect(store),
        false => {
            "check the disks (dmesg, smartctl), and that stripelog.toml lists only this store's"
                .to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_can_be_pasted_into_a_shell() {
        assert_eq!(command("scrub", Path::new("/a/b"), ""), "`stripelog scrub /a/b`");
        let quoted = r"`stripelog salvage '/it'\''s here' --yes`";
        assert_eq!(command("salvage", Path::new("/it's here"), "--yes"), quoted);
    }
}
