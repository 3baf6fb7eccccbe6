#include "gibbsflow/kernels/cpu/factorise.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>

namespace gibbsflow::kernels::cpu {
namespace {

using Matrix = Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Every factorisation works on one matrix type, which keeps the build short.
Matrix read(const double* data, int64_t rows, int64_t columns) {
  return Eigen::Map<const RowMajor>(data, rows, columns);
}
void write(const Matrix& matrix, double* data) { Eigen::Map<RowMajor>(data, matrix.rows(), matrix.cols()) = matrix; }

}  // namespace

bool symmetric_eigen(const double* a, int64_t size, double* values, double* vectors) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(read(a, size, size));
  if (solver.info() != Eigen::Success) return false;
  Matrix columns = solver.eigenvectors();
  for (int64_t j = 0; j < size; ++j) {
    values[j] = solver.eigenvalues()[j];
    if (columns.col(j).maxCoeff() < -columns.col(j).minCoeff()) columns.col(j) *= -1;
  }
  write(columns, vectors);
  return true;
}

void least_squares(const double* a, int64_t rows, int64_t columns, const double* b, int64_t right_sides,
                   double tolerance, double* x) {
  Eigen::CompleteOrthogonalDecomposition<Matrix> decomposition;
  decomposition.setThreshold(tolerance).compute(read(a, rows, columns));
  write(decomposition.solve(read(b, rows, right_sides)), x);
}

bool solve(const double* a, int64_t size, const double* b, int64_t right_sides, double* x) {
  const Eigen::PartialPivLU<Matrix> lu(read(a, size, size));
  if ((lu.matrixLU().diagonal().array() == 0).any()) return false;
  write(lu.solve(read(b, size, right_sides)), x);
  return true;
}

void log_determinant(const double* a, int64_t size, double* sign, double* log_magnitude) {
  const Eigen::PartialPivLU<Matrix> lu(read(a, size, size));
  *sign = static_cast<double>(lu.permutationP().determinant());
  *log_magnitude = 0;
  for (const double pivot : lu.matrixLU().diagonal()) {
    *sign *= pivot > 0 ? 1 : pivot < 0 ? -1 : 0;
    *log_magnitude += std::log(std::abs(pivot));
  }
}

bool cholesky(const double* a, int64_t size, double* l) {
  const Eigen::LLT<Matrix> llt(read(a, size, size));
  if (llt.info() != Eigen::Success) return false;
  write(llt.matrixL(), l);
  return true;
}

}  // namespace gibbsflow::kernels::cpu
