#ifndef TENSORD_TESTS_CLIENT_CPP_CLIENT_FIXTURE_H_
#define TENSORD_TESTS_CLIENT_CPP_CLIENT_FIXTURE_H_

#include <cstdint>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/client.h"
#include "tests/server/test_server.h"

namespace tensord {

// Fails the test, through GoogleTest's exception handler, unless there is a value.
template <typename T>
T Ok(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

template <typename T>
std::vector<T> Elements(absl::StatusOr<Value> value) {
  return Ok(Ok(std::move(value)).ToVector<T>());
}

MATCHER_P2(FailsWith, code, text, "") {
  const absl::Status& status = arg.status();
  *result_listener << status;
  return status.code() == code && status.message().find(text) != std::string::npos;
}

using Ints = std::vector<int64_t>;

// 0, 1, 2 and so on.
inline Ints Count(int64_t size) {
  Ints numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Of int64, enough to be streamed, and not a whole number of chunks.
inline constexpr int64_t kLarge = 1'200'001;

inline bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(2);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

class ClientTest : public testing::Test {
 protected:
  // Every test must leave the server empty, while its client still lives.
  void TearDown() override {
    EXPECT_TRUE(Eventually([&] { return ResidentCount() == 0; }));
  }

  Client Connect(const ClientOptions& options = {.connect_timeout = absl::Minutes(2)}) {
    return Ok(Client::Connect(server_.address(), options));
  }
  size_t ResidentCount() { return Ok(client_.List()).size(); }

  TestServer server_;
  const Client client_ = Connect();
};

}  // namespace tensord

#endif  // TENSORD_TESTS_CLIENT_CPP_CLIENT_FIXTURE_H_
