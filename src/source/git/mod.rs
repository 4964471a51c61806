//! One commit of a Git repository, over Git's HTTP protocol.
//!
//! gitoxide reads the packets, the pack and its objects. Its own client is not used, since that would write a
//! repository to the disk, could start programs, and has no limit on what it takes.

mod pack;

use gix_hash::ObjectId;
use gix_packetline::PacketLineRef;
use gix_packetline::decode::{Stream, streaming};
use reqwest::{Method, Url};

use super::files::MOST_MIB;
use super::web::{LARGEST_DOCUMENT, Web, send, success};
use super::{Download, Error, blocking};
use crate::value::text::{mention, printable, shortened};

const NOT_GIT: &str = "the server doesn't speak Git's smart HTTP protocol there";
const FLUSH: &str = "0000";
const DELIMITER: &str = "0001";

struct Server<'a> {
    web: &'a Web<'a>,
    upload_pack: Url,
    /// Version 0 lists all references at once. None for version 2, which is asked for some.
    references: Option<Vec<String>>,
}

pub async fn fetch(
    web: &Web<'_>,
    url: &Url,
    reference: Option<&str>,
    known: &str,
) -> Result<Option<Download>, Error> {
    // A commit never changes.
    if reference == Some(known) && ObjectId::from_hex(known.as_bytes()).is_ok() {
        return Ok(None);
    }
    let server = Server::greet(web, url).await?;
    let (wanted, commit) = server.resolve(reference).await?;
    let commit = commit.to_string();
    if commit == known {
        return Ok(None);
    }
    let pack = server.pack_of(wanted).await?;
    let folder = blocking(web.room, move || pack::files_of(pack, wanted)).await?;
    Ok(Some(Download::new(folder, commit)))
}

fn packet(line: &str) -> String {
    format!("{:04x}{line}\n", line.len() + 5)
}

fn packets(mut bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut all = Vec::new();
    while !bytes.is_empty() {
        let Ok(Stream::Complete { line, bytes_consumed }) = streaming(bytes) else {
            return Err(NOT_GIT.into());
        };
        bytes = &bytes[bytes_consumed..];
        match line {
            // The second is an error on the side band.
            PacketLineRef::Data([b'E', b'R', b'R', b' ', why @ ..] | [3, why @ ..]) => {
                return Err(format!(
                    "the server says: {}",
                    printable(&shortened(String::from_utf8_lossy(why).trim(), 200))
                )
                .into());
            }
            PacketLineRef::Data(data) => all.push(data),
            _ => {}
        }
    }
    Ok(all)
}

fn lines(bytes: &[u8]) -> Result<Vec<String>, Error> {
    Ok(packets(bytes)?.into_iter().map(|line| String::from_utf8_lossy(line).trim_end().to_owned()).collect())
}

impl<'a> Server<'a> {
    async fn greet(web: &'a Web<'a>, url: &Url) -> Result<Self, Error> {
        let url =
            Url::parse(&format!("{}/info/refs?service=git-upload-pack", url.as_str().trim_end_matches('/')))?;
        let response =
            success(send(web.with_password(Method::GET, &url)?.header("git-protocol", "version=2")).await?)?;
        let upload_pack = response.url().join("../git-upload-pack")?;
        let greeting = lines(&web.body(response, LARGEST_DOCUMENT).await?)?;
        let references = (!greeting.iter().any(|line| line == "version 2")).then_some(greeting);
        Ok(Self { web, upload_pack, references })
    }

    async fn ask(&self, question: String, most_bytes: usize) -> Result<Vec<u8>, Error> {
        let mut request = self.web.with_password(Method::POST, &self.upload_pack)?;
        if self.references.is_none() {
            request = request.header("git-protocol", "version=2");
        }
        let request = request.header("content-type", "application/x-git-upload-pack-request").body(question);
        self.web.body(success(send(request).await?)?, most_bytes).await
    }

    /// The object to ask for, and its commit. They differ for an annotated tag.
    async fn resolve(&self, reference: Option<&str>) -> Result<(ObjectId, ObjectId), Error> {
        let id_of = |text: &str| ObjectId::from_hex(text.as_bytes()).ok();
        let name = reference.unwrap_or("HEAD");
        if let Some(commit) = id_of(name) {
            return Ok((commit, commit));
        }
        let names = ["", "refs/", "refs/tags/", "refs/heads/"].map(|start| format!("{start}{name}"));
        let listed = match &self.references {
            _ if name.contains(char::is_control) => &Vec::new(),
            Some(all) => all,
            None => {
                let prefixes: String = names.iter().map(|it| packet(&format!("ref-prefix {it}"))).collect();
                let question =
                    [&packet("command=ls-refs"), DELIMITER, &packet("peel"), &prefixes, FLUSH].concat();
                &lines(&self.ask(question, LARGEST_DOCUMENT).await?)?
            }
        };
        let words_of = |name: &str| {
            listed.iter().map(|line| line.split([' ', '\0'])).find(|words| words.clone().nth(1) == Some(name))
        };
        let found = names.iter().find_map(|name| {
            let mut words = words_of(name)?;
            let id = id_of(words.next()?)?;
            let peeled = words
                .find_map(|it| it.strip_prefix("peeled:"))
                .or_else(|| words_of(&format!("{name}^{{}}"))?.next());
            Some((id, peeled.and_then(id_of).unwrap_or(id)))
        });
        found.ok_or_else(|| {
            format!("it has no tag or branch {}; a commit needs all 40 digits", mention(name)).into()
        })
    }

    async fn pack_of(&self, id: ObjectId) -> Result<Vec<u8>, Error> {
        let question = match self.references {
            Some(_) => {
                let want = packet(&format!(
                    "want {id} multi_ack_detailed side-band-64k ofs-delta shallow no-progress"
                ));
                [&want, &packet("deepen 1"), FLUSH, &packet("done")].concat()
            }
            None => {
                let arguments = ["ofs-delta", "no-progress", "deepen 1", &format!("want {id}"), "done"]
                    .map(packet)
                    .concat();
                [&packet("command=fetch"), DELIMITER, &arguments, FLUSH].concat()
            }
        };
        let answer = self.ask(question, MOST_MIB << 20).await?;
        Ok(packets(&answer)?
            .into_iter()
            .filter_map(|packet| packet.strip_prefix(&[1]))
            .collect::<Vec<_>>()
            .concat())
    }
}
