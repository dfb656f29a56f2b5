// Lowers a program a window at a time, fuses each window, and cuts it into stages.

#include "server/program/program_planner.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/program/fusion.h"
#include "server/program/walker.h"

namespace tensord::program {
namespace {

// A window ends with the step that brings it to this many steps, results or primitives.
constexpr int64_t kWindowSize = 1024;
constexpr int64_t kPlannedStepBytes = 3 << 10;
// A stage takes its memory all at once, and what it is done with serves the next. So only steps
// with little memory share one.
constexpr int64_t kStageBytes = int64_t{1} << 20;

class ProgramPlanner final : public Planner {
 public:
  ProgramPlanner(const Program& program, std::span<const Argument> externals)
      : program_(program), externals_(externals), steps_to_run_(program.CountStepsRun()) {}

  int64_t bookkeeping_bytes() const override {
    int64_t longest_lists = 0;
    for (const Step& step : program_.steps) {
      int64_t items = 0;
      for (const Field& field : step.fields) {
        if (const auto* list = std::get_if<std::vector<Source>>(&field)) items += std::ssize(*list);
      }
      longest_lists = std::max(longest_lists, items);
    }
    // Checking ahead takes a second set of values, and for loops a third.
    return std::min(steps_to_run_, kWindowSize) * kPlannedStepBytes +
           (longest_lists + std::ssize(program_.outputs)) * kPlannedItemBytes +
           3 * static_cast<int64_t>(sizeof(Operand)) * program_.slot_count;
  }

  absl::Status PlanNext(std::vector<int64_t> measured, Stage& stage) override {
    const bool first = !walker_;
    if (first) walker_.emplace(program_, externals_);
    if (first || window_used_up()) {
      plan_.Answer(std::move(measured));
      ABSL_RETURN_IF_ERROR(FillWindow());
    }
    CutStage(stage);
    if (window_used_up()) {
      stage.awaited = plan_.awaited;
      stage.canonical_forms = std::exchange(canonical_forms_, {});
      if (walker_->at_end()) {
        ABSL_ASSIGN_OR_RETURN(stage.outputs, walker_->Outputs());
      }
    }
    if (first && !stage.outputs) {
      ABSL_ASSIGN_OR_RETURN(stage.foreseen_outputs, walker_->CheckRest());
    }
    return absl::OkStatus();
  }

  // It takes the windows to come for as long as this one.
  int64_t EstimateLaterStages(const Backend& backend, int64_t latest) const override {
    double rest = 0;
    for (const Window::Entry& entry : std::span(window_.entries).subspan(next_entry_)) {
      if (entry.primitive)
        rest += static_cast<double>(backend.EstimateNanoseconds(*entry.primitive));
    }
    const int64_t later_windows = steps_to_run_ / std::max<int64_t>(steps_lowered_, 1) - 1;
    const double later = (static_cast<double>(latest) + rest) *
                         static_cast<double>(std::max<int64_t>(later_windows, 0));
    return static_cast<int64_t>(std::min(rest + later, 0x1p62));
  }

  std::string DescribeStage() const override {
    return stage_origin_ < 0 ? "" : program_.Label(stage_origin_);
  }

 private:
  bool window_used_up() const { return next_entry_ == window_.entries.size(); }

  absl::Status FillWindow() {
    window_.entries.clear();
    window_.buffers.clear();
    window_.entries.reserve(std::min(steps_to_run_, kWindowSize));
    next_entry_ = next_buffer_ = 0;
    // A canonical form is cached once it has run, and the steps after it should find it there.
    int64_t results = 0;
    for (steps_lowered_ = 0;
         !walker_->at_end() && !plan_.awaited && canonical_forms_.empty() &&
         std::max({steps_lowered_, results, std::ssize(window_.entries)}) < kWindowSize;
         ++steps_lowered_) {
      const int origin = walker_->position();
      results += std::ssize(program_.steps[origin].results);
      ABSL_RETURN_IF_ERROR(walker_->Lower(plan_));
      window_.Append(plan_, origin, /*finished=*/!plan_.awaited);
      canonical_forms_ = std::exchange(plan_.canonical_forms, {});
      if (!plan_.awaited) plan_.Reset();
    }
    Fuse(window_);
    return absl::OkStatus();
  }

  // Those before `end` that are left, without the ones that only the window still holds.
  int64_t CountBytes(size_t end) const {
    int64_t bytes = 0;
    for (size_t i = next_buffer_; i < end; ++i) {
      if (window_.buffers[i].use_count() > 1)
        bytes = SaturatingAdd(bytes, window_.buffers[i]->size());
    }
    return bytes;
  }

  void TakeBuffers(size_t end, Stage& stage) {
    for (; next_buffer_ < end; ++next_buffer_) {
      std::shared_ptr<Buffer> buffer = std::move(window_.buffers[next_buffer_]);
      if (buffer.use_count() > 1) stage.buffers.push_back(std::move(buffer));
    }
  }

  void CutStage(Stage& stage) {
    int64_t total = 0;
    int64_t largest = -1;
    stage_origin_ = -1;
    for (; !window_used_up(); ++next_entry_) {
      Window::Entry& entry = window_.entries[next_entry_];
      if (!entry.primitive) continue;
      const int64_t bytes = CountBytes(entry.buffers_before);
      total = SaturatingAdd(total, bytes);
      if (total > kStageBytes && bytes > 0 && !stage.steps.empty()) return;
      if (bytes > largest) stage_origin_ = entry.origin;
      largest = std::max(largest, bytes);
      TakeBuffers(entry.buffers_before, stage);
      stage.steps.emplace_back(*std::exchange(entry.primitive, std::nullopt));
    }
    TakeBuffers(window_.buffers.size(), stage);
  }

  const Program& program_;
  const std::span<const Argument> externals_;
  const int64_t steps_to_run_;
  // Made once its memory is counted.
  std::optional<Walker> walker_;
  // Of the step that is being lowered.
  Plan plan_;

  Window window_;
  std::vector<std::pair<Sparse, Sparse>> canonical_forms_;
  int64_t steps_lowered_ = 0;
  size_t next_entry_ = 0;
  size_t next_buffer_ = 0;
  // The step that takes most of the latest stage's memory.
  int stage_origin_ = -1;
};

}  // namespace

Routine RoutineOf(std::string_view name, const Program& program) {
  return {name, [&program](std::span<const Argument> externals, const ExecutionOptions&) {
            return std::make_unique<ProgramPlanner>(program, externals);
          }};
}

}  // namespace tensord::program
