//! `kill -9` loses nothing that was acknowledged, even together with disks.

use crate::support::{Store, Victim, random};

#[test]
fn kills_at_random_moments_and_then_four_lost_disks() {
    let (store, mut random) = (Store::new(), random());
    let mut victim = Victim::new(&store);
    victim.survive_many_kills(&mut random);
    store.lose(["ssd1", "ssd4", "hdd0", "hdd3"]);
    victim.check();
}

#[test]
fn four_disks_lost_between_a_kill_and_its_recovery() {
    let mut random = random();
    for _ in 0..4 {
        let store = Store::new();
        let mut victim = Victim::new(&store);
        victim.kill_an_append(&mut random);
        for tier in ["ssd", "hdd"] {
            store.lose(random.choose_multiple(0..6, 2).iter().map(|n| format!("{tier}{n}")));
        }
        victim.check();
        victim.kill_an_append(&mut random);
        victim.check();
    }
}
