find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(OpenBLAS CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc products/*.cc)
add_library(tensord_cpu STATIC ${sources})
target_link_libraries(tensord_cpu
  PUBLIC tensord_core hwy::hwy
  PRIVATE hwy::hwy_contrib TBB::tbb ${OpenBLAS_LIBRARIES})

# Each Highway target compiles every kernel again, so keep AVX-512, AVX2, NEON and one fallback.
target_compile_definitions(tensord_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")
# Without contraction a formula rounds alike in vector bodies and scalar tails, fused or alone.
target_compile_options(tensord_cpu PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
# These leave vectorizing to the compiler.
set_source_files_properties(cast.cc formula_loops.cc indexed_loops.cc merge.cc nonzero.cc segments.cc
  tally.cc PROPERTIES COMPILE_OPTIONS -O3)
