// Where they fit, the coordinates of an entry are packed into one word, so that a single loop with
// no unpredictable branch merges any rank and any number of rows.

#include "kernels/cpu/merge.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/cpu/carry_marks.h"
#include "kernels/cpu/move.h"

namespace tensord::cpu {
namespace {

// CSR keeps the row, counted from the start of the piece, above this many bits of column.
constexpr unsigned kColumnBits = 48;
static_assert(kMergedPiece < 1 << (64 - kColumnBits));

template <size_t kSize>
struct WordOf;
template <>
struct WordOf<1> {
  using Type = uint8_t;
};
template <>
struct WordOf<2> {
  using Type = uint16_t;
};
template <>
struct WordOf<4> {
  using Type = uint32_t;
};
template <>
struct WordOf<8> {
  using Type = uint64_t;
};
template <>
struct WordOf<16> {
  __extension__ using Type = unsigned __int128;
};

// The entries of a piece that are left to merge, and where the next one goes.
struct Cursor {
  int64_t both_left() const { return std::min(a_end - a, b_end - b); }

  int64_t a;
  int64_t a_end;
  int64_t b;
  int64_t b_end;
  int64_t out;
};

// Lines up the values of a piece. A missing side has all bits 0.
template <typename Word>
class Values {
 public:
  Values(const primitive::Union& p, const Cut& from, const Merged& merged)
      : a_(p.a.values.data<Bytes<sizeof(Word)>>() + from.a),
        b_(p.b.values.data<Bytes<sizeof(Word)>>() + from.b),
        a_out_(reinterpret_cast<Word*>(merged.a)),
        b_out_(reinterpret_cast<Word*>(merged.b)) {}

  // Both sides must have an entry left. The flags are 0 or 1.
  void Take(Cursor& at, int64_t take_a, int64_t take_b) const {
    a_out_[at.out] = std::bit_cast<Word>(a_[at.a]) & -static_cast<Word>(take_a);
    b_out_[at.out++] = std::bit_cast<Word>(b_[at.b]) & -static_cast<Word>(take_b);
    at.a += take_a;
    at.b += take_b;
  }
  void TakeA(Cursor& at) const {
    a_out_[at.out] = std::bit_cast<Word>(a_[at.a++]);
    b_out_[at.out++] = 0;
  }
  void TakeB(Cursor& at) const {
    a_out_[at.out] = 0;
    b_out_[at.out++] = std::bit_cast<Word>(b_[at.b++]);
  }
  void Move(int64_t from, int64_t to, int64_t count) const {
    for (Word* out : {a_out_, b_out_}) std::memmove(out + to, out + from, count * sizeof(Word));
  }

 private:
  const Bytes<sizeof(Word)>* a_;
  const Bytes<sizeof(Word)>* b_;
  Word* a_out_;
  Word* b_out_;
};

// For coordinates of any size.
template <typename Word>
int64_t MergeUnpacked(const primitive::Union& p, const Cut& from, const Cut& to,
                      const Merged& merged) {
  const int64_t width = p.a.keys.dim(1);
  const Values<Word> values(p, from, merged);
  Cursor at = {};
  const auto a_key = [&] { return p.a.keys.data<int64_t>() + (from.a + at.a) * width; };
  const auto b_key = [&] { return p.b.keys.data<int64_t>() + (from.b + at.b) * width; };
  const auto emit = [&](const int64_t* key) {
    std::copy_n(key, width, merged.keys + at.out * width);
  };
  const auto merge_until = [&](int64_t a_end, int64_t b_end) {
    at.a_end = a_end - from.a;
    at.b_end = b_end - from.b;
    while (at.both_left() > 0) {
      const auto order = std::lexicographical_compare_three_way(a_key(), a_key() + width, b_key(),
                                                                b_key() + width);
      emit(std::is_lteq(order) ? a_key() : b_key());
      values.Take(at, std::is_lteq(order), std::is_gteq(order));
    }
    for (; at.a < at.a_end; values.TakeA(at)) emit(a_key());
    for (; at.b < at.b_end; values.TakeB(at)) emit(b_key());
  };
  for (int64_t row = from.row + 1; row <= to.row; ++row) {
    merge_until(p.a.row_offsets.data<int64_t>()[row], p.b.row_offsets.data<int64_t>()[row]);
    p.out.row_offsets.data<int64_t>()[row] = at.out;
  }
  merge_until(to.a, to.b);
  return at.out;
}

// Each step waits for the one before, so two halves are merged side by side.
template <typename Word>
[[gnu::flatten]] int64_t MergePacked(std::span<const uint64_t> a, std::span<const uint64_t> b,
                                     const Values<Word> values, uint64_t* out) {
  const auto step = [&](Cursor& at) {
    const uint64_t x = a[at.a];
    const uint64_t y = b[at.b];
    out[at.out] = std::min(x, y);
    values.Take(at, x <= y, y <= x);
  };
  const auto finish = [&](Cursor& at) {
    while (at.both_left() > 0) step(at);
    for (; at.a < at.a_end; values.TakeA(at)) out[at.out] = a[at.a];
    for (; at.b < at.b_end; values.TakeB(at)) out[at.out] = b[at.b];
  };
  const std::span<const uint64_t> longer = a.size() >= b.size() ? a : b;
  if (longer.empty()) return 0;
  const int64_t a_half = std::ranges::lower_bound(a, longer[longer.size() / 2]) - a.begin();
  const int64_t b_half = std::ranges::lower_bound(b, longer[longer.size() / 2]) - b.begin();
  const int64_t half = a_half + b_half;
  Cursor low = {0, a_half, 0, b_half, 0};
  Cursor high = {a_half, std::ssize(a), b_half, std::ssize(b), half};
  while (int64_t steps = std::min(low.both_left(), high.both_left())) {
    for (; steps > 0; --steps) {
      step(low);
      step(high);
    }
  }
  finish(low);
  finish(high);
  const int64_t rest = high.out - half;
  if (low.out < half) {
    std::memmove(out + low.out, out + half, rest * sizeof(uint64_t));
    values.Move(half, low.out, rest);
  }
  return low.out + rest;
}

// Calls `visit` with the width, as a constant for matrices.
template <typename Visitor>
auto VisitWidth(int64_t width, const Visitor& visit) {
  return width == 2 ? visit(std::integral_constant<int64_t, 2>()) : visit(width);
}

// Packs entries [begin, end) of one side, and may write one word more. Returns whether they fit.
bool Pack(const primitive::Entries& x, int64_t begin, int64_t end, const Cut& from, const Cut& to,
          uint64_t* __restrict out) {
  const int64_t count = end - begin;
  const uint64_t* __restrict keys = x.keys.data<uint64_t>() + begin * x.keys.dim(1);
  uint64_t seen = 0;
  if (x.row_offsets) {
    const int64_t* offsets = x.row_offsets.data<int64_t>() + from.row;
    std::fill_n(out, count, 0);
    for (int64_t row = 1, rows = to.row - from.row; row < rows; ++row) {
      out[offsets[row] - begin] = static_cast<uint64_t>(row) << kColumnBits;
    }
    uint64_t row = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      row = std::max(row, out[i]);
      out[i] = row | keys[i];
      seen |= keys[i];
    }
    return seen >> kColumnBits == 0;
  }
  return VisitWidth(x.keys.dim(1), [&](auto width) {
    const auto bits = static_cast<unsigned>(63 / width);
    for (int64_t i = 0; i < count; ++i) {
      uint64_t word = 0;
      for (int64_t c = 0; c < width; ++c) {
        word = word << bits | keys[i * width + c];
        seen |= keys[i * width + c];
      }
      out[i] = word;
    }
    return seen >> bits == 0;
  });
}

void Unpack(const primitive::Union& p, const Cut& from, const Cut& to,
            std::span<const uint64_t> words, uint64_t* __restrict keys) {
  const int64_t count = std::ssize(words);
  if (p.a.row_offsets) {
    for (int64_t i = 0; i < count; ++i) keys[i] = words[i] & ((uint64_t{1} << kColumnBits) - 1);
    const int64_t rows = to.row - from.row;
    if (rows == 0) return;
    int64_t* ends = p.out.row_offsets.data<int64_t>() + from.row + 1;
    std::fill_n(ends, rows, 0);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) ends[words[i] >> kColumnBits] = i + 1;
    return CarryMarks(ends, rows);
  }
  VisitWidth(p.a.keys.dim(1), [&](auto width) {
    const auto bits = static_cast<unsigned>(63 / width);
    for (int64_t i = 0; i < count; ++i) {
      uint64_t word = words[i];
      for (int64_t c = width - 1; c >= 0; --c, word >>= bits) {
        keys[i * width + c] = word & ((uint64_t{1} << bits) - 1);
      }
    }
  });
}

}  // namespace

int64_t MergePiece(const primitive::Union& p, const Cut& from, const Cut& to, const Merged& merged,
                   uint64_t* packed) {
  const std::span<uint64_t> a(packed, to.a - from.a);
  const std::span<uint64_t> b(packed + a.size() + 1, to.b - from.b);
  uint64_t* words = b.data() + b.size() + 1;
  const bool fits = p.a.keys.dim(1) > 0 && Pack(p.a, from.a, to.a, from, to, a.data()) &&
                    Pack(p.b, from.b, to.b, from, to, b.data());
  const int64_t count = VisitSize(SizeOf(p.out.values.dtype()), [&]<typename T>() {
    using Word = typename WordOf<sizeof(T)>::Type;
    return fits ? MergePacked<Word>(a, b, {p, from, merged}, words)
                : MergeUnpacked<Word>(p, from, to, merged);
  });
  if (fits) {
    Unpack(p, from, to, {words, words + count}, reinterpret_cast<uint64_t*>(merged.keys));
  }
  return count;
}

}  // namespace tensord::cpu
