//! Appends to a log with many commits in flight, while another task follows it.

use stripelog_engine::Store;

const REQUESTS: usize = 5;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = Store::open_or_create(folder.path()).await?;
    let log = store.log("nginx").await?;

    let mut reader = log.read(..).follow();
    let follower = tokio::spawn(async move {
        for _ in 0..REQUESTS {
            let Some(entry) = reader.next().await? else { break };
            println!("{}: {}", entry.offset, String::from_utf8_lossy(&entry.data));
        }
        stripelog_engine::Result::<()>::Ok(())
    });

    // Each append takes its place in the order when it is called, so they can share a disk write.
    let mut in_flight = Vec::new();
    for page in 0..REQUESTS {
        store.ready().await;
        in_flight.push(log.append(format!("GET /page/{page} 200")));
    }
    for append in in_flight {
        append.await?; // durable here
    }

    follower.await??;
    Ok(store.close().await?)
}
