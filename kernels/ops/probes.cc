#include "kernels/ops/probes.h"

#include "kernels/ops/row.h"

namespace tensord {
namespace {

absl::StatusOr<Dense> CopyAll(Builder& b, const Dense& x) { return b.Copy(x); }

}  // namespace

const Op& CopyProbe() {
  static const Op* const kOp = new Op(Row<CopyAll>("Copy", {"x"}, kAnyDType, make::Axes<"n">));
  return *kOp;
}

const Op& ProductProbe() { return *FindOp("Mm"); }

}  // namespace tensord
