// The flags, and the exit status. Only this file includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>

#include "commands.h"
#include "terminal.h"

namespace gibbsflow::cli {
namespace {

constexpr int users_fault = 2, other_fault = 1;

// CLI11's own conversion wraps -1 round, reads 010 as octal and lets nan through a range.
template <class Number, class Target>
CLI::Option* add_number(CLI::App& command, const std::string& flag, Target& target, Number least, Number most,
                        const std::string& help) {
  const auto read = [=, &target](const std::string& text) {
    Number value{};
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (fault != std::errc{} || end != text.data() + text.size() || !(value >= least && value <= most)) {
      throw Error(flag + " takes a " + (std::is_integral_v<Number> ? "whole number" : "number") + " from " +
                  CLI::detail::to_string(least) + " to " + CLI::detail::to_string(most) + ", not \"" + text + "\"");
    }
    target = value;
  };
  return command.add_option_function<std::string>(flag, read, help)->type_name("N");
}

CLI::Option* add_repeated(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                          const std::string& form, const std::string& help) {
  return command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

void add_graph_flags(CLI::App& command, Flags& flags) {
  command.add_option("GRAPH", flags.graph, "A graph file, or a shipped graph's name (`gibbsflow ops` lists them)")
      ->type_name("")
      ->required();
  add_repeated(command, "--set", flags.sets, "NAME=VALUE", "Set a param; the value is JSON if it parses, else text");
  command.add_option("--device", flags.runner.device, "Where to run (cpu)")->type_name("cpu|cuda");
}

void add_job_flags(CLI::App& command, Flags& flags) {
  add_graph_flags(command, flags);
  add_repeated(command, "--input", flags.inputs, "NAME=FILE", "Feed the outputs and fetches, after the stages");
  add_repeated(command, "--load", flags.loads, "[NODE=]FILE[:NODE]", "Load variables from a model or a run's folder");
  add_repeated(command, "--fetch", flags.fetches, "NODE", "Also compute this node, variable or formula");
  add_number<uint64_t>(command, "--seed", flags.runner.seed, 0, UINT64_MAX, "The seed of every draw (0)");
  add_number(command, "--threads", flags.runner.threads, 1, 1024, "Threads (one a core); results do not depend on it");
}

void add_run_flags(CLI::App& command, Flags& flags) {
  add_job_flags(command, flags);
  add_repeated(command, "--stage", flags.stages, "NAME", "Run only these stages (all; after --load, none)");
  command.add_option("--out", flags.out, "The folder for results (a fresh runs/GRAPH-N)")
      ->type_name("DIR")
      ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; });
  CLI::Option* resume = command.add_flag("--resume", flags.resume, "Go on from the folder's checkpoint");
  command.add_flag("--overwrite", flags.overwrite, "Replace an earlier run's results")->excludes(resume);
  add_number(command, "--checkpoint-seconds", flags.checkpoint_seconds, 0.0, 1e9,
             "The time between checkpoints (2, or more if they are slow to write)");
  command.add_flag("--profile", flags.profile, "Print the time by node, and write a Chrome trace");
}

void add_bench_flags(CLI::App& command, Flags& flags) {
  add_job_flags(command, flags);
  const auto choose = [&flags](const std::string& name) { flags.stages = {name}; };
  command.add_option_function<std::string>("--stage", choose, "The stage to time (the last that takes steps)")
      ->type_name("NAME");
  add_number(command, "--seconds", flags.seconds, 0.001, 1e6, "How long to time it (5)");
  command.add_flag("--json", flags.json, "Print one JSON object");
}

// Names the first word that nothing took, with the nearest command or flag.
[[noreturn]] void refuse_unknown(const CLI::App& command) {
  const std::string word = command.remaining().at(0);
  std::vector<std::string> known;
  if (command.get_parent() == nullptr && !word.starts_with('-')) {
    for (const CLI::App* each : command.get_subcommands({})) known.push_back(each->get_name());
    throw Error("there is no command \"" + word + "\"" + suggest(word, known, "commands"));
  }
  if (!word.starts_with('-')) {
    throw Error("\"" + word + "\" was not expected; give each value a flag of its own, as in --set a=1 --set b=2");
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) known.push_back(option->get_name());
  }
  const std::string flag = word.substr(0, word.find('='));
  if (flag == "--plugin") throw Error(not_in_this_version(flag, "write the op as a graph, or add it to ops/"));
  throw Error("there is no flag " + flag + " here" + suggest(flag, known, "flags"));
}

int dispatch_command(int count, char** arguments) {
  CLI::App app("Runs dataflow graphs, written in JSON, for energy models and vision pipelines.", "gibbsflow");
  app.set_version_flag("--version", std::string("gibbsflow ") + version());
  app.footer("Try:\n  gibbsflow run hmc\n  gibbsflow run rbm --set train=train-images-idx3-ubyte.gz");
  app.require_subcommand(0, 1)->allow_extras()->get_formatter()->column_width(34);

  Flags flags;
  std::map<const CLI::App*, int (*)(const Flags&)> actions;
  const auto add = [&](const char* name, int (*action)(const Flags&), const char* help) -> CLI::App& {
    CLI::App* command = app.add_subcommand(name, help)->footer("");
    actions[command] = action;
    return *command;
  };
  add_run_flags(add("run", run_command, "Run a graph's stages, then compute its outputs"), flags);
  CLI::App& check = add("check", check_command, "Check a graph's names and shapes without running it");
  add_graph_flags(check, flags);
  check.add_flag("--plan", flags.plan, "Print the regions and kernels of each stage");
  CLI::App& ops = add("ops", ops_command, "List the ops and shipped graphs, or describe one");
  CLI::Option* name = ops.add_option("NAME", flags.op, "An op or a shipped graph")->type_name("");
  ops.add_flag("--markdown", flags.markdown, "Print the whole reference")->excludes(name);
  add_graph_flags(add("dot", dot_command, "Print a graph for Graphviz"), flags);
  add_bench_flags(add("bench", bench_command, "Time a stage, or the outputs; writes nothing"), flags);

  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(std::string(error.what()) + "; --help lists the flags");
  }
  if (app.remaining_size() > 0) refuse_unknown(app);
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return users_fault;
  }
  const CLI::App* command = app.get_subcommands()[0];
  if (command->remaining_size() > 0) refuse_unknown(*command);
  const int status = actions.at(command)(flags);
  // A run's results are in its folder; the others' are what they print.
  if (command->get_name() != "run" && std::ferror(stdout)) throw std::runtime_error("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace gibbsflow::cli

int main(int count, char** arguments) {
  using namespace gibbsflow::cli;
  try {
    return dispatch_command(count, arguments);
  } catch (const gibbsflow::Error& error) {
    // One that starts with its place is left as editors expect it.
    std::fprintf(stderr, "%s%s\n", error.located() ? "" : "gibbsflow: ", error.what());
    return users_fault;
  } catch (const std::bad_alloc&) {
    std::fputs("gibbsflow: out of memory; try a smaller batch or model\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gibbsflow: %s\n", error.what());
  }
  return other_fault;
}
