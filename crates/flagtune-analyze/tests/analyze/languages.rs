//! Counts see through the accessors of C++, Fortran and Rust.

use crate::compile::Compiler;

#[test]
fn vectors_iterators_and_templates_count_as_plain_arrays() {
    let source = r#"
        #include <vector>
        template <class T> struct Grid {
            std::vector<T> cells;
            long width;
            T &operator()(long row, long column) { return cells[row * width + column]; }
        };
        extern "C" {
        void axpy(std::vector<double> &y, const std::vector<double> &x, double a) {
            for (std::size_t i = 0; i < y.size(); i++) y[i] += a * x.at(i);
        }
        float norm(const std::vector<float> &values) {
            float sum = 0;
            for (float value : values)
                sum += value * value;
            return sum;
        }
        void scale(Grid<float> &grid, long height) {
            for (long column = 0; column < grid.width; column++)
                for (long row = 0; row < height; row++) grid(row, column) *= 3;
        }
        void shift(std::vector<std::vector<double>> &rows, long n) {
            for (long column = 0; column < n; column++)
                for (long row = 0; row < n; row++) rows[row][column] += 1;
        }
        }"#;
    for compiler in Compiler::with_clang("g++") {
        let unit = compiler.compile("unit.cc", source, &["-O3"]);
        unit.assert_counts("axpy", &[(2, 16, 8)]);
        unit.assert_counts("norm", &[(2, 4, 0)]);
        assert_eq!(
            unit.loops("norm")[0].location.as_ref().unwrap().line,
            unit.line("value : values")
        );
        unit.assert_counts("scale", &[(1, 4, 4); 2]);
        unit.assert_advice("scale", &["interchange"]);
        unit.assert_counts("shift", &[(1, 8 + 8, 8); 2]);
        unit.assert_advice("shift", &["interchange"]);
    }
}

#[test]
fn fortran_descriptors_and_array_expressions_add_no_traffic() {
    let source = "
        module kernels
        contains
        subroutine triad(a, b, c, s)
          real(8) :: a(:), b(:), c(:), s
          a = b + s * c
        end subroutine
        subroutine by_columns(a)
          real(4) :: a(300, 200)
          do j = 1, 200
            do i = 1, 300
              a(i, j) = a(i, j) * 3
            end do
          end do
        end subroutine
        subroutine by_rows(a)
          real(8) :: a(:, :)
          do i = 1, size(a, 1)
            do j = 1, size(a, 2)
              a(i, j) = a(i, j) + 1
            end do
          end do
        end subroutine
        subroutine rotate(z, w, n)
          complex(8) :: z(n), w
          do i = 1, n
            z(i) = z(i) * w
          end do
        end subroutine
        end module";
    let Some(compiler) = Compiler::named("gfortran") else { return };
    let unit = compiler.compile("unit.f90", source, &["-O3"]);
    unit.assert_counts("__kernels_MOD_triad", &[(2, 16, 8)]);
    unit.assert_counts("__kernels_MOD_rotate", &[(6, 16, 16)]);
    unit.assert_counts("__kernels_MOD_by_columns", &[(300, 1200, 1200), (1, 4, 4)]);
    let outer = &unit.loops("__kernels_MOD_by_columns")[0];
    assert_eq!(
        (outer.trips, outer.location.as_ref().unwrap().line),
        (Some(200), unit.line("1, 200"))
    );
    unit.assert_advice("__kernels_MOD_by_columns", &[]);
    unit.assert_advice("__kernels_MOD_by_rows", &["interchange"]);
}

#[test]
fn rust_iterators_and_bounds_checks_add_nothing_and_loops_are_at_the_users_lines() {
    let source = "
        #[no_mangle]
        pub fn triad(a: &mut [f64], b: &[f64], c: &[f64], s: f64) {
            for ((a, b), c) in a.iter_mut().zip(b).zip(c) {
                *a = b + s * c;
            }
        }
        #[no_mangle]
        pub fn dot(a: &[f32], b: &[f32]) -> f32 {
            a.iter().zip(b).map(|(a, b)| a * b).sum()
        }
        #[no_mangle]
        pub fn indexed(a: &mut Vec<f64>, b: &[f64]) {
            for i in 0..4 {
                a[i] += b[i];
            }
        }";
    let Some(compiler) = Compiler::named("rustc") else { return };
    let unit = compiler.compile("unit.rs", source, &["--crate-type=lib", "-Copt-level=3"]);
    let cases = [
        ("triad", (2, 16, 8), "iter_mut", None),
        ("dot", (2, 8, 0), ".sum()", None),
        ("indexed", (1, 16, 8), "0..4", Some(4)),
    ];
    for (function, counts, start, trips) in cases {
        unit.assert_counts(function, &[counts]);
        let report = &unit.loops(function)[0];
        assert_eq!(
            (report.location.as_ref().unwrap().line, report.trips),
            (unit.line(start), trips)
        );
        assert!(report.lines.iter().all(|line| line.is_in("unit.rs")));
    }
}
