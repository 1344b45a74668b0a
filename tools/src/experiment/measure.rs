//! The measures of one ranking, as `trec_eval` defines them.

use std::fmt;
use std::str::FromStr;

/// A measure, with the rank that it looks down to. It parses from names such as `nDCG@10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measure {
    kind: Kind,
    cutoff: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Ndcg,
    AveragePrecision,
    ReciprocalRank,
    Precision,
    Recall,
}

impl FromStr for Measure {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, cutoff) = text.split_once('@').map_or((text, None), |(n, c)| (n, Some(c)));
        let kind = match name.to_lowercase().as_str() {
            "ndcg" => Kind::Ndcg,
            "map" | "ap" => Kind::AveragePrecision,
            "mrr" | "rr" => Kind::ReciprocalRank,
            "p" | "precision" => Kind::Precision,
            "r" | "recall" => Kind::Recall,
            _ => return Err("the measures are nDCG, MAP, MRR, P and R"),
        };
        let rank = |text: &str| text.parse().ok().filter(|&rank| rank > 0);
        let cutoff = cutoff.map(|text| rank(text).ok_or("a cutoff is a whole number from 1 up"));
        Ok(Self { kind, cutoff: cutoff.transpose()? })
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self.kind {
            Kind::Ndcg => "nDCG",
            Kind::AveragePrecision => "MAP",
            Kind::ReciprocalRank => "MRR",
            Kind::Precision => "P",
            Kind::Recall => "R",
        })?;
        self.cutoff.map_or(Ok(()), |cutoff| write!(formatter, "@{cutoff}"))
    }
}

impl Measure {
    /// `ranked` has the grade of each document of a ranking, and `ideal` those of all relevant
    /// documents, highest first.
    pub(super) fn of(self, ranked: &[u32], ideal: &[u32]) -> f64 {
        let cut = |grades: &[u32]| grades.len().min(self.cutoff.unwrap_or(usize::MAX));
        let ranked = &ranked[..cut(ranked)];
        let mut relevant_ranks =
            (1_u32..).zip(ranked).filter(|(_, grade)| **grade > 0).map(|(rank, _)| f64::from(rank));
        let gain = |grades: &[u32]| -> f64 {
            (2_u32..)
                .zip(grades)
                .map(|(place, &grade)| f64::from(grade) / f64::from(place).log2())
                .sum()
        };
        let (part, whole) = match self.kind {
            Kind::Ndcg => (gain(ranked), gain(&ideal[..cut(ideal)])),
            Kind::AveragePrecision => {
                let precisions =
                    (1_u32..).zip(relevant_ranks).map(|(found, rank)| f64::from(found) / rank);
                (precisions.sum(), ideal.len() as f64)
            }
            Kind::ReciprocalRank => relevant_ranks.next().map_or((0.0, 1.0), |rank| (1.0, rank)),
            Kind::Precision => {
                (relevant_ranks.count() as f64, self.cutoff.unwrap_or(ranked.len()) as f64)
            }
            Kind::Recall => (relevant_ranks.count() as f64, ideal.len() as f64),
        };
        if part > 0.0 { part / whole } else { 0.0 }
    }
}
