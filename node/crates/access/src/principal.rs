//! A client whose identity is settled.

use std::{fmt, sync::Arc};

use tokio::sync::watch;

use crate::{
    rights::{Grant, Right},
    users::{Account, Roll},
    verifier::{Mechanism, Verifier},
};

/// Why a client is not let in. The text is fit to send to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    /// It does not say which.
    #[error("the user's name or password is wrong")]
    Wrong,
    /// The password was not looked at.
    #[error("a password from another machine is taken only over TLS")]
    NeedsTls,
    /// The client may try again.
    #[error("too many passwords are waiting to be checked; try again")]
    Busy,
    /// The client broke the protocol.
    #[error("the SASL message is not understood: {0}")]
    Malformed(&'static str),
}

/// A user who has logged in, or an anonymous client. Its answers follow later changes to the users.
#[derive(Clone)]
pub struct Principal {
    roll: watch::Receiver<Roll>,
    /// As it was at the login.
    account: Option<Arc<Account>>,
}

impl Principal {
    pub(crate) fn anonymous(roll: watch::Receiver<Roll>) -> Option<Self> {
        Some(Self { roll, account: None }).filter(Self::is_current)
    }

    /// The user's name, unless it is anonymous.
    pub fn name(&self) -> Option<&str> {
        self.account.as_ref().map(|it| it.user.name.as_str())
    }

    /// Whether it has `right` on `topic`. For the topic `""`, that takes a grant on every topic.
    pub fn may(&self, right: Right, topic: &str) -> bool {
        self.has(|grant| grant.allows(right, topic))
    }

    /// Whether it may know of `topic`: whether it may read it or write to it.
    pub fn may_see(&self, topic: &str) -> bool {
        self.has(|grant| grant.allows(Right::Read, topic) || grant.allows(Right::Write, topic))
    }

    /// Whether there could be a topic on which it has `right`.
    pub fn may_somewhere(&self, right: Right) -> bool {
        self.has(|grant| grant.allows(right, grant.prefix()))
    }

    /// False once its user is removed or has a new password, or, if it is anonymous, once there are
    /// users. It then has no rights, and its connection should end.
    pub fn is_current(&self) -> bool {
        self.grants_in(&self.roll.borrow()).is_some()
    }

    /// Resolves once it is not [current](Principal::is_current).
    pub async fn revoked(&self) {
        self.until(|grants| grants.is_none()).await;
    }

    /// Resolves once it does not have `right` on `topic`.
    pub async fn loses(&self, right: Right, topic: &str) {
        self.until(|grants| !self.passes(grants, |grant| grant.allows(right, topic))).await;
    }

    async fn until(&self, is_due: impl Fn(Option<&[Grant]>) -> bool) {
        // It fails only when the gate is gone, and nobody has rights then.
        let _ = self.roll.clone().wait_for(|roll| is_due(self.grants_in(roll))).await;
    }

    fn has(&self, suits: impl Fn(&Grant) -> bool) -> bool {
        self.passes(self.grants_in(&self.roll.borrow()), suits)
    }

    fn passes(&self, grants: Option<&[Grant]>, suits: impl Fn(&Grant) -> bool) -> bool {
        grants.is_some_and(|grants| self.account.is_none() || grants.iter().any(suits))
    }

    /// `None` unless it is current. An anonymous client needs no grants.
    fn grants_in<'a>(&self, roll: &'a Roll) -> Option<&'a [Grant]> {
        let Some(then) = &self.account else { return roll.admits_anonymous().then_some(&[]) };
        let now = roll.accounts.get(&then.user.name).filter(|now| now.has_password_of(then))?;
        Some(&now.user.grants)
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Principal").field(&self.name()).finish()
    }
}

/// Looks up the names that clients give.
#[derive(Clone)]
pub(crate) struct Directory {
    pub roll: watch::Receiver<Roll>,
    /// Unknown to strangers, and the same after a restart, as real salts are.
    pub decoy_seed: Arc<[u8]>,
}

/// A name that has yet to be proven. Until then, that of no user behaves as any other.
pub(crate) struct Claim {
    pub verifier: Verifier,
    principal: Option<Principal>,
}

impl Directory {
    pub fn claim(&self, mechanism: Mechanism, name: &str) -> Claim {
        let decoy = Verifier::decoy(mechanism, &self.decoy_seed, name);
        let account = self.roll.borrow().accounts.get(name).cloned();
        match account.as_ref().and_then(|it| it.verifier(mechanism)).cloned() {
            Some(verifier) => {
                Claim { verifier, principal: Some(Principal { roll: self.roll.clone(), account }) }
            }
            None => Claim { verifier: decoy, principal: None },
        }
    }
}

impl Claim {
    /// For when the verifier has accepted.
    pub fn proven(self) -> Result<Principal, LoginError> {
        self.principal.filter(Principal::is_current).ok_or(LoginError::Wrong)
    }
}
