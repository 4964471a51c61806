//! The URLs of the views. Search, filters and folds are in the query, so a view can be kept and shared.

use url::form_urlencoded;

use crate::model::EnvironmentId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Plan,
    Drift,
    Graph,
    History,
}

impl Tab {
    pub const ALL: [Self; 4] = [Self::Plan, Self::Drift, Self::Graph, Self::History];

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn of(self, id: &EnvironmentId) -> String {
        format!("/environments/{id}/{}", self.name().to_lowercase())
    }
}

pub enum Route {
    Fleet,
    Group(String),
    Environment(EnvironmentId, Tab),
    Unknown,
}

pub struct Place {
    pub route: Route,
    path: String,
    query: Vec<(String, String)>,
}

impl Place {
    pub fn parse(url: &str) -> Self {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let route = match path.split('/').collect::<Vec<_>>()[..] {
            ["", ""] => Route::Fleet,
            ["", "groups", key] => Route::Group(key.to_owned()),
            ["", "environments", namespace, name, tab] => {
                match Tab::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(tab)) {
                    Some(tab) => Route::Environment(EnvironmentId::new(namespace, name), tab),
                    None => Route::Unknown,
                }
            }
            _ => Route::Unknown,
        };
        Self {
            route,
            path: path.to_owned(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        }
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.query.iter().filter(move |(other, _)| other == key).map(|(_, value)| &**value)
    }

    /// Empty if it isn't there.
    pub fn get<'a>(&'a self, key: &'a str) -> &'a str {
        self.all(key).next().unwrap_or_default()
    }

    /// The words of a search, in lower case.
    pub fn terms(&self, key: &str) -> Vec<String> {
        self.get(key).split_whitespace().map(str::to_lowercase).collect()
    }

    /// A group's view, of only those members that this search of the fleet has found.
    pub fn of_group(&self, key: &str) -> String {
        let within = Self::parse(&format!("/groups/{key}")).with("namespace", [self.get("namespace")]);
        Self::parse(&within).with("among", [self.get("q")])
    }

    /// This URL with other values for one key, and on its first page unless that is the key.
    pub fn with<'a>(&self, key: &str, values: impl IntoIterator<Item = &'a str>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.query.iter().filter(|(other, _)| other != key && other != "page"));
        query.extend_pairs(values.into_iter().filter(|it| !it.is_empty()).map(|value| (key, value)));
        format!("{}?{}", self.path, query.finish()).trim_end_matches('?').to_owned()
    }
}
