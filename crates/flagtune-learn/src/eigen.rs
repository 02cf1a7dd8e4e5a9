//! Eigenvalues and eigenvectors of a small symmetric matrix, by Jacobi's rotations.

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: usize = 60;

/// Each eigenvalue with its unit eigenvector, largest first.
pub fn symmetric(mut matrix: Vec<Vec<f64>>) -> Vec<(f64, Vec<f64>)> {
    let size = matrix.len();
    let unit = |row| (0..size).map(|column| f64::from(row == column)).collect();
    let mut vectors: Vec<Vec<f64>> = (0..size).map(unit).collect();
    let negligible = f64::EPSILON * matrix.iter().flatten().fold(0.0, |most, x| x.abs().max(most));

    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            if matrix[p][q].abs() <= negligible {
                continue;
            }
            is_diagonal = false;
            // The smaller of the angles that make this entry 0.
            let angle = (2.0 * matrix[p][q] / (matrix[q][q] - matrix[p][p])).atan() / 2.0;
            let (sin, cos) = angle.sin_cos();
            let rotate = |a: f64, b: f64| (cos * a - sin * b, sin * a + cos * b);
            for row in &mut matrix {
                (row[p], row[q]) = rotate(row[p], row[q]);
            }
            for rows in [&mut matrix, &mut vectors] {
                let (before, from_q) = rows.split_at_mut(q);
                for (a, b) in before[p].iter_mut().zip(&mut from_q[0]) {
                    (*a, *b) = rotate(*a, *b);
                }
            }
        }
        if is_diagonal {
            break;
        }
    }
    let mut pairs: Vec<_> = (0..size).map(|index| matrix[index][index]).zip(vectors).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}
