//! TLS, through rustls. Certificates are always verified.

use std::{fmt::Display, io, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        self, AlertDescription, CertificateError, ClientConfig, RootCertStore,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    },
};

use super::{
    fault::Fault,
    options::TlsOptions,
    url::{Address, TlsFiles},
};
use crate::model::Error;

#[derive(Clone)]
pub(super) struct Tls {
    connector: TlsConnector,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    /// The options replace what the URL names.
    pub fn new(files: &TlsFiles, options: &TlsOptions) -> Result<Self, Error> {
        let mut roots = options.roots.clone();
        if let (Some(path), true) = (&files.root_certificate, roots.is_empty()) {
            roots.push(read(path)?);
        }
        let identity = match (&options.identity, &files.client_certificate, &files.client_key) {
            (None, Some(chain), key) => Some((read(chain)?, read(key.as_ref().unwrap_or(chain))?)),
            (None, None, Some(_)) => return Err(invalid("client key", "it has no certificate")),
            (identity, ..) => identity.clone(),
        };

        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| invalid("TLS provider", error))?
            .with_root_certificates(trust(&roots)?);
        let config = match identity {
            None => config.with_no_client_auth(),
            Some((chain, key)) => {
                let key = private_key(&key)?;
                config
                    .with_client_auth_cert(certificates("client certificate", &chain)?, key)
                    .map_err(|error| invalid("client certificate", identity_problem(&error)))?
            }
        };
        let name = options.server_name.as_deref().or(files.server_name.as_deref());
        let server_name = name.map(server_name).transpose()?;
        Ok(Self { connector: Arc::new(config).into(), server_name })
    }

    pub async fn secure(
        &self,
        stream: TcpStream,
        host: &str,
        address: &Address,
    ) -> Result<TlsStream<TcpStream>, Fault> {
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok);
        let name = name.map_err(Fault::Lasting)?;
        let handshake = async {
            let mut stream = self.connector.connect(name, stream).await?;
            // In TLS 1.3, the verdict on a client's certificate comes with the first reply.
            let _the_reply_says_why = stream.write_all(b"*1\r\n$4\r\nPING\r\n").await;
            let _the_reply_says_why = stream.flush().await;
            while stream.read_u8().await? != b'\n' {}
            Ok(stream)
        };
        handshake.await.map_err(|error| fault(&error, address))
    }
}

/// The application's, if it has installed one.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, and builds in seconds")]
fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| ring::default_provider().into())
}

fn fault(error: &io::Error, address: &Address) -> Fault {
    let cause = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        None => return Fault::Passing(format!("{error}, during the TLS handshake")),
        Some(rustls::Error::InvalidCertificate(problem)) => match flaw(problem) {
            Some(flaw) => format!("its certificate {flaw}"),
            None => format!(
                "its certificate is not trusted ({problem}); see `root_certificate` and \
                 `server_name` of `RedisOptions`"
            ),
        },
        Some(rustls::Error::AlertReceived(AlertDescription::CertificateExpired)) => {
            "it says that the client certificate has expired; renew that, and make the client again"
                .into()
        }
        Some(rustls::Error::AlertReceived(alert)) => format!(
            "it refused the handshake ({alert:?}); if it wants a certificate that it trusts, see \
             `RedisOptions::client_certificate`"
        ),
        Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS on this port".into(),
        Some(other) => other.to_string(),
    };
    Fault::Lasting(Error::Tls { address: address.to_string(), cause })
}

/// What is wrong with a certificate itself, which no root or server name will mend.
fn flaw(problem: &CertificateError) -> Option<&'static str> {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext, Other};
    // rustls passes these on as errors of its verifier, whose type it does not export.
    let is = |name| format!("{problem:?}").contains(name);
    Some(match problem {
        Expired | ExpiredContext { .. } => "has expired; renew it",
        NotValidYet | NotValidYetContext { .. } => "is not valid yet; check this machine's clock",
        Other(_) if is("UnsupportedCertVersion") => {
            "is not X.509 version 3; issue it again with an extension, such as `subjectAltName`"
        }
        Other(_) if is("CaUsedAsEndEntity") => {
            "is an authority's, as `openssl req -x509` makes by default; issue it again with \
             `basicConstraints=CA:FALSE`"
        }
        _ => return None,
    })
}

fn identity_problem(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(problem) if let Some(flaw) = flaw(problem) => {
            format!("it {flaw}")
        }
        rustls::Error::InconsistentKeys(problem) => {
            format!("the key is not that of the chain's first certificate ({problem:?})")
        }
        other => other.to_string(),
    }
}

fn trust(private: &[Vec<u8>]) -> Result<RootCertStore, Error> {
    let mut store = RootCertStore::empty();
    if private.is_empty() {
        store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    for pem in private {
        for certificate in certificates("root certificate", pem)? {
            store.add(certificate).map_err(|error| invalid("root certificate", error))?;
        }
    }
    Ok(store)
}

fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(&flush_left(pem)).map(Result::ok).collect();
    all.filter(|all| !all.is_empty()).ok_or_else(|| invalid(what, "it holds no certificate in PEM"))
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, Error> {
    // The parser's error could quote the key.
    PrivateKeyDer::from_pem_slice(&flush_left(pem)).map_err(|_| {
        let problem = if String::from_utf8_lossy(pem).contains("ENCRYPTED") {
            "it is encrypted; remove its passphrase, as `openssl pkey` does"
        } else {
            "it holds no private key in PEM"
        };
        invalid("client key", problem)
    })
}

/// The parser silently skips a block that is indented or follows a byte order mark, which in a
/// bundle of several files can be on any line.
fn flush_left(pem: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(pem);
    let lines = text.lines().map(|line| line.trim_start_matches([' ', '\t', '\u{feff}']));
    lines.collect::<Vec<_>>().join("\n").into()
}

fn server_name(name: &str) -> Result<ServerName<'static>, Error> {
    ServerName::try_from(name.to_owned()).map_err(|error| invalid("server name", error))
}

fn read(path: &str) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| invalid(&format!("file {path:?}"), error))
}

fn invalid(what: &str, problem: impl Display) -> Error {
    Error::Invalid(format!("cannot use the {what} for Redis: {problem}"))
}
