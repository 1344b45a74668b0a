//! The mappings with which one request is read for several indexes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::{FieldKind, Mapped, Mapping};

impl Mapping {
    /// Each of `mappings`, with the fields that only the others have. Its integers count as any
    /// numbers where another has doubles. They serve to read a request, and to index nothing.
    pub fn jointly<'a>(mappings: &[&'a Self]) -> Vec<Cow<'a, Self>> {
        let (mut all, mut fractional) = (BTreeMap::new(), BTreeSet::new());
        for (name, mapped) in mappings.iter().flat_map(|mapping| &mapping.fields) {
            all.entry(name).or_insert(mapped);
            if matches!(mapped.field.numbers, Some(FieldKind::Double | FieldKind::Number)) {
                fractional.insert(name);
            }
        }
        let widen = |&mapping: &&'a Self| {
            let mut joint = Cow::Borrowed(mapping);
            for (&name, &other) in &all {
                let own = mapping.fields.get(name);
                let mapped: &Mapped = own.unwrap_or(other);
                let is_narrow = fractional.contains(name)
                    && mapped.field.numbers.is_some_and(FieldKind::is_integer);
                if own.is_none() || is_narrow {
                    let mut mapped = mapped.clone();
                    mapped.field.numbers =
                        is_narrow.then_some(FieldKind::Number).or(mapped.field.numbers);
                    joint.to_mut().fields.insert(name.clone(), mapped);
                }
            }
            joint
        };
        mappings.iter().map(widen).collect()
    }
}
