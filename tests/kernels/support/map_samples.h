#ifndef TENSORD_TESTS_KERNELS_SUPPORT_MAP_SAMPLES_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_MAP_SAMPLES_H_

// Elementwise programs on host tensors, for comparing other back ends with the CPU's.

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/core/primitives.h"

namespace tensord::test {

struct MapSample {
  std::string name;
  primitive::Map map;
};

// For each dtype, a program with every formula and every cast that the CPU has for it.
std::vector<MapSample> FormulaSamples();
// Each way in which operands can lie in memory, and each dtype as a vector and as a constant.
std::vector<MapSample> LayoutSamples();
// A long chain, many inputs, and many values alive at once.
std::vector<MapSample> LargePrograms();
// Copies, with one load and one output.
std::vector<MapSample> CopySamples();

// Expects `run` to leave in the outputs' whole buffers the bits that the CPU does. Any NaN equals
// any other.
void ExpectSameAsCpu(const MapSample& sample, absl::FunctionRef<void()> run);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_MAP_SAMPLES_H_
