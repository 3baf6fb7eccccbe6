#include "grid.h"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <stdexcept>
#include <vector>

namespace gibbsflow::testing {
namespace {

using boost::context::fiber;

constexpr size_t warp_size = 32, guard_bytes = 4096, stack_bytes = size_t{64} << 10;
constexpr char unwritten = -1;  // all ones are NaN

// Values alternate between two lists, since a thread may reach the next meeting before the others have read this one.
struct Meeting {
  explicit Meeting(size_t size) : values{std::vector<uint64_t>(size), std::vector<uint64_t>(size)} {}

  std::array<std::vector<uint64_t>, 2> values;
  size_t arrived = 0;
  uint64_t held = 0;
};

// Warps take turns, last first, and each runs as far as it can: an order that shows up a missing barrier.
class Cluster {
 public:
  Cluster(RunningThread& running, unsigned first_block, size_t blocks, const std::function<void()>& kernel)
      : running_(running),
        first_block_(first_block),
        all_(blocks * running.threads.x),
        blocks_(blocks, Meeting(running.threads.x)),
        warps_(blocks * running.threads.x / warp_size, Meeting(warp_size)),
        fibers_(blocks * running.threads.x) {
    static thread_local boost::context::pooled_fixedsize_stack stacks(stack_bytes);
    for (fiber& each : fibers_) {
      each = fiber(std::allocator_arg, stacks, [this, &kernel](fiber&& scheduler) {
        scheduler_ = std::move(scheduler);
        kernel();
        ++events_;
        return std::move(scheduler_);
      });
    }
  }

  void run() {
    current = this;
    while (std::ranges::any_of(fibers_, [](const fiber& each) { return bool(each); })) {
      const uint64_t before = events_;
      for (size_t warp = warps_.size(); warp-- > 0;) run_warp(warp);
      if (events_ == before) throw std::runtime_error("the threads of a block wait for each other for ever");
    }
  }

  static const uint64_t* meet(RunningThread::Group group, uint64_t value) {
    Cluster& self = *current;
    const size_t rank = self.running_.block.x - self.first_block_,
                 thread = rank * self.running_.threads.x + self.running_.thread.x;
    Meeting& meeting = group == RunningThread::warp      ? self.warps_[thread / warp_size]
                       : group == RunningThread::cluster ? self.all_
                                                         : self.blocks_[rank];
    const uint64_t number = meeting.held;
    std::vector<uint64_t>& values = meeting.values[number % 2];
    values[thread % values.size()] = value;
    ++self.events_;
    if (++meeting.arrived == values.size()) {
      meeting.arrived = 0;
      ++meeting.held;
    }
    while (meeting.held == number) {
      fiber scheduler = std::move(self.scheduler_).resume();
      self.scheduler_ = std::move(scheduler);
    }
    return values.data();
  }

 private:
  void run_warp(size_t warp) {
    for (uint64_t before = events_ - 1; std::exchange(before, events_) != events_;) {
      for (size_t thread = (warp + 1) * warp_size; thread-- > warp * warp_size;) {
        running_.thread.x = thread % running_.threads.x;
        running_.block.x = first_block_ + thread / running_.threads.x;
        running_.shared = running_.cluster_shared[thread / running_.threads.x];
        if (fibers_[thread]) fibers_[thread] = std::move(fibers_[thread]).resume();
      }
    }
  }

  static inline thread_local Cluster* current = nullptr;
  RunningThread& running_;
  unsigned first_block_;
  Meeting all_;
  std::vector<Meeting> blocks_, warps_;
  std::vector<fiber> fibers_;
  fiber scheduler_;
  uint64_t events_ = 0;
};

}  // namespace

void run_grid(const cuda::Launch& launch, RunningThread*& current, const std::function<void()>& kernel) {
  if (launch.threads % warp_size != 0 || launch.threads > 1024 || launch.blocks < 1 ||
      launch.blocks % launch.cluster != 0)
    throw std::runtime_error("the launch has a bad shape");
  std::vector<std::vector<char>> shared(launch.cluster, std::vector<char>(launch.shared_bytes + guard_bytes));
  std::vector<char*> starts(launch.cluster);
  std::ranges::transform(shared, starts.begin(), [](std::vector<char>& each) { return each.data(); });
  RunningThread running{.threads = {static_cast<unsigned>(launch.threads)},
                        .blocks = {static_cast<unsigned>(launch.blocks)},
                        .cluster_shared = starts.data(),
                        .meet = Cluster::meet};
  current = &running;
  for (int64_t first = launch.blocks - launch.cluster; first >= 0; first -= launch.cluster) {
    for (std::vector<char>& each : shared) std::ranges::fill(each, unwritten);
    Cluster(running, first, launch.cluster, kernel).run();
    for (const std::vector<char>& each : shared) {
      if (std::count(each.end() - guard_bytes, each.end(), unwritten) != guard_bytes)
        throw std::runtime_error("a kernel wrote past its shared memory");
    }
  }
  current = nullptr;
}

}  // namespace gibbsflow::testing
