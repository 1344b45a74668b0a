//! The keys, each known only by the SHA-256 of its token.
//!
//! A token has 160 random bits, so a slow or salted hash would add nothing. It is the Base64 of
//! `id:secret`, which is what both `ApiKey` and `Basic` send.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use nostos_api::{Error, Result};
use nostos_engine::wildcard_matches;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

use super::Role;
use crate::clock::now_millis;
use crate::record::{KEYS, Keeping, Record};

const MAX_KEYS: usize = 10_000;

/// The least length of a token that the operator chooses.
const MIN_TOKEN_BYTES: usize = 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub id: String,
    pub name: String,
    pub role: Role,
    /// Names of indexes or aliases, with `*` for any text.
    pub indexes: Vec<String>,
    /// In milliseconds since 1970, like `expiration`.
    pub creation: u64,
    pub expiration: Option<u64>,
}

/// What only the one who makes a key is told.
pub(crate) struct Credentials {
    pub secret: String,
    pub token: String,
}

pub(crate) struct Keys {
    /// By the hash of the token.
    stored: Record<BTreeMap<String, Arc<Key>>>,
    /// The key of `--admin-key-file`, with its hash. It is never stored.
    given: Option<(String, Arc<Key>)>,
    pub are_required: bool,
}

impl Key {
    pub fn new(name: &str, role: Role, indexes: Vec<String>) -> Self {
        let (id, name) = (random_hex(8), name.to_owned());
        Self { id, name, role, indexes, creation: now_millis(), expiration: None }
    }

    pub fn covers(&self, name: &str) -> bool {
        self.indexes.iter().any(|pattern| wildcard_matches(pattern, name))
    }

    /// Whether it may do everything, to every index.
    pub fn is_unlimited(&self) -> bool {
        self.role == Role::Admin && self.indexes.iter().any(|pattern| pattern == "*")
    }

    fn has_expired(&self) -> bool {
        self.expiration.is_some_and(|end| end <= now_millis())
    }

    fn unlimited(name: &str) -> Self {
        Self::new(name, Role::Admin, vec!["*".into()])
    }
}

impl Keys {
    pub fn open(
        keeping: &Keeping,
        admin_token: Option<&str>,
        are_required: bool,
    ) -> io::Result<Self> {
        let is_fit = |token: &str| {
            token.len() >= MIN_TOKEN_BYTES && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        if admin_token.is_some_and(|token| !is_fit(token)) {
            return Err(io::Error::other(format!(
                "the admin key needs {MIN_TOKEN_BYTES} or more ASCII characters, and no space"
            )));
        }
        let key = || Key { id: "admin-key-file".into(), ..Key::unlimited("admin") };
        let given = admin_token.map(|token| (hash(token.as_bytes()), Arc::new(key())));
        Ok(Self { stored: Record::open(keeping, KEYS)?, given, are_required })
    }

    /// Makes and prints an admin key, if keys are required and no one could make one otherwise.
    pub fn ensure_admin(&self) -> io::Result<()> {
        let has_admin = self.list().iter().any(|key| key.is_unlimited() && !key.has_expired());
        if !self.are_required || self.given.is_some() || has_admin {
            return Ok(());
        }
        let made = self.add(Key::unlimited("admin")).map_err(io::Error::other)?;
        tracing::info!("made an admin key, which is shown once, on standard output");
        writeln!(io::stdout(), "admin key: {}", made.token)
    }

    /// The key of an `Authorization` header, or `None` where no key is needed.
    pub fn authenticate(&self, header: Option<&[u8]>) -> Result<Option<Arc<Key>>> {
        if !self.are_required {
            return Ok(None);
        }
        let refusal = |reason| Error::new(401, "security_exception", reason);
        let header = header.ok_or_else(|| refusal("send a key, as [Authorization: ApiKey KEY]"))?;
        let (scheme, token) = split_at(header, b' ').unwrap_or((header, b""));
        let key = match (&*scheme.to_ascii_lowercase(), token.trim_ascii()) {
            (b"apikey" | b"bearer", token) => self.find(token),
            // Either the id and the secret, or any user with the whole token as the password.
            (b"basic", token) => self
                .find(token)
                .or_else(|| self.find(split_at(&BASE64_STANDARD.decode(token).ok()?, b':')?.1)),
            _ => return Err(refusal("[Authorization] has to start with ApiKey, Bearer or Basic")),
        };
        match key {
            Some(key) if key.has_expired() => Err(refusal("the key has expired")),
            Some(key) => Ok(Some(key)),
            None => Err(refusal("the key is not known")),
        }
    }

    pub fn add(&self, key: Key) -> Result<Credentials> {
        let secret = random_hex(20);
        let token = BASE64_STANDARD.encode(format!("{}:{secret}", key.id));
        self.stored.update(|keys| {
            keys.retain(|_, key| !key.has_expired());
            if keys.len() >= MAX_KEYS {
                return Err(Error::validation(format!(
                    "{MAX_KEYS} keys exist, which is the limit"
                )));
            }
            keys.insert(hash(token.as_bytes()), Arc::new(key.clone()));
            Ok(())
        })?;
        Ok(Credentials { secret, token })
    }

    /// The stored keys, oldest first.
    pub fn list(&self) -> Vec<Arc<Key>> {
        let mut keys: Vec<_> = self.stored.get().values().cloned().collect();
        keys.sort_by_key(|key| key.creation);
        keys
    }

    /// Removes keys, and returns their ids.
    pub fn revoke(&self, is_chosen: impl Fn(&Key) -> bool) -> Result<Vec<String>> {
        self.stored.update(|keys| {
            let removed = keys.extract_if(.., |_, key| is_chosen(key));
            Ok(removed.map(|(_, key)| key.id.clone()).collect())
        })
    }

    /// Comparing hashes in variable time tells nothing about a token.
    fn find(&self, token: &[u8]) -> Option<Arc<Key>> {
        let hash = hash(token);
        match &self.given {
            Some((given, key)) if *given == hash => Some(key.clone()),
            _ => self.stored.get().get(&hash).cloned(),
        }
    }
}

/// That many bytes of the system's randomness.
pub(crate) fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    SystemRandom::new().fill(&mut random).expect("the system has a source of randomness");
    random.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn hash(token: &[u8]) -> String {
    BASE64_STANDARD.encode(digest(&SHA256, token))
}

fn split_at(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}
