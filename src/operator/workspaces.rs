//! Which directory on the disk belongs to which module of which Environment.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::config::Expansion;
use crate::model::EnvironmentId;
use crate::provisioner::{Content, Disk, Workspace, Workspaces};
use crate::record::Record;

/// A preview reads through the same ones as its Environment, so that it finds what providers have left there.
#[derive(Default)]
pub struct Disks(Mutex<HashMap<EnvironmentId, Weak<OwnDisks>>>);

#[derive(Default)]
pub struct OwnDisks {
    /// By what the ids of their modules start with.
    disks: Mutex<BTreeMap<String, Arc<Disk>>>,
    used: Arc<AtomicUsize>,
}

impl Disks {
    pub fn of(&self, environment: &EnvironmentId) -> Arc<OwnDisks> {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, own| own.strong_count() > 0);
        }
        let own = all.get(environment).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(environment.clone(), Arc::downgrade(&own));
        own
    }
}

impl OwnDisks {
    /// A module that has left the file, or whose source is away, keeps its directory for as long as it has resources.
    pub fn workspaces(&self, file: &Expansion, record: &Record) -> Workspaces {
        let mut disks = self.disks.lock();
        let recorded = record.resources.keys().chain(record.creating.keys()).filter(|id| id.is_in_a_module());
        let outermost = recorded.filter_map(|id| Some(format!("{}.", id.enclosing().next()?)));
        let approved =
            record.running().into_iter().flat_map(|(_, approved)| approved.workspaces.keys().cloned());
        let mut contents: BTreeMap<_, _> =
            outermost.chain(approved).map(|name| (name, Content::Unknown)).collect();
        let inner = disks.keys().filter(|name| contents.keys().any(|outer| name.starts_with(outer)));
        contents.extend(inner.map(|name| (name.clone(), Content::Unknown)).collect::<Vec<_>>());
        for (name, folder, directory, digest) in file.tree().into_iter().flat_map(|tree| tree.workspaces()) {
            contents.insert(
                name.to_owned(),
                Content::Files { folder: folder.clone(), directory: directory.to_owned(), digest },
            );
        }
        let is_running = record.running().is_some();
        // After that apply, a plan makes anew what is missing.
        disks.retain(|name, disk| contents.contains_key(name) && (is_running || !disk.is_after_a_restart));
        let all = contents.into_iter().map(|(name, content)| {
            let disk =
                disks.entry(name.clone()).or_insert_with(|| Disk::new(&self.used, is_running).into()).clone();
            (name, Workspace { content, disk })
        });
        let mut workspaces = Workspaces(all.collect());
        if let Some((_, approved)) = record.running() {
            workspaces.hold_to(&approved.workspaces);
            let writers = file.entries().filter(|(_, it)| writes_files(it.type_name.name()));
            for (id, _) in writers {
                workspaces.give_up_if_restarted(id);
            }
        }
        workspaces
    }
}

fn writes_files(type_name: &str) -> bool {
    type_name.starts_with("archive_") || type_name.starts_with("local_")
}
