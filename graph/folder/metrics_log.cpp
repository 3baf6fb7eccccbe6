#include "gibbsflow/graph/folder/metrics_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "gibbsflow/graph/core/json.h"

namespace gibbsflow {

MetricsLog::MetricsLog(std::filesystem::path path, int64_t kept_bytes)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  require(file_.number() >= 0);
  bytes_ = std::min<int64_t>(kept_bytes, ::lseek(file_.number(), 0, SEEK_END));  // the user may have removed the file
  require(::ftruncate(file_.number(), bytes_) == 0);
}

void MetricsLog::append(const Report& report) {
  Json::Object line{
      {"stage", std::string(report.stage)}, {"step", report.step}, {"seconds", std::round(report.seconds * 1e6) / 1e6}};
  line.insert(line.end(), report.values.begin(), report.values.end());
  const std::string text = Json(std::move(line)).dump() + "\n";
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = ::write(file_.number(), rest.data(), rest.size());
    require(written >= 0 || errno == EINTR);
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  bytes_ += std::ssize(text);
}

int64_t MetricsLog::sync() {
  require(::fdatasync(file_.number()) == 0);
  return bytes_;
}

void MetricsLog::require(bool succeeded) const {
  if (succeeded) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace gibbsflow
