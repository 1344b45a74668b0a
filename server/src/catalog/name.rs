//! Which names are indexes. Each is one visible entry of the data folder.

use nostos_api::{Error, Result};

/// The longest name of a new index. It leaves room in a file name for the staging folder's suffix.
const MAX_NEW_BYTES: usize = 240;

pub(super) fn check_existing(name: &str) -> Result<()> {
    if name.contains([',', '*']) || name == "_all" {
        return Err(Error::argument(format!(
            "[{name:.80}]: this request takes one index, and no list or pattern"
        )));
    }
    if name.is_empty() || name.len() > 255 || name.starts_with('.') || name.contains(['/', '\0']) {
        return Err(Error::no_index(name));
    }
    Ok(())
}

pub(super) fn check_new(name: &str) -> Result<()> {
    check_name(name, "invalid_index_name_exception").map_err(|error| error.in_index(name))
}

/// Elasticsearch's rules, and no dot at the start. Aliases, repositories and snapshots have them
/// too, each with its own `kind` of error.
pub(crate) fn check_name(name: &str, kind: &'static str) -> Result<()> {
    let rule = if !(1..=MAX_NEW_BYTES).contains(&name.len()) {
        format!("must have 1 to {MAX_NEW_BYTES} bytes")
    } else if name.starts_with(['.', '_', '-', '+']) {
        "must not start with '.', '_', '-' or '+'".into()
    } else if let Some(c) = name.chars().find(|&c| c.is_control() || r#"\/*?"<>| ,#:"#.contains(c))
    {
        format!("must not contain {c:?}")
    } else if name.chars().any(char::is_uppercase) {
        "must be lowercase".into()
    } else {
        return Ok(());
    };
    Err(Error::new(400, kind, format!("the name [{name:.255}] {rule}")))
}
