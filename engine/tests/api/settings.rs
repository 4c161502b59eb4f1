use std::{fs, time::Duration};

use stripelog_engine::{Error, Folder, Options, Result};

use crate::support::{edit_settings, scratch, small};

fn read(rest: &str) -> Result<Options> {
    let folder = scratch();
    fs::write(folder.path().join("stripelog.toml"), format!("format = 1\nhdds = []\n{rest}"))
        .unwrap();
    Ok(Folder::read(&folder)?.options())
}

#[test]
fn the_commented_settings_are_the_defaults_also_as_windows_saves_them() {
    let folder = scratch();
    small(&folder).create().unwrap();
    edit_settings(&folder, |text| {
        let text = "memory flush_age io_timeout recheck_after slow_after rebuild_after scrub_every clean_after"
            .split(' ')
            .fold(text, |text, key| text.replace(&format!("#{key}"), key));
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    });
    assert_eq!(Folder::read(&folder).unwrap().options(), Options::default());
}

#[test]
fn sizes_and_times_are_read_as_people_type_them() {
    for size in ["\"1.5GiB\"", "\"1536 mib\"", "1610612736"] {
        assert_eq!(read(&format!("memory = {size}")).unwrap().memory_bytes, 1536 << 20);
    }
    let options =
        read("slow_after = '1s'\nrebuild_after = '2s'\nclean_after = '3s'\nscrub_every = 0")
            .unwrap();
    let times =
        [options.slow_after, options.rebuild_after, options.clean_after, options.scrub_every];
    assert_eq!(times, [1, 2, 3, 0].map(Duration::from_secs));
    assert_eq!(read("flush_age = \"1m 30s\"").unwrap().flush_age, Duration::from_secs(90));
}

#[test]
fn a_mistake_is_quoted_with_its_line() {
    for line in
        ["memroy = 1", "memory = \"lots\"", "memory = 12", "memory = 1GiB", "io_timeout = 30"]
    {
        let message = read(line).unwrap_err().to_string();
        assert!(message.contains(&format!("stripelog.toml: line 3, `{line}`")), "{message}");
    }
}

#[test]
fn a_newer_format_is_named_before_its_unknown_keys() {
    let folder = scratch();
    fs::write(folder.path().join("stripelog.toml"), "zones = 3\nformat = 2").unwrap();
    assert!(matches!(Folder::read(&folder), Err(Error::NewerFormat { found: 2, .. })));
}
