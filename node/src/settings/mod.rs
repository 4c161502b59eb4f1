//! The `[serve]` table of `stripelog.toml`.

mod kinds;

mod values;

mod keys;

use std::{fmt::Write, path::Path};

use anyhow::{Result, anyhow, bail};
use stripelog_access::{Quotas, TlsFiles};
use stripelog_engine::Folder;

use keys::KEYS;
pub use kinds::{Address, LogFormat, log_level};
pub use values::Settings;

const HEADING: &str = "
# For `stripelog serve`, which reads them when it starts. The values shown are the defaults.
# They can also be written in tables, such as [serve.kafka], at the end of this file.
";

pub fn read(folder: &Folder) -> Result<Settings> {
    let mut settings = Settings::default();
    folder.visit_serve_table(|key, values| set(&mut settings, key, values))?;
    settings.access.tls = match (&settings.tls_certificate, &settings.tls_key) {
        (Some(certificate), Some(key)) => Some(TlsFiles {
            certificate: folder.path().join(certificate),
            key: folder.path().join(key),
        }),
        (None, None) => None,
        _ => bail!(
            "stripelog.toml must set both serve.tls.certificate and serve.tls.key, or neither"
        ),
    };
    Ok(settings)
}

/// Adds every setting, commented out, to the file of a new store.
pub fn describe_in(store: &Path) -> Result<()> {
    Ok(Folder::read(store)?.describe_serve_table(&description())?)
}

fn description() -> String {
    let defaults = Settings::default();
    KEYS.iter().fold(HEADING.to_owned(), |mut text, key| {
        let _ =
            write!(text, "\n# {}\n#serve.{} = {}\n", key.about, key.name, (key.show)(&defaults));
        text
    })
}

fn set(settings: &mut Settings, path: &[&str], values: &[String]) -> Result<()> {
    if let ["quota", whose @ ("topics" | "users"), name, what] = *path {
        let Quotas { each_topic, each_user, topics, users } = &mut settings.access.quotas;
        let (named, usual) =
            if whose == "topics" { (topics, each_topic) } else { (users, each_user) };
        // Keys come in order of name, so the usual quota is known by now.
        let quota = named.entry(name.to_owned()).or_insert(*usual);
        match what {
            "bytes" => quota.bytes_per_second = (kinds::BYTE_RATE.parse)(values)?,
            "requests" => quota.requests_per_second = (kinds::RATE.parse)(values)?,
            _ => bail!("unknown key; a quota has `bytes` and `requests`"),
        }
        return Ok(());
    }
    let name = path.join(".");
    let key = KEYS.iter().find(|key| key.name == name).ok_or_else(|| unknown(&name))?;
    (key.set)(settings, values)
}

fn unknown(name: &str) -> anyhow::Error {
    let nearest = KEYS.iter().min_by_key(|key| strsim::levenshtein(key.name, name));
    let nearest = nearest.map_or("", |key| key.name);
    anyhow!("unknown key `serve.{name}`; the nearest that exists is `serve.{nearest}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Settings> {
        let folder = tempfile::tempdir()?;
        std::fs::write(
            folder.path().join("stripelog.toml"),
            format!("format = 1\nhdds = []\n{text}"),
        )?;
        read(&Folder::read(&folder)?)
    }

    #[test]
    fn the_commented_settings_are_the_defaults_also_as_windows_saves_them() {
        let text = description().replace("#serve.", "serve.").replace('\n', "\r\n");
        let [read, defaults] = [read_text(&text).unwrap(), Settings::default()];
        assert_eq!(format!("{read:?}"), format!("{defaults:?}"));
    }

    #[test]
    fn the_manual_has_every_setting() {
        let manual = include_str!("../../../docs/serve.md");
        for key in KEYS {
            assert!(manual.contains(&format!("| `{}` |", key.name)), "{}", key.name);
        }
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let text = "[serve]\nstop_timeout = '1m 30s'\nrequest_memory = '1.5 gib'\nhttp.listen = 80\n\
                    [serve.kafka]\nlisten = 'off'\n\
                    [serve.quota.topics.'a.b']\nbytes = '10MB/s'\n[serve.quota.topic]\nrequests = 1_000";
        let settings = read_text(text).unwrap();
        assert_eq!(
            (settings.stop_timeout.as_secs(), settings.access.memory_bytes),
            (90, 1536 << 20)
        );
        assert_eq!(settings.http_address.0.unwrap().to_string(), "127.0.0.1:80");
        assert_eq!(settings.kafka_address, Address(None));
        let quota = settings.access.quotas.topics["a.b"];
        let rates = [quota.bytes_per_second, quota.requests_per_second].map(|it| it.unwrap().get());
        assert_eq!(rates, [10_000_000, 1000]);
    }

    #[test]
    fn a_mistake_is_quoted_with_its_line() {
        for (line, advice) in [
            ("kafka.lisen = 1", "`serve.kafka.listen`"),
            ("kafka.listen = ':9092'", "0.0.0.0:9092"),
            ("request_memory = 256", "give a unit"),
            ("stop_timeout = 30", "such as 90s"),
            ("max_connections = -1", "above zero"),
            ("max_connections = [1, 2]", "one value"),
            ("allow_anonymous = 'yes'", "true or false"),
            ("quota.users.a.byts = 1", "`bytes`"),
        ] {
            let message = read_text(&format!("[serve]\n{line}")).unwrap_err().to_string();
            assert!(message.contains(&format!("stripelog.toml: line 4, `{line}`")), "{message}");
            assert!(message.contains(advice), "{message}");
        }
    }
}
