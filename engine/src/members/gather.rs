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

/// Without `expected`, the labelled disks must all be of one store.
pub(crate) async fn gather(
    host: Rc<dyn Host>,
    disks: Vec<Rc<dyn Disk>>,
    expected: Option<StoreId>,
    options: &Options,
) -> Result<Gathered> {
    let pool = BufferPool::new(options.pool_bytes());
    let deadline = host.now() + options.io_timeout;
    let labels = join_all(disks.iter().map(async |disk| {
        let read = std::pin::pin!(Label::read(&**disk, &pool));
        match select(read, host.sleep_until(deadline)).await {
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
    }))
    .await;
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
                let member = Member::new(context.clone(), disk, label, options.io_timeout);
                present.push(Rc::new(member));
            }
        }
    }
    Ok(Gathered { context, present, strangers })
}
