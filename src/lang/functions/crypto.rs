//! Hashes, UUIDs and decryption.

use base64::prelude::*;
use md5::Md5;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{BigUint, Pkcs1v15Encrypt, RsaPrivateKey};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::encodings::{from_base64, utf8};
use super::signature::{Function, GIVES_TEXT, Host, NUMBER, Needs, TEXT, integer};
use super::texts::of_texts;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::Value;

pub const FUNCTIONS: &[Function] = &[
    of_texts!("md5", GIVES_TEXT, |text| in_hex::<Md5>(text.as_bytes())),
    of_texts!("sha1", GIVES_TEXT, |text| in_hex::<Sha1>(text.as_bytes())),
    of_texts!("sha256", GIVES_TEXT, |text| in_hex::<Sha256>(text.as_bytes())),
    of_texts!("sha512", GIVES_TEXT, |text| in_hex::<Sha512>(text.as_bytes())),
    of_texts!("base64sha256", GIVES_TEXT, |text| in_base64::<Sha256>(text.as_bytes())),
    of_texts!("base64sha512", GIVES_TEXT, |text| in_base64::<Sha512>(text.as_bytes())),
    of_texts!("uuidv5", GIVES_TEXT, |space, name| Uuid::new_v5(&namespace(space)?, name.as_bytes())
        .to_string()),
    Function::new("uuid", &[], GIVES_TEXT, |_, host| {
        Ok(uuid::Builder::from_random_bytes(host.chance()).into_uuid().to_string().into())
    })
    .needing(Needs::TheMoment),
    Function::new("bcrypt", &[TEXT], GIVES_TEXT, bcrypt).and_up_to(1, NUMBER).needing(Needs::TheMoment),
    Function::new("rsadecrypt", &[TEXT, TEXT], GIVES_TEXT, |args, host| {
        // The time grows with the cube of the key's length.
        host.budget().spend(args[1].weight().saturating_pow(3) >> 17)?;
        let key =
            private_key(args[1].text()).ok_or_else(|| Failure::new("argument 2 is no RSA private key"))?;
        let plain =
            key.decrypt_blinded(&mut rsa::rand_core::OsRng, Pkcs1v15Encrypt, &from_base64(args[0].text())?);
        Ok(utf8(plain.map_err(|_| Failure::new("this key doesn't decrypt the text"))?)?.into())
    }),
];

pub fn in_hex<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

pub fn in_base64<D: Digest>(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(D::digest(bytes))
}

fn namespace(name: &str) -> Outcome<Uuid> {
    match name {
        "dns" => Ok(Uuid::NAMESPACE_DNS),
        "url" => Ok(Uuid::NAMESPACE_URL),
        "oid" => Ok(Uuid::NAMESPACE_OID),
        "x500" => Ok(Uuid::NAMESPACE_X500),
        _ => name.parse().map_err(|_| Failure::new("the namespace must be dns, url, oid, x500 or a UUID")),
    }
}

fn bcrypt(args: &[Value], host: &mut dyn Host) -> Outcome<Value> {
    const USUAL_COST: i64 = 10;
    const LONGEST: usize = 72;
    let cost = args.get(1).map(integer).transpose()?.filter(|cost| *cost >= 4).unwrap_or(USUAL_COST);
    if cost > 31 || args[0].text().len() > LONGEST {
        return fail(format!("it takes at most {LONGEST} bytes, and a cost of at most 31"));
    }
    host.budget().spend(500 << cost)?;
    let hash = bcrypt::hash_with_salt(args[0].text(), cost as u32, host.chance());
    Ok(hash
        .map_err(|_| Failure::new("this text can't be hashed"))?
        .format_for_version(bcrypt::Version::TwoA)
        .into())
}

/// In any of the three forms that `tls_private_key` gives.
fn private_key(pem: &str) -> Option<RsaPrivateKey> {
    let pem = pem.trim();
    if !pem.contains("OPENSSH") {
        return RsaPrivateKey::from_pkcs1_pem(pem).or_else(|_| RsaPrivateKey::from_pkcs8_pem(pem)).ok();
    }
    let key = ssh_key::PrivateKey::from_openssh(pem).ok()?;
    let pair = key.key_data().rsa()?;
    let (public, private) = (&pair.public, &pair.private);
    let [n, e, d, p, q] = [&public.n, &public.e, &private.d, &private.p, &private.q]
        .map(|number| BigUint::from_bytes_be(number.as_bytes()));
    RsaPrivateKey::from_components(n, e, d, vec![p, q]).ok()
}
