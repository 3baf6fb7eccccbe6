// Runs that are stopped, killed or starved of disk, and then resumed.
#include <csignal>

#include "tests/tools/workspace.h"

namespace gibbsflow::testing {
namespace {

// Two stages of 416 steps, with shuffling, a short last batch, draws, chains and two kinds of optimiser state. The
// first prints a line each step; the second carries a report's sums over checkpoints.
struct Training : Workspace {
  Training() {
    write("g.json", R"json({"gibbsflow": 1, "params": {"rate": 0.05}, "data": {"train": {"x": "x.npy"}},
      "inputs": {"x": ["n", "visible"]},
      "variables": {"w": {"shape": ["visible", 8], "init": {"normal": 0.1}}, "b": ["visible"], "c": [8],
                    "chains": [4, "visible"]},
      "nodes": {"fantasy": {"op": "gibbs_step", "in": {"v": "chains", "w": "w", "b": "b", "c": "c"}},
                "gap": "mean(rbm_energy(x, w, b, c)) - mean(rbm_energy(fantasy.v, w, b, c))"},
      "outputs": {"noisy": "w + normal(shape(w))"},
      "stages": [
        {"name": "first", "data": "train", "batch": 8, "epochs": 16, "minimize": "gap", "every": 1,
         "optimizer": {"op": "sgd", "rate": "$rate * (1 - progress)", "momentum": 0.5},
         "assign": {"chains": "fantasy.v"}, "report": {"gap": "gap"}, "save": {"w": "w"}},
        {"name": "second", "data": "train", "batch": 8, "epochs": 16, "minimize": "gap", "every": 2,
         "optimizer": {"op": "adam"}, "assign": {"chains": "fantasy.v"},
         "report": {"gap": "gap", "mean_weight": "mean(w)", "mean_visible_bias": "mean(b)"}}]})json");
  }

  void interrupt(const std::string& flags, int lines, int signal) const {
    Process process = start("run g.json --out r " + flags);
    process.read_lines(lines);
    process.signal(signal);
    const Finished finished = process.wait();
    CHECK(finished.status == (signal == SIGKILL ? 128 + SIGKILL : 1));
    CHECK(contains(finished.errors, "--resume") == (signal != SIGKILL));
    CHECK_FALSE(has("r/model.safetensors"));
  }

  void check_resumes_exactly() const {
    succeeds("run g.json --out r --resume --threads 3");
    succeeds("run g.json --out unbroken --overwrite");
    for (const std::string name : {"model.safetensors", "noisy.npy", "first/w.npy"}) {
      CHECK_MESSAGE((read("r/" + name) == read("unbroken/" + name)), name);
    }
    CHECK(metrics("r").size() == 416 + 208);
    CHECK((metrics("r") == metrics("unbroken")));
  }
};

TEST_CASE_FIXTURE(Training, "a killed run resumes to the same bits and the same metrics") {
  for (const int lines : {1, 27, 300, 417, 500}) {
    CAPTURE(lines);
    std::filesystem::remove_all(*this / "r");
    interrupt("--checkpoint-seconds 0.001", lines, SIGKILL);
    check_resumes_exactly();
  }
}

TEST_CASE_FIXTURE(Training, "a run survives one interruption after another") {
  interrupt("--resume", 40, SIGKILL);
  interrupt("--resume --threads 1", 30, SIGTERM);
  interrupt("--resume", 30, SIGINT);
  interrupt("--resume --checkpoint-seconds 0", 15, SIGKILL);
  write("r/metrics.jsonl", read("r/metrics.jsonl") + "{\"stage\": \"fir");
  check_resumes_exactly();
}

TEST_CASE_FIXTURE(Training, "a run that has no checkpoint resumes from the start") {
  interrupt("", 10, SIGKILL);
  std::filesystem::remove(*this / "r/checkpoint.safetensors");
  check_resumes_exactly();
}

TEST_CASE_FIXTURE(Training, "a finished run stays as it is, even without its checkpoint") {
  succeeds("run g.json --out r");
  for (int round = 0; round < 2; ++round) {
    const auto before = contents("r");
    CHECK(contains(succeeds("run g.json --out r --resume").out, "has finished"));
    CHECK((contents("r") == before));
    std::filesystem::remove(*this / "r/checkpoint.safetensors");
  }
}

TEST_CASE_FIXTURE(Training, "a resume of anything else is refused, and loses nothing") {
  interrupt("", 20, SIGTERM);
  const auto before = contents("r");
  const std::string resume = "run g.json --out r --resume";
  fails("run g.json --out r", "--resume");
  fails(resume + " --seed 5", "the seed 0, not 5");
  fails(resume + " --set rate=0.1", "rate was 0.05, and is now 0.1");
  fails(resume + " --stage first", "the stages");
  fails("run hmc --out r --resume", "another graph");
  fails("run g.json --load r", "has not finished");
  write_cases("x.npy", 203, 36, 2);
  fails(resume, "other data");
  write_cases("x.npy", 203, 36, 1);

  const std::string& whole = before.at("checkpoint.safetensors");
  std::string flipped = whole, newer = whole;
  flipped.back() ^= 1;
  const std::string version = R"("gibbsflow_checkpoint": ")";
  newer.at(newer.find(version) + version.size()) = '9';
  const std::pair<std::string, std::string> damaged[] = {{"", "cannot resume"},
                                                         {whole.substr(0, whole.size() - 100), "cannot resume"},
                                                         {flipped, "checksum"},
                                                         {newer, "format version 9"}};
  for (const auto& [bytes, words] : damaged) {
    write("r/checkpoint.safetensors", bytes);
    fails(resume, words);
  }
  write("r/checkpoint.safetensors", whole);
  CHECK((contents("r") == before));
  check_resumes_exactly();
}

TEST_CASE_FIXTURE(Training, "a resume with other loaded weights is refused") {
  succeeds("run g.json --out base");
  succeeds("run g.json --seed 1 --out other");
  interrupt("--load base --stage first", 5, SIGTERM);
  fails("run g.json --load other --stage first --out r --resume", "other weights");
  succeeds("run g.json --load base --stage first --out r --resume");
  succeeds("run g.json --load base --stage first --out unbroken");
  CHECK(read("r/model.safetensors") == read("unbroken/model.safetensors"));
}

TEST_CASE_FIXTURE(Training, "a folder takes one run at a time") {
  Process first = start("run g.json --out r");
  first.read_lines(2);
  for (const std::string flag : {"", "--resume", "--overwrite"}) fails("run g.json --out r " + flag, "another run");
  CHECK(first.wait().status == 0);
  check_resumes_exactly();
}

TEST_CASE_FIXTURE(Training, "a full disk ends the run with a message, and loses nothing") {
  interrupt("", 5, SIGTERM);
  // Limits on a file's size, in KiB: the first stops a checkpoint, the second the metrics.
  for (const std::string limit : {"4", "20"}) {
    const Finished full = shell("ulimit -f " + limit + "; exec gibbsflow run g.json --out r --resume");
    CHECK(full.status == 1);
    CHECK_MESSAGE(contains(full.errors, limit == "4" ? "cannot write r/checkpoint" : "cannot write r/metrics"),
                  full.errors);
  }
  check_resumes_exactly();
}

TEST_CASE_FIXTURE(Workspace, "a run that diverges names the step, and keeps its last good checkpoint") {
  write("g.json", R"json({"gibbsflow": 1, "variables": {"w": {"shape": [2], "init": 1}},
    "stages": [{"name": "grow", "steps": 100, "assign": {"w": "w * 1e10"}}]})json");
  const Finished run = fails("run g.json --checkpoint-seconds 0 --out r", "at step 3 of stage \"grow\"");
  CHECK(contains(run.errors, "\"w\""));
  CHECK_FALSE(has("r/model.safetensors"));
  CHECK(read_safetensors(*this / "r/checkpoint.safetensors").tensors.at("w").at(0) == doctest::Approx(1e30));
}

}  // namespace
}  // namespace gibbsflow::testing
