//! A private root and one certificate under it, made at run time.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// The files `root.pem`, `chain.pem` and `key.pem`. Servers and clients show the same chain.
pub struct Certificates(TempDir);

impl Certificates {
    /// `names` are host names or IP addresses.
    pub fn new(names: &[&str]) -> Self {
        let mut root = CertificateParams::default();
        root.distinguished_name.push(DnType::CommonName, format!("root {}", fastrand::u64(..)));
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();

        let key = KeyPair::generate().unwrap();
        let leaf =
            CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>());
        let leaf = leaf.unwrap().signed_by(&key, &root).unwrap();

        let files = Self(TempDir::new().unwrap());
        let texts = [root.pem(), leaf.pem(), key.serialize_pem()];
        for (name, text) in ["root.pem", "chain.pem", "key.pem"].into_iter().zip(texts) {
            fs::write(files.path(name), text).unwrap();
        }
        files
    }

    /// Where one of the files is.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// What one of the files holds.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }
}
