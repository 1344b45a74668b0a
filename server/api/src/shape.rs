//! `pretty` and `filter_path`, which any request may have.

use nostos_engine::wildcard_matches;

use crate::{Json, Params, Reply, Result};

/// The most names in all the paths of `filter_path`.
const MAX_NAMES: usize = 512;

/// What is left of each path, below some member.
type Paths<'a> = Vec<&'a [String]>;

/// How a reply is to be shown.
#[derive(Debug, Default)]
pub struct Shape {
    /// Whether it is indented.
    pub is_pretty: bool,
    includes: Vec<Vec<String>>,
    excludes: Vec<Vec<String>>,
}

impl Shape {
    /// Reads the parameters. In a path, `*` stands for any text and `**` for any number of levels.
    pub fn parse(params: &Params) -> Result<Self> {
        let mut shape = Self { is_pretty: params.is_pretty(), ..Self::default() };
        let Some(json) = params.filter_path() else { return Ok(shape) };
        let list = json.text()?;
        if list.split([',', '.']).count() > MAX_NAMES {
            return Err(json.wrong(&format!("at most {MAX_NAMES} names")));
        }
        for path in list.split(',').map(str::trim).filter(|path| !path.is_empty()) {
            let paths =
                if path.starts_with('-') { &mut shape.excludes } else { &mut shape.includes };
            paths.push(path.trim_start_matches('-').split('.').map(str::to_owned).collect());
        }
        Ok(shape)
    }

    /// The reply in this shape.
    pub fn apply(&self, reply: Reply) -> Reply {
        // A source may have a key twice, which cannot be filtered. The reply then stays whole.
        let reply = self.filter(&reply).ok().flatten().unwrap_or(reply);
        if self.is_pretty { reply.pretty() } else { reply }
    }

    fn filter(&self, reply: &Reply) -> Result<Option<Reply>> {
        if self.includes.is_empty() && self.excludes.is_empty() {
            return Ok(None);
        }
        let [mut includes, excludes] = [&self.includes, &self.excludes]
            .map(|all| all.iter().map(Vec::as_slice).collect::<Paths>());
        includes.extend(self.includes.is_empty().then_some(&[][..]));
        let mut filtered = Reply::new(reply.status);
        write(&Json::body(&reply.body)?, &includes, &excludes, &mut filtered)?;
        Ok(Some(filtered))
    }
}

/// Writes what is chosen of a value, and says whether it is worth keeping.
fn write(value: &Json, includes: &Paths, excludes: &Paths, reply: &mut Reply) -> Result<bool> {
    let has_ended = |paths: &Paths| paths.iter().any(|path| path.iter().all(|name| name == "**"));
    let (is_chosen, is_object) = (has_ended(includes), value.is_object());
    if includes.is_empty() || has_ended(excludes) {
        return Ok(false);
    }
    if !(is_object || value.is_array()) || is_chosen && excludes.is_empty() {
        reply.raw(value.raw);
        return Ok(is_chosen);
    }
    let children = if is_object { value.object()?.members().to_vec() } else { value.items()? };
    let mut keeps = is_chosen;
    reply.raw(if is_object { "{" } else { "[" });
    for child in children {
        let start = reply.body.len();
        reply.comma();
        let kept = if is_object {
            let includes = if is_chosen { vec![&[][..]] } else { includes.clone() };
            let includes = child.name.split('.').fold(includes, step);
            let excludes = child.name.split('.').fold(excludes.clone(), step);
            write(&child, &includes, &excludes, reply.value(&child.name).raw(":"))?
        } else {
            write(&child, includes, excludes, reply)?
        };
        keeps |= kept;
        reply.body.truncate(if kept { reply.body.len() } else { start });
    }
    reply.raw(if is_object { "}" } else { "]" });
    Ok(keeps)
}

/// What is left of `paths` below the member `name`.
fn step<'a>(paths: Paths<'a>, name: &str) -> Paths<'a> {
    let mut left = Vec::new();
    for path in paths {
        let fixed = &path[path.iter().take_while(|part| *part == "**").count()..];
        left.extend((fixed.len() < path.len() || path.is_empty()).then_some(path));
        left.extend(fixed.first().filter(|part| wildcard_matches(part, name)).map(|_| &fixed[1..]));
    }
    left.sort_unstable();
    left.dedup();
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_choose_members_at_any_depth() {
        let mut reply = Reply::new(200);
        reply.raw(r#"{"z":1.50,"a":{"b":1,"c":[{"d":2,"e":3},{"e":4},5]}}"#);
        for (paths, expected) in [
            ("z,a.b", r#"{"z":1.50,"a":{"b":1}}"#),
            ("a.*.d", r#"{"a":{"c":[{"d":2}]}}"#),
            ("**.e", r#"{"a":{"c":[{"e":3},{"e":4}]}}"#),
            ("a,-a.c", r#"{"a":{"b":1}}"#),
            ("-a", r#"{"z":1.50}"#),
            ("none", "{}"),
        ] {
            let shape = Shape::parse(&Params::parse(&format!("filter_path={paths}"))).unwrap();
            assert_eq!(String::from_utf8(shape.apply(reply.clone()).body).unwrap(), expected);
        }
    }
}
