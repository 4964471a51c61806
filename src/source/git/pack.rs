//! From a pack to the files of one commit.

use std::collections::HashMap;

use gix_hash::ObjectId;
use gix_object::tree::EntryKind;
use gix_object::{CommitRefIter, Kind, TagRefIter, TreeRefIter, compute_hash};
use gix_pack::cache::Never;
use gix_pack::data::File;

use crate::lang::Folder;
use crate::source::Error;
use crate::source::files::{Files, MOST_MIB};

const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;
const HEADER_BYTES: u64 = 12;
/// A delta is worked out from the start of its chain, so a small pack could take long.
const MOST_WORK: u64 = 32 * (MOST_MIB << 20) as u64;
const DAMAGED: &str = "the server has sent a pack that is damaged, or has a file past the limit";

type Objects = HashMap<ObjectId, (Kind, Vec<u8>)>;

/// Each is found under the hash of its content, so a server can't give other files for a commit.
fn objects(pack: Vec<u8>) -> Result<Objects, Error> {
    let pack = File::from_data(pack, Default::default(), HASH).map_err(|_| DAMAGED)?;
    let pack = pack.with_alloc_limit_bytes(Some(MOST_MIB << 20));
    let mut objects = Objects::new();
    let mut limits = Files::default();
    let mut inflate = Default::default();
    let mut offset = HEADER_BYTES;
    let mut work = 0;
    for _ in 0..pack.num_objects() {
        let entry = pack.entry(offset).map_err(|_| DAMAGED)?;
        offset = entry.data_offset;
        let mut content = Vec::new();
        let decoded = pack
            .decode_entry(entry, &mut content, &mut inflate, &|_, _| Ok(None), &mut Never)
            .map_err(|_| DAMAGED)?;
        offset += decoded.compressed_size as u64;
        work += u64::from(decoded.num_deltas) * (content.capacity() as u64).max(1 << 10);
        if work > MOST_WORK {
            return Err(DAMAGED.into());
        }
        content.shrink_to_fit();
        limits.count(content.len())?;
        objects.insert(
            compute_hash(HASH, decoded.kind, &content).map_err(|_| DAMAGED)?,
            (decoded.kind, content),
        );
    }
    Ok(objects)
}

/// `id` is that of a commit or of a tag. Submodules are left out.
pub fn files_of(pack: Vec<u8>, id: ObjectId) -> Result<Folder, Error> {
    let objects = objects(pack)?;
    let mut files = Files::default();
    let mut open = vec![(String::from("."), id)];
    while let Some((path, id)) = open.pop() {
        files.count(path.len())?;
        let (kind, content) = objects.get(&id).ok_or(DAMAGED)?;
        match kind {
            Kind::Tag => {
                open.push((path, TagRefIter::from_bytes(content, HASH).target_id().map_err(|_| DAMAGED)?))
            }
            Kind::Commit => {
                open.push((path, CommitRefIter::from_bytes(content, HASH).tree_id().map_err(|_| DAMAGED)?))
            }
            Kind::Blob => return Err("the reference names a file, and no commit".into()),
            Kind::Tree => {
                for entry in TreeRefIter::from_bytes(content, HASH) {
                    let entry = entry.map_err(|_| DAMAGED)?;
                    let path = format!("{path}/{}", String::from_utf8_lossy(entry.filename));
                    let blob = || objects.get(entry.oid).map(|(_, content)| &content[..]).ok_or(DAMAGED);
                    match entry.mode.kind() {
                        EntryKind::Tree => open.push((path, entry.oid.to_owned())),
                        EntryKind::Blob | EntryKind::BlobExecutable => {
                            files.add(&path, entry.mode.value().into(), blob()?)?
                        }
                        EntryKind::Link => files.link(&path, &String::from_utf8_lossy(blob()?))?,
                        EntryKind::Commit => files.count(0)?,
                    }
                }
            }
        }
    }
    files.finish()
}
