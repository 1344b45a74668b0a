//! Things that a node holds for others, for as long as they keep asking.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) struct Shelf<T>(Mutex<Held<T>>);

struct Held<T> {
    by_number: BTreeMap<u64, (Arc<T>, Instant)>,
    /// So that all searches of one snapshot share an entry.
    by_address: BTreeMap<usize, u64>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::new(Held { by_number: BTreeMap::new(), by_address: BTreeMap::new() }))
    }
}

impl<T> Shelf<T> {
    /// Holds `item` for at least `time`, and returns its number, which `number` gives a new one.
    pub fn put(&self, item: &Arc<T>, time: Duration, number: impl FnOnce() -> u64) -> u64 {
        let (mut held, end) = (self.0.lock(), Instant::now() + time);
        let number = *held.by_address.entry(Arc::as_ptr(item).addr()).or_insert_with(number);
        let entry = held.by_number.entry(number).or_insert_with(|| (item.clone(), end));
        entry.1 = entry.1.max(end);
        number
    }

    /// An item, which is then held for at least `time`.
    pub fn get(&self, number: u64, time: Duration) -> Option<Arc<T>> {
        let mut held = self.0.lock();
        let (item, end) = held.by_number.get_mut(&number)?;
        *end = (*end).max(Instant::now() + time);
        Some(item.clone())
    }

    /// Ends an item's time.
    pub fn expire(&self, number: u64) {
        self.0.lock().by_number.entry(number).and_modify(|(_, end)| *end = Instant::now());
    }

    /// Takes the items whose time is over, for the caller to drop.
    pub fn sweep(&self) -> Vec<Arc<T>> {
        let (Held { by_number, by_address }, now) = (&mut *self.0.lock(), Instant::now());
        let expired = by_number.extract_if(.., |_, (_, end)| *end <= now);
        let expired = expired.map(|(_, (item, _))| item);
        expired.inspect(|item| _ = by_address.remove(&Arc::as_ptr(item).addr())).collect()
    }
}
