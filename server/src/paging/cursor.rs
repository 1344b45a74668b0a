//! Walks through all the hits of a search. Each page is an ordinary search with `search_after`, so
//! a cursor's size does not depend on the number of hits.

use nostos_api::{Error, Json, Object, Params, Reply, Result, Search};
use nostos_engine::Query;

use crate::catalog::View;
use crate::node::Node;

/// The keys that order by id, which no two documents share.
const ID_KEYS: [&str; 3] = ["_doc", "_id", "_shard_doc"];

/// Options that only the first page acts on.
const FIRST_ONLY: [&str; 3] = ["aggregations", "aggs", "rest_total_hits_as_int"];

pub(crate) struct Cursor {
    view: View,
    params: Params,
    /// The body of the request, whose order has no ties.
    body: String,
    /// What the first page left for the others.
    place: Option<Place>,
}

struct Place {
    /// As it was compiled then, so that `now` stays one time.
    query: Query,
    /// The JSON of `hits.total`.
    total: String,
    /// The JSON of the last hit's sort values, unless there was no hit.
    after: Option<String>,
}

impl Cursor {
    pub fn new(view: View, params: &Params, body: &[u8]) -> Result<Self> {
        let (mut url, mut body) = (params.object(), Object::body(body)?);
        let mut option = |name| [url.take(name), body.take(name)].into_iter().flatten().next();
        if option("from").is_some_and(|from| from.count::<u64>().ok() != Some(0)) {
            return Err(Error::validation("a scroll starts at the first hit, and takes no [from]"));
        }
        option("track_total_hits");
        if body.take("search_after").is_some() {
            return Err(Error::validation("a scroll takes no [search_after]"));
        }
        let sort = match (url.get("sort", Json::text)?, body.take("sort")) {
            (Some(list), _) => break_ties(&list.split(',').map(url_key).collect::<Vec<_>>())?,
            (None, Some(keys)) => {
                break_ties(&keys.items()?.iter().map(|k| k.raw).collect::<Vec<_>>())?
            }
            (None, None) => break_ties(&[r#""_score""#])?,
        };
        let (mut params, body) = (params.clone(), body.to_json(&[("sort", &sort)]));
        ["from", "scroll", "sort", "track_total_hits"].iter().for_each(|name| params.remove(name));
        Ok(Self { view, params, body, place: None })
    }

    /// The memory that it holds, roughly.
    pub fn bytes(&self) -> usize {
        self.body.len() + self.params.object().members().iter().map(|p| p.raw.len()).sum::<usize>()
    }

    /// The next page, which has no hits after the last. On an error the cursor stays where it was.
    pub async fn next(&mut self, node: &Node) -> Result<Reply> {
        let search = self.search()?;
        let query = search.query.clone();
        let mut reply = self.view.search(node, search).await?;
        let mut hits = Object::body(&reply.body)?.require("hits")?.object()?;
        let last = hits.require("hits")?.items()?.pop();
        let after = last.map(|hit| Ok::<_, Error>(hit.object()?.require("sort")?.raw.to_owned()));
        let after = after.transpose()?;
        let Some(place) = &mut self.place else {
            let total = hits.require("total")?.raw.to_owned();
            self.place = Some(Place { query, total, after });
            FIRST_ONLY.iter().for_each(|name| self.params.remove(name));
            return Ok(reply);
        };
        place.after = after.or(place.after.take());
        let start = br#""hits":{"#;
        let at = reply.body.windows(start.len()).position(|text| text == start);
        let at = at.expect("a search's reply has hits") + start.len();
        reply.body.splice(at..at, format!(r#""total":{},"#, place.total).into_bytes());
        Ok(reply)
    }

    fn search(&self) -> Result<Search> {
        let mut body = Object::body(self.body.as_bytes())?;
        let mut more =
            vec![("track_total_hits", if self.place.is_some() { "false" } else { "true" })];
        if let Some(place) = &self.place {
            body.ignore(&FIRST_ONLY);
            more.extend(place.after.as_deref().map(|after| ("search_after", after)));
        }
        let body = body.to_json(&more);
        let mut search = Search::parse(self.view.mapping(), &self.params, body.as_bytes())?;
        if search.options.limit == 0 {
            return Err(Error::validation("a scroll needs a [size] above 0"));
        }
        if !search.has_exact_sort_values() {
            return Err(Error::validation(
                "in a scroll, the [format] of a sort key has to give UTC to the millisecond",
            ));
        }
        if let Some(place) = &self.place {
            search.query = place.query.clone();
        }
        Ok(search)
    }
}

/// Makes an array of the JSON of sort keys, and adds the id unless it is the last already.
pub(crate) fn break_ties(keys: &[impl AsRef<str>]) -> Result<String> {
    let mut keys: Vec<&str> = keys.iter().map(AsRef::as_ref).collect();
    if keys.is_empty() {
        keys.push(r#""_score""#);
    }
    let last = Json::parse("sort", keys[keys.len() - 1].as_bytes())?;
    let name = match last.is_object() {
        true => last.object()?.members().last().map(|key| key.name.clone()).unwrap_or_default(),
        false => last.text()?,
    };
    if !ID_KEYS.contains(&&*name) {
        keys.push(r#""_doc""#);
    }
    Ok(format!("[{}]", keys.join(",")))
}

/// The JSON of a URL's `field` or `field:order`.
fn url_key(key: &str) -> String {
    match key.rsplit_once(':') {
        Some((name, order)) => serde_json::json!({ name: order }).to_string(),
        None => serde_json::json!(key).to_string(),
    }
}
