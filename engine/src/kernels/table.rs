//! Compiles the kernels for each instruction set, and picks one at run time.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use super::dense::*;
use super::vector::Portable;
#[cfg(target_arch = "x86_64")]
use super::vector::{Avx2, Avx512};
use super::*;

/// A set of kernels. All give the same answers, bit for bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Any processor.
    Portable,
    /// x86-64 with AVX2 and BMI2.
    Avx2,
    /// x86-64 with AVX-512 up to VBMI2 and VNNI: Intel since Ice Lake, and AMD since Zen 4.
    Avx512,
}

impl InstructionSet {
    const ALL: [Self; 3] = [Self::Portable, Self::Avx2, Self::Avx512];

    /// The sets that this processor runs, from the slowest to the fastest.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|set| set.table().is_some())
    }

    /// The fastest set that this processor runs, or the one that the environment variable
    /// `NOSTOS_KERNELS` names, if it runs that.
    pub fn selected() -> Self {
        static SELECTED: LazyLock<InstructionSet> = LazyLock::new(|| {
            let name = std::env::var("NOSTOS_KERNELS").unwrap_or_default();
            let named = InstructionSet::available().find(|set| set.name() == name);
            named.or(InstructionSet::available().max()).unwrap_or(InstructionSet::Portable)
        });
        *SELECTED
    }

    /// `portable`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        ["portable", "avx2", "avx512"][self as usize]
    }

    fn table(self) -> Option<&'static Kernels> {
        static TABLES: LazyLock<[Option<Kernels>; 3]> = LazyLock::new(Kernels::detect);
        TABLES[self as usize].as_ref()
    }

    /// The kernels of this set, or the portable ones if the processor lacks it.
    pub(crate) fn kernels(self) -> &'static Kernels {
        self.table().unwrap_or_else(|| Self::Portable.kernels())
    }
}

/// The table for one vector type, if the processor has all of `features`.
macro_rules! table {
    ($vector:ty, $features:tt, $($module:ident::$name:ident $signature:tt -> $result:ty;)*) => {
        table!(@detect $features).then_some(Kernels {
            $($name: table!(@entry $vector, $features, $module::$name $signature -> $result),)*
        })
    };
    (@detect [$($feature:tt),*]) => { (true $(&& is_x86_feature_detected!($feature))*) };
    (@entry $vector:ty, [$($feature:tt),*], $module:ident::$name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        $(#[target_feature(enable = $feature)])*
        unsafe fn $name($($argument: $type),*) -> $result {
            $module::$name::<$vector>($($argument),*)
        }
        $name
    }};
}

macro_rules! kernels {
    ($($module:ident::$name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// The kernels of one instruction set. Each is documented in its module.
        pub(crate) struct Kernels {
            $($name: unsafe fn($($type),*) -> $result,)*
        }

        impl Kernels {
            fn detect() -> [Option<Self>; 3] {
                let portable = table!(Portable, [], $($module::$name($($argument: $type),*) -> $result;)*);
                #[cfg(not(target_arch = "x86_64"))]
                let (avx2, avx512) = (None, None);
                #[cfg(target_arch = "x86_64")]
                let (avx2, avx512) = (
                    table!(Avx2, ["avx2", "bmi1", "bmi2", "lzcnt", "popcnt"],
                        $($module::$name($($argument: $type),*) -> $result;)*),
                    table!(Avx512, ["avx2", "bmi1", "bmi2", "lzcnt", "popcnt", "avx512bw", "avx512dq",
                        "avx512vl", "avx512vbmi", "avx512vbmi2", "avx512vpopcntdq", "avx512vnni"],
                        $($module::$name($($argument: $type),*) -> $result;)*),
                );
                [portable, avx2, avx512]
            }

            $(#[inline(always)]
            pub fn $name(&self, $($argument: $type),*) -> $result {
                // SAFETY: A table is only made after the features of its kernels were detected.
                unsafe { (self.$name)($($argument),*) }
            })*
        }
    };
}

kernels! {
    emit::emit(lead: &DocSet, partner: Option<Partner>, sweep: &mut Sweep, limit: usize, out: &mut Batch) -> ();
    frequent::emit_frequent(container: &Container, leaf: &Leaf, shortest: u8, threshold: i32, sweep: &mut Sweep, out: &mut Batch) -> ();
    probe::filter(set: &DocSet, members: bool, batch: &mut Batch, windows: &mut Windows) -> ();
    probe::probe(set: &DocSet, batch: &Batch, hits: &mut Batch, windows: &mut Windows) -> ();
    probe::number(batch: &Batch, out: &mut Batch) -> ();
    frequency::spans(container: &Container, ranked: &Batch, out: &mut Spans) -> ();
    score::sum_cells(bounds: &[Bound], cells: u16, sums: &mut CellSums) -> ();
    score::cells_reaching(sums: &CellSums, without: &Bound, threshold: i32) -> CellMask;
    score::begin(candidates: &mut Candidates, bounds: &[Bound]) -> ();
    score::score(candidates: &mut Candidates, tfs: &Lanes, leaf: &Leaf, bound: &Bound, effect: Effect, threshold: i32) -> ();
    weights::read_weights(weights: Padded, width: u8, spans: &mut Spans, len: usize) -> ();
    weights::score_weights(candidates: &mut Candidates, weights: &Lanes, leaf: &Weighted, bound: &Bound, threshold: i32) -> ();
    score::prune(candidates: &mut Candidates, threshold: i32) -> ();
    score::round(candidates: &mut Candidates, unit: f64) -> ();
    phrase::expand(positions: Padded, width: u8, spans: &Spans, len: usize, matches: &mut Matches) -> ();
    phrase::verify(positions: Padded, width: u8, spans: &Spans, distance: i32, matches: &mut Matches) -> ();
    count::count_bitmaps(first: &DocSet, all: &[DocSet], none: &[DocSet]) -> u32;
    count::count_common(lead: &DocSet, other: &DocSet) -> u32;
    count::unite(bitmaps: &[DocSet], cells: u16, out: &mut Bitmap) -> ();
    project::add_rows(matrix: &[u8], weights: &[(u32, f32)], sums: &mut [f32]) -> ();
    range::mark_range(values: &Packed, low: u32, high: u32, out: &mut [u8]) -> ();
    range::gather_codes(values: &Packed, places: &[u16], range: [u32; 2], absent: u32, out: &mut Vec<u32>) -> ();
    select::cut(scores: &mut Vec<u32>, docs: &mut Vec<u32>, wanted: usize, floor: u32) -> u32;
    select::nth_largest_byte(bytes: &[[u8; 64]], nth: usize, low: u8, high: u8) -> u8;
    measure::measure(target: &Target, stored: &[u8]) -> f64;
    measure::squared_length(vector: &[f32]) -> f64;
    floats::rotate(values: &mut [f32]) -> ();
    floats::quantize(values: &[f32], step: Option<f32>, out: &mut [u8]) -> Quantized;
    floats::signs(values: &[f32], centroid: &[f32], words: &mut [u32]) -> SignSums;
    floats::project(rows: &[f32], dims: usize, matrix: &[u8], out: &mut [f32]) -> ();
    products::nearness(codes: &[u8], vectors: &[Quantized], points: &[u8], out: &mut [f32]) -> ();
    products::largest(values: &[f32]) -> usize;
    products::exceeding(values: &[f32], bias: f32, floors: &[f32], out: &mut Vec<usize>) -> ();
    products::order_keys(values: &[f32], top: f32, out: &mut [u32]) -> ();
    products::next_keys(keys: &[u32], least: u32, out: &mut Vec<u32>) -> ();
    sift::sift_sketches(query: &SketchQuery, blocks: &[u8], next: &[u8], floor: f32, out: &mut Vec<Candidate>) -> ();
    sift::sift_records(query: &RecordQuery, records: &[u8], first: u32, floor: f32, out: &mut Vec<Candidate>) -> ();
    sift::sift_heads(query: &HeadQuery, tile: &[u8], is_cold: bool, floor: f32, out: &mut Vec<Candidate>) -> ();
}
