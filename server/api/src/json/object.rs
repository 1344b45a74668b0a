//! The members of a JSON object, or the parameters of a URL.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::{Json, MAX_CHILDREN, unquote};
use crate::{Error, Result};

type Members<'a> = Vec<Json<'a>>;

/// The members that have not been taken yet, in the order in which they were written.
#[derive(Clone, Debug)]
pub struct Object<'a> {
    /// `None` for the parameters of a URL.
    name: Option<Cow<'a, str>>,
    members: Members<'a>,
}

impl<'a> Object<'a> {
    /// The body of a request. A missing one is an empty object.
    pub fn body(bytes: &'a [u8]) -> Result<Self> {
        Json::body(bytes)?.object()
    }

    /// Checks and reads an object in one pass.
    pub(crate) fn line(name: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let raw = str::from_utf8(bytes).map_err(|cause| Error::parsing(cause.to_string()))?;
        Self::read(&Json { name: name.into(), raw })
    }

    pub(crate) fn empty() -> Self {
        Self::params(std::iter::empty())
    }

    pub(super) fn params(members: impl Iterator<Item = Json<'a>>) -> Self {
        Self { name: None, members: members.collect() }
    }

    pub(super) fn read(json: &Json<'a>) -> Result<Self> {
        let mut parser = serde_json::Deserializer::from_str(json.raw);
        let members = (parser.deserialize_map(MemberVisitor))
            .and_then(|members| parser.end().map(|()| members))
            .map_err(|cause| json.invalid(&cause))?;
        if members.len() > 1 {
            let mut names: SmallVec<[&str; 8]> = members.iter().map(|json| &*json.name).collect();
            names.sort_unstable();
            if let Some([name, _]) = names.array_windows().find(|[a, b]| a == b) {
                return Err(Error::parsing(format!("[{:.80}] has [{name:.80}] twice", json.name)));
            }
        }
        Ok(Self { name: Some(json.name.clone()), members })
    }

    /// Takes a member out. A null counts as missing.
    #[inline]
    pub fn take(&mut self, name: &str) -> Option<Json<'a>> {
        let index = self.members.iter().position(|member| member.name == name)?;
        Some(self.members.remove(index)).filter(|member| member.raw != "null")
    }

    /// Takes a member out, and reads it, as in `object.get("size", Json::count)`.
    #[inline]
    pub fn get<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&Json<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(name).as_ref().map(read).transpose()
    }

    /// Takes out a member that has to be there.
    pub fn require(&mut self, name: &str) -> Result<Json<'a>> {
        self.take(name).ok_or_else(|| Error::parsing(format!("{} needs [{name}]", self.place())))
    }

    /// Adds a member, in place of any of its name.
    pub(crate) fn set(&mut self, member: Json<'a>) {
        self.ignore(&[&member.name]);
        self.members.push(member);
    }

    /// Drops options that change no answer.
    pub fn ignore(&mut self, names: &[&str]) {
        self.members.retain(|member| !names.contains(&&*member.name));
    }

    /// Drops options that change no answer while they have the value that is paired with them.
    pub fn ignore_defaults(&mut self, defaults: &[(&str, &str)]) {
        self.members.retain(|member| {
            !defaults.iter().any(|(name, value)| {
                member.name == *name && member.text().is_ok_and(|text| text == *value)
            })
        });
    }

    /// Refuses the first member that no one has taken.
    #[inline]
    pub fn finish(self) -> Result<()> {
        let Some(Json { name, raw }) = self.members.first() else { return Ok(()) };
        let reason = format!("[{name:.80}] in {} is not supported (given {raw:.80})", self.place());
        Err(if self.name.is_some() { Error::parsing(reason) } else { Error::argument(reason) })
    }

    /// The only member, which is `what`.
    pub fn only(mut self, what: &str) -> Result<Json<'a>> {
        if self.members.len() == 1 {
            return Ok(self.members.remove(0));
        }
        let names = self.members.iter().take(5).map(|member| format!("{:.80}", member.name));
        let (place, names) = (self.place(), names.collect::<Vec<_>>().join(", "));
        Err(Error::parsing(format!("{place} has to hold exactly one {what}, not [{names}]")))
    }

    /// The members that are left.
    pub fn members(&self) -> &[Json<'a>] {
        &self.members
    }

    /// The JSON of an object with the members that are left, and then `more`, whose values are JSON.
    pub fn to_json(&self, more: &[(&str, &str)]) -> String {
        let all =
            self.members.iter().map(|json| (&*json.name, json.raw)).chain(more.iter().copied());
        let all = all.map(|(name, raw)| format!("{}:{raw}", serde_json::Value::from(name)));
        format!("{{{}}}", all.collect::<Vec<_>>().join(","))
    }

    fn place(&self) -> String {
        self.name.as_ref().map_or("the URL".into(), |name| format!("[{name:.80}]"))
    }
}

struct MemberVisitor;

impl<'a> Visitor<'a> for MemberVisitor {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Members::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            if members.len() == MAX_CHILDREN {
                return Err(de::Error::custom(format_args!("over {MAX_CHILDREN} members")));
            }
            let name = unquote(key.get()).map_err(de::Error::custom)?;
            members.push(Json { name, raw: value.get() });
        }
        Ok(members)
    }
}
