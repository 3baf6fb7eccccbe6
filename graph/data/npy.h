// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

void write_npy(const std::filesystem::path& path, const Tensor& tensor);

// Any numeric array: integers and booleans as int64, float16 as float32.
Tensor read_npy(const std::filesystem::path& path);

}  // namespace gibbsflow
