use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::{builder::BoolishValueParser, value_parser};
use futures_util::future::try_join_all;
use stripelog_engine::Wait;
use stripelog_topics::{Settings, Topic, TopicError};

use super::{
    arguments::{self, Limits, Listing},
    global::Global,
};
use crate::{
    held::Held,
    query::{Query, TopicRow},
    table::{row, table},
    terminal, units, upkeep,
};

/// List, make, change or delete topics
///
/// A topic's partitions are the logs TOPIC/0, TOPIC/1 and so on. Writing to a topic makes it too.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the topics, with their sizes and settings
    List(Listing),
    /// Make a topic
    Create(Shape),
    /// Give a topic more partitions, or change its settings
    Set(Shape),
    /// Delete a topic and all its records, for good
    Delete(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The store's folder
    store: PathBuf,
    /// The topic's name
    #[arg(value_parser = arguments::topic)]
    topic: String,
}

#[derive(clap::Args)]
struct Shape {
    #[command(flatten)]
    which: Which,
    /// How many partitions it has [default: 1, or as before]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i32::MAX.into()))]
    partitions: Option<u32>,
    /// Whether new records are compressed with zstd; Kafka's batches are stored as they come
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    compress: Option<bool>,
    /// Whether the daemon keeps a full-text index of it
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    index: Option<bool>,
    #[command(flatten)]
    limits: Limits,
}

impl Args {
    pub fn changes(&self) -> Option<&Path> {
        match &self.action {
            Action::List(_) => None,
            Action::Create(shape) | Action::Set(shape) => Some(&shape.which.store),
            Action::Delete(which) => Some(&which.store),
        }
    }

    pub fn run(self, global: Global<'_>) -> Result<()> {
        let outcome = match self.action {
            Action::List(listing) => return list(global, listing),
            Action::Create(shape) => shape.create(global)?,
            Action::Set(shape) => shape.set(global)?,
            Action::Delete(Which { store, topic }) => global.site(&store)?.write(|held| {
                held.topics().wait()?.delete(&topic).wait()?;
                upkeep::tidy(&held.store, &**global.console)?;
                Ok(format!("Deleted {topic}."))
            })?,
        };
        global.console.confirm(outcome);
        Ok(())
    }
}

impl Shape {
    fn settings(&self) -> Settings {
        Settings { compress: self.compress, index: self.index }
    }

    fn create(&self, global: Global<'_>) -> Result<String> {
        let (Which { store, topic }, width) = (&self.which, self.partitions.unwrap_or(1));
        global.site(store)?.write(|held| {
            self.finish(
                global,
                held,
                &*held.topics().wait()?.create(topic, width, self.settings()).wait()?,
            )
        })
    }

    fn set(&self, global: Global<'_>) -> Result<String> {
        let Which { store, topic } = &self.which;
        global.site(store)?.write(|held| {
            let topics = held.topics().wait()?;
            if let Some(width) = self.partitions {
                let old = topics.get(topic).ok_or_else(|| TopicError::Unknown(topic.clone()))?;
                let had = old.width();
                ensure!(width >= had, "{topic} has {had} partitions, and can only be given more");
                topics.grow(topic, width).wait()?;
            }
            self.finish(global, held, &*topics.configure(topic, self.settings()).wait()?)
        })
    }

    /// Sets the retention of every partition.
    fn finish(&self, global: Global<'_>, held: &Held, topic: &Topic) -> Result<String> {
        if self.limits.are_given() {
            let retain = topic.partitions.values().map(async |it| {
                it.log.retain(self.limits.over(it.log.info().await?.retention)).await
            });
            try_join_all(retain).wait()?;
            upkeep::tidy(&held.store, &**global.console)?;
        }
        Ok(describe(topic))
    }
}

fn switch(setting: Option<bool>) -> &'static str {
    setting.map_or("unset", |is_on| if is_on { "on" } else { "off" })
}

fn describe(topic: &Topic) -> String {
    let partitions = units::count(topic.partitions.len(), "partition");
    let (compress, index) = (switch(topic.settings.compress), switch(topic.settings.index));
    format!("{} has {partitions}, with compression {compress} and indexing {index}.", topic.name)
}

fn list(global: Global<'_>, Listing { store, json }: Listing) -> Result<()> {
    let topics: Vec<TopicRow> = global.access(&store)?.ask(Query::Topics, &mut |_, _| Ok(()))?;
    if json {
        return terminal::print_json(&topics);
    }
    let rows = topics.iter().map(|it| {
        row![
            it.name,
            it.partitions,
            it.records,
            ByteSize(it.bytes),
            switch(it.compress),
            switch(it.index)
        ]
    });
    let head = row!["NAME", "PARTITIONS", "RECORDS", "SIZE", "COMPRESS", "INDEX"];
    terminal::print(table("<>>><<", [head].into_iter().chain(rows)))
}
