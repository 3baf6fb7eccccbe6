// The CUDA rules that are too long to stand in their ops' own files. Each writes a call into kernels/cuda/.
#pragma once

#include <optional>
#include <string>

#include "gibbsflow/graph/core/registry.h"
#include "gibbsflow/kernels/cpu/correlate.h"
#include "gibbsflow/ops/axes.h"

namespace gibbsflow::ops {

// `kind` names a kernels::Reduction.
CudaRules cuda_reduction(const std::string& kind, AxisSpan (*span_of)(const Node&));
// `call` is formatted with the view's length, inner size and outer size.
CudaRules cuda_scan(const char* call);

CudaRules cuda_copies();
CudaRules cuda_lookup();

CudaRules cuda_product();
// The ops that a product is lowered to.
void add_cuda_product_forms(Registry& registry);

std::optional<CudaKernel> cuda_correlation(const kernels::cpu::Correlation& correlation, DType dtype, bool backward,
                                           const CudaCall& call);
std::optional<CudaKernel> cuda_filter_gradient(const kernels::cpu::Correlation& correlation, DType dtype,
                                               const CudaCall& call);

}  // namespace gibbsflow::ops
