use futures_util::FutureExt;
use stripelog_engine::{Error, Offset};

use crate::rig::Rig;

#[test]
fn a_watch_shows_what_is_durable_until_the_log_or_the_store_goes() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("watched");
    let other = rig.wait(store.log("other")).unwrap();
    let [watch, other] = [&log, &other].map(|log| rig.wait(log.watch()).unwrap());

    let appended = log.append("one");
    assert!(watch.past(Offset(0)).now_or_never().is_none());
    rig.wait(appended).unwrap();
    assert_eq!(watch.offsets().unwrap(), Offset(0)..Offset(1));
    drop((log.append("two"), log.trim(Offset(1))));
    assert_eq!(rig.wait(watch.past(Offset(1))).unwrap().end, Offset(2));
    rig.wait(store.flush()).unwrap();
    assert_eq!(watch.offsets().unwrap(), Offset(1)..Offset(2));

    drop(log.delete());
    assert!(matches!(rig.wait(watch.past(Offset(2))), Err(Error::NoSuchLog(_))));
    rig.wait(store.log("watched")).unwrap();
    rig.wait(store.close()).unwrap();
    assert!(matches!(watch.offsets(), Err(Error::NoSuchLog(_))));
    assert!(matches!(rig.wait(other.past(Offset(0))), Err(Error::Closed)));
}
