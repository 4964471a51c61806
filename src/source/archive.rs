//! Archives, by their address or as the content of something else.

use std::io::{Cursor, Read};

use flate2::read::MultiGzDecoder;
use reqwest::{StatusCode, Url};
use sha2::{Digest, Sha256};
use tar::EntryType;

use super::files::{Files, MOST_MIB};
use super::web::{Web, header, send, success};
use super::{Download, Error, Room, blocking};
use crate::config::Format;
use crate::lang::Folder;

pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The marker is the server's ETag.
pub async fn fetch(web: &Web<'_>, url: &Url, format: Format, known: &str) -> Result<Option<Download>, Error> {
    let Some((bytes, marker)) = download(web, url, MOST_MIB << 20, known).await? else { return Ok(None) };
    let revision = digest_of(&bytes);
    Ok(Some(Download { marker, ..Download::new(unpack(web.room, bytes, format).await?, revision) }))
}

/// With its ETag. None if that is still the `known` one.
pub async fn download(
    web: &Web<'_>,
    url: &Url,
    most_bytes: usize,
    known: &str,
) -> Result<Option<(Vec<u8>, String)>, Error> {
    let mut request = web.get(url)?;
    if !known.is_empty() {
        request = request.header("if-none-match", known);
    }
    let response = send(request).await?;
    if response.status() == StatusCode::NOT_MODIFIED && !known.is_empty() {
        return Ok(None);
    }
    let marker = header(&response, "etag").unwrap_or_default().to_owned();
    Ok(Some((web.body(success(response)?, most_bytes).await?, marker)))
}

pub async fn unpack(room: &Room, bytes: Vec<u8>, format: Format) -> Result<Folder, Error> {
    blocking(room, move || match format {
        Format::Zip => zip(&bytes),
        Format::Tar => tar(&bytes[..]),
        Format::TarGz => tar(MultiGzDecoder::new(&bytes[..])),
    })
    .await
}

fn zip(bytes: &[u8]) -> Result<Folder, Error> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    let mut files = Files::default();
    for place in 0..archive.len() {
        let entry = archive.by_index(place)?;
        let path = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        if entry.is_dir() {
            files.count(0)?;
        } else if entry.is_symlink() {
            files.link(&path, &std::io::read_to_string(entry.take(4096))?)?;
        } else {
            files.add(&path, entry.unix_mode().unwrap_or(0), entry)?;
        }
    }
    files.finish()
}

fn tar(bytes: impl Read) -> Result<Folder, Error> {
    // Headers and entries that are passed over take time too.
    let mut archive = tar::Archive::new(bytes.take(2 * (MOST_MIB << 20) as u64));
    let mut files = Files::default();
    for entry in archive.entries()? {
        let entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let target =
            entry.link_name_bytes().map(|it| String::from_utf8_lossy(&it).into_owned()).unwrap_or_default();
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                files.add(&path, entry.header().mode().unwrap_or(0), entry)?
            }
            EntryType::Symlink => files.link(&path, &target)?,
            // Its target starts at the archive's root.
            EntryType::Link => files.link(
                &path,
                &format!("{}{target}", "../".repeat(crate::lang::clean(&path).matches('/').count())),
            )?,
            _ => files.count(0)?,
        }
    }
    // Only the end of the stream has the checksum, and shows that no file is cut off.
    let mut rest = archive.into_inner();
    // The reader stops after the first of the two empty blocks at the end, or else where the stream does.
    if std::io::copy(&mut rest, &mut std::io::sink())? == 0 && rest.limit() > 0 {
        return Err("the archive is cut off".into());
    }
    if rest.limit() == 0 {
        return Err(format!("unpacked, it has more than the limit of {MOST_MIB} MiB").into());
    }
    files.finish()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// A content that starts with `->` makes a link.
    fn packed(entries: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, content) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            let link = content.strip_prefix("->");
            if let Some(target) = link {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name(target).unwrap();
            }
            let content = if link.is_some() { "" } else { content };
            header.set_size(content.len() as u64);
            header.set_cksum();
            archive.append(&header, content.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    #[test]
    fn links_become_copies_and_nothing_leads_outside() {
        let entries = [
            ("./a/main.tf", "x"),
            ("b/main.tf", "->../c/main.tf"),
            ("c", "->a"),
            ("a/key", "->/etc/passwd"),
            ("a2", "->b"),
        ];
        let folder = tar(&packed(&entries)[..]).unwrap();
        assert_eq!(
            folder.files().collect::<Vec<_>>(),
            ["a", "a2", "b", "c"]
                .map(|it| format!("{it}/main.tf"))
                .iter()
                .map(|it| (&**it, &b"x"[..]))
                .collect::<Vec<_>>()
        );
        let refused = [
            (("../main.tf", "x"), "leads out"),
            (("/main.tf", "x"), "leads out"),
            (("main.tf", "->../other.tf"), "leads to nothing"),
            (("main.tf", "->main.tf"), "leads to nothing"),
        ];
        for (entry, cause) in refused {
            let error = tar(&packed(&[entry])[..]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_bomb_and_a_cut_off_archive_are_refused() {
        let mut bomb = zip::ZipWriter::new(Cursor::new(Vec::new()));
        bomb.start_file("zeros", zip::write::SimpleFileOptions::default()).unwrap();
        bomb.write_all(&vec![0; (MOST_MIB << 20) + 1]).unwrap();
        assert!(zip(&bomb.finish().unwrap().into_inner()).unwrap_err().to_string().contains("limit"));

        assert!(tar(&packed(&[("main.tf", "x"), ("more.tf", "x")])[..1024]).is_err());
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packer.write_all(&packed(&[("main.tf", "x")])).unwrap();
        let whole = packer.finish().unwrap();
        assert!(tar(MultiGzDecoder::new(&whole[..])).is_ok());
        assert!(tar(MultiGzDecoder::new(&whole[..whole.len() - 4])).is_err());
    }
}
