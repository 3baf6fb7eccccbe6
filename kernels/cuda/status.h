// What a run on the device and the host tell each other, through memory that both can reach.
#pragma once

#include <stdint.h>

namespace gibbsflow::kernels::cuda {

struct Status {
  int32_t cancel;  // set by the host
  int32_t site;    // of the first fault, counted from 1; 0 if there was none
  int64_t row;
  double value;
  int64_t place;
};

// A kernel's one argument is this, followed by a pointer for each buffer that it uses.
struct LaunchHeader {
  int64_t first_row;
  int64_t rows;
  Status* status;
  int32_t* claimed;  // in the device's memory: whether a thread has taken it on itself to report a fault
};

}  // namespace gibbsflow::kernels::cuda
