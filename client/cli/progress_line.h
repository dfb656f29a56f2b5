#ifndef TENSORD_CLIENT_CLI_PROGRESS_LINE_H_
#define TENSORD_CLIENT_CLI_PROGRESS_LINE_H_

#include <chrono>

#include "client/cpp/options.h"

namespace tensord::cli {

// Shows long transfers on one line of standard error, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Erase(); }

  void Update(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  void Erase();

  bool transferring_ = false;
  bool drawn_ = false;
  Clock::time_point started_at_;
  Clock::time_point draw_at_;
};

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_PROGRESS_LINE_H_
