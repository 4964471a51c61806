//! Whether a database is a resource's own. Nothing is changed or dropped unless this says so.

use super::database::{Database, Role};
use crate::model::Key;

const MARK: &str = "Managed by Joomiz: ";

pub fn mark(key: &Key) -> String {
    format!("{MARK}{key}")
}

/// The database and the role of one name, whoever made them.
#[derive(Default)]
pub struct Named {
    pub oid: Option<u32>,
    /// Its `role` is not filled in.
    pub database: Option<Database>,
    pub role: Option<Role>,
    pub role_comment: Option<String>,
}

impl Named {
    /// The key of the resource that made the role.
    pub fn key(&self) -> Option<&str> {
        self.role_comment.as_deref()?.strip_prefix(MARK)
    }

    /// The database, if it is the one made under `key`. One with another `oid` must be
    /// the marked role's own, as after a restore.
    pub fn ours(&self, key: &Key, oid: Option<u32>) -> Option<Database> {
        let is_its_roles = self.database.as_ref().is_some_and(|it| it.owner == it.name);
        let is_ours = self
            .key()
            .map_or(self.oid == oid, |marked| marked == &**key && (is_its_roles || self.oid == oid));
        let role = match self.role {
            Some(role) => Role { marked: self.key().is_some(), ..role },
            None => Role { exists: false, ..Role::default() },
        };
        self.database.clone().filter(|_| is_ours).map(|database| Database { role: Some(role), ..database })
    }

    /// The database that `recorded` stands for. An imported one has no mark, so only its `oid` tells.
    pub fn successor_of(&self, recorded: &Database, key: &Key, oid: Option<u32>) -> Option<Database> {
        match recorded.role {
            Some(_) => self.ours(key, oid),
            None => self.database.clone().filter(|_| self.oid == oid),
        }
    }
}
