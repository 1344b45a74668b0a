//! Which nodes are to have each column.
//!
//! Replicas stay where they are unless they have to move. A vacancy goes to the node that has least
//! of that index, and then least of all. Then replicas move from the fullest node to the emptiest
//! until they differ by one at most. Rendezvous hashing breaks ties; alone it would be even only
//! with hundreds of replicas on each node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::ids::mix;
use crate::{GroupId, NodeId, Standing};

/// A column to place.
pub struct Slot<'a> {
    /// Its group.
    pub group: GroupId,
    /// The id of its index.
    pub index: u64,
    /// How many nodes it wants.
    pub copies: usize,
    /// The nodes that it has, before and after.
    pub holders: &'a mut BTreeSet<NodeId>,
}

/// What an active node holds.
#[derive(Default)]
struct Load {
    slots: BTreeSet<usize>,
    by_index: BTreeMap<u64, usize>,
}

impl Load {
    fn of(&self, slot: &Slot) -> usize {
        self.by_index.get(&slot.index).copied().unwrap_or(0)
    }
}

struct Loads(BTreeMap<NodeId, Load>);

impl Loads {
    fn add(&mut self, number: usize, slot: &mut Slot, node: NodeId) {
        slot.holders.insert(node);
        if let Some(load) = self.0.get_mut(&node) {
            load.slots.insert(number);
            *load.by_index.entry(slot.index).or_default() += 1;
        }
    }

    fn remove(&mut self, number: usize, slot: &mut Slot, node: NodeId) {
        slot.holders.remove(&node);
        if let Some(load) = self.0.get_mut(&node) {
            load.slots.remove(&number);
            *load.by_index.entry(slot.index).or_default() -= 1;
        }
    }

    /// Orders the nodes for a slot, the most suitable first. One that is not active comes last.
    fn rank(&self, slot: &Slot, node: NodeId) -> (usize, usize, u64) {
        let (own, all) =
            self.0.get(&node).map_or((usize::MAX, 0), |load| (load.of(slot), load.slots.len()));
        (own, all, mix(slot.group.0, node.0))
    }

    fn best_for(&self, slot: &Slot) -> Option<NodeId> {
        let free = self.0.keys().copied().filter(|node| !slot.holders.contains(node));
        free.min_by_key(|&node| self.rank(slot, node))
    }

    /// A slot whose replica should move, from where and to where.
    fn next_move(&self, slots: &[Slot]) -> Option<(usize, NodeId, NodeId)> {
        let (&from, full) = self.0.iter().max_by_key(|(_, load)| load.slots.len())?;
        let (&to, empty) = self.0.iter().min_by_key(|(_, load)| load.slots.len())?;
        if full.slots.len() <= empty.slots.len() + 1 {
            return None;
        }
        let number = full.slots.difference(&empty.slots).copied().min_by_key(|&number| {
            let slot = &slots[number];
            (Reverse(full.of(slot) as isize - empty.of(slot) as isize), mix(slot.group.0, to.0))
        });
        Some((number?, from, to))
    }
}

/// Changes the holders of `slots` as little as `nodes` allow.
pub fn place(nodes: &BTreeMap<NodeId, Standing>, slots: &mut [Slot]) {
    let active = nodes.iter().filter(|(_, standing)| **standing == Standing::Active);
    let mut loads = Loads(active.map(|(&node, _)| (node, Load::default())).collect());
    if loads.0.is_empty() {
        return;
    }
    for (number, slot) in slots.iter_mut().enumerate() {
        let stays = |node: &NodeId| nodes.get(node).is_some_and(|it| *it != Standing::Leaving);
        for node in std::mem::take(slot.holders).into_iter().filter(stays) {
            loads.add(number, slot, node);
        }
    }
    for (number, slot) in slots.iter_mut().enumerate() {
        let is_away = |node: &NodeId| nodes[node] == Standing::Away;
        while slot.holders.iter().filter(|node| !is_away(node)).count() < slot.copies
            && let Some(node) = loads.best_for(slot)
        {
            loads.add(number, slot, node);
            let replaced = slot.holders.iter().copied().find(is_away);
            replaced.into_iter().for_each(|node| loads.remove(number, slot, node));
        }
        while slot.holders.len() > slot.copies
            && let Some(&node) =
                slot.holders.iter().max_by_key(|node| (is_away(node), loads.rank(slot, **node)))
        {
            loads.remove(number, slot, node);
        }
    }
    while let Some((number, from, to)) = loads.next_move(slots) {
        loads.remove(number, &mut slots[number], from);
        loads.add(number, &mut slots[number], to);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(nodes: &BTreeMap<NodeId, Standing>, columns: &mut [BTreeSet<NodeId>]) {
        let slot = |(n, holders)| Slot { group: GroupId(n), index: n % 7, copies: 3, holders };
        place(nodes, &mut (1..).zip(columns).map(slot).collect::<Vec<_>>());
    }

    fn count(columns: &[BTreeSet<NodeId>], node: u64) -> usize {
        columns.iter().filter(|holders| holders.contains(&NodeId(node))).count()
    }

    #[test]
    fn a_join_moves_its_share_and_only_to_the_new_node() {
        let (mut nodes, mut columns) = (BTreeMap::new(), vec![BTreeSet::new(); 100]);
        for size in 1..=20 {
            let before = columns.clone();
            nodes.insert(NodeId(size), Standing::Active);
            run(&nodes, &mut columns);
            let copies = 3.min(size as usize);
            assert!(columns.iter().all(|holders| holders.len() == copies));
            let fair = 100 * copies / size as usize;
            assert!((1..=size).all(|node| (fair..=fair + 1).contains(&count(&columns, node))));
            let mut gained = columns.iter().zip(&before).flat_map(|(new, old)| new.difference(old));
            assert!(gained.all(|node| node.0 == size));
        }
    }

    #[test]
    fn a_node_loses_its_replicas_only_to_one_that_can_take_them() {
        let mut nodes: BTreeMap<_, _> = (1..=3).map(|n| (NodeId(n), Standing::Active)).collect();
        let mut columns = vec![BTreeSet::new(); 12];
        let mut after = |node, standing| {
            nodes.insert(NodeId(node), standing);
            run(&nodes, &mut columns);
            [1, 2, 3, 4].map(|node| count(&columns, node))
        };
        assert_eq!(after(3, Standing::Active), [12, 12, 12, 0]);
        assert_eq!(after(3, Standing::Away), [12, 12, 12, 0]);
        assert_eq!(after(4, Standing::Active), [12, 12, 0, 12]);
        assert_eq!(after(3, Standing::Active), [9, 9, 9, 9]);
        assert_eq!(after(1, Standing::Silent), [9, 9, 9, 9]);
        assert_eq!(after(1, Standing::Leaving), [0, 12, 12, 12]);
    }
}
