#ifndef TENSORD_CLIENT_CPP_PIPELINE_H_
#define TENSORD_CLIENT_CPP_PIPELINE_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/connection.h"
#include "tensord/steps.h"

namespace tensord::inline client {

// A stream of ops that never waits between them. Steps leave in batches, and always before a method
// waits. Dropping a result's last copy releases it, and results that are not kept end with the
// pipeline. Not thread-safe.
//
// A step takes the options `device`, `out`, `priority`, `allow_tf32`, `merge` and `lease`. After
// one fails, steps are ignored until a method has returned its error.
class Pipeline final : public Steps {
 public:
  // Of `options`, `timeout` and `stop` are for the whole stream, and the others are the defaults of
  // its steps.
  explicit Pipeline(const Connection& connection, const CallOptions& options = {});
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  // Cancels the steps that nothing has waited for.
  ~Pipeline();

  // Each of these waits for all steps so far.
  absl::Status Wait();
  // The value of a result, or of a resident tensor.
  absl::StatusOr<Value> Get(const Value& tensor);
  // Lets a result outlive the pipeline, and serve other calls.
  absl::StatusOr<Resident> Keep(const Value& result);

 private:
  class Stream;

  absl::StatusOr<std::vector<Value>> AddStep(const OpSchema& op, Arguments arguments,
                                             const CallOptions& options, int64_t results) override;
  absl::StatusOr<std::string> HandleOf(const Value& value);

  const std::unique_ptr<Stream> stream_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_PIPELINE_H_
