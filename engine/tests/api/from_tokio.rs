//! Each scenario is spawned, which compiles only if all its futures are `Send`.

use stripelog_engine::{Error, Offset, Result, Store};

use crate::support::{scratch, store_with_a_record};

async fn spawned(scenario: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(scenario).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_follower_wakes_for_an_append_and_ends_with_the_store() {
    spawned(async {
        let folder = scratch();
        let store = Store::open_or_create(&folder).await?;
        let log = store.log("a").await?;
        let mut reader = log.read(..).follow();
        store.ready().await;
        let (entry, offset) = tokio::join!(reader.next(), log.append("one"));
        assert_eq!((entry?.unwrap().data, offset?), ("one".into(), Offset(0)));
        let (entry, closed) = tokio::join!(reader.next(), store.close());
        assert!(matches!(entry, Err(Error::Closed)), "{entry:?}");
        closed
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_of_a_log_a_key_and_a_blob_is_all_or_nothing() {
    spawned(async {
        let folder = store_with_a_record();
        let store = Store::open(&folder).await?;
        let log = store.log("a").await?;
        let commit = || store.commit().append(&log, "two").put_key("k", "v").put_blob("b", "blob");
        let refused = commit().expect_key("other", Some(b"set")).await;
        assert!(matches!(refused, Err(Error::KeyMismatch { .. })), "{refused:?}");
        assert_eq!((store.key("k").await?, store.blobs("").await?), (None, vec![]));
        assert_eq!(commit().await?, [Offset(1)]);
        store.close().await?;

        let store = Store::open(&folder).await?;
        assert_eq!(store.keys("").await?, [("k".into(), "v".into())]);
        assert_eq!(store.blob("b").await?.read(1..).await?, "lob");
        assert_eq!(store.logs().await?[0].end, Offset(2));
        store.close().await
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_streamed_blob_outlives_its_deletion_in_an_open_handle() {
    spawned(async {
        let folder = store_with_a_record();
        let store = Store::open(&folder).await?;
        let data: Vec<u8> = (0..1_500_000u32).flat_map(u32::to_le_bytes).collect();
        let mut writer = store.blob_writer();
        for part in data.chunks(700_001) {
            writer.write(part).await?;
        }
        writer.finish("b").await?;
        let blob = store.blob("b").await?;
        store.delete_blob("b").await?;
        store.flush().await?;
        assert!(blob.read(999_999..5_000_003).await? == data[999_999..5_000_003]);
        assert!(matches!(store.blob("b").await, Err(Error::NoSuchBlob(_))));
        store.close().await
    })
    .await;
}
