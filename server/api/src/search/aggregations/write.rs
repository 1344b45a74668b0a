//! Writes the results of aggregations in Elasticsearch's shapes.

use nostos_engine::{Aggregated, Bucket, BucketOrder, FieldKind, Figure, Stats, Value};

use super::buckets::as_in_java;
use super::{Aggregations, Column, FIGURES, Form, Shape};
use crate::{Reply, Result};

impl Aggregations {
    /// Writes one member for each of `shapes`.
    pub(super) fn write_level(
        &self,
        shapes: &[Shape],
        results: &[Aggregated],
        reply: &mut Reply,
    ) -> Result<()> {
        for (shape, result) in shapes.iter().zip(results) {
            match self.has_typed_keys {
                true => reply.comma().value(&format!("{}#{}", shape.kind, shape.name)),
                false => reply.comma().value(&shape.name),
            };
            reply.raw(":{");
            if let Some(meta) = &shape.meta {
                reply.raw(r#""meta":"#).raw(meta).raw(",");
            }
            match (result, &shape.form) {
                (Aggregated::Stats(stats), Form::Metric(column, figure)) => {
                    write_stats(stats, column, *figure, reply)
                }
                (Aggregated::Buckets { buckets, other_docs }, _) => {
                    self.write_buckets(shape, buckets, *other_docs, reply)?
                }
                (Aggregated::Count(count) | Aggregated::Stats(Stats { count, .. }), _) => {
                    reply.raw(r#""value":"#).value(count);
                }
            }
            reply.raw("}").check_size()?;
        }
        Ok(())
    }

    fn write_buckets(
        &self,
        shape: &Shape,
        buckets: &[Bucket],
        other_docs: u64,
        reply: &mut Reply,
    ) -> Result<()> {
        let mut buckets: Vec<&Bucket> = buckets.iter().collect();
        let is_keyed = match shape.form {
            Form::Single => {
                return buckets.iter().try_for_each(|only| self.write_contents(shape, only, reply));
            }
            Form::Histogram { is_keyed, order, .. } => {
                match order {
                    (BucketOrder::Docs, false) => buckets.sort_by_key(|bucket| bucket.docs),
                    (BucketOrder::Docs, true) => buckets.sort_by_key(|bucket| !bucket.docs),
                    (_, true) => buckets.reverse(),
                    (_, false) => {}
                }
                is_keyed
            }
            Form::Listed { is_keyed, .. } => is_keyed,
            Form::Terms(_) | Form::Metric(..) => {
                reply
                    .raw(r#""doc_count_error_upper_bound":0,"sum_other_doc_count":"#)
                    .value(&other_docs)
                    .raw(",");
                false
            }
        };
        reply.raw(if is_keyed { r#""buckets":{"# } else { r#""buckets":["# });
        for (index, bucket) in buckets.into_iter().enumerate() {
            let open = |reply: &mut Reply, name: &dyn Fn() -> String| {
                if is_keyed {
                    reply.comma().value(&name()).raw(":{")
                } else {
                    reply.comma().raw("{")
                };
            };
            match (&shape.form, &bucket.key) {
                (Form::Listed { buckets, .. }, _) => {
                    open(reply, &|| buckets[index].0.clone());
                    reply.raw(&buckets[index].1);
                }
                (Form::Terms(column) | Form::Histogram { column, .. }, Some(key)) => {
                    let number =
                        if let Value::Number(number) = key { Some(number.as_f64()) } else { None };
                    let text = number.and_then(|number| column.text(number));
                    open(reply, &|| text.clone().or(number.map(as_in_java)).unwrap_or_default());
                    if let Some(text) = &text {
                        reply.raw(r#""key_as_string":"#).value(text).raw(",");
                    }
                    match shape.kind.as_str() {
                        "histogram" => reply.raw(r#""key":"#).value(&number),
                        _ => column.write(key, reply.raw(r#""key":"#)),
                    };
                    reply.raw(",");
                }
                _ => open(reply, &String::new),
            }
            self.write_contents(shape, bucket, reply)?;
            reply.raw("}").check_size()?;
        }
        reply.raw(if is_keyed { "}" } else { "]" });
        Ok(())
    }

    fn write_contents(&self, shape: &Shape, bucket: &Bucket, reply: &mut Reply) -> Result<()> {
        self.write_level(
            &shape.children,
            &bucket.children,
            reply.raw(r#""doc_count":"#).value(&bucket.docs),
        )
    }
}

/// Writes one figure as `value`, or all under their names.
fn write_stats(stats: &Stats, column: &Column, only: Option<Figure>, reply: &mut Reply) {
    if only.is_none() {
        reply.raw(r#""count":"#).value(&stats.count).raw(",");
    }
    let wanted = FIGURES[1..].iter().filter(|(_, figure)| only.is_none_or(|only| only == *figure));
    for (index, &(name, figure)) in wanted.enumerate() {
        let (name, value) = (if only.is_some() { "value" } else { name }, stats.get(figure));
        reply.raw(if index > 0 { "," } else { "" }).value(name).raw(":");
        match value {
            Some(sum) if sum.is_infinite() => {
                reply.value(if sum > 0.0 { "Infinity" } else { "-Infinity" })
            }
            _ => reply.value(&value),
        };
        let is_date = column.kind == Some(FieldKind::Date) && stats.count > 0;
        if let Some(text) = value.filter(|_| is_date).and_then(|value| column.text(value)) {
            reply.raw(&format!(r#","{name}_as_string":"#)).value(&text);
        }
    }
}
