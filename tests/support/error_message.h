// Checks on the wording of errors.
#pragma once

#include <doctest/doctest.h>

#include <string>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow::testing {

// The message of the Error that `action` throws.
template <class Action>
std::string error_message(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace gibbsflow::testing

// The expression throws an Error whose message contains `part`.
#define CHECK_ERROR(expression, part)                                                                       \
  do {                                                                                                      \
    const std::string message_ = gibbsflow::testing::error_message([&] { static_cast<void>(expression); }); \
    CHECK_MESSAGE(message_.find(part) != std::string::npos, message_);                                      \
  } while (false)
