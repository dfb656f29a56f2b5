// Each block turns its elements into bits in shared memory, and then counts or lists those.

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/moves.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

using primitive::kNonzeroBlock;

constexpr int kFlagWords = kNonzeroBlock / 32;
constexpr int kFlagWordsPerThread = kFlagWords / kThreads;

// In shared memory: a bit for each element, and how many are set in each thread's share.
struct Flags {
  static constexpr int kTeam = 16;

  TENSORD_DEVICE void Count(const Block& block) {
    block.Each([&](int thread) {
      int count = 0;
      for (int i = 0; i < kFlagWordsPerThread; ++i) {
        count += PopCount(words[thread * kFlagWordsPerThread + i]);
      }
      of_thread[thread] = count;
    });
    block.Each([&](int thread) {
      if (thread < kThreads / kTeam)
        of_team[thread] = Sum(of_thread, thread * kTeam, (thread + 1) * kTeam);
    });
  }

  // After Count, for a thread up to and including kThreads.
  TENSORD_DEVICE int Before(int thread) const {
    const int team = thread / kTeam;
    return Sum(of_team, 0, team) + Sum(of_thread, team * kTeam, thread);
  }

  static TENSORD_DEVICE int Sum(const int* counts, int begin, int end) {
    int sum = 0;
    for (int i = begin; i < end; ++i) sum += counts[i];
    return sum;
  }

  uint32_t words[kFlagWords];
  int of_thread[kThreads];
  int of_team[kThreads / kTeam];
};

// Bit i says whether byte i is not zero.
TENSORD_DEVICE uint32_t FlagsOfBytes(uint64_t bytes) {
  constexpr uint64_t kLowBits = 0x7F7F7F7F7F7F7F7F;
  const uint64_t ones = ((((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits) >> 7U;
  return static_cast<uint32_t>((ones * 0x0102040810204080U) >> 56U);
}

TENSORD_DEVICE uint32_t FlagsOfBytes(Word128 bytes) {
  return FlagsOfBytes(bytes.low) | (FlagsOfBytes(bytes.high) << 8U);
}

class FlagReader {
 public:
  explicit FlagReader(const Dense& x)
      : x_(x),
        size_(x.size()),
        packed_bytes_(SizeOf(x.dtype()) == 1 && x.contiguous() &&
                      WidestWord(AddressBits(x.bytes())) == sizeof(Word128)) {}

  TENSORD_DEVICE void Read(const Block& block, Flags& flags) const {
    const int64_t first = block.index * kNonzeroBlock;
    if (packed_bytes_ && first + kNonzeroBlock <= size_) {
      const auto* bytes = reinterpret_cast<const Word128*>(x_.data + first);
      block.Each([&](int thread) {
        TENSORD_UNROLL
        for (int i = 0; i < kFlagWordsPerThread; ++i) {
          const int64_t word = i * kThreads + thread;
          flags.words[word] =
              FlagsOfBytes(bytes[2 * word]) | (FlagsOfBytes(bytes[2 * word + 1]) << 16U);
        }
      });
    } else {
      block.EachWarp([&](const Warp& warp) {
        for (int word = warp.index * kItems; word < kFlagWords; word += kWarps * kItems) {
          ReadWords(warp, first + int64_t{word} * kLanes, flags.words + word);
        }
      });
    }
    flags.Count(block);
  }

 private:
  static constexpr int kItems = 8;

  TENSORD_DEVICE void ReadWords(const Warp& warp, int64_t first, uint32_t* words) const {
    PerThread<uint32_t> set;
    warp.EachAlone([&](int thread) { set[thread] = ReadBatch(first + thread % kLanes); });
    uint32_t ballots[kItems] = {};
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (first < size_)
        ballots[i] = warp.Ballot([&](int thread) { return ((set[thread] >> i) & 1U) != 0; });
    }
    warp.EachAlone([&](int thread) {
      if (thread % kLanes != 0) return;
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) words[i] = ballots[i];
    });
  }

  TENSORD_DEVICE uint32_t ReadBatch(int64_t first) const {
    if (first >= size_) return 0;
    const Batch<kItems> batch(first, kLanes, size_);
    bool nonzero[kItems];
    x_.Load(batch.positions, nonzero);
    uint32_t set = 0;
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) set |= (nonzero[i] ? 1U : 0U) << i;
    return set & ((1U << batch.size) - 1);
  }

  ViewReader x_;
  int64_t size_;
  // Single bytes are too small a load, so these are read 16 at a time.
  bool packed_bytes_;
};

struct CountFlags {
  using Shared = Flags;

  TENSORD_DEVICE void operator()(const Block& block, Flags& flags) const {
    reader.Read(block, flags);
    block.Each([&](int thread) {
      if (thread == 0) counts[block.index] = flags.Before(kThreads);
    });
  }

  FlagReader reader;
  int64_t* counts;
};

struct ListFlags {
  struct Shared {
    Flags flags;
    uint16_t places[kNonzeroBlock];
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    const int64_t start = starts[block.index];
    const auto count = static_cast<int>(starts[block.index + 1] - start);
    if (count == 0) return;
    reader.Read(block, shared.flags);
    block.Each([&](int thread) {
      int next = shared.flags.Before(thread);
      for (int i = 0; i < kFlagWordsPerThread; ++i) {
        const int word = thread * kFlagWordsPerThread + i;
        for (uint32_t bits = shared.flags.words[word]; bits != 0; bits &= bits - 1) {
          shared.places[next++] = static_cast<uint16_t>(word * 32 + LowestBit(bits));
        }
      }
    });
    block.Each([&](int thread) {
      for (int i = thread; i < count; i += kThreads) {
        WriteCoordinates(block.index * kNonzeroBlock + shared.places[i], out + (start + i) * rank);
      }
    });
  }

  TENSORD_DEVICE void WriteCoordinates(int64_t position, int64_t* to) const {
    if (in_pairs) {
      const int64_t row = sizes[1].Divide(position);
      *reinterpret_cast<Word128*>(to) = {static_cast<uint64_t>(row),
                                         static_cast<uint64_t>(position - row * sizes[1].value())};
      return;
    }
    for (int axis = rank - 1; axis > 0; --axis) {
      const int64_t outer = sizes[axis].Divide(position);
      to[axis] = position - outer * sizes[axis].value();
      position = outer;
    }
    to[0] = position;
  }

  FlagReader reader;
  const int64_t* starts;
  int64_t* out;
  int rank;
  // Whether one store can write both coordinates of a matrix.
  bool in_pairs;
  Divisor sizes[kMaxRank];
};

}  // namespace

int64_t ScratchBytes(const primitive::CountNonzero& p) {
  return AccumulateScratchBytes(p.starts.size());
}

absl::Status Run(const Context& context, const primitive::CountNonzero& p) {
  auto* starts = p.starts.data<int64_t>();
  const int64_t blocks = p.starts.size() - 1;
  ABSL_RETURN_IF_ERROR(Zero(context, starts, sizeof(*starts)));
  ABSL_RETURN_IF_ERROR(ForEachBlock(context, blocks, CountFlags{FlagReader(p.x), starts + 1}));
  return Accumulate(context, starts + 1, blocks);
}

absl::Status Run(const Context& context, const primitive::Nonzero& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  ListFlags list = {FlagReader(p.x), p.starts.data<int64_t>(), p.out.data<int64_t>(), p.x.rank(),
                    p.x.rank() == 2 && WidestWord(AddressBits(p.out.bytes())) == sizeof(Word128)};
  for (int axis = 0; axis < p.x.rank(); ++axis) list.sizes[axis] = Divisor(p.x.dim(axis));
  return ForEachBlock(context, p.starts.size() - 1, list);
}

}  // namespace tensord::cuda
