//! Makes an empty store on a set of disks.

use std::rc::Rc;

use futures_util::future::join_all;
use prost::Message;
use stripelog_disk::{BufferPool, Context, Disk, DiskId, Host, Label, StoreId, Tier};
use stripelog_ec::block::BLOCK_BYTES;

use crate::{Error, Layout, Options, Result, format::Slot, members::prepare_disk};

/// Makes an empty store on `disks`, **whatever they hold**, and numbers them in the order given.
pub async fn format(
    host: Rc<dyn Host>,
    disks: &[(Tier, Rc<dyn Disk>)],
    layout: &Layout,
) -> Result<StoreId> {
    let sizes = disks.iter().map(|(tier, disk)| (*tier, disk.blocks() * BLOCK_BYTES as u64));
    let root = layout.first_root(&sizes.collect::<Vec<_>>())?;
    let slot = Slot { reserved_epoch: root.epoch, root }.encode_to_vec();
    let store = StoreId(u128::from(host.random()) << 64 | u128::from(host.random()));
    let context = Context::new(host, BufferPool::new(0), store);

    let prepare = async |(id, (tier, disk)): (u32, &(Tier, Rc<dyn Disk>))| {
        let label = Label { store, disk: DiskId(id), tier: *tier, blocks: disk.blocks() };
        let member = Options::default().member(&context, disk.clone(), label);
        prepare_disk(&context, &member, &slot).await.map_err(|fault| fault.to_string())
    };

    let prepared = join_all((0..).zip(disks).map(prepare)).await;
    prepared.into_iter().collect::<Result<(), String>>().map_err(Error::Unwritable)?;
    Ok(store)
}
