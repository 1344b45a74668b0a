//! Which parts of a document's source a reply holds.

use nostos_engine::wildcard_matches;
use serde::{Deserialize, Serialize};

use crate::{Json, Object, Reply, Result};

/// The most patterns in one list.
const MAX_PATTERNS: usize = 1024;

/// The options `_source`, `_source_includes` and `_source_excludes`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SourceFilter {
    pub is_off: bool,
    includes: Vec<String>,
    excludes: Vec<String>,
}

impl SourceFilter {
    /// Reads a member `_source`: a boolean, patterns, or an object of includes and excludes.
    pub fn parse(json: &Json) -> Result<Self> {
        let mut filter = Self::default();
        if json.is_object() {
            let mut lists = json.object()?;
            for name in ["includes", "include"] {
                filter.includes.extend(lists.get(name, patterns)?.unwrap_or_default());
            }
            for name in ["excludes", "exclude"] {
                filter.excludes.extend(lists.get(name, patterns)?.unwrap_or_default());
            }
            lists.finish()?;
        } else if let Ok(is_on) = json.flag() {
            filter.is_off = !is_on;
        } else {
            filter.includes = patterns(json)?;
        }
        Ok(filter)
    }

    /// Reads the parameters, if there are any, or else the body's `_source`, if there is one.
    pub fn of_request(params: &mut Object, body: &mut Object) -> Result<Option<Self>> {
        let in_body = body.get("_source", Self::parse)?;
        let mut filter = params.get("_source", Self::parse)?;
        if let Some(includes) = params.get("_source_includes", patterns)? {
            filter.get_or_insert_default().includes = includes;
        }
        if let Some(excludes) = params.get("_source_excludes", patterns)? {
            filter.get_or_insert_default().excludes = excludes;
        }
        // Nothing is stored apart from the source, which `stored_fields` leaves out unless told.
        let stored = body.get("stored_fields", patterns)?;
        let stored = params.get("stored_fields", patterns)?.or(stored);
        let is_off = stored.is_some_and(|names| !names.iter().any(|name| name == "_source"));
        Ok(filter.or(in_body).or(is_off.then(|| Self { is_off, ..Self::default() })))
    }

    /// Writes the chosen parts of `source`, each as it was given.
    pub fn write(&self, source: &str, reply: &mut Reply) -> Result<()> {
        let source = Json { name: "_source".into(), raw: source.trim_ascii() };
        self.write_value(&source, &mut String::new(), self.includes.is_empty(), reply).map(drop)
    }

    /// Writes what is chosen of the value at `path`, and says whether it is worth keeping.
    fn write_value(
        &self,
        value: &Json,
        path: &mut String,
        is_included: bool,
        reply: &mut Reply,
    ) -> Result<bool> {
        let is_container = value.is_object() || value.is_array();
        if !is_container || (is_included && self.excludes.is_empty()) {
            reply.raw(if is_included { value.raw } else { "" });
            return Ok(is_included);
        }
        let (parent_len, mut keeps) = (path.len(), is_included);
        let mut settle = |kept, start, reply: &mut Reply| match kept {
            true => keeps = true,
            false => reply.body.truncate(start),
        };
        if value.is_array() {
            reply.raw("[");
            for item in value.items()? {
                let start = reply.body.len();
                settle(self.write_value(&item, path, is_included, reply.comma())?, start, reply);
            }
            reply.raw("]");
            return Ok(keeps);
        }
        reply.raw("{");
        for member in value.object()?.members() {
            path.extend([if parent_len == 0 { "" } else { "." }, &member.name]);
            if !covers(&self.excludes, path) {
                let (start, included) =
                    (reply.body.len(), is_included || covers(&self.includes, path));
                reply.comma().value(&member.name).raw(":");
                settle(self.write_value(member, path, included, reply)?, start, reply);
            }
            path.truncate(parent_len);
        }
        reply.raw("}");
        Ok(keeps)
    }
}

/// Reads an array of patterns, or a string of them with commas between.
fn patterns(json: &Json) -> Result<Vec<String>> {
    let patterns: Vec<String> = if json.is_array() {
        json.items()?.iter().map(|item| Ok(item.text()?.into_owned())).collect::<Result<_>>()?
    } else {
        json.text()?.split_terminator(',').take(MAX_PATTERNS + 1).map(str::to_owned).collect()
    };
    if patterns.len() > MAX_PATTERNS {
        return Err(json.wrong(&format!("at most {MAX_PATTERNS} patterns")));
    }
    Ok(patterns)
}

/// Whether a pattern matches `path`, or a path that it lies in.
fn covers(patterns: &[String], path: &str) -> bool {
    let mut paths = path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path]);
    paths.any(|path| patterns.iter().any(|pattern| wildcard_matches(pattern, path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_keep_order_and_numbers() {
        let source = r#"{"z":1.50,"a":{"b":1,"c":[{"d":2,"e":3},{"e":4},5]},"a.f":6,"n":null}"#;
        for (filter, expected) in [
            ("true", source),
            (r#"["n","z"]"#, r#"{"z":1.50,"n":null}"#),
            (r#""a.c.d""#, r#"{"a":{"c":[{"d":2}]}}"#),
            (r#""*.*.e""#, r#"{"a":{"c":[{"e":3},{"e":4}]}}"#),
            (r#"{"includes":"a","excludes":["a.c"]}"#, r#"{"a":{"b":1},"a.f":6}"#),
            (r#"{"excludes":"a*"}"#, r#"{"z":1.50,"n":null}"#),
            (r#""z*z""#, "{}"),
        ] {
            let filter = SourceFilter::parse(&Json::parse("", filter.as_bytes()).unwrap()).unwrap();
            let mut reply = Reply::new(200);
            filter.write(source, &mut reply).unwrap();
            assert_eq!(String::from_utf8(reply.body).unwrap(), expected);
        }
    }
}
