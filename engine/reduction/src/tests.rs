//! Each method against plain arithmetic, on rows whose answer is known.

use crate::table::{Table, dot};
use crate::{Error, Matrix, Method, Metric, Reduction, Row, pivot, reduce};

const METHODS: [Method; 5] = [Method::Qr, Method::Svd, Method::Cov, Method::Nmf, Method::Cluster];

fn matrix(rows: &Table, is_sparse: bool, memory_bytes: usize) -> Matrix {
    let mut matrix = Matrix::new(rows.width, memory_bytes, &std::env::temp_dir());
    for row in rows.rows() {
        let (columns, values): (Vec<u32>, Vec<f32>) =
            (0..).zip(row).filter(|(_, value)| **value != 0.0).unzip();
        matrix
            .push(if is_sparse { Row::sparse(&columns, &values) } else { Row::dense(row) })
            .unwrap();
    }
    matrix
}

fn reduced(matrix: &Matrix, method: Method, dims: usize) -> Reduction {
    let found = reduce(matrix, method, dims, Metric::Distance, &|_, done| done <= 1.0).unwrap();
    let gram = Table { values: found.basis.clone(), width: dims }.gram();
    let identity = Table::from_fn(dims, dims, |row, column| f32::from(row == column));
    assert!(
        gram.values.iter().zip(identity.values).all(|(a, b)| (a - b).abs() < 1e-4),
        "{method:?}"
    );
    found
}

/// Mixtures of `rank` parts, none of them negative, and the last column empty.
fn mixtures(seed: u64, len: usize, width: usize, rank: usize) -> Table {
    let mut random = fastrand::Rng::with_seed(seed);
    let weights = Table::from_fn(len, rank, |_, _| random.f32().powi(3) + 1e-3);
    let parts = Table::from_fn(rank, width, |part, column| {
        f32::from(column + 1 < width && (column % rank == part || random.u8(..4) == 0))
            * (0.5 + random.f32())
    });
    Table::product(weights.view(), parts.view())
}

#[test]
fn rows_of_low_rank_lose_nothing() {
    for (seed, len, dims) in [(1, 300, 4), (2, 17_000, 4), (3, 50, 7)] {
        let rows = mixtures(seed, len, 24, 4);
        for (method, is_sparse) in METHODS.into_iter().flat_map(|m| [(m, false), (m, true)]) {
            let found = reduced(&matrix(&rows, is_sparse, 200_000), method, dims);
            let case = format!("{method:?} {len} {is_sparse}: {:?}", (found.error, found.recall));
            assert!(found.variance_kept > 0.999 && found.recall > 0.98, "{case}");
            assert!(found.error < 0.02 || method == Method::Cluster, "{case}");
        }
    }
}

#[test]
fn rows_on_disk_give_what_rows_in_memory_do() {
    let rows = mixtures(4, 9000, 12, 9);
    for method in METHODS {
        let [held, spilled] =
            [usize::MAX, 0].map(|bytes| reduced(&matrix(&rows, true, bytes), method, 3));
        assert_eq!((held.basis, held.error), (spilled.basis, spilled.error));
    }
}

#[test]
fn svd_keeps_the_longest_axes_and_cov_those_that_vary_most() {
    // A constant 10 on the first axis, and ±3, ±2 or ±1 on one of the others.
    let rows = Table::from_fn(60, 4, |row, column| match column {
        0 => 10.0,
        _ => f32::from(row % 3 + 1 == column) * (4 - column) as f32 * [1.0, -1.0][row % 2],
    });
    for is_sparse in [false, true] {
        let matrix = matrix(&rows, is_sparse, usize::MAX);
        for (method, variance, loss) in [(Method::Svd, 9.0, 5.0), (Method::Cov, 13.0, 1.0)] {
            let found = reduced(&matrix, method, 2);
            assert!((found.variance_kept - variance / 14.0).abs() < 1e-5, "{found:?}");
            assert!((found.error - (loss / 314.0_f64).sqrt()).abs() < 1e-4, "{found:?}");
        }
    }
}

#[test]
fn pivots_are_those_of_the_textbook_however_small_the_pool() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rows = Table::from_fn(9000, 10, |_, _| random.f32() - 0.5);
        let matrix = matrix(&rows, seed % 2 == 1, usize::MAX);
        let mut expected = Vec::new();
        for _ in 0..6 {
            let farthest = rows.rows().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b))).unwrap();
            let length = dot(farthest, farthest).sqrt() as f32;
            let pivot: Vec<f32> = farthest.iter().map(|value| value / length).collect();
            for row in rows.rows_mut() {
                let along = dot(row, &pivot) as f32;
                row.iter_mut().zip(&pivot).for_each(|(value, unit)| *value -= along * unit);
            }
            expected.push(pivot);
        }
        for pool in [1, 20, 10_000] {
            let found = pivot::pivots_by_pools(&matrix, 6, pool, &|_, _| true).unwrap();
            let expected = Table::from_fn(10, 6, |row, column| expected[column][row]);
            assert!(found.values.iter().zip(expected.values).all(|(a, b)| (a - b).abs() < 1e-4));
        }
    }
}

#[test]
fn clusters_that_lie_apart_are_found() {
    // Each row is 10 along one of five axes, and ±1 along the last.
    let rows = Table::from_fn(20_000, 8, |row, column| match column {
        7 => [1.0, -1.0][row % 2],
        _ => 10.0 * f32::from(row % 5 == column),
    });
    let found = reduced(&matrix(&rows, false, usize::MAX), Method::Cluster, 5);
    assert!((found.error - 101.0_f64.sqrt().recip()).abs() < 1e-4, "{found:?}");
}

#[test]
fn recall_is_that_of_brute_force() {
    let rows = mixtures(5, 120, 16, 12);
    let found = reduced(&matrix(&rows, false, usize::MAX), Method::Svd, 3);
    let small = Table::product(rows.view(), Table { values: found.basis, width: 3 }.view());
    let nearest = |all: &Table, own: usize| {
        let distance = |other: &usize| -> f32 {
            all.row(own).iter().zip(all.row(*other)).map(|(a, b)| (a - b).powi(2)).sum()
        };
        let mut others: Vec<_> = (0..all.len()).filter(|&other| other != own).collect();
        others.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        others[..10].to_vec()
    };
    let shared =
        |own| nearest(&rows, own).iter().filter(|n| nearest(&small, own).contains(n)).count();
    let recall = (0..120).map(shared).sum::<usize>() as f64 / 1200.0;
    assert!(recall < 0.9 && (found.recall - recall).abs() < 2e-3, "{} {recall}", found.recall);
}

#[test]
fn equal_rows_reduce_and_unfit_ones_are_refused() {
    let filled = |len, value: f32| matrix(&Table::from_fn(len, 5, |_, _| value), false, usize::MAX);
    for method in METHODS {
        let found = reduced(&filled(4, 0.3), method, 3);
        assert!(found.error < 1e-2 && found.recall == 1.0, "{method:?} {found:?}");
    }
    for (matrix, method, dims, cause) in [
        (filled(9, 1.0), Method::Svd, 5, "5 dimensions cannot be reduced to 5"),
        (filled(9, 1.0), Method::Svd, 0, "cannot be reduced to 0"),
        (filled(2, 1.0), Method::Qr, 3, "there are 2"),
        (filled(9, 0.0), Method::Cov, 2, "out of range"),
        (filled(9, 1e30), Method::Cov, 2, "out of range"),
        (filled(9, -2.0), Method::Nmf, 2, "one is -2"),
    ] {
        let refusal = reduce(&matrix, method, dims, Metric::Distance, &|_, _| true).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
    let stopped = reduce(&filled(9, 1.0), Method::Svd, 2, Metric::Distance, &|_, _| false);
    assert!(matches!(stopped, Err(Error::Cancelled)));
}
