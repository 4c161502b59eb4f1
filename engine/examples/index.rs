//! Keeps an index of a log in a blob, and moves it and its position in one atomic commit.

use stripelog_engine::{Offset, Store};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = Store::open_or_create(folder.path()).await?;
    let log = store.log("nginx").await?;
    for line in ["GET / 200", "GET /admin 500", "GET /about 200", "POST /login 500"] {
        log.append(line).await?;
    }

    let mut errors = store.blob_writer();
    let (mut reader, mut indexed) = (log.read(..), Offset(0));
    while let Some(entry) = reader.next().await? {
        if entry.data.ends_with(b" 500") {
            errors.write(&entry.offset.0.to_le_bytes()).await?;
        }
        indexed = entry.end();
    }

    // After a crash there is either no index, or an index and the position that it reaches.
    store
        .commit()
        .expect_key("indexed/nginx", None)
        .put_key("indexed/nginx", indexed.to_string())
        .finish_blob("errors/nginx", errors)
        .await?;

    let second = store.blob("errors/nginx").await?.read(8..16).await?;
    let offset = Offset(u64::from_le_bytes(second[..].try_into()?));
    if let Some(entry) = log.read(offset..).next().await? {
        println!("the second error is at {offset}: {}", String::from_utf8_lossy(&entry.data));
    }
    Ok(store.close().await?)
}
