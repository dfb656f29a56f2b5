// The source that is generated for a Map: NVRTC compiles it, and so does the host's compiler, whose
// code then runs with the grid and the arguments that a GPU would get.

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/core/memory_pool.h"
#include "kernels/cuda/map/layout.h"
#include "kernels/cuda/nvrtc/compile.h"
#include "kernels/cuda/nvrtc/launch.h"
#include "kernels/cuda/nvrtc/source.h"
#include "kernels/ops/expr.h"
#include "tests/kernels/support/map_samples.h"

namespace tensord::cuda {
namespace {

using map_kernel::Access;
using primitive::Map;
using test::MapSample;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The kernels of many samples in one source, each of them once.
struct Batch {
  struct Case {
    MapSample sample;
    MapLaunch launch;
    std::string kernel;
  };

  void Add(const MapSample& sample, bool wide_index = false) {
    MapLaunch launch(sample.map);
    launch.form.wide_index = wide_index;
    const auto [known, added] = names.try_emplace(KernelSource(sample.map, launch.form, ""),
                                                  absl::StrCat("Map", names.size()));
    if (added) source += KernelSource(sample.map, launch.form, known->second);
    cases.push_back({sample, launch, known->second});
  }

  std::vector<Case> cases;
  std::map<std::string, std::string> names;
  std::string source;
};

Batch AllSamples() {
  Batch batch;
  for (const MapSample& sample : test::FormulaSamples()) batch.Add(sample);
  for (const MapSample& sample : test::LargePrograms()) batch.Add(sample);
  for (const MapSample& sample : test::LayoutSamples()) {
    batch.Add(sample);
    if (sample.map.shape.size() > 2 || sample.name.starts_with("contiguous")) {
      batch.Add(sample, /*wide_index=*/true);
    }
  }
  for (const auto& [name, map] : test::CopySamples()) {
    batch.Add({name, AsMap({map.inputs[0], map.outputs[0].tensor})});
  }
  return batch;
}

// Null on failure. A misaligned vector, or an index that overflows, stops the test.
void* LoadOnHost(const Batch& batch) {
  std::string folder = testing::TempDir() + "tensord-kernels-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return nullptr;
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder); };
  std::ofstream file(folder + "/kernels.cc");
  file << "#include \"tests/kernels/cuda/kernel_on_host.h\"\n"
       << "#include \"kernels/core/element.cc\"\n"
       << batch.source;
  for (const auto& [source, name] : batch.names) {
    file << absl::Substitute(
        "extern \"C\" bool Run$0(long blocks, int threads, const void* words, size_t bytes) {\n"
        "  return RunGrid(tensord::cuda::map_kernel::$0, blocks, threads, words, bytes);\n}\n",
        name);
  }
  file.close();
  const std::string command = absl::Substitute(
      "'$0' -std=c++20 -shared -fPIC -ffp-contract=off -fsanitize=alignment,signed-integer-overflow"
      " -fsanitize-undefined-trap-on-error $1 -I'$2' '$3/kernels.cc' -o '$3/kernels.so'",
      TENSORD_HOST_COMPILER, TENSORD_HOST_FLAGS, TENSORD_SOURCE_DIR, folder);
  // NOLINTNEXTLINE(bugprone-command-processor): the command holds only the build's own paths.
  if (std::system(command.c_str()) != 0) return nullptr;
  return dlopen((folder + "/kernels.so").c_str(), RTLD_NOW);
}

TEST(GeneratedKernels, ComputeWhatTheCpuDoes) {
  const Batch batch = AllSamples();
  void* const library = LoadOnHost(batch);
  ASSERT_NE(library, nullptr);
  for (const Batch::Case& each : batch.cases) {
    using RunGrid = bool (*)(int64_t, int, const void*, size_t);
    const auto run = reinterpret_cast<RunGrid>(dlsym(library, ("Run" + each.kernel).c_str()));
    const std::vector<int64_t>& words = each.launch.arguments;
    test::ExpectSameAsCpu(each.sample, [&] {
      EXPECT_TRUE(run(each.launch.blocks, map_kernel::kBlockThreads, words.data(),
                      words.size() * sizeof(int64_t)));
    });
  }
}

TEST(GeneratedKernels, CompileForEachArchitectureWithoutLocalArrays) {
  const Batch batch = AllSamples();
  for (int sm : {80, 90}) {
    const absl::StatusOr<CompiledCode> code = Compile(batch.source, sm);
    ASSERT_EQ(code.status(), absl::OkStatus());
    EXPECT_TRUE(code->cubin.starts_with("\177ELF"));
    EXPECT_EQ(code->ptx.find(".local"), std::string::npos);
    for (const auto& [source, name] : batch.names) {
      EXPECT_NE(code->ptx.find(absl::StrCat(".entry ", name, "(")), std::string::npos);
    }
  }
}

// No element of it is touched, so it needs only an address.
Dense View(const Shape& shape, DType dtype = DType::kFloat32) {
  return {MemoryPool::Unlimited().Allocate(16).value(), dtype, shape};
}

Map Into(const Shape& shape, const Expr& value) {
  const Dense out = View(shape, value.dtype());
  return Expr::Compile({&out, 1}, {&value, 1});
}

std::string SourceOf(const Map& map) { return KernelSource(map, MapLaunch(map).form, "Map"); }

TEST(GeneratedKernels, MoveVectorsAndDoNotContract) {
  const Shape shape = {64, 64, 64, 64};
  const Dense x = View(shape);
  for (const Map& map : {Into(shape, Expr(x) * View(shape) + x),
                         Into(shape, Expr(x) + View({64, 1, 64, 1})), Into(shape, x.Reversed(3))}) {
    const std::string ptx = Compile(SourceOf(map), 90).value().ptx;
    EXPECT_THAT(ptx, HasSubstr("ld.global.v4."));
    EXPECT_THAT(ptx, HasSubstr("st.global.v4."));
    // The assembler may fuse any product or sum that does not name its rounding.
    EXPECT_THAT(ptx, Not(ContainsRegex("fma\\.|(mul|add)\\.f32|div\\.")));
  }
}

TEST(GeneratedKernels, DependOnStructureAlone) {
  const auto source = [](const Shape& shape, double factor, DType dtype = DType::kFloat32) {
    const Expr scaled = View(shape, dtype) * Expr::Constant(factor, dtype);
    return SourceOf(Into(shape, scaled + View({shape.back()}, dtype)));
  };
  EXPECT_EQ(source({100, 64}, 2), source({3, 5, 4000}, -0.25));
  EXPECT_NE(source({100, 64}, 2), source({100, 64}, 2, DType::kFloat64));
}

TEST(MapLaunch, TakesVectorsFromReversedAndBroadcastRows) {
  const Shape shape = {4096, 4096};
  const MapLaunch launch(Into(shape, Expr(View(shape).Reversed(1)) + View({4096, 1})));
  EXPECT_EQ(launch.form.lanes, 4);
  EXPECT_THAT(launch.form.accesses,
              ElementsAre(Access::kForward, Access::kBackward, Access::kBroadcast));
}

TEST(MapLaunch, WidensIndicesForFarOffsetsAndLargeCounts) {
  const auto wide = [](const Dense& x) { return MapLaunch(Into(x.shape(), x)).form.wide_index; };
  EXPECT_FALSE(wide(View({2'000'000'000})));
  EXPECT_TRUE(wide(View({}).BroadcastTo({int64_t{1} << 31})));
  EXPECT_TRUE(wide(View({}).Restrided({3}, {-(int64_t{1} << 30)})));
}

TEST(MapLaunch, DividesEveryNarrowIndexExactly) {
  constexpr int64_t kGreatest = (int64_t{1} << 31) - 1;
  for (int64_t extent : {3, 7, 641, 65535, 65537, (1 << 29) - 1, (1 << 29) + 1, 1'000'000'007}) {
    const MapLaunch launch(Into({2, extent}, View({extent})));
    const auto& [columns, multiplier, shift] =
        reinterpret_cast<const map_kernel::Arguments<2, 2, 1>*>(launch.arguments.data())->axes[1];
    ASSERT_EQ(columns, extent);
    ASSERT_LT(multiplier, int64_t{1} << 32);
    const int64_t last = kGreatest / extent * extent;
    for (int64_t n : {int64_t{0}, extent - 1, extent, last - 1, last, kGreatest}) {
      EXPECT_EQ(n * multiplier >> shift, n / extent) << n << " / " << extent;
    }
  }
}

}  // namespace
}  // namespace tensord::cuda
