//! The `[serve]` table of `stripelog.toml`, whose keys only the program that serves a store knows.

use std::fmt::Display;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Folder, SETTINGS_FILE, lists, paths, settings::Text};
use crate::Result;

impl Folder {
    /// Calls `visit` for each key under `[serve]` in order of name, with the names that lead to it from
    /// there, and its value as text, or those of its list. An error is blamed on its line. It blocks.
    pub fn visit_serve_table<E: Display>(
        &self,
        mut visit: impl FnMut(&[&str], &[String]) -> Result<(), E>,
    ) -> Result<()> {
        let file = Text::read(&self.path)?;
        let top = DeTable::parse(&file.text).map_err(|it| file.fault(it.span(), it.message()))?;
        let mut unvisited = Vec::from_iter(top.get_ref().get("serve").map(|it| (Vec::new(), it)));
        while let Some((names, value)) = unvisited.pop() {
            let values = match value.get_ref() {
                DeValue::Table(table) => {
                    let mut inner = Vec::from_iter(table);
                    inner.sort_by(|one, other| other.0.cmp(one.0));
                    let inner = inner.into_iter();
                    unvisited.extend(
                        inner.map(|(name, it)| ([&names[..], &[&**name.get_ref()]].concat(), it)),
                    );
                    continue;
                }
                DeValue::Array(list) => list.iter().map(as_text).collect(),
                _ => as_text(value).map(|text| vec![text]),
            };
            let fault = |problem: &dyn Display| file.fault(Some(value.span()), problem);
            let values = values.ok_or_else(|| fault(&"write a text, a number, true or false"))?;
            visit(&names, &values).map_err(|problem| fault(&problem))?;
        }
        Ok(())
    }

    /// Adds `comments`, which describe that table, to the end of the file. It blocks.
    pub fn describe_serve_table(&self, comments: &str) -> Result<()> {
        let text = Text::read(&self.path)?.text + comments;
        lists::save(&paths::resolve(&self.path.join(SETTINGS_FILE))?, &text)
    }
}

fn as_text(value: &Spanned<DeValue<'_>>) -> Option<String> {
    match value.get_ref() {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Boolean(switch) => Some(switch.to_string()),
        _ => None,
    }
}
