//! The snapshots that are held for clients. Each keeps its segments' disk space and memory in use,
//! so there is a limit to their number and to their life.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nostos_api::{Error, Json, Result};
use parking_lot::Mutex;

use super::Cursor;
use crate::access::random_hex;
use crate::catalog::View;

/// The most pins of one key, and the most bytes of their requests. As the limits are for each key,
/// one that is given to the public cannot use up the room of the others.
const MAX_PINS: usize = 500;
const MAX_BYTES: usize = 32 << 20;

const MAX_KEEP_ALIVE: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub(crate) enum Pin {
    Scroll(Arc<tokio::sync::Mutex<Cursor>>),
    PointInTime(View),
}

/// By the key's id, and then by their own.
#[derive(Default)]
pub(crate) struct Pins(Mutex<HashMap<String, HashMap<String, Held>>>);

struct Held {
    pin: Pin,
    /// A pin ends with its index.
    view: View,
    bytes: usize,
    keep_alive: Duration,
    used: Instant,
}

impl Held {
    fn is_alive(&self) -> bool {
        self.used.elapsed() < self.keep_alive && self.view.is_alive()
    }
}

pub(crate) fn keep_alive(json: &Json) -> Result<Duration> {
    let time = json.duration()?;
    if time > MAX_KEEP_ALIVE { Err(json.wrong("at most 24h")) } else { Ok(time) }
}

impl Pins {
    /// Holds a pin of that many `bytes`, and returns its id, which starts with `prefix`.
    pub fn add(
        &self,
        (prefix, owner): (&str, &str),
        view: View,
        (pin, bytes): (Pin, usize),
        keep_alive: Duration,
    ) -> Result<String> {
        let (id, mut all) = (format!("{prefix}{}", random_hex(16)), self.0.lock());
        let own = all.entry(owner.to_owned()).or_default();
        let held: usize = own.values().map(|held| held.bytes).sum();
        if own.len() >= MAX_PINS || held + bytes > MAX_BYTES {
            return Err(Error::busy(format!(
                "open scrolls and points in time are limited to {MAX_PINS}, and their requests to \
                 {MAX_BYTES} bytes; close some, or let them expire"
            )));
        }
        own.insert(id.clone(), Held { pin, view, bytes, keep_alive, used: Instant::now() });
        Ok(id)
    }

    /// A pin, whose life starts anew.
    pub fn renew(&self, owner: &str, id: &str, keep_alive: Option<Duration>) -> Option<Pin> {
        let mut all = self.0.lock();
        let held = all.get_mut(owner)?.get_mut(id).filter(|held| held.is_alive())?;
        (held.used, held.keep_alive) = (Instant::now(), keep_alive.unwrap_or(held.keep_alive));
        Some(held.pin.clone())
    }

    /// Lets go of some of a key's pins, and returns how many.
    pub fn remove(&self, owner: &str, is_chosen: impl Fn(&str, &Pin) -> bool) -> usize {
        let removed: Vec<_> = match self.0.lock().get_mut(owner) {
            Some(own) => own.extract_if(|id, held| is_chosen(id, &held.pin)).collect(),
            None => Vec::new(),
        };
        removed.len()
    }

    pub fn count(&self) -> usize {
        self.0.lock().values().map(HashMap::len).sum()
    }

    /// Lets go of the pins that have expired, outside the lock.
    pub fn sweep(&self) {
        let mut expired = Vec::new();
        self.0.lock().retain(|_, own| {
            expired.extend(own.extract_if(|_, held| !held.is_alive()));
            !own.is_empty()
        });
    }
}
