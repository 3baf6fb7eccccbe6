// What a run keeps: the variables that it does not read, the files that it does, and the formats of earlier releases.
#include "tests/support/tensors.h"
#include "tests/tools/workspace.h"

namespace gibbsflow::testing {
namespace {

using Names = std::vector<std::string>;

TEST_CASE_FIXTURE(Workspace, "the model holds every variable but those of unchosen branches") {
  write("g.json", R"json({"gibbsflow": 1, "inputs": {"x": ["n", "d"]},
    "graphs": {"layer": {"variables": {"w": {"init": 2}}, "outputs": {"y": "w"}}}, "nodes": {"net": {"op": "layer"}},
    "variables": {"trained": [2], "spare": {"shape": [2], "init": 3, "dtype": "float64"}, "blank": [1], "sized": ["d"],
                  "unchosen": [1]},
    "outputs": {"y": "net * x * sized + (unchosen if false else 0)"},
    "stages": [{"name": "s", "assign": {"trained": 1}}]})json");
  const auto saved = [&](const std::string& flags) {
    succeeds("run g.json --out r --overwrite " + flags);
    return ModelFile::read(*this / "r/model.safetensors").variables;
  };
  CHECK(names_of(saved("")) == Names{"blank", "net.w", "spare", "trained"});
  CHECK_CLOSE(saved("")["spare"], Numbers{3, 3});

  write_safetensors(*this / "part", {{{"spare", floats({2}, {5, 6})}}});
  Tensors loaded = saved("--load part --fetch 1");
  CHECK(names_of(loaded) == Names{"net.w", "spare"});
  CHECK(same_bits(loaded["spare"], doubles({2}, {5, 6})));
  write_safetensors(*this / "wrong", {{{"spare", counting({3})}}});
  fails("run g.json --load wrong --fetch 1", "has the shape [3]");
}

TEST_CASE_FIXTURE(Workspace, "--overwrite keeps what the run reads") {
  write("g.json", R"json({"gibbsflow": 1, "params": {"file": null, "most": 9}, "data": {"all": {"x": "$file"}},
    "inputs": {"x": ["n", "d"]}, "outputs": {"y": "within(x + 1, 0, $most)"},
    "stages": [{"name": "s", "if": "$file", "data": "all", "report": {"y": "within(x, 0, $most)"}}]})json");
  succeeds("run g.json --input x=x.npy --out r");
  const std::string first = read("r/y.npy");
  for (const std::string flags : {"--input x=r/y.npy", "--set file=r/y.npy"}) {
    fails("run g.json --set most=0 --out r --overwrite " + flags, "must be in");
    CHECK(read("r/y.npy") == first);
  }
  succeeds("run g.json --input x=r/y.npy --out r --overwrite");
  CHECK(array("r/y.npy").at(0) == array("x.npy").at(0) + 2);

  succeeds(small_rbm + " --out trained");
  const std::string history = read("trained/metrics.jsonl");
  succeeds("run rbm --load trained --input x=x.npy --out trained --overwrite");
  CHECK(read("trained/metrics.jsonl") == history);
}

TEST_CASE_FIXTURE(Workspace, "the graph as run finds the data that lay beside the graph") {
  write_cases("project/near.npy", 4, 3, 1);
  write("project/g.json", R"json({"gibbsflow": 1, "params": {"file": "near.npy"}, "inputs": {"a": {}, "b": {}, "c": {}},
    "data": {"all": {"a": "near.npy", "b": {"file": "near.npy"}, "c": "$file"}},
    "stages": [{"name": "s", "data": "all", "save": {"y": "a + b + c"}}]})json");
  succeeds("run project/g.json --out r");
  succeeds("run r/graph_as_run.json --out again");
  CHECK(read("again/s/y.npy") == read("r/s/y.npy"));
  succeeds("run project/g.json --load r --stage s --out loaded");
}

TEST_CASE_FIXTURE(Workspace, "images of the wrong shape, a null output and --plugin are explained") {
  write_photographs("photos");
  write("g.json",
        R"json({"gibbsflow": 1, "params": {"shape": null}, "inputs": {"x": "$shape"}, "outputs": {"y": "x"}})json");
  const std::string run = "run g.json --input x=photos --set shape=";
  fails(run + "[3,3,null,null]", "\"colour\": true");
  fails(run + "[3]", "\"key\": \"label\"");
  fails(run + "[3,1,500,500]", "crop_or_pad");
  fails("run hmc --plugin ops.so", "does not have --plugin");
  write("g.json", R"json({"gibbsflow": 1, "graphs": {"f": {"inputs": {"x": {}}, "outputs": {"x": "x", "other": "x"}}},
    "nodes": {"none": {"op": "f", "in": [1], "repeat": 0}}, "outputs": {"a": "none.x", "b": "none.other"}})json");
  CHECK(contains(succeeds("run g.json").errors, "\"repeat\": 0"));
}

// Never regenerate these files. The checkpoint is of `run graph.json --set size=3`, stopped in the middle of its stage.
TEST_CASE_FIXTURE(Workspace, "a graph, a model and a checkpoint of format version 1 still open") {
  std::filesystem::copy(GIBBSFLOW_SOURCE "/tests/tools/version_1", *this / "old");
  const Numbers y{1.24049, 1.075524, 1.197518};
  succeeds("run old/graph.json --load old --out loaded");
  CHECK_CLOSE(array("loaded/y.npy"), y, 1e-6);
  write("resumed/checkpoint.safetensors", read("old/checkpoint.safetensors"));
  CHECK(contains(succeeds("run old/graph.json --set size=3 --out resumed --resume").out, "Resuming"));
  CHECK_CLOSE(array("resumed/y.npy"), y, 1e-5);
}

}  // namespace
}  // namespace gibbsflow::testing
