#include "tests/tools/workspace.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <sstream>

namespace gibbsflow::testing {
namespace {

namespace fs = std::filesystem;

std::string rest_of(std::FILE* file) {
  std::string text;
  for (int c = 0; (c = std::fgetc(file)) != EOF;) text += static_cast<char>(c);
  return text;
}

Tensor random_bits(const Shape& shape, unsigned seed) {
  Tensor bits({DType::float32, shape});
  std::mt19937 random(seed);
  for (float& bit : bits.values<float>()) bit = random() % 4 == 0;
  return bits;
}

}  // namespace

Process::Process(const fs::path& folder, const std::string& script) : errors_(std::tmpfile()) {
  int ends[2];
  REQUIRE(::pipe2(ends, O_CLOEXEC) == 0);
  ::fcntl(ends[0], F_SETPIPE_SZ, 4096);
  pipe_ = ::fdopen(ends[0], "r");
  std::setvbuf(pipe_, nullptr, _IONBF, 0);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ::fileno(errors_), STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const std::string whole = "PATH=\"$1:$PATH\"\n" + script, programs = fs::path(GIBBSFLOW_COMMAND).parent_path();
  const char* arguments[] = {"bash", "-ec", whole.c_str(), "bash", programs.c_str(), nullptr};
  const int fault = ::posix_spawnp(&id_, "bash", &actions, nullptr, const_cast<char**>(arguments), environ);
  posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  REQUIRE(fault == 0);
}

Process::~Process() {
  if (id_ > 0 && ::kill(id_, SIGKILL) == 0) ::waitpid(id_, nullptr, 0);
  std::fclose(pipe_);
  std::fclose(errors_);
}

void Process::read_lines(int count) {
  for (int c = 0; count > 0 && (c = std::fgetc(pipe_)) != EOF; count -= c == '\n') out_ += static_cast<char>(c);
  REQUIRE_MESSAGE(count == 0, wait().all());
}

void Process::signal(int number) const { REQUIRE((id_ > 0 && ::kill(id_, number) == 0)); }

Finished Process::wait() {
  out_ += rest_of(pipe_);
  int status = 0;
  ::waitpid(std::exchange(id_, 0), &status, 0);
  std::fseek(errors_, 0, SEEK_SET);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out_, rest_of(errors_)};
}

Workspace::Workspace() { write_cases("x.npy", 203, 36, 1); }

Finished Workspace::succeeds(const std::string& arguments) const {
  Finished finished = start(arguments).wait();
  INFO(arguments, "\n", finished.errors);
  REQUIRE(finished.status == 0);
  return finished;
}

Finished Workspace::fails(const std::string& arguments, const std::string& words, int status) const {
  Finished finished = start(arguments).wait();
  INFO(arguments, "\n", finished.errors, "\nshould say: ", words);
  CHECK(finished.status == status);
  CHECK(contains(finished.errors, words));
  return finished;
}

std::map<std::string, std::string> Workspace::contents(const std::string& folder) const {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(*this / folder)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(*this / folder)] = read(entry.path().string());
  }
  return files;
}

std::vector<std::string> Workspace::metrics(const std::string& folder) const {
  std::vector<std::string> lines;
  std::istringstream text(read(folder + "/metrics.jsonl"));
  for (std::string line; std::getline(text, line);) {
    Json report = Json::parse(line, "metrics.jsonl");
    REQUIRE(report["seconds"].is_number());
    report.set("seconds", {});
    lines.push_back(report.dump());
  }
  return lines;
}

void Workspace::write_cases(const std::string& name, int64_t cases, int64_t size, unsigned seed) const {
  write_npy(*this / name, random_bits({cases, size}, seed));
}

void Workspace::write_photographs(const std::string& folder) const {
  int side = 70;
  for (const char* name : {"cat/a.png", "cat/b.png", "dog/c.png"}) {
    side += 9;
    write_picture(*this / folder / name, random_bits({1, side, 80}, side), Contrast::unit);
  }
}

}  // namespace gibbsflow::testing
