#include "terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace gibbsflow::cli {
namespace {

void put(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

std::string format_duration(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(std::min(seconds, 1e12)));
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void say(const std::string& line) { put(stdout, line + "\n"); }
void tell(const std::string& line) { put(stderr, "gibbsflow: " + line + "\n"); }

std::string format_rate(double rate) {
  if (rate < 100) return fmt::format("{:.3g}", rate);
  std::string digits = fmt::format("{:.0f}", rate);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string wrapped(const std::string& text, const std::string& indent, size_t width) {
  std::string result, line;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (!line.empty() && indent.size() + line.size() + word.size() >= width) {
      result += fmt::format("{}{}\n", indent, std::exchange(line, ""));
    }
    line += line.empty() ? word : " " + word;
  }
  return result + indent + line;
}

ProgressBar::ProgressBar() {
  const char* terminal = std::getenv("TERM");
  enabled_ = ::isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

void ProgressBar::update(const Progress& progress) {
  constexpr int cells = 24;
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_ || progress.seconds <= 0 || progress.step >= progress.steps) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  const auto done = static_cast<double>(progress.step), all = static_cast<double>(progress.steps);
  const double rate = done / progress.seconds;
  const std::string line = fmt::format("{} [{:<{}}] {}/{}  {} steps/s  {} left", progress.stage,
                                       std::string(static_cast<size_t>(cells * done / all), '#'), cells, progress.step,
                                       progress.steps, format_rate(rate), format_duration((all - done) / rate));
  put(stderr, "\r" + line.substr(0, terminal_width() - 1) + "\x1b[K");
  shown_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(shown_, false)) put(stderr, "\r\x1b[K");
}

}  // namespace gibbsflow::cli
