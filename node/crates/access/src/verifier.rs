//! What is kept in place of a password: enough to check one, as in RFC 5802, but not to log in.

use std::num::NonZeroU32;

use ring::{
    digest, hmac, pbkdf2,
    rand::{SecureRandom, SystemRandom},
};
use subtle::ConstantTimeEq;

/// Twice what RFC 7677 asks for. A SCRAM client pays this for each connection.
const ITERATIONS: u32 = 8192;
const SALT_BYTES: usize = 24;

/// A kind of SCRAM. As text it is its SASL name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Mechanism {
    /// `SCRAM-SHA-256`.
    #[strum(serialize = "SCRAM-SHA-256")]
    Sha256,
    /// `SCRAM-SHA-512`.
    #[strum(serialize = "SCRAM-SHA-512")]
    Sha512,
}

impl Mechanism {
    fn key(self, secret: &[u8]) -> hmac::Key {
        match self {
            Self::Sha256 => hmac::Key::new(hmac::HMAC_SHA256, secret),
            Self::Sha512 => hmac::Key::new(hmac::HMAC_SHA512, secret),
        }
    }

    fn sign(self, secret: &[u8], message: &[u8]) -> Vec<u8> {
        hmac::sign(&self.key(secret), message).as_ref().to_vec()
    }

    fn hash(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.key(&[]).algorithm().digest_algorithm(), bytes).as_ref().to_vec()
    }

    /// The password is taken as its bytes, without SASLprep, as Kafka's clients take it.
    fn stretch(self, password: &[u8], salt: &[u8], iterations: u32) -> Vec<u8> {
        let (algorithm, len) = match self {
            Self::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, digest::SHA256_OUTPUT_LEN),
            Self::Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, digest::SHA512_OUTPUT_LEN),
        };
        let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        let mut salted = vec![0; len];
        pbkdf2::derive(algorithm, iterations, salt, password, &mut salted);
        salted
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Verifier {
    #[prost(bytes = "vec", tag = "1")]
    pub salt: Vec<u8>,
    #[prost(uint32, tag = "2")]
    pub iterations: u32,
    #[prost(bytes = "vec", tag = "3")]
    stored_key: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    server_key: Vec<u8>,
}

impl Verifier {
    /// Takes milliseconds.
    pub fn new(mechanism: Mechanism, password: &[u8]) -> Self {
        Self::with(mechanism, password, &random::<SALT_BYTES>(), ITERATIONS)
    }

    pub fn with(mechanism: Mechanism, password: &[u8], salt: &[u8], iterations: u32) -> Self {
        let salted = mechanism.stretch(password, salt, iterations);
        Self {
            salt: salt.to_vec(),
            iterations,
            stored_key: mechanism.hash(&mechanism.sign(&salted, b"Client Key")),
            server_key: mechanism.sign(&salted, b"Server Key"),
        }
    }

    /// Stands in for a user who does not exist: it looks the same each time, and accepts nothing.
    pub fn decoy(mechanism: Mechanism, seed: &[u8], name: &str) -> Self {
        let salt = mechanism.sign(seed, name.as_bytes())[..SALT_BYTES].to_vec();
        let key = mechanism.hash(&random::<32>());
        Self { salt, iterations: ITERATIONS, stored_key: key.clone(), server_key: key }
    }

    /// Takes milliseconds.
    pub fn accepts(&self, mechanism: Mechanism, password: &[u8]) -> bool {
        let offered = Self::with(mechanism, password, &self.salt, self.iterations);
        offered.stored_key.ct_eq(&self.stored_key).into()
    }

    /// The server's signature of the exchange, if `proof` is the client's.
    pub fn countersign(
        &self,
        mechanism: Mechanism,
        exchange: &str,
        proof: &[u8],
    ) -> Option<Vec<u8>> {
        let signature = mechanism.sign(&self.stored_key, exchange.as_bytes());
        let client_key: Vec<u8> = proof.iter().zip(&signature).map(|(a, b)| a ^ b).collect();
        let is_proven = bool::from(mechanism.hash(&client_key).ct_eq(&self.stored_key));
        (is_proven && proof.len() == signature.len())
            .then(|| mechanism.sign(&self.server_key, exchange.as_bytes()))
    }
}
