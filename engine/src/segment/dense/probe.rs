//! A query, moved to the space of some codes.

use super::codes::{Codes, List, Lists, Section, width};
use super::floats;
use super::space::{self, MAX_ELEMENT, ROUNDING};
use crate::kernels::Kernels;
use crate::kernels::dense::{
    HeadQuery, MAX_LISTS, PANEL, Quantized, RecordQuery, SketchQuery, Stage,
};
use crate::segment::PagedFile;
use crate::{Result, Similarity};

/// The deviation of a sketch's estimate, over its scale times the query's distance from the
/// centroid: `sqrt(1 - 2/π)`, for a residual whose direction is random (Gao and Long, RaBitQ, 2024).
const SKETCH_DEVIATION: f32 = 0.6;

pub(crate) struct Probe {
    similarity: Similarity,
    placed: Vec<f32>,
    quantized: Quantized,
    pub records: RecordQuery,
    /// No less than a measure minus its gain.
    offset: f64,
}

impl Probe {
    /// `None` if the vector is too large for the codes' arithmetic.
    pub fn new(
        kernels: &Kernels,
        (file, codes): (&PagedFile, &Codes),
        similarity: Similarity,
        vector: &[f32],
    ) -> Result<Option<Self>> {
        let (mean, mut placed) = (codes.read(file, Section::Mean)?, vec![0.0; width(vector.len())]);
        placed[..vector.len()].copy_from_slice(vector);
        space::normalize(similarity, &mut placed);
        if similarity != Similarity::Cosine && vector.iter().any(|value| value.abs() > MAX_ELEMENT)
        {
            return Ok(None);
        }
        // A product does not care how far the query is from the mean, so that stays where it is.
        if similarity != Similarity::MaxInnerProduct {
            for (value, &mean) in placed.iter_mut().zip(mean.as_chunks().0) {
                *value -= f32::from_le_bytes(mean);
            }
        }
        kernels.rotate(&mut placed);
        let mut signed = vec![0; placed.len()];
        let quantized @ Quantized { step, sum, square, error_square, .. } =
            kernels.quantize(&placed, None, &mut signed);
        let offset = match similarity {
            Similarity::MaxInnerProduct => {
                let terms =
                    vector.iter().zip(floats(mean)).map(|(&q, m)| f64::from(q) * f64::from(m));
                terms.map(|term| term + 1e-9 * term.abs()).sum::<f64>() + 1e-8
            }
            Similarity::L2Norm => 1e-8 - f64::from((0.5 - ROUNDING) * square),
            _ => space::lift(similarity, vector) + 1.000_002 - f64::from((0.5 - ROUNDING) * square),
        };
        let records =
            RecordQuery { codes: signed, step, sum, reach: space::reach(square, error_square) };
        Ok(Some(Self { similarity, placed, quantized, records, offset }))
    }

    /// The least that a row has to gain to have this score.
    #[inline]
    pub fn gain_for(&self, score: f32) -> f32 {
        let gain = self.similarity.measure_below(score) - self.offset;
        ((gain - 1e-6 * gain.abs()) as f32).max(f32::MIN)
    }

    /// About half the squared distance of a row that has this score.
    pub fn distance_at(&self, score: f32) -> f32 {
        self.quantized.square / 2.0 - self.gain_for(score)
    }

    pub fn heads(&self, kernels: &Kernels, file: &PagedFile, codes: &Codes) -> Result<HeadQuery> {
        let (width, square) = (self.placed.len(), self.quantized.square);
        let (mut components, mut error_square) = (vec![0.0; PANEL * codes.shape.stages], 0.0);
        kernels.project(&self.placed, width, codes.read(file, Section::Basis)?, &mut components);
        let own = space::stages(kernels, &components, std::iter::repeat(None), square, width);
        let stages = own.zip(floats(codes.read(file, Section::Steps)?)).map(|(own, step)| {
            error_square += own.quantized.error_square;
            let (excess, step) = (128 * own.quantized.sum, step * own.quantized.step);
            Stage { codes: bytemuck::cast(own.codes), excess, step, rest: own.rest }
        });
        Ok(HeadQuery { stages: stages.collect(), reach: space::reach(square, error_square) })
    }

    pub fn route<'a>(
        &self,
        kernels: &'a Kernels,
        file: &'a PagedFile,
        codes: &Codes,
    ) -> Result<Route<'a>> {
        let (centroids, lists) = (codes.read(file, Section::Centroids)?, codes.lists(file)?);
        let query = (&self.records.codes[..], self.quantized);
        Ok(Route::new(kernels, self.similarity, query, centroids, lists))
    }

    /// The query's codes in the order that sketches take them.
    pub fn sketch_codes(&self) -> Vec<[[u8; 4]; 8]> {
        let mut ordered = vec![[[0; 4]; 8]; self.placed.len() / 32];
        for (ordered, codes) in ordered.iter_mut().zip(self.records.codes.as_chunks::<32>().0) {
            for dim in 0..32 {
                ordered[dim % 8][dim / 8] = codes[dim];
            }
        }
        ordered
    }

    /// The query for the sketches at a `stop`, which adds so many `deviations` to each estimate.
    #[inline]
    pub fn sketches<'a>(
        &self,
        codes: &'a [[[u8; 4]; 8]],
        stop: &Stop,
        deviations: f32,
    ) -> SketchQuery<'a> {
        let Quantized { step, sum, square, error_square, .. } = self.quantized;
        // The query's own codes blur its product with the centroid, which matters in tight clusters.
        let blur = deviations
            * (2.0 * stop.list.half_square * error_square / self.placed.len() as f32).sqrt();
        let distance_square = match self.similarity {
            Similarity::MaxInnerProduct => square,
            _ => 2.0 * (stop.distance + blur),
        };
        let deviation = (SKETCH_DEVIATION.powi(2) * distance_square + error_square).sqrt();
        let lift = deviations * deviation - step * sum as f32;
        SketchQuery { codes, base: stop.product + blur, lift, step: 2.0 * step }
    }
}

/// The lists in the order in which a query visits them.
pub(crate) struct Route<'a> {
    lists: Lists<'a>,
    nearness: Vec<f32>,
    kernels: &'a Kernels,
    /// The high bits of each list's distance, above its number; and the least of those, ascending.
    keys: Vec<u32>,
    sorted: Vec<u32>,
}

/// A list on a route.
#[derive(Clone, Copy)]
pub(crate) struct Stop {
    pub number: usize,
    pub list: List,
    /// Half the squared distance of its centroid, and the query's product with that.
    pub distance: f32,
    product: f32,
}

impl<'a> Route<'a> {
    pub(super) fn new(
        kernels: &'a Kernels,
        similarity: Similarity,
        (codes, quantized): (&[u8], Quantized),
        centroids: &[u8],
        lists: Lists<'a>,
    ) -> Self {
        let mut nearness = vec![0.0; lists.0.len()];
        kernels.nearness(codes, &[quantized], centroids, &mut nearness);
        let mut keys = vec![0; nearness.len()];
        if similarity == Similarity::MaxInnerProduct {
            let product = |(at, nearness): (usize, &f32)| nearness + lists.get(at).half_square;
            let products: Vec<f32> = nearness.iter().enumerate().map(product).collect();
            kernels.order_keys(&products, products[kernels.largest(&products)], &mut keys);
        } else {
            kernels.order_keys(&nearness, quantized.coded_square / 2.0, &mut keys);
        }
        Self { lists, nearness, kernels, keys, sorted: Vec::with_capacity(256) }
    }

    /// The list at this place in the order.
    #[inline]
    pub fn stop(&mut self, place: usize) -> Option<Stop> {
        while (self.sorted.len()..self.keys.len()).contains(&place) {
            let (known, least) = (self.sorted.len(), self.sorted.last().map_or(0, |last| last + 1));
            self.kernels.next_keys(&self.keys, least, &mut self.sorted);
            self.sorted[known..].sort_unstable();
        }
        let key = *self.sorted.get(place)?;
        let number = key as usize % MAX_LISTS;
        let (list, distance) = (self.lists.get(number), f32::from_bits(key - number as u32));
        Some(Stop { number, list, distance, product: self.nearness[number] + list.half_square })
    }
}
