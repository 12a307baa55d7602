//! A page and its query: read from a request, or written into a page.

use std::{fmt, str::FromStr};

use crate::{inspect::Filter, model::Error};

/// A form carries the parameters that it does not edit in one field of this name, encoded, since
/// a browser would change the line ends in them.
const KEPT: &str = "keep";

/// The parameters that make a [`Filter`].
pub(super) const FILTER: [&str; 5] = ["state", "queue", "name", "cause", "q"];

#[derive(Debug, Clone, Default)]
pub(super) struct Link {
    pub page: String,
    pairs: Vec<(String, String)>,
}

pub(super) fn to(page: &str) -> Link {
    Link { page: page.into(), pairs: Vec::new() }
}

impl Link {
    /// A page's name is letters alone, so that no link leads away from the dashboard.
    pub fn parse(text: &str) -> Self {
        let (page, query) = text.split_once('?').unwrap_or((text, ""));
        let is_page = !page.is_empty() && page.bytes().all(|byte| byte.is_ascii_lowercase());
        let mut link = to(if is_page { page } else { "overview" });
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if name == KEPT {
                link.pairs.extend(url::form_urlencoded::parse(value.as_bytes()).into_owned());
            } else if !value.is_empty() {
                link.pairs.push((name.into(), value.into()));
            }
        }
        link
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.pairs.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn get<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next()
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>, Error> {
        self.get(name).map(str::parse).transpose()
    }

    /// A count that only a page's text depends on.
    pub fn count(&self, name: &str) -> u64 {
        self.get(name).and_then(|count| count.parse::<u32>().ok()).unwrap_or(0).into()
    }

    pub fn with(&self, name: &str, value: impl fmt::Display) -> Self {
        let mut link = self.without(name);
        link.pairs.push((name.into(), value.to_string()));
        link
    }

    pub fn without(&self, name: &str) -> Self {
        self.keeping(|own| own != name)
    }

    pub fn keeping(&self, keeps: impl Fn(&str) -> bool) -> Self {
        let pairs = self.pairs.iter().filter(|(name, _)| keeps(name)).cloned().collect();
        Self { page: self.page.clone(), pairs }
    }

    /// The same query for another page.
    pub fn on(&self, page: &str) -> Self {
        Self { page: page.into(), pairs: self.pairs.clone() }
    }

    pub fn query(&self) -> String {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish()
    }

    pub fn filter(&self) -> Result<Filter, Error> {
        let mut filter = Filter::new().text(self.get("q").unwrap_or_default().trim());
        filter = self.parsed("state")?.into_iter().fold(filter, Filter::state);
        filter = self.parsed("cause")?.into_iter().fold(filter, Filter::cause);
        filter = self.get("queue").into_iter().fold(filter, Filter::queue);
        Ok(self.get("name").into_iter().fold(filter, Filter::name))
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.pairs.is_empty() { "" } else { "?" };
        write!(f, "{}{mark}{}", self.page, self.query())
    }
}
