#include "gibbsflow/graph/cuda/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace gibbsflow::cuda {
namespace {

const std::shared_ptr<Source>& source_of(const Node& read) { return read.payload_as<Reading>().feed.slot->source; }
int64_t case_count(const Source& source) { return source.shape().empty() ? 1 : source.shape()[0]; }

}  // namespace

std::shared_ptr<void> allocate(const std::shared_ptr<Driver>& driver, size_t bytes, Driver::Memory memory,
                               const std::string& what) {
  if (void* pointer = driver->allocate(std::max<size_t>(bytes, 1), memory)) {
    return {pointer, [driver, memory](void* block) { driver->release(block, memory); }};
  }
  const double needed = static_cast<double>(bytes) / 1e6;
  throw Error(
      memory == Driver::Memory::host
          ? fmt::format("{} needs {:.1f} MB of page-locked host memory, which the system refused; use a smaller batch",
                        what, needed)
          : fmt::format(
                "the GPU is out of memory: {} needs {:.1f} MB, and {:.1f} MB are free; use a smaller batch or model",
                what, needed, static_cast<double>(driver->free_bytes()) / 1e6));
}

void copy_now(Driver& driver, void* to, const void* from, size_t bytes) {
  driver.enqueue(Copy{to, from, bytes});
  driver.wait();
}

size_t ResidentData::bytes_for(const Node& read) {
  return case_count(*source_of(read)) * read.outputs[0].row_size() * size_of(read.outputs[0].dtype);
}

ResidentData::ResidentData(const std::shared_ptr<Driver>& driver, const Node& read)
    : driver_(driver),
      source_(source_of(read)),
      dtype_(read.outputs[0].dtype),
      case_size_(read.outputs[0].row_size()),
      memory_(allocate(driver, bytes_for(read), Driver::Memory::device, source_->name())) {}

bool ResidentData::serves(const Node& read) const {
  return source_ == source_of(read) && dtype_ == read.outputs[0].dtype;
}

void ResidentData::require(std::span<const int64_t> cases) {
  if (!uploaded_) upload();
  for (const int64_t place : unreadable_.empty() ? std::span<const int64_t>() : cases) {
    if (unreadable_.contains(place))
      source_->read({&place, 1}, case_size_, dtype_, Tensor({dtype_, {case_size_}}).data());
  }
}

void ResidentData::upload() {
  constexpr size_t chunk_bytes = size_t{8} << 20;
  const size_t case_bytes = case_size_ * size_of(dtype_);
  const int64_t count = case_count(*source_),
                step = std::min<int64_t>(count, chunk_bytes / std::max<size_t>(case_bytes, 1) + 1);
  const Tensor chunk({dtype_, {step, case_size_}});
  const auto read = [&](std::span<const int64_t> cases, int64_t row) {
    try {
      source_->read(cases, case_size_, dtype_, static_cast<std::byte*>(chunk.data()) + row * case_bytes);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  for (int64_t first = 0; first < count; first += step) {
    std::vector<int64_t> cases(std::min(step, count - first));
    std::iota(cases.begin(), cases.end(), first);
    for (const int64_t place : read(cases, 0) ? std::vector<int64_t>{} : cases) {
      if (!read({&place, 1}, place - first)) unreadable_.insert(place);
    }
    copy_now(*driver_, static_cast<std::byte*>(memory_.get()) + first * case_bytes, chunk.data(),
             cases.size() * case_bytes);
  }
  uploaded_ = true;
}

}  // namespace gibbsflow::cuda
