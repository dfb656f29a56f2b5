#include "tests/kernels/cpu/large_steps.h"

#include <array>
#include <cstring>
#include <memory>

#include "kernels/core/memory_pool.h"

namespace tensord::test {
namespace {

using enum DType;

Primitive Copy(const Maker& m, int64_t n) {
  return primitive::Copy{m.Zeros(kFloat32, {n / 512, 512}).Transposed(0, 1),
                         m.Zeros(kFloat32, {512, n / 512})};
}

Primitive LongProgram(const Maker& m, int64_t n) {
  using Code = primitive::Map::Code;
  primitive::Map map = {
      {n}, {m.Zeros(kFloat32, {n})}, {{.code = Code::kLoad, .dtype = kFloat32, .a = 0}}};
  for (int i = 0; i < 8; ++i)
    map.instructions.push_back({Code::kApply, kFloat32, Formula::kAdd, i, 0});
  map.outputs = {{m.Zeros(kFloat32, {n}), 8}};
  return map;
}

template <int kShift>
Primitive CountValues(const Maker& m, int64_t n) {
  return primitive::CountValues{m.Random({n}, n >> kShift), m.Zeros(kInt64, {n >> kShift}),
                                m.Range()};
}

Primitive Histogram(const Maker& m, int64_t n) {
  return primitive::Histogram{m.Random({n}, 100), 0, 100, m.Zeros(kInt64, {300})};
}

// Of n terms, into a table of n * kCells / 64.
template <DType kDType, int64_t kCells, bool kAdd>
Primitive Scatter(const Maker& m, int64_t n) {
  const int64_t cells = n / 64 * kCells;
  return primitive::Scatter{m.Zeros(kDType, {n}),     0,        m.Random({n}, cells), kAdd,
                            m.Zeros(kDType, {cells}), m.Range()};
}

Primitive FewHalves(const Maker& m, int64_t n) {
  return primitive::Scatter{m.Zeros(kFloat16, {n / 4}),  0,        m.Random({n / 4}, 16 * n), true,
                            m.Zeros(kFloat16, {16 * n}), m.Range()};
}

// Until it is found to be constant along its rows, this index seems to need no scratch.
Primitive ExpandedIndex(const Maker& m, int64_t n) {
  const Shape shape = {n / 1024, 1024};
  const Dense index = m.Generate(shape, [](int64_t i) { return Scrambled(i / 1024, 16); });
  return primitive::Scatter{m.Zeros(kFloat32, shape),      0,        index, true,
                            m.Zeros(kFloat32, {16, 1024}), m.Range()};
}

Primitive ScatterWideRows(const Maker& m, int64_t n) {
  const Shape shape = {2, n};
  return primitive::Scatter{
      m.Zeros(kFloat64, shape), 0,        m.Random({2, 1}, 2).BroadcastTo(shape), true,
      m.Zeros(kFloat64, shape), m.Range()};
}

template <int64_t kWidth>
Primitive Stitch(const Maker& m, int64_t n) {
  const primitive::Stitch::Part part = {m.Random({n / 2 / kWidth}, n / kWidth),
                                        m.Zeros(kFloat32, {n / 2 / kWidth, kWidth})};
  return primitive::Stitch{{part, part}, m.Zeros(kFloat32, {n / kWidth, kWidth})};
}

// Its coordinates are too large to cache.
Primitive Nonzero(const Maker& m, int64_t n) {
  Shape shape(kMaxRank, 1);
  shape.back() = n;
  const Dense starts = m.Generate({n / primitive::kNonzeroBlock + 1},
                                  [](int64_t i) { return i * primitive::kNonzeroBlock; });
  return primitive::Nonzero{m.Generate(shape, [](int64_t) { return 1; }), starts,
                            m.Zeros(kInt64, {n, kMaxRank})};
}

constexpr int64_t kBlock = 4096;

// The keys take turns.
primitive::CountKeys FourKeys(const Maker& m, int64_t n) {
  return {m.Generate({n}, [](int64_t i) { return i % 4; }), kBlock,
          m.Generate({n / kBlock + 1, 4}, [](int64_t i) { return i / 4 * (kBlock / 4); }),
          m.Range()};
}

Primitive CountKeys(const Maker& m, int64_t n) { return FourKeys(m, n); }

Primitive Partition(const Maker& m, int64_t n) {
  primitive::Partition partition = {m.Zeros(kFloat32, {n, 1}), FourKeys(m, n)};
  for (int key = 0; key < 4; ++key) partition.outs.push_back(m.Zeros(kFloat32, {n / 4, 1}));
  return partition;
}

// The values have kUsedBits of the kBits that their limits allow, but for one row.
template <int kWidth, int kBits, int kUsedBits = kBits>
Primitive Sort(const Maker& m, int64_t n) {
  constexpr int64_t kLimit = int64_t{1} << kBits;
  const Dense keys = m.Generate({n, kWidth}, [](int64_t i) {
    return i < kWidth ? kLimit - 1 : Scrambled(i, int64_t{1} << kUsedBits);
  });
  return primitive::SortRows{keys, Shape(kWidth, kLimit), m.Zeros(kInt64, {n, kWidth}),
                             m.Zeros(kInt64, {n})};
}

Primitive OneSegment(const Maker& m, int64_t n) {
  return primitive::SegmentSum{m.Zeros(kFloat32, {n}),
                               m.Generate({2}, [n](int64_t i) { return i * n; }),
                               m.Zeros(kFloat32, {1})};
}

Primitive EmptySegments(const Maker& m, int64_t n) {
  return primitive::SegmentIds{
      m.Generate({n + 1}, [n](int64_t i) { return i / n + (i > 0 ? 1 : 0); }),
      m.Zeros(kInt64, {2})};
}

// CSR with `length` entries in each row, whose columns are below 2 * length.
primitive::Entries Csr(const Maker& m, int64_t n, int64_t length, int64_t seed = 0) {
  return {m.Generate({n / length + 1}, [length](int64_t row) { return row * length; }),
          m.Generate({n, 1}, [=](int64_t i) { return i % length * 2 + Scrambled(i + seed, 2); }),
          m.Zeros(kFloat32, {n})};
}

// A kLength of 0 makes one row, and with kCoo no row offsets.
template <int64_t kLength, bool kCoo = false>
Primitive Union(const Maker& m, int64_t n) {
  const int64_t length = kLength == 0 ? n : kLength;
  primitive::Union p = {
      Csr(m, n, length),
      Csr(m, n, length, 1),
      Formula::kAdd,
      {m.Zeros(kInt64, {n / length + 1}), m.Zeros(kInt64, {2 * n, 1}), m.Zeros(kFloat32, {2 * n})},
      m.Zeros(kInt64, {1})};
  if (kCoo) p.a.row_offsets = p.b.row_offsets = p.out.row_offsets = {};
  return p;
}

template <DType kOperands, int64_t kRows, int64_t kColumns, bool kSum = false>
Primitive Gemm(const Maker& m, int64_t n) {
  const int64_t batch = kSum ? n / kRows / 8 : 1;
  const int64_t k = n / kRows / batch;
  return primitive::Gemm{
      m.Zeros(kOperands, {batch, kRows, k}), m.Zeros(kOperands, {batch, k, kColumns}), int64_t{1},
      false, m.Zeros(kFloat32, kSum ? Shape{kRows, kColumns} : Shape{1, kRows, kColumns})};
}

template <bool kTranspose>
Primitive SparseMatmul(const Maker& m, int64_t n) {
  const Dense tall = m.Zeros(kFloat32, {n / 64, 16});
  const Dense small = m.Zeros(kFloat32, {128, 16});
  return primitive::SparseMatmul{Csr(m, n, 64), kTranspose, kTranspose ? tall : small,
                                 kTranspose ? small : tall};
}

constexpr auto kSteps = std::to_array<LargeStep>({
    {"Copy", true, Copy},
    {"LongProgram", true, LongProgram},
    {"Histogram", true, Histogram},
    {"Tallies", true, CountValues<3>},
    {"DirectCounts", false, CountValues<0>},
    {"SerialScatter", false, Scatter<kUint8, 1, false>},
    {"PrivateTables", true, Scatter<kFloat32, 1, true>},
    {"TableParts", true, Scatter<kFloat32, 128, true>},
    {"HalvesInPrivateTables", true, Scatter<kFloat16, 1, true>},
    {"HalvesInTableParts", true, Scatter<kBfloat16, 128, true>},
    {"HalvesSorted", true, FewHalves},
    {"ExpandedIndex", true, ExpandedIndex},
    {"ScatterWideRows", true, ScatterWideRows},
    {"StitchElements", true, Stitch<1>},
    {"StitchRows", true, Stitch<16>},
    {"StreamedNonzero", true, Nonzero},
    {"CountKeys", true, CountKeys},
    {"Partition", true, Partition},
    {"SortNarrow", true, Sort<2, 15>},
    {"SortSkewed", true, Sort<1, 36, 20>},
    {"SortWide", true, Sort<2, 40>},
    {"SortInPasses", true, Sort<3, 60>},
    {"OneSegment", false, OneSegment},
    {"EmptySegments", false, EmptySegments},
    {"UnionOfRows", true, Union<64>},
    {"UnionOfOneRow", true, Union<0>},
    {"UnionOfCoo", true, Union<0, true>},
    {"GemmPartialSums", true, Gemm<kFloat32, 1, 1>},
    {"GemmTransposedB", true, Gemm<kFloat32, 512, 3>},
    {"GemmConverted", true, Gemm<kFloat16, 512, 256>},
    {"GemmSummedBatch", true, Gemm<kFloat32, 32, 32, true>},
    {"SparseCarries", true, SparseMatmul<false>},
    {"SparsePartialSums", true, SparseMatmul<true>},
});

}  // namespace

int64_t Scrambled(int64_t i, int64_t limit) {
  uint64_t x = static_cast<uint64_t>(i + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ x >> 32U) * 0xD6E8FEB86659FD93;
  return static_cast<int64_t>((x ^ x >> 32U) % limit);
}

Dense Maker::Zeros(DType dtype, const Shape& shape) const {
  if (!with_memory) return {std::make_shared<Buffer>(0), dtype, shape};
  Dense x = Dense::Allocate(MemoryPool::Unlimited(), dtype, shape).value();
  std::memset(x.bytes(), 0, x.size_bytes());
  return x;
}

Dense Maker::Generate(const Shape& shape, absl::FunctionRef<int64_t(int64_t)> element) const {
  Dense x = Zeros(kInt64, shape);
  if (!with_memory) return x;
  int64_t position = 0;
  for (int64_t& value : x.span<int64_t>()) value = element(position++);
  return x;
}

Dense Maker::Random(const Shape& shape, int64_t limit) const {
  return Generate(shape, [limit](int64_t i) { return Scrambled(i, limit); });
}

std::span<const LargeStep> LargeSteps() { return kSteps; }

}  // namespace tensord::test
