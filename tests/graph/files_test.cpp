#include "gibbsflow/graph/data/files.h"

#include <doctest/doctest.h>

#include <thread>

#include "tests/support/error_message.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

int64_t entries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_CASE("files: writing makes folders, replaces the file and takes over what a killed run left") {
  const ScratchFolder folder;
  write_file(folder / "a/b/model", {"old"});
  folder.write("a/b/.model.partial", "a long, unfinished file");
  write_file(folder / "a/b/model", {"ne", "", "w"});
  CHECK(folder.read("a/b/model") == "new");
  CHECK(entries(folder / "a/b") == 1);
}

TEST_CASE("files: a failed write names the path and leaves nothing") {
  const ScratchFolder folder;
  folder.write("taken/file", "");
  const std::string message = "cannot write " + (folder / "taken").string() + ": Is a directory";
  CHECK_THROWS_WITH_AS(write_file(folder / "taken", {"x"}), message.c_str(), std::system_error);
  CHECK_THROWS_AS(write_file(folder / "taken/file/below", {"x"}), std::system_error);
  CHECK(entries(folder.path()) == 1);
}

TEST_CASE("files: two writers of one path never mix") {
  const ScratchFolder folder;
  const std::string first(50000, 'a'), second(30000, 'b');
  for (int round = 0; round < 5; ++round) {
    std::thread other([&] { write_file(folder / "model", {first}); });
    write_file(folder / "model", {second});
    other.join();
    CHECK((folder.read("model") == first || folder.read("model") == second));
  }
}

TEST_CASE("files: reading refuses what is missing or too long") {
  const ScratchFolder folder;
  const std::string path = folder.write("graphs/rbm.json", "12345");
  CHECK(read_file(path, 5) == "12345");
  CHECK_ERROR(read_file(path, 4), "rbm.json is too long");
  CHECK_ERROR(read_file(folder / "graphs/rmb.json", 9), "rmb.json does not exist; did you mean \"rbm.json\"?");
  CHECK_ERROR(read_file(folder / "graph/rbm.json", 9), "did you mean \"graphs\"?");
  CHECK_ERROR(read_file(folder / "graphs", 9), "Is a directory");
}

}  // namespace
}  // namespace gibbsflow::testing
