#include "kernels/cuda/nvrtc/compile.h"

#include <nvrtc.h>

#include <array>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord::cuda {
namespace {

struct Header {
  const char* name;
  std::string text;
};

const std::vector<Header>& Headers() {
  static const auto* const kHeaders = new std::vector<Header>{
#include "headers.inc"
  };
  return *kHeaders;
}

absl::Status ToStatus(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return absl::OkStatus();
  return Error(Reason::kDeviceError, "NVRTC failed with ", nvrtcGetErrorString(result));
}

absl::StatusOr<std::string> Read(nvrtcProgram program,
                                 nvrtcResult (*measure)(nvrtcProgram, size_t*),
                                 nvrtcResult (*copy)(nvrtcProgram, char*)) {
  size_t size = 0;
  ABSL_RETURN_IF_ERROR(ToStatus(measure(program, &size)));
  std::string bytes(size, '\0');
  ABSL_RETURN_IF_ERROR(ToStatus(copy(program, bytes.data())));
  return bytes;
}

}  // namespace

absl::StatusOr<CompiledCode> Compile(const std::string& source, int sm) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : Headers()) {
    names.push_back(header.name);
    texts.push_back(header.text.c_str());
  }
  nvrtcProgram program = nullptr;
  ABSL_RETURN_IF_ERROR(
      ToStatus(nvrtcCreateProgram(&program, source.c_str(), "map.cu",
                                  static_cast<int>(names.size()), texts.data(), names.data())));
  const absl::Cleanup destroy = [&] { nvrtcDestroyProgram(&program); };

  const std::string architecture = absl::StrCat("--gpu-architecture=sm_", sm);
  // By default NVRTC contracts a * b + c, and changes the stack limit of the whole process.
  const std::array options = {architecture.c_str(),         "--std=c++20", "--fmad=false",
                              "--modify-stack-limit=false", "--minimal",   "--no-source-include"};
  const absl::Status compiled =
      ToStatus(nvrtcCompileProgram(program, options.size(), options.data()));
  if (!compiled.ok()) {
    const std::string log = Read(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).value_or("");
    return Error(Reason::kDeviceError, compiled.message(), ": ", log.substr(0, log.find('\0')));
  }
  CompiledCode code;
  ABSL_ASSIGN_OR_RETURN(code.cubin, Read(program, nvrtcGetCUBINSize, nvrtcGetCUBIN));
  ABSL_ASSIGN_OR_RETURN(code.ptx, Read(program, nvrtcGetPTXSize, nvrtcGetPTX));
  return code;
}

}  // namespace tensord::cuda
