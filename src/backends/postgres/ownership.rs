//! Whether a database is a resource's own. Nothing is changed or dropped unless this says so.

use super::database::{Database, Role};
use crate::model::Key;

const MARK: &str = "Managed by Joomiz: ";

pub fn mark(key: &Key) -> String {
    format!("{MARK}{key}")
}

/// The key of the resource that made the role with this comment.
pub fn key_in(comment: Option<&str>) -> Option<&str> {
    comment?.strip_prefix(MARK)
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
        key_in(self.role_comment.as_deref())
    }

    /// The database, if it is the one that was made under `key` and recorded with `oid`.
    pub fn ours(&self, key: &Key, oid: Option<u32>) -> Option<Database> {
        let database = self.database.as_ref()?;
        let has_recorded_oid = self.oid == oid;
        let is_owned_by_its_role = database.owner == database.name;
        let is_ours = match self.key() {
            // A restore gives the database another OID, but keeps its owner and the mark.
            Some(marked) => marked == &**key && (has_recorded_oid || is_owned_by_its_role),
            None => has_recorded_oid,
        };
        if !is_ours {
            return None;
        }
        let role = match self.role {
            Some(role) => Role { marked: self.key().is_some(), ..role },
            None => Role { exists: false, ..Role::default() },
        };
        Some(Database { role: Some(role), ..database.clone() })
    }

    /// The database that `recorded` stands for. An imported one has no mark, so only its `oid` tells.
    pub fn successor_of(&self, recorded: &Database, key: &Key, oid: Option<u32>) -> Option<Database> {
        match recorded.role {
            Some(_) => self.ours(key, oid),
            None if self.oid == oid => self.database.clone(),
            None => None,
        }
    }
}
