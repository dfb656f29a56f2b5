#include "client/cli/bench/tally.h"

#include <algorithm>

namespace tensord::cli::bench {
namespace {

constexpr int64_t kLeastStableAnswers = 10;
constexpr double kStableSpread = 0.1;
// One thread takes in all the answers, so a whole core is as much as the client can use for it.
constexpr double kBusyCores = 0.85;
// A sleeping thread can wake this late on any machine.
constexpr double kUsualLatenessNanos = 1e6;

}  // namespace

void Tally::Add(const Moments& moments, const Outcome& outcome, bool paced) {
  ++ended_;
  if (paced) last_paced_nanos_ = std::max(last_paced_nanos_, moments.ended_nanos);
  const double latency = moments.ended_nanos - moments.due_nanos;
  if (!outcome.error.empty()) {
    ++errors_[outcome.error];
    // A refusal is quick and would flatter the figures; a time-out is a stall.
    if (outcome.error == "DEADLINE_EXCEEDED") latencies_.Add(latency);
    return;
  }
  const double round_trip = moments.ended_nanos - moments.sent_nanos;
  quickest_nanos_ = answered_++ == 0 ? round_trip : std::min(quickest_nanos_, round_trip);
  latencies_.Add(latency);
  if (paced) {
    ++paced_answers_;
    batches_.Add(latency, moments.ended_nanos);
  }
  const double server = outcome.queue_nanos + outcome.copy_nanos + outcome.compute_nanos;
  sums_.backlog_nanos += moments.sent_nanos - moments.due_nanos;
  sums_.wire_nanos += std::max(round_trip - server, 0.0);
  sums_.queue_nanos += outcome.queue_nanos;
  sums_.copy_nanos += outcome.copy_nanos;
  sums_.compute_nanos += outcome.compute_nanos;
  lateness_sum_ += moments.sent_nanos - moments.allowed_nanos;
}

void Tally::AddUnsent(int64_t count, double longest_nanos, double shortest_nanos) {
  constexpr int64_t kMostGroups = 1000;
  unsent_ += count;
  const int64_t groups = std::min(count, kMostGroups);
  for (int64_t i = 0; i < groups; ++i) {
    latencies_.Add(shortest_nanos + (longest_nanos - shortest_nanos) * (i + 0.5) / groups,
                   count * (i + 1) / groups - count * i / groups);
  }
}

void Tally::AddWarmupAnswer(double ended_nanos) {
  ++warmup_answers_;
  last_paced_nanos_ = std::max(last_paced_nanos_, ended_nanos);
}

bool Tally::IsStable(const LoadLevel& level) const {
  return answered_ >= kLeastStableAnswers && batches_.LatencySpread() <= kStableSpread &&
         (level.rate > 0 || batches_.ThroughputSpread() <= kStableSpread);
}

LoadResult Tally::Summary(const LoadLevel& level, double schedule_nanos,
                          double client_cores) const {
  // Even a server that keeps up answers the last request one round trip after it was due.
  const double nanos = level.rate > 0
                           ? std::max(schedule_nanos, last_paced_nanos_ - quickest_nanos_)
                           : last_paced_nanos_;
  const double answers = std::max<double>(answered_, 1);
  LoadResult result = {.level = level,
                       .seconds = nanos / 1e9,
                       .answered = answered_,
                       .errors = errors_,
                       .unsent = unsent_,
                       .requests_per_second = paced_answers_ * 1e9 / std::max(nanos, 1.0),
                       .latency = {latencies_.Quantile(0.5), latencies_.Quantile(0.9),
                                   latencies_.Quantile(0.99), latencies_.max()},
                       .split = {sums_.backlog_nanos / answers, sums_.wire_nanos / answers,
                                 sums_.queue_nanos / answers, sums_.copy_nanos / answers,
                                 sums_.compute_nanos / answers},
                       .latency_spread = batches_.LatencySpread(),
                       .throughput_spread = batches_.ThroughputSpread(),
                       .stable = IsStable(level),
                       .client_cores = client_cores};
  result.overloaded =
      level.rate > 0 && result.requests_per_second * schedule_nanos < 0.95e9 * (ended_ + unsent_);
  if (result.overloaded) result.requests_per_second += warmup_answers_ * 1e9 / std::max(nanos, 1.0);
  const Split& split = result.split;
  const bool server_waits = split.wire_nanos + split.backlog_nanos > split.total() / 2;
  const bool sends_late =
      lateness_sum_ / answers > std::max(kUsualLatenessNanos, split.total() / 4);
  const bool keeps_up = level.rate > 0 && !result.overloaded;
  result.client_bound = sends_late || (client_cores >= kBusyCores && server_waits && !keeps_up);
  return result;
}

}  // namespace tensord::cli::bench
