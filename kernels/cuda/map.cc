// Interprets a Map for each element, where it is too small to compile or the compiler fails.

#include <algorithm>
#include <span>

#include "kernels/core/formulas/all.h"
#include "kernels/cuda/map/bytecode.h"
#include "kernels/cuda/scalars.h"
#include "kernels/cuda/steps.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda {
namespace {

// Longer programs, and those with more values alive at once, use scratch.
constexpr int kInlineWords = 128;
constexpr int kLocalRegisters = 16;
constexpr int64_t kSpillingThreads = 16384;
constexpr int64_t kInterpretedPiece = int64_t{1} << 24;

struct alignas(16) Register {
  unsigned char bytes[16];
};

// A register is read as the type that it was written as. nvcc would memcpy it byte by byte.
template <typename T>
TENSORD_DEVICE T Read(const Register& from) {
  return *reinterpret_cast<const T*>(from.bytes);
}

template <typename T>
TENSORD_DEVICE void Write(T value, Register& to) {
  *reinterpret_cast<T*>(to.bytes) = value;
}

struct WordChunk {
  WordChunk() = default;
  explicit WordChunk(std::span<const int64_t> from) {
    std::copy_n(from.begin(), Min(from.size(), kInlineWords), words);
  }

  int64_t words[kInlineWords] = {};
};

// Kernel arguments carry a long program to the device, so the host keeps nothing alive for it.
struct StageWords {
  TENSORD_DEVICE void operator()(int64_t i) const { to[i] = chunk.words[i]; }

  WordChunk chunk;
  int64_t* to;
};

// Out of line, or the compiler would take minutes over one huge kernel.
template <typename F, typename T>
TENSORD_OUT_OF_LINE void ApplyInto(T a, T b, Register& result) {
  Write(formulas::Apply<F>(a, b), result);
}

template <typename T>
TENSORD_DEVICE void Compute(const Bytecode::Head& head, Register* registers) {
  const T a = Read<T>(registers[head.a]);
  Register& result = registers[head.result];
  if (head.action == Bytecode::Action::kCast) {
    VisitScalar(head.result_dtype, [&](auto zero) {
      using To = decltype(zero);
      if constexpr (ConvertsTo<T, To>) Write(Convert<To>(a), result);
    });
    return;
  }
  const T b = Read<T>(registers[head.b]);
  formulas::Visit(head.formula, [&](auto formula) {
    using F = decltype(formula);
    if constexpr (formulas::Accepts<F, T>) ApplyInto<F>(a, b, result);
  });
}

struct Interpreter {
  TENSORD_DEVICE void operator()(int64_t thread) const {
    Register local[kLocalRegisters];
    Register* registers = spilled != nullptr ? spilled + thread * register_count : local;
    for (int64_t i = begin + thread; i < end; i += threads) RunElement(i, registers);
  }

  TENSORD_DEVICE void RunElement(int64_t element, Register* registers) const {
    using Action = Bytecode::Action;
    const int64_t* shape = staged != nullptr ? staged : inlined.words;
    for (const int64_t* at = shape + rank; at < shape + word_count;) {
      const auto head = formulas::BitCast<Bytecode::Head>(Pair{at[0], at[1]});
      at += Bytecode::kHeadWords;
      if (head.action == Action::kConstant) {
        registers[head.result] = formulas::BitCast<Register>(Pair{at[0], at[1]});
        at += Bytecode::kConstantWords;
      } else if (head.action == Action::kCast || head.action == Action::kApply) {
        VisitScalar(head.dtype, [&](auto zero) { Compute<decltype(zero)>(head, registers); });
      } else {
        Move(head, at[0], Offset(element, shape, at + 1), registers);
        at += 1 + rank;
      }
    }
  }

  TENSORD_DEVICE int64_t Offset(int64_t element, const int64_t* shape,
                                const int64_t* strides) const {
    int64_t offset = 0;
    TENSORD_NO_UNROLL
    for (int axis = rank - 1; axis > 0; --axis) {
      const int64_t outer = element / shape[axis];
      offset += (element - outer * shape[axis]) * strides[axis];
      element = outer;
    }
    return offset + element * strides[0];
  }

  TENSORD_DEVICE static void Move(const Bytecode::Head& head, int64_t start, int64_t offset,
                                  Register* registers) {
    if (head.action == Bytecode::Action::kPosition) {
      return Write(start + offset, registers[head.result]);
    }
    VisitScalar(head.dtype, [&](auto zero) {
      using T = decltype(zero);
      T& element = formulas::BitCast<T*>(start)[offset];
      if (head.action == Bytecode::Action::kLoad) {
        Write(element, registers[head.result]);
      } else {
        element = Read<T>(registers[head.a]);
      }
    });
  }

  struct Pair {
    int64_t first;
    int64_t second;
  };

  WordChunk inlined;
  const int64_t* staged;
  int64_t word_count;
  int rank;
  Register* spilled;
  int register_count;
  int64_t begin;
  int64_t end;
  int64_t threads;
};

absl::StatusOr<const int64_t*> StageProgram(const Context& context, std::span<const int64_t> words,
                                            Scratch& scratch) {
  ABSL_ASSIGN_OR_RETURN(int64_t* const staged, scratch.New<int64_t>(std::ssize(words)));
  for (int64_t done = 0; done < std::ssize(words); done += kInlineWords) {
    ABSL_RETURN_IF_ERROR(ForEach(context, Min(std::ssize(words) - done, kInlineWords),
                                 StageWords{WordChunk(words.subspan(done)), staged + done}));
  }
  return staged;
}

int64_t SpilledRegisters(int registers, int64_t size) {
  return registers > kLocalRegisters ? registers * Min(size, kSpillingThreads) : 0;
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Map& p) {
  const int64_t size = ElementCount(p.shape);
  if (size == 0) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const bool compiled, TryCompiled(context, p));
  if (compiled) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Bytecode code, Bytecode::From(p));
  Interpreter interpreter = {.inlined = WordChunk(code.words),
                             .word_count = std::ssize(code.words),
                             .rank = code.rank,
                             .register_count = code.registers};
  Scratch scratch(context);
  if (interpreter.word_count > kInlineWords) {
    ABSL_ASSIGN_OR_RETURN(interpreter.staged, StageProgram(context, code.words, scratch));
  }
  const int64_t spilled = SpilledRegisters(code.registers, size);
  if (spilled > 0) {
    ABSL_ASSIGN_OR_RETURN(interpreter.spilled, scratch.New<Register>(spilled));
  }
  for (int64_t begin = 0; begin < size; begin += kInterpretedPiece) {
    ABSL_RETURN_IF_ERROR(begin > 0 ? NextPiece(context) : absl::OkStatus());
    const int64_t count = Min(size - begin, kInterpretedPiece);
    interpreter.begin = begin;
    interpreter.end = begin + count;
    interpreter.threads = spilled > 0 ? Min(count, kSpillingThreads) : count;
    ABSL_RETURN_IF_ERROR(ForEach(context, interpreter.threads, interpreter));
  }
  return absl::OkStatus();
}

int64_t ScratchBytes(const primitive::Map& p) {
  const int64_t words = Bytecode::MostWords(p);
  const int registers =
      std::ssize(p.instructions) > kLocalRegisters ? Bytecode::CountRegisters(p) : 0;
  return Scratch::Bytes<int64_t>(words > kInlineWords ? words : 0) +
         Scratch::Bytes<Register>(SpilledRegisters(registers, ElementCount(p.shape)));
}

}  // namespace tensord::cuda
