//! The node's certificate and key, from PEM files.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::RwLock;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self, ServerConfig,
        pki_types::{
            CertificateDer, PrivateKeyDer,
            pem::{self, PemObject},
        },
    },
};

/// Both may name one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    /// The node's certificate, followed by those of its issuers.
    pub certificate: PathBuf,
    /// Its private key, not encrypted.
    pub key: PathBuf,
}

/// Names the file that cannot be used, and why. It quotes nothing from the file.
#[derive(Debug, thiserror::Error)]
#[error("{} cannot be used for TLS: {cause}", path.display())]
pub struct TlsError {
    path: PathBuf,
    cause: String,
}

fn unusable(path: &Path, cause: impl ToString) -> TlsError {
    TlsError { path: path.to_owned(), cause: cause.to_string() }
}

/// The items of one kind, of which there is at least one.
fn read<T: PemObject>(path: &Path, wanted: &str) -> Result<Vec<T>, TlsError> {
    let bytes = fs::read(path).map_err(|cause| unusable(path, cause))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    match T::pem_slice_iter(text).collect::<Result<Vec<T>, pem::Error>>() {
        Ok(items) if items.is_empty() => {
            Err(unusable(path, format!("it holds no {wanted} as PEM")))
        }
        Ok(items) => Ok(items),
        Err(_) => Err(unusable(path, format!("it is damaged, or holds no {wanted} as PEM"))),
    }
}

fn load(files: &TlsFiles) -> Result<TlsAcceptor, TlsError> {
    let chain = read::<CertificateDer>(&files.certificate, "certificate")?;
    let key = read::<PrivateKeyDer>(&files.key, "private key without a passphrase")?.remove(0);
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but is far quicker to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| match cause {
            rustls::Error::InconsistentKeys(_) => {
                let first = files.certificate.display();
                unusable(
                    &files.key,
                    format!("it is not the key of the first certificate in {first}"),
                )
            }
            rustls::Error::InvalidCertificate(_) => unusable(&files.certificate, cause),
            _ => unusable(&files.key, cause),
        })?;
    Ok(Arc::new(config).into())
}

pub(crate) struct Tls {
    files: TlsFiles,
    acceptor: RwLock<TlsAcceptor>,
}

impl Tls {
    pub fn load(files: TlsFiles) -> Result<Self, TlsError> {
        Ok(Self { acceptor: RwLock::new(load(&files)?), files })
    }

    pub fn reload(&self) -> Result<(), TlsError> {
        *self.acceptor.write() = load(&self.files)?;
        Ok(())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}
