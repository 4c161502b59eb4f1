//! Reads the labels of the disks offered, and sorts the store's own from the rest.

use std::rc::Rc;

use futures_util::future::{Either, join_all, select};
use stripelog_disk::{BufferPool, Context, Disk, Host, Label, LabelError, Member, StoreId};

use crate::{Error, Options, Result};

/// A disk that was offered but is not used.
#[derive(Clone, Debug)]
pub(crate) struct Stranger {
    pub name: String,
    pub reason: String,
}

pub(crate) struct Gathered {
    pub context: Rc<Context>,
    pub present: Vec<Rc<Member>>,
    pub strangers: Vec<Stranger>,
}

/// A disk's label, or why it has none that can be used.
pub(super) async fn read_label(
    host: &dyn Host,
    disk: &dyn Disk,
    pool: &BufferPool,
    options: &Options,
) -> Result<Result<Label, String>> {
    let read = std::pin::pin!(Label::read(disk, pool));
    match select(read, host.sleep_until(host.now() + options.io_timeout)).await {
        Either::Left((Ok(Ok(label)), _)) if disk.blocks() < label.blocks => {
            Ok(Err("it is shorter than its label says".to_owned()))
        }
        Either::Left((Ok(Ok(label)), _)) => Ok(Ok(label)),
        Either::Left((Ok(Err(LabelError::NewerFormat { found })), _)) => {
            Err(Error::NewerFormat { disk: disk.name().to_owned(), found })
        }
        Either::Left((Ok(Err(problem)), _)) => Ok(Err(problem.to_string())),
        Either::Left((Err(error), _)) => Ok(Err(format!("it cannot be read: {error}"))),
        Either::Right(_) => Ok(Err("it does not answer".to_owned())),
    }
}

/// Without `expected`, the labelled disks must all be of one store.
pub(crate) async fn gather(
    host: Rc<dyn Host>,
    disks: Vec<Rc<dyn Disk>>,
    expected: Option<StoreId>,
    options: &Options,
) -> Result<Gathered> {
    let pool = BufferPool::new(options.pool_bytes());
    let labels =
        join_all(disks.iter().map(|disk| read_label(&*host, &**disk, &pool, options))).await;
    let labels = labels.into_iter().collect::<Result<Vec<_>>>()?;

    let mut stores = labels.iter().flatten().map(|label| label.store);
    let store = expected.or_else(|| stores.next());
    if expected.is_none() && stores.any(|other| Some(other) != store) {
        return Err(Error::CannotOpen("the disks belong to several stores; list one's".into()));
    }
    let context = Context::new(host, pool, store.unwrap_or(StoreId(0)));
    let (mut present, mut strangers) = (Vec::<Rc<Member>>::new(), Vec::new());
    for (disk, label) in disks.into_iter().zip(labels) {
        let name = disk.name().to_owned();
        match label {
            Err(reason) => strangers.push(Stranger { name, reason }),
            Ok(label) if label.store != context.store => {
                strangers.push(Stranger { name, reason: "it belongs to another store".into() });
            }
            Ok(label) => {
                if let Some(twin) = present.iter().find(|other| other.label.disk == label.disk) {
                    return Err(Error::CannotOpen(format!(
                        "{} and {name} both claim to be disk {}; take the copy away",
                        twin.name(),
                        label.disk,
                    )));
                }
                present.push(Rc::new(options.member(&context, disk, label)));
            }
        }
    }
    Ok(Gathered { context, present, strangers })
}
