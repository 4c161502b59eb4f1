//! The commonest real shape, 2 SSDs and 12 HDDs, on loop devices. It needs root and `losetup`.

use crate::support::{LoopDevice, MIB, Store, Victim, assert_same, lines, random};

#[test]
fn two_ssds_and_twelve_hdds_survive_kills_losses_and_shuffled_paths() {
    let (store, mut random) = (Store::none(), random());
    let devices = (0..14).map(|n| {
        LoopDevice::new(&store.path(&format!("backing{n}")), if n < 2 { 32 } else { 512 } * MIB)
    });
    let Some(devices) = devices.collect::<Option<Vec<_>>>() else { return };
    let mut paths: Vec<&str> = devices.iter().map(|device| device.path.as_str()).collect();
    let init =
        format!("init s --ssd {} --hdd {}", paths[..2].join(" --ssd "), paths[2..].join(" --hdd "));
    store.run(&init).fails(1, &["share one device"]);
    let made = store.run(&format!("{init} --testing")).text();
    assert!(made.contains("any 1 SSD (code 1+1) and any 2 HDDs (code 8+2)"), "{made}");

    let text = [&lines(1, 20 * MIB)[..], b"\r\n\n\xff\n", &vec![b'x'; 16 * MIB], b"\n"].concat();
    store.append("whole", &text);
    let mut victim = Victim::new(&store);
    victim.survive_many_kills(&mut random);
    victim.kill_an_append(&mut random);

    // Lost disks are left out but stay attached, so that nobody else's device takes their names.
    for lost in [2..14, 2..13, 0..2] {
        paths.remove(random.usize(lost));
    }
    random.shuffle(&mut paths);
    let (ssds, hdds) = paths.split_at(2);
    store.write("s/stripelog.toml", format!("format = 1\nssds = {ssds:?}\nhdds = {hdds:?}"));
    victim.check();
    assert_same(&store.run("read s whole").ok(), &text);
    assert_eq!(store.status()["health"], "degraded");
    victim.kill_an_append(&mut random);
    victim.check();
}
