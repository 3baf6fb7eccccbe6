// Times the packed product beside Eigen and OpenBLAS, on one thread, on the shapes that energy models use.
//
//   products [INSTRUCTION_SET]
//
// Build it with -march=native, for Eigen's sake. OPENBLAS_CORETYPE picks OpenBLAS's kernel where it does not know the
// processor. Packing is timed apart, since the engine packs weights once for each change.
#include <cblas.h>

#include <Eigen/Core>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <optional>
#include <random>
#include <vector>

#include "gibbsflow/kernels/cpu/product.h"
#include "gibbsflow/kernels/cpu/targets.h"

namespace {

namespace cpu = gibbsflow::kernels::cpu;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Problem {
  int rows, depth, columns;
  double density = 1;
  bool binary = false;
  bool transposed = false;  // a is stored [depth, rows]
};

struct Workload {
  const char* name;
  std::vector<Problem> problems;  // run in turn, so that they compete for the caches as in a sweep
};

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

Matrix random_matrix(int rows, int columns, double density, bool binary, std::mt19937& random) {
  std::uniform_real_distribution<float> uniform;
  return Matrix::NullaryExpr(rows, columns, [&] {
    return uniform(random) >= density ? 0 : binary ? 1 : uniform(random);
  });
}

class Operands {
 public:
  Operands(const Problem& problem, std::mt19937& random)
      : problem_(problem),
        b_(random_matrix(problem.depth, problem.columns, 1, false, random)),
        out_(problem.rows, problem.columns),
        packing_(cpu::packing<float>(problem.depth, problem.columns)),
        packed_(packing_.panels * packing_.panel_size * sizeof(float) / sizeof(CacheLine)),
        scratch_(cpu::product_scratch_bytes<float>(packing_, problem.rows) / sizeof(CacheLine) + 1) {
    // Sparse states differ from call to call, or the branch predictor would learn them.
    states_.resize(problem.density < 1 ? 4 : 1);
    for (Matrix& a : states_) {
      a = random_matrix(problem.rows, problem.depth, problem.density, problem.binary, random);
      if (problem.transposed) a.transposeInPlace();
    }
    pack(false);
  }

  void pack(bool transposed) { cpu::pack(packing_, b_.data(), transposed, {0, packing_.panels}, packed()); }
  void copy() { std::copy_n(b_.data(), b_.size(), packed()); }

  void ours() {
    const Matrix& a = next_state();
    const cpu::LeftMatrix<float> left = {a.data(), problem_.rows, problem_.transposed ? 1 : a.cols(),
                                         problem_.transposed ? a.cols() : 1};
    cpu::product(left, packing_, packed(), {0, packing_.panels}, out_.data(), scratch_.data()->bytes);
  }

  void eigen() {
    if (problem_.transposed) {
      out_.noalias() = next_state().transpose() * b_;
    } else {
      out_.noalias() = next_state() * b_;
    }
  }

  void blas() {
    const Matrix& a = next_state();
    const auto [rows, depth, columns, density, binary, transposed] = problem_;
    if (rows == 1) {
      cblas_sgemv(CblasRowMajor, CblasTrans, depth, columns, 1, b_.data(), columns, a.data(), 1, 0, out_.data(), 1);
    } else {
      cblas_sgemm(CblasRowMajor, transposed ? CblasTrans : CblasNoTrans, CblasNoTrans, rows, columns, depth, 1,
                  a.data(), int(a.cols()), b_.data(), columns, 0, out_.data(), columns);
    }
  }

 private:
  const Matrix& next_state() { return states_[calls_++ % states_.size()]; }
  float* packed() { return reinterpret_cast<float*>(packed_.data()); }

  Problem problem_;
  std::vector<Matrix> states_;
  size_t calls_ = 0;
  Matrix b_;
  Matrix out_;
  cpu::Packing packing_;
  std::vector<CacheLine> packed_;
  std::vector<CacheLine> scratch_;
};

// The best of many short runs, which other work on the machine seldom spoils.
double microseconds(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  constexpr int calls = 4;
  double best = 1e30;
  for (const auto end = Clock::now() + std::chrono::milliseconds(150); Clock::now() < end;) {
    const auto start = Clock::now();
    for (int i = 0; i < calls; ++i) work();
    best = std::min(best, std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls);
  }
  return best;
}

Workload sweep(const char* name, int chains, double visible_density, double hidden_density) {
  return {name, {{chains, 784, 500, visible_density, true}, {chains, 500, 784, hidden_density, true}}};
}

// The sweeps' densities are those of 784 x 500 RBMs after ten epochs of PCD.
std::vector<Workload> workloads() {
  return {sweep("sweep, MNIST, 50 chains", 50, 0.13, 0.30),
          sweep("sweep, Fashion, 50 chains", 50, 0.29, 0.35),
          sweep("sweep, half dense, 50 chains", 50, 0.5, 0.5),
          sweep("sweep, MNIST, 1 chain", 1, 0.13, 0.30),
          sweep("sweep, Fashion, 1 chain", 1, 0.29, 0.35),
          {"grey pixels 50x784x500", {{50, 784, 500, 0.19}}},
          {"dense 50x256x256", {{50, 256, 256}}},
          {"dense 100x256x256", {{100, 256, 256}}},
          {"dense 50x784x500", {{50, 784, 500}}},
          {"dense 100x784x500", {{100, 784, 500}}},
          {"dense 1x784x500", {{1, 784, 500}}},
          {"gradient, bits 392x100x500", {{392, 100, 500, 0.13, true, true}}},
          {"gradient, dense 392x100x500", {{392, 100, 500, 1, false, true}}},
          {"narrow 100x256x1", {{100, 256, 1}}},
          {"narrow 100x500x10", {{100, 500, 10}}},
          {"narrow, bits 100x784x25", {{100, 784, 25, 0.13, true}}},
          {"deep 50x20000x64", {{50, 20'000, 64}}}};
}

}  // namespace

int main(int argc, char** argv) try {
  std::optional<cpu::InstructionSetLimit> limit;
  if (argc > 1) limit.emplace(argv[1]);
  openblas_set_num_threads(1);
  std::printf("microseconds on one thread; ours on %s, OpenBLAS on %s\n\n", cpu::instruction_set_in_use().c_str(),
              openblas_get_corename());
  std::printf("%-30s %9s %9s %9s %8s %14s\n", "", "ours", "Eigen", "OpenBLAS", "gain", "dense GFLOP/s");

  std::mt19937 random(1);
  for (const Workload& workload : workloads()) {
    std::vector<Operands> all;
    double operations = 0;
    for (const Problem& problem : workload.problems) {
      all.emplace_back(problem, random);
      operations += 2.0 * problem.rows * problem.depth * problem.columns;
    }
    const auto time = [&](void (Operands::*way)()) { return microseconds([&] { std::ranges::for_each(all, way); }); };
    const double ours = time(&Operands::ours);
    const double eigen = time(&Operands::eigen);
    const double blas = time(&Operands::blas);
    std::printf("%-30s %9.1f %9.1f %9.1f %8.2f %14.0f\n", workload.name, ours, eigen, blas,
                std::min(eigen, blas) / ours, operations / ours / 1000);
  }

  Operands weights({1, 784, 500}, random);
  std::printf("\n784x500: pack %.1f, pack transposed %.1f, plain copy %.1f\n",
              microseconds([&] { weights.pack(false); }), microseconds([&] { weights.pack(true); }),
              microseconds([&] { weights.copy(); }));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
