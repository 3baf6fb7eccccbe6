// Matrix factorisations, by Eigen, on row-major float64 arrays.
#pragma once

#include <cstdint>

namespace gibbsflow::kernels::cpu {

// Of a symmetric matrix, from its lower triangle: ascending values, and the vectors as columns, each with its largest
// element positive. False if the iteration does not converge.
bool symmetric_eigen(const double* a, int64_t size, double* values, double* vectors);

// The x of least norm that minimises |a x - b|. Pivots below `tolerance` times the largest count as zero.
void least_squares(const double* a, int64_t rows, int64_t columns, const double* b, int64_t right_sides,
                   double tolerance, double* x);

// False if a is singular.
bool solve(const double* a, int64_t size, const double* b, int64_t right_sides, double* x);

void log_determinant(const double* a, int64_t size, double* sign, double* log_magnitude);

// The lower triangular l with l l^T = a. False if a is not positive definite.
bool cholesky(const double* a, int64_t size, double* l);

}  // namespace gibbsflow::kernels::cpu
