// IDX files, the format of MNIST: two zero bytes, a type, a rank, the dimensions and the elements, all big-endian.
#pragma once

#include <string_view>

#include "gibbsflow/graph/data/input_file.h"
#include "gibbsflow/graph/data/stored_array.h"

namespace gibbsflow {

bool is_idx(std::string_view head);
StoredArray open_idx(const InputFile& file);

}  // namespace gibbsflow
