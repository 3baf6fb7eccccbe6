// The errors that the library throws, and the wording that they share.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gibbsflow {

// A place in a text file. Lines and columns count from 1; line 0 stands for the file as a whole.
struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;

  // "rbm.json:14:52: ", or nothing if there is no file.
  std::string prefix() const;
};

// A fault in the user's graph, data or flags. Faults of the machine, such as a full disk, are other std::exceptions.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}
  Error(const Location& location, const std::string& cause)
      : std::runtime_error(location.prefix() + cause), located_(location.file != nullptr) {}

  bool located() const { return located_; }

 private:
  bool located_ = false;
};

// Something reads an input, a param or a dimension that was not given.
class NotGiven : public Error {
 public:
  using Error::Error;
};

// The candidate that `name` may be a slip for, or nullptr.
const std::string* nearest(std::string_view name, const std::vector<std::string>& candidates);

// `; did you mean "w"? (inputs: v, w, b)`, to follow a complaint about an unknown name. `kind` is the plural noun for
// the candidates, which are listed when they are few.
std::string suggest(std::string_view name, const std::vector<std::string>& candidates, std::string_view kind);

}  // namespace gibbsflow
