#ifndef TENSORD_KERNELS_OPS_WORK_H_
#define TENSORD_KERNELS_OPS_WORK_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "kernels/core/primitives.h"
#include "kernels/core/tensor.h"

namespace tensord {

// What one run of an op cannot do without, whatever its kernels really do.
struct Work {
  // Of the operands, as far as they are read, and of the results that are not shared with them.
  int64_t bytes = 0;
  double integer_operations = 0;
  double float32_operations = 0;
  double float64_operations = 0;
  // It used something that an operand remembers from an earlier run.
  bool cached = false;

  double operations() const { return integer_operations + float32_operations + float64_operations; }
};

// Works that out from the steps of a run. Make it just before the run.
class WorkMeter {
 public:
  explicit WorkMeter(std::span<const Tensor> operands);

  void Add(const Primitive& step);
  Work Finish(std::span<const Tensor> results) const;

 private:
  // A part of an operand, or of what it remembers.
  struct Source {
    // Keeps the key from being reused.
    std::shared_ptr<Buffer> buffer;
    int64_t size;
    bool remembered = false;
    bool has_memo = false;
    int64_t read = 0;
  };
  struct Counter;

  void AddSources(const Tensor& tensor, bool remembered);

  std::map<const Buffer*, Source> sources_;
  Work work_;
  bool has_sparse_operand_ = false;
  // Of elementwise steps. Beside a sparse tensor they work on coordinates, and do not count.
  double int64_operations_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_WORK_H_
