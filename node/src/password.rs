//! Takes a new password from a terminal, unseen, or from a pipe or file.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};

/// Far above any password, and low enough that a wrong file is refused at once.
const MAX_BYTES: u64 = 64 << 10;

pub fn read() -> Result<String> {
    if io::stdin().is_terminal() {
        let terminal = ::console::Term::stderr();
        ensure!(terminal.is_term(), "standard error is redirected, so there is nowhere to ask");
        let ask = |prompt| {
            let typed = terminal.write_str(prompt).and_then(|()| terminal.read_secure_line());
            typed.context("cannot read the password")
        };
        let password = ask("New password: ")?;
        ensure!(
            password == ask("The same again: ")?,
            "the two passwords differ; nothing was changed"
        );
        return Ok(password);
    }
    let text = io::read_to_string(io::stdin().take(MAX_BYTES));
    only_line(&text.context("cannot read the password from standard input")?)
}

fn only_line(text: &str) -> Result<String> {
    let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    ensure!(
        !line.is_empty(),
        "standard input is empty; give it the password, or type at a terminal"
    );
    ensure!(!line.contains('\n'), "standard input has several lines; give it only the password");
    Ok(line.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_editor_adds_nothing_to_a_password() {
        for text in [" pass word ", " pass word \n", "\u{feff} pass word \r\n\r\n"] {
            assert_eq!(only_line(text).unwrap(), " pass word ");
        }
        assert!(only_line("\n").is_err() && only_line("user\npassword\n").is_err());
    }
}
