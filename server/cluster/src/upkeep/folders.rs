//! Makes and removes the folders of replicas. Each appears and disappears atomically.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use nostos_engine::disk::sync_with_parents;
use nostos_engine::log::Position;
use nostos_engine::replica::{Attachment, Replica};
use nostos_engine::{Error, Mapping, Result};

use super::Place;
use crate::group::{Applied, Members, State};
use crate::meta::Amendment;
use crate::{Cluster, GroupId, IndexMeta, Member, Meta, NodeId, Record, Span, Standing};

/// Where a new group starts. It is past the start of the log, so a later replica is sent a copy.
const FOUNDED: Position = Position { term: 1, index: 1 };

/// A folder that is being made or removed has a name that starts so.
const HIDDEN: char = '.';
const INCOMING: &str = ".incoming";

/// A replica's folder.
pub(super) struct Listed {
    pub group: GroupId,
    pub generation: u64,
    /// Unknown if its manifest is unreadable, and it has never run or its group is gone.
    pub place: Option<Place>,
}

fn founding_state(place: Place, founders: &BTreeSet<NodeId>, members_at: Position) -> State {
    let (Place { index, span }, members) = (place, founders.iter().map(|node| node.0.into()));
    let members = Members::of(members);
    State { members, members_at, index, span, mapping_version: 1, ..State::default() }
}

impl Cluster {
    pub(super) fn replica_folder(&self, group: GroupId, generation: u64) -> PathBuf {
        self.folder().join(format!("{group}-{generation:x}"))
    }

    /// Where the files for a group's replica arrive.
    pub(crate) fn incoming(&self, group: GroupId) -> PathBuf {
        self.folder().join(format!("{group}{INCOMING}"))
    }

    /// The replicas on the disk, of `only` that group or of all. What a crash or a failed step has
    /// left of them is removed.
    pub(super) async fn list_replicas(&self, only: Option<GroupId>) -> Result<Vec<Listed>> {
        let (host, folder) = (self.host.clone(), self.folder());
        let prefix = only.map(|group| group.to_string());
        let known = self.identity.read().founded.clone();
        let list = move || {
            let (disk, mut found) = (&host.options.disk, Vec::new());
            let mut names = disk.list(&folder).map_err(Error::io(&folder))?;
            names.retain(|name| {
                prefix.iter().all(|it| name.trim_start_matches(HIDDEN).starts_with(it))
            });
            names.sort();
            let has_replica =
                |group| names.iter().any(|name| name.split('-').next() == Some(group));
            for name in &names {
                let (path, hex) = (folder.join(name), |text| u64::from_str_radix(text, 16).ok());
                let is_orphan = name.strip_suffix(INCOMING).is_some_and(|it| !has_replica(it));
                if name.starts_with(HIDDEN) || is_orphan {
                    disk.remove_folder(&path).map_err(Error::io(&path))?;
                }
                let numbers = name.split_once('-').and_then(|(a, b)| hex(a).zip(hex(b)));
                let Some((group, generation)) = numbers else { continue };
                let stored = || Applied::read(&host, &path).map(|applied| applied.state.place());
                let place = match known.get(&GroupId(group)).copied().map_or_else(stored, Ok) {
                    Err(error @ Error::Io { .. }) => return Err(error),
                    place => place.ok(),
                };
                found.push(Listed { group: GroupId(group), generation, place });
            }
            Ok(found)
        };
        self.host.blocking(list).await
    }

    fn has_founded(&self, place: Place) -> bool {
        self.identity.read().founded.contains_key(&place.group())
    }

    /// Notes that the node has had a replica of the group. That comes before the replica runs.
    pub(super) async fn note_founded(&self, place: Place) -> Result<()> {
        {
            let (meta, mut identity) = (self.leased_meta(), self.identity.write());
            if identity.founded.insert(place.group(), place).is_none()
                && let Some(meta) = meta
            {
                identity.founded.retain(|_, other| *other == place || !other.is_obsolete(&meta));
            }
        }
        self.save_identity().await
    }

    /// Whether this node is a founder of one of the index's first columns, and has yet to found it.
    pub(crate) fn is_to_found(&self, index: &IndexMeta, span: Span) -> bool {
        index.founders_of(span).is_some_and(|nodes| nodes.contains(&self.node()))
            && !self.has_founded(Place { index: index.id, span })
    }

    /// Makes the folder of a replica that this node should have, and returns its generation.
    pub(super) async fn make_replica(&self, place: Place) -> Result<Option<u64>> {
        // An earlier attempt may have failed after its folder had appeared.
        if let Some(listed) = self.list_replicas(Some(place.group())).await?.pop() {
            return Ok(Some(listed.generation));
        }
        if place.group() == GroupId::META {
            let is_founder = self.identity.read().is_founder;
            return match is_founder && !self.has_founded(place) {
                true => self.create(place, 0, Arc::default(), self.first_meta_state()),
                false => self.create_empty(place),
            }
            .await;
        }
        if let Some(generation) = self.branch(place).await? {
            return Ok(Some(generation));
        }
        let Some(meta) = self.leased_meta() else { return Ok(None) };
        let Some((index, column)) = meta.column(place.group()) else { return Ok(None) };
        match index.founders_of(place.span).filter(|_| self.is_to_found(index, place.span)) {
            Some(founders) if index.is_adopted => self.adopt_folder(place, index, founders).await,
            Some(founders) => {
                // All founders have to start alike, so the first write brings the mapping.
                let state =
                    State { mapping_version: 0, ..founding_state(place, founders, FOUNDED) };
                self.create(place, 0, index.mapping.clone(), state).await
            }
            None if column.wanted.contains(&self.node()) => self.create_empty(place).await,
            None => Ok(None),
        }
    }

    fn first_meta_state(&self) -> State {
        let (mut meta, http) = (Meta::default(), self.settings.http.clone());
        let member = Member { contact: self.contact(), http, standing: Standing::Active };
        meta.amend(Amendment::Join(self.node(), member)).expect("a join is never refused");
        let record = |json: &String| Record { version: 1, json: json.as_str().into() };
        meta.records.extend(self.settings.records.iter().map(|(k, v)| (k.clone(), record(v))));
        let state = founding_state(Place::default(), &meta.voters, FOUNDED);
        State { meta: Some(Arc::new(meta)), ..state }
    }

    /// A replica that is no member yet, and has to be sent everything.
    fn create_empty(&self, place: Place) -> nostos_wire::BoxFuture<'static, Result<Option<u64>>> {
        let state = State { index: place.index, span: place.span, ..State::default() };
        self.create(place, self.next_number(), Arc::default(), state)
    }

    fn create(
        &self,
        place: Place,
        generation: u64,
        mapping: Arc<Mapping>,
        state: State,
    ) -> nostos_wire::BoxFuture<'static, Result<Option<u64>>> {
        let folder = self.replica_folder(place.group(), generation);
        let disk = self.host.options.disk.clone();
        Box::pin(self.host.blocking(move || {
            let created =
                Replica::create(&disk, &folder, state.members_at, mapping, state.to_json());
            created.map(|()| Some(generation))
        }))
    }

    /// Founds one half of a column that has split here.
    async fn branch(&self, place: Place) -> Result<Option<u64>> {
        let parent = self.groups.read().values().find_map(|group| {
            let state = group.machine.applied().state;
            let half =
                state.halves().any(|half| half == place).then(|| state.half(place.span))??;
            let is_founder = half.members.all().any(|member| member == group.replica);
            is_founder.then(|| (group.clone(), half))
        });
        let Some((parent, state)) = parent.filter(|_| !self.has_founded(place)) else {
            return Ok(None);
        };
        let generation = parent.replica.generation;
        let folder = self.replica_folder(place.group(), generation);
        let keeps = move |id: &[u8]| place.span.contains(Span::hash(id));
        let branch =
            move |it: &Replica| it.branch(&folder, state.members_at, state.to_json(), keeps);
        parent.with(branch).await.map(|()| Some(generation))
    }

    /// Moves an ordinary index of the data folder to the replicas.
    async fn adopt_folder(
        &self,
        place: Place,
        index: &IndexMeta,
        founders: &BTreeSet<NodeId>,
    ) -> Result<Option<u64>> {
        let (options, founders) = (self.host.options.clone(), founders.clone());
        let (from, to) =
            (self.settings.data.join(&index.name), self.replica_folder(place.group(), 0));
        let adopt = move || {
            let disk = options.disk.clone();
            Replica::adopt(&from, options, |at| founding_state(place, &founders, at).to_json())?;
            disk.rename(&from, &to).map_err(Error::io(&from))?;
            sync_with_parents(&*disk, &to).map(|()| Some(0))
        };
        self.host.blocking(adopt).await
    }

    /// Removes the folders of unknown place that no keeper has taken over, and none is going to.
    pub(super) async fn remove_unplaced(&self) {
        if self.leased_meta().is_none() {
            return;
        }
        let (unplaced, node) = (std::mem::take(&mut *self.keepers.unplaced.lock()), self.node());
        for listed @ Listed { group, generation, .. } in unplaced {
            if self.keepers.tasks.lock().as_ref().is_none_or(|all| all.contains_key(&group)) {
                continue;
            }
            let is_needed = self.holders(group).is_ok_and(|nodes| nodes.contains(&node));
            if is_needed || self.remove_replica(group, generation).await.is_err() {
                self.keepers.unplaced.lock().push(listed);
            }
        }
    }

    pub(super) async fn remove_replica(&self, group: GroupId, generation: u64) -> Result<()> {
        let (disk, folder) = (self.host.options.disk.clone(), self.folder());
        let from = self.replica_folder(group, generation);
        let trash = folder.join(format!("{HIDDEN}{group}-{generation:x}.removed"));
        let hidden = trash.clone();
        let hide = move || {
            // An earlier attempt may have got further.
            match disk.rename(&from, &hidden) {
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
                renamed => renamed.map_err(Error::io(&from))?,
            }
            disk.sync(&folder).map_err(Error::io(&folder))
        };
        self.remove_folder(self.incoming(group)).await?;
        self.host.blocking(hide).await?;
        self.remove_folder(trash).await
    }
}
