//! What a store does by itself over the years: retention, cleaning, repair, rebuild and scrub.
//!
//! Each job is a loop that sleeps until there is news or its time has come.

mod cleaner;
mod edit;
mod expiry;
mod losses;
mod pass;
mod placement;
mod rebuild;
mod repair;
mod scrub;

use std::{cell::RefCell, rc::Rc, time::Duration};

use event_listener::EventListener;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, select},
};

use crate::{
    Options, Result, band::Bands, catalog::Catalog, checkpoint::Agenda, commit::Committer,
    mark::Mark, read::Reads,
};
use cleaner::Cleaner;
use expiry::Expiry;
pub use losses::Loss;
use rebuild::Rebuild;
pub use rebuild::RebuildStatus;
use repair::Repair;
use scrub::Scrub;
pub use scrub::{ScrubStatus, Scrubbed};

/// What the jobs work on.
#[derive(Clone)]
pub(crate) struct Site {
    pub bands: Rc<Bands>,
    pub catalog: Rc<RefCell<Catalog>>,
    pub reads: Rc<Reads>,
    pub committer: Rc<RefCell<Committer>>,
    pub agenda: Rc<Agenda>,
    pub options: Options,
}

impl Site {
    /// Call it before looking for work, so that no news is missed.
    fn listen(&self) -> EventListener {
        self.bands.news.listen()
    }

    async fn wait(&self, news: EventListener, at_most: Option<Duration>) {
        let host = &self.bands.members.context.host;
        match at_most.and_then(|time| host.now().checked_add(time)) {
            Some(deadline) => drop(select(news, host.sleep_until(deadline)).await),
            None => news.await,
        }
    }

    fn now(&self) -> Duration {
        self.bands.members.context.host.now()
    }

    fn mark(&self, mark: Mark) {
        self.bands.members.context.mark(mark);
    }

    fn takes_writes(&self) -> bool {
        self.committer.borrow().refusal().is_none()
    }
}

pub(crate) struct Upkeep {
    site: Site,
    pub expiry: Expiry,
    cleaner: Rc<Cleaner>,
    pub repair: Rc<Repair>,
    pub rebuild: Rebuild,
    pub scrub: Scrub,
}

impl Upkeep {
    pub fn new(site: Site) -> Self {
        let (cleaner, repair) =
            (Rc::new(Cleaner::new(site.clone())), Rc::new(Repair::new(site.clone())));
        Self {
            expiry: Expiry::new(site.clone()),
            rebuild: Rebuild::new(site.clone(), repair.clone(), cleaner.clone()),
            scrub: Scrub::new(site.clone(), repair.clone()),
            site,
            cleaner,
            repair,
        }
    }

    /// The loops, which never end.
    pub fn jobs(&self, is_writable: bool) -> Vec<LocalBoxFuture<'_, ()>> {
        let mut jobs = vec![self.scrub.run(is_writable).boxed_local()];
        if is_writable {
            jobs.extend([
                self.expiry.run().boxed_local(),
                self.cleaner.run().boxed_local(),
                self.repair.mend_suspects().boxed_local(),
                self.repair.judge_suspects().boxed_local(),
                self.rebuild.run().boxed_local(),
            ]);
        }
        jobs
    }

    /// Does now what retention and the cleaner would do in time.
    pub async fn tidy(&self) -> Result<()> {
        self.expiry.expire_all().await?;
        self.site.agenda.flush().await?;
        self.cleaner.tidy().await;
        self.site.agenda.discard().await;
        Ok(())
    }

    /// Makes gaps of all that cannot be read, and moves the rest of its bands to sound ones.
    pub async fn give_up_losses(&self) -> Result<Vec<Loss>> {
        self.site.agenda.flush().await?;
        let lost = self.repair.search().await;
        let losses = lost.losses.clone();
        self.cleaner.give_up(lost).await;
        self.site.catalog.borrow_mut().reclaims.retry();
        self.site.agenda.flush().await?;
        self.cleaner.evacuate(self.repair.harmed_bands()).await;
        if self.repair.find_losses().await.is_empty() {
            return self.site.agenda.flush().await.map(|()| losses);
        }
        let cause = "what is lost could not all be given up, as a disk failed or returned meanwhile, or \
                     there is no room; try again, or free some space";
        Err(crate::Error::Unwritable(cause.to_owned()))
    }
}
