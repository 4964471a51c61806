//! Keeps a provider from the operator's files. Many resources read any path that a tenant names.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};
use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
use tokio::process::Command;

/// Older kernels enforce as much of it as they know.
const RIGHTS: ABI = ABI::V9;

/// Libraries, certificates and name lookup. Not `/proc`, where a provider's own credentials show.
const SYSTEM: [&str; 17] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/ca-certificates",
    "/usr/share/zoneinfo",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ld.so.cache",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
    "/dev/urandom",
];

/// What a provider may reach on disk.
#[derive(Clone, Default)]
pub struct Paths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl Paths {
    pub fn readable_now(&self) -> Readable {
        Readable(self.read.iter().map(|path| (path.clone(), inode(path))).collect())
    }
}

/// What each readable path led to when a provider started. Landlock's rules hold for inodes, and Kubernetes
/// rotates a file of a volume by making a new one. Allowing the whole volume would give its other files away.
pub struct Readable(Vec<(PathBuf, Option<Inode>)>);

/// The device and the number.
type Inode = (u64, u64);

fn inode(path: &Path) -> Option<Inode> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

impl Readable {
    pub fn is_current(&self) -> bool {
        self.0.iter().all(|(path, was)| inode(path) == *was)
    }
}

pub fn is_enforced() -> bool {
    let demand = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    demand.handle_access(AccessFs::from_all(ABI::V1)).and_then(Ruleset::create).is_ok()
}

/// The program will also be killed when the thread that starts it ends, however the operator does.
pub fn confine(command: &mut Command, paths: &Paths) -> Result<(), RulesetError> {
    let readable = SYSTEM.iter().map(Path::new).chain(paths.read.iter().map(PathBuf::as_path));
    let writable = paths.write.iter().map(PathBuf::as_path).chain([Path::new("/dev/null")]);
    let ruleset =
        (Ruleset::default().handle_access(AccessFs::from_all(RIGHTS))?.scope(Scope::Signal)?.create()?)
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(RIGHTS)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(RIGHTS)))?;
    let mut ruleset = Some(ruleset);
    let operator = getpid();
    let enter = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        match ruleset.take().map(|ruleset| ruleset.restrict_self()) {
            Some(Ok(_)) if getppid() == Some(operator) => Ok(()),
            _ => Err(io::ErrorKind::PermissionDenied.into()),
        }
    };
    // SAFETY: between fork and exec, `enter` makes only system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(enter) };
    Ok(())
}
