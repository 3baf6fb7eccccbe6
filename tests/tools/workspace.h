// A scratch folder with small data in it, where the real command runs.
#pragma once

#include <doctest/doctest.h>
#include <sys/types.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "gibbsflow/gibbsflow.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

struct Finished {
  int status;  // 128 + N after the signal N
  std::string out, errors;

  std::string all() const { return out + errors; }
};

// A shell script that runs in `folder`, with the command on its PATH. Its output passes through a small pipe, so one
// that prints a line each step cannot run far ahead of read_lines(), however the machine is loaded.
class Process {
 public:
  Process(const std::filesystem::path& folder, const std::string& script);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void read_lines(int count);
  void signal(int number) const;
  Finished wait();

 private:
  pid_t id_ = 0;
  std::FILE *pipe_ = nullptr, *errors_ = nullptr;
  std::string out_;
};

// Starts with x.npy: 203 cases of 36 binary values.
class Workspace : public ScratchFolder {
 public:
  Workspace();

  Process start(const std::string& arguments) const { return {path(), "exec gibbsflow " + arguments}; }
  Finished shell(const std::string& script) const { return Process(path(), script).wait(); }

  // Each requires the exit status, and the second also these words on standard error.
  Finished succeeds(const std::string& arguments) const;
  Finished fails(const std::string& arguments, const std::string& words, int status = 2) const;

  bool has(const std::string& name) const { return std::filesystem::exists(*this / name); }
  Tensor array(const std::string& name) const { return read_npy(*this / name); }
  // Every file under a folder, by its path there.
  std::map<std::string, std::string> contents(const std::string& folder) const;
  // The lines of a run's metrics.jsonl, with the seconds blanked.
  std::vector<std::string> metrics(const std::string& folder) const;

  void write_cases(const std::string& name, int64_t cases, int64_t size, unsigned seed) const;
  // Three PNG files of different sizes, in the classes "cat" and "dog".
  void write_photographs(const std::string& folder) const;
};

// Trains the shipped RBM on x.npy in a moment.
inline const std::string small_rbm = "run rbm --set train=x.npy --set hidden=8 --set chains=4 --set epochs=2";

}  // namespace gibbsflow::testing
