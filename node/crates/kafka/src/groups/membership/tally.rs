//! Running totals over a group's members, so that a join costs the same in a group of any size.

use std::collections::{BTreeSet, HashMap};

use super::{member::Member, profile::Profile};

#[derive(Default)]
pub struct Tally {
    pub bytes: usize,
    /// How many wait for the answer to a join.
    pub joining: usize,
    /// How many support each protocol.
    pub supporters: HashMap<String, usize>,
    /// The id of the member of each instance.
    pub instances: HashMap<String, String>,
}

/// Each once, even if a client lists one twice.
fn protocols(profile: &Profile) -> BTreeSet<&str> {
    profile.protocol_names().collect()
}

impl Tally {
    pub fn add(&mut self, Member { profile, joining, .. }: &Member) {
        self.bytes += profile.memory_bytes();
        self.joining += usize::from(joining.is_some());
        for name in protocols(profile) {
            *self.supporters.entry(name.to_owned()).or_default() += 1;
        }
        self.instances.extend(profile.instance.clone().map(|it| (it, profile.id.clone())));
    }

    pub fn subtract(&mut self, Member { profile, joining, .. }: &Member) {
        self.bytes -= profile.memory_bytes();
        self.joining -= usize::from(joining.is_some());
        for name in protocols(profile) {
            if let Some((name, count @ 2..)) = self.supporters.remove_entry(name) {
                self.supporters.insert(name, count - 1);
            }
        }
        if let Some(instance) = &profile.instance {
            self.instances.remove(instance);
        }
    }
}
