// Runs of consecutive elements: finding where they start, numbering them, and summing them.

#include "kernels/cuda/segments.h"

#include "kernels/cuda/row_sums.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

struct IndexSegments {
  TENSORD_DEVICE void operator()(int64_t i) const {
    const int64_t position = i << Segments::kCoarseBits;
    coarse[i] = FirstNot(0, count, [&](int64_t id) { return offsets[id] <= position; }) - 1;
  }

  const int64_t* offsets;
  int64_t count;
  int64_t* coarse;
};

struct SearchSorted {
  TENSORD_DEVICE void operator()(int64_t i) const {
    const int64_t query = queries != nullptr ? queries[i] : i;
    out[i] = FirstNot(0, size, [&](int64_t at) { return sorted[at * stride] < query; });
  }

  const int64_t* sorted;
  int64_t size;
  int64_t stride;
  const int64_t* queries;
  int64_t* out;
};

struct WriteSegmentIds {
  TENSORD_DEVICE void operator()(int64_t i) const { out[i * stride] = segments.Holding(i); }

  Segments segments;
  int64_t* out;
  int64_t stride;
};

DType WidestOfKind(DType dtype) {
  if (IsComplex(dtype)) return DType::kComplex128;
  return KindOf(dtype) == Kind::kFloat ? DType::kFloat64 : DType::kUint64;
}

}  // namespace

absl::StatusOr<Segments> Segments::Make(const Context& context, Scratch& scratch,
                                        const Dense& offsets, int64_t positions) {
  ABSL_ASSIGN_OR_RETURN(int64_t* coarse, scratch.New<int64_t>(CoarseSize(positions)));
  Segments segments;
  segments.offsets_ = offsets.data<int64_t>();
  segments.offset_count_ = offsets.size();
  segments.coarse_ = coarse;
  ABSL_RETURN_IF_ERROR(ForEach(context, CoarseSize(positions),
                               IndexSegments{segments.offsets_, offsets.size(), coarse}));
  return segments;
}

absl::Status Run(const Context& context, const primitive::Search& p) {
  return ForEach(
      context, p.out.size(),
      SearchSorted{p.sorted.data<int64_t>(), p.sorted.size(), p.sorted.stride(0),
                   p.queries ? p.queries.data<int64_t>() : nullptr, p.out.data<int64_t>()});
}

int64_t ScratchBytes(const primitive::SegmentIds& p) {
  return Segments::ScratchBytes(p.out.size());
}

absl::Status Run(const Context& context, const primitive::SegmentIds& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(const Segments segments,
                        Segments::Make(context, scratch, p.offsets, p.out.size()));
  return ForEach(context, p.out.size(),
                 WriteSegmentIds{segments, p.out.data<int64_t>(), p.out.stride(0)});
}

int64_t ScratchBytes(const primitive::SegmentSum& p) {
  return Segments::ScratchBytes(p.values.size()) + RunSumScratchBytes(p.values.size(), 1);
}

absl::Status Run(const Context& context, const primitive::SegmentSum& p) {
  // For the empty segments.
  ABSL_RETURN_IF_ERROR(Zero(context, p.out.bytes(), p.out.size_bytes()));
  if (p.out.size() == 0 || p.values.size() == 0) return absl::OkStatus();
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(const Segments segments,
                        Segments::Make(context, scratch, p.offsets, p.values.size()));
  return SumRows(context, {.keys = {.segments = segments},
                           .terms = p.values.Reshaped({p.values.size(), 1}),
                           .dtype = WidestOfKind(p.values.dtype()),
                           .accumulate = false,
                           .out = p.out.Reshaped({p.out.size(), 1})});
}

}  // namespace tensord::cuda
