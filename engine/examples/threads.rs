//! Uses a store from plain threads: `.wait()` stands where async code has `.await`.

use std::thread;

use stripelog_engine::{Init, Result, Store, Wait};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let plan = Init::new(folder.path()).ssd_size(8 << 20).hdd_size(64 << 20).create()?;
    println!("it survives losing {} SSD files and {} HDD files", plan.ssd_losses, plan.hdd_losses);

    let store = Store::open(folder.path()).wait()?;
    let workers = ["east", "west"].map(|name| {
        let store = store.clone();
        thread::spawn(move || -> Result<()> {
            let log = store.log(name).wait()?;
            (0..100).try_for_each(|job| log.append(format!("job {job} done")).wait().map(drop))
        })
    });
    for worker in workers {
        worker.join().expect("the worker does not panic")?;
    }

    for log in store.logs().wait()? {
        println!("{} holds {} records in {} bytes", log.name, log.end, log.bytes);
    }
    Ok(store.close().wait()?)
}
