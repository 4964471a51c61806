//! How far the server of a backend or a source is trusted.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme,
};
use x509_cert::der::Decode;
use x509_cert::{Certificate, Version};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verify {
    /// Only encrypts, as libpq's `prefer` and `require` do.
    Nothing,
    Issuer,
    IssuerAndName,
}

pub fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    certificates.ok().filter(|all| !all.is_empty()).ok_or_else(|| "no PEM certificate was found".to_owned())
}

/// Trusts the certificates in `ca`, or else the system's.
pub fn client(
    verify: Verify,
    ca: Option<&str>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, String> {
    static SYSTEM: LazyLock<Arc<RootCertStore>> =
        LazyLock::new(|| roots(rustls_native_certs::load_native_certs().certs));
    let given = ca.map(certificates).transpose().map_err(|why| format!("in the CA, {why}"))?;
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let verifier = Verifier {
        verify,
        roots: given.clone().map(roots),
        system: &SYSTEM,
        given: given.unwrap_or_default(),
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    Ok(builder
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier)))
}

fn roots(certificates: Vec<CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Arc::new(roots)
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    given: Vec<CertificateDer<'static>>,
    roots: Option<Arc<RootCertStore>>,
    system: &'static LazyLock<Arc<RootCertStore>>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// `openssl x509 -req` made these for decades. libpq takes them, and rustls can't even read their key.
fn is_version_1(certificate: &[u8]) -> bool {
    Certificate::from_der(certificate).is_ok_and(|it| it.tbs_certificate.version == Version::V1)
}

impl Verifier {
    fn verify_by_key(
        &self,
        message: &[u8],
        certificate: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
        let key = certificate.tbs_certificate.subject_public_key_info.subject_public_key;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|it| it.verify_signature(key.raw_bytes(), message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verify != Verify::Nothing {
            if is_version_1(own) {
                return Err(Error::General(
                    "the server's certificate is of X.509 version 1, which can't be verified; \
                     issue it again with a subjectAltName"
                        .to_owned(),
                ));
            }
            let parsed = ParsedCertificate::try_from(own)?;
            // A self-signed certificate is often given as its own CA, which no chain can express.
            if !self.given.contains(own) {
                let roots = self.roots.as_ref().unwrap_or_else(|| self.system);
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.verify == Verify::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if is_version_1(certificate) {
            return self.verify_by_key(message, certificate, signature);
        }
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if is_version_1(certificate) {
            return self.verify_by_key(message, certificate, signature);
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
