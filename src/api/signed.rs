//! The form of the annotations that name people: `p-0123456789:alice,bob`.
//!
//! The id is part of it, so names that are left over never count for a later plan. The chart's admission policy
//! reads the same form.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Signed {
    /// Of a plan or of a Preview.
    pub id: String,
    /// None comes twice.
    pub users: Vec<String>,
}

impl Signed {
    /// The most that count.
    pub const MOST_USERS: usize = 10;

    /// Nothing is trimmed or respelled: two spellings of one name must not count as two people.
    pub fn parse(text: &str) -> Option<Self> {
        let (id, names) = text.split_once(':')?;
        let mut signed = Self { id: id.to_owned(), users: Vec::new() };
        for name in names.split(',').filter(|name| !name.is_empty()).take(Self::MOST_USERS) {
            signed.add(&name.replace("%2C", ",").replace("%25", "%"));
        }
        Some(signed)
    }

    pub fn add(&mut self, user: &str) {
        if !self.users.iter().any(|other| other == user) {
            self.users.push(user.to_owned());
        }
    }
}

impl fmt::Display for Signed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.users.iter().map(|it| it.replace('%', "%25").replace(',', "%2C")).collect();
        write!(f, "{}:{}", self.id, names.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_as_one_user() {
        let users = ["system:serviceaccount:a:b", "Doe, J.", "100%2C"].map(String::from).to_vec();
        let signed = Signed { id: "p-0123456789".to_owned(), users };
        assert_eq!(Signed::parse(&signed.to_string()), Some(signed));
        assert_eq!(Signed::parse("p-1:a,,a").unwrap().users, ["a"]);
        assert_eq!(Signed::parse("alice"), None);
    }
}
