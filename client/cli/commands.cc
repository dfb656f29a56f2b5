#include "client/cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/display.h"
#include "client/cli/errors.h"
#include "client/cli/formats/json.h"
#include "client/cli/formats/json_text.h"
#include "client/cli/formats/numbers.h"
#include "client/cli/interrupt.h"
#include "client/cli/operand.h"
#include "client/cli/output_files.h"
#include "client/cli/progress_line.h"
#include "client/cpp/connection.h"
#include "client/cpp/endpoint.h"

namespace tensord::cli {
namespace {

constexpr absl::Duration kConnectTimeout = absl::Seconds(5);

ClientOptions ClientOptionsOf(const Invocation& invocation) {
  return {.credentials = invocation.credentials,
          .connect_timeout = std::min(kConnectTimeout, invocation.options.timeout)};
}

// Runs `work` with options that obey Ctrl-C and show progress. By the time it returns, whatever
// `work` left on the server without detaching it has been released.
absl::Status WithServer(
    const Invocation& invocation,
    absl::FunctionRef<absl::Status(const Connection&, const CallOptions&)> work) {
  // Declared first, because it must outlast the connection's last releases.
  std::optional<CancellableScope> scope;
  CallOptions options = invocation.options;
  ABSL_ASSIGN_OR_RETURN(const Connection server,
                        Connection::Open(invocation.address, ClientOptionsOf(invocation)));
  scope.emplace();
  ProgressLine line;
  options.stop = CancellableScope::token();
  options.progress = [&line](const Progress& progress) { line.Update(progress); };
  return work(server, options);
}

// WithServer for one method of Connection.
template <typename T>
absl::StatusOr<T> Ask(const Invocation& invocation,
                      absl::StatusOr<T> (Connection::*method)(const CallOptions&) const) {
  absl::StatusOr<T> answer;
  ABSL_RETURN_IF_ERROR(
      WithServer(invocation, [&](const Connection& server, const CallOptions& options) {
        answer = (server.*method)(options);
        return answer.status();
      }));
  return answer;
}

// Prints the handles of resident outputs, and only then gives them up, so that none is left behind
// with nobody knowing it.
absl::Status HandOver(const Invocation& invocation, const CallResult& result, Sink& out) {
  if (invocation.json) {
    WriteJson(result, out);
  } else {
    // A script gets the handle alone.
    const bool describes = isatty(STDOUT_FILENO) != 0;
    for (const Value& output : result.outputs) {
      const ResidentInfo info = output.resident()->info();
      out << info.handle << (describes ? "  " + Summary(info) : "") << "\n";
    }
  }
  ABSL_RETURN_IF_ERROR(out.Flush());
  for (const Value& output : result.outputs) output.resident()->Detach();
  return absl::OkStatus();
}

absl::Status Show(const Invocation& invocation, const CallResult& result, Sink& out) {
  const OutputFiles files(invocation.output_paths);
  if (!files.empty()) return files.Write(result);
  if (invocation.json) {
    WriteJson(result, out);
    return absl::OkStatus();
  }
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    if (result.outputs.size() > 1) out << absl::StrCat(i == 0 ? "" : "\n", "output ", i, ": ");
    Display(result.outputs[i], out);
  }
  return absl::OkStatus();
}

// The command and its flags for access. It fetches secrets when it runs, so it holds none.
std::string GrpcurlFor(const Endpoint& endpoint) {
  const auto from_file = [&](std::string_view key) {
    return absl::StrCat("(jq -r ", key, " <", ShellQuoted(endpoint.file), ")");
  };
  std::string command = "grpcurl";
  if (const std::optional<Endpoint::Tls>& tls = endpoint.tls) {
    if (!tls->ca.empty()) command += " -cacert <" + from_file(".tls.ca");
    if (!tls->name.empty()) command += " -authority " + ShellQuoted(tls->name);
    if (!tls->cert.empty()) {
      command += " -cert <" + from_file(".tls.cert") + " -key <" + from_file(".tls.key");
    }
  } else {
    command += " -plaintext";
  }
  if (endpoint.token.empty()) return command;
  command += " -expand-headers -H 'authorization: Bearer ${TENSORD_TOKEN}'";
  if (endpoint.token_source != endpoint.file) return command;
  return absl::StrCat("TENSORD_TOKEN=$", from_file(".token"), " ", command);
}

absl::Status PrintRequest(const Invocation& invocation, const Arguments& arguments,
                          const CallOptions& options, Sink& out) {
  // Linux refuses an argument of 128 KiB, so a longer request goes to standard input.
  constexpr size_t kLongestArgument = 100'000;
  ABSL_ASSIGN_OR_RETURN(const std::string json, RequestToJson(*invocation.op, arguments, options));
  const bool fits = json.size() <= kLongestArgument;
  ABSL_ASSIGN_OR_RETURN(const Endpoint endpoint,
                        ResolveEndpoint(invocation.address, ClientOptionsOf(invocation)));
  out << GrpcurlFor(endpoint) << " ";
  if (options.timeout != absl::InfiniteDuration()) {
    out << "-max-time " << FormatScalar(absl::ToDoubleSeconds(options.timeout)) << " ";
  }
  out << "-d " << (fits ? ShellQuoted(json) : "@") << " " << ShellQuoted(endpoint.address) << " "
      << absl::StripPrefix(invocation.op->method, "/");
  if (!fits) out << " <<'EOF'\n" << json << "\nEOF";
  out << "\n";
  return absl::OkStatus();
}

template <typename Items>
std::string JsonStrings(const Items& items) {
  const auto quote = [](std::string* text, const auto& item) {
    *text += JsonQuoted(absl::StrCat(item));
  };
  return absl::StrCat("[", absl::StrJoin(items, ",", quote), "]");
}

// Writes "key":[...].
template <typename T>
void WriteJsonList(std::string_view key, const std::vector<T>& items,
                   void (*write)(const T&, Sink&), Sink& out) {
  out << JsonQuoted(key) << ":[";
  for (const T& item : items) {
    if (&item != items.data()) out << ",";
    write(item, out);
  }
  out << "]";
}

void WriteOp(const OpSupport& op, Sink& out) {
  out << R"({"name":)" << JsonQuoted(op.name) << R"(,"dtypes":)" << JsonStrings(op.dtypes)
      << R"(,"devices":)" << JsonStrings(op.devices) << "}";
}

void WriteDevice(const ServerInfo::Device& device, Sink& out) {
  out << absl::StrCat(R"({"name":)", JsonQuoted(device.name), R"(,"description":)",
                      JsonQuoted(device.description), R"(,"threads":)", device.threads,
                      R"(,"memory_limit_bytes":)", device.memory_limit_bytes,
                      R"(,"memory_used_bytes":)", device.memory_used_bytes,
                      R"(,"memory_pooled_bytes":)", device.memory_pooled_bytes,
                      R"(,"memory_peak_bytes":)", device.memory_peak_bytes, R"(,"running_calls":)",
                      device.running_calls, R"(,"waiting_calls":)", device.waiting_calls, "}");
}

void WriteTenant(const ServerInfo::Tenant& tenant, Sink& out) {
  out << absl::StrCat(R"("tenant":{"name":)", JsonQuoted(tenant.name), R"(,"read_only":)",
                      tenant.read_only ? "true" : "false", R"(,"memory_quota_bytes":)",
                      tenant.memory_quota_bytes, R"(,"resident_bytes":)", tenant.resident_bytes,
                      "},");
}

std::string DescribeTenant(const ServerInfo::Tenant& tenant) {
  const int64_t quota = tenant.memory_quota_bytes;
  return absl::StrCat(tenant.name, tenant.read_only ? " (read-only), " : ", ",
                      FormatBytes(tenant.resident_bytes), " resident",
                      quota > 0 ? ", quota " + FormatBytes(quota) : "");
}

void WriteUnusable(const ServerInfo::UnusableDevice& device, Sink& out) {
  out << R"({"name":)" << JsonQuoted(device.name) << R"(,"reason":)" << JsonQuoted(device.reason)
      << "}";
}

// "all", "all but bool" or a list, whichever is shorter.
std::string DescribeDTypes(const std::vector<DType>& dtypes) {
  std::vector<DType> others(kAllDTypes.begin(), kAllDTypes.end());
  std::erase_if(others, [&](DType dtype) { return std::ranges::count(dtypes, dtype) > 0; });
  if (others.size() >= dtypes.size()) return absl::StrJoin(dtypes, " ");
  return absl::StrCat("all", others.empty() ? "" : " but ", absl::StrJoin(others, " "));
}

}  // namespace

absl::StatusOr<Arguments> ReadArguments(const Invocation& invocation) {
  Arguments arguments;
  for (const ParameterSchema& parameter : invocation.op->parameters) {
    const std::vector<std::string>& texts = invocation.fields.at(parameter.name);
    if (texts.empty()) continue;
    const std::string flag =
        invocation.program ? absl::StrCat("--input ", parameter.name) : FlagOf(parameter.name);
    ABSL_ASSIGN_OR_RETURN(Argument::Variant value,
                          InContext(flag, ReadArgument(parameter.type, texts)));
    arguments.push_back({parameter.name, std::move(value)});
  }
  return arguments;
}

absl::Status RunCall(const Invocation& invocation, Sink& out) {
  const CallOptions& asked = invocation.options;
  // Unlike in a program, a resident operand does not imply a resident result: nothing would drop
  // it.
  const bool keep = asked.keep.value_or(!asked.handles.empty());
  const bool stays_resident = keep || !asked.out.empty();
  const OutputFiles files(invocation.output_paths);
  if (!files.empty() && (stays_resident || invocation.print_request)) {
    return Invalid("-o saves results, so it cannot go with --keep, --out or --print-request");
  }
  if (asked.lease && !keep) return Invalid("--lease is for kept results; add --keep");
  ABSL_RETURN_IF_ERROR(
      files.Check(invocation.op->returns_list && invocation.op->result_count != "1"));
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, ReadArguments(invocation));
  const auto with_keep = [keep](CallOptions options) {
    options.keep = keep;
    return options;
  };
  if (invocation.print_request) return PrintRequest(invocation, arguments, with_keep(asked), out);
  CallResult fetched;
  ABSL_RETURN_IF_ERROR(WithServer(
      invocation, [&](const Connection& server, const CallOptions& options) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(CallResult result, server.Call(*invocation.op, std::move(arguments),
                                                             with_keep(options)));
        if (stays_resident) return HandOver(invocation, result, out);
        fetched = std::move(result);
        return absl::OkStatus();
      }));
  return stays_resident ? absl::OkStatus() : Show(invocation, fetched, out);
}

absl::Status RunPut(const Invocation& invocation, Sink& out) {
  ABSL_ASSIGN_OR_RETURN(Value tensor, ReadOperand(invocation.subjects[0]));
  if (tensor.scalar() != nullptr) {
    ABSL_ASSIGN_OR_RETURN(tensor, ReadJson(invocation.subjects[0]));
  }
  return WithServer(invocation,
                    [&](const Connection& server, const CallOptions& options) -> absl::Status {
                      ABSL_ASSIGN_OR_RETURN(const Resident stored, server.Put(tensor, options));
                      return HandOver(invocation, {.outputs = {stored}}, out);
                    });
}

absl::Status RunGet(const Invocation& invocation, Sink& out) {
  const std::string& handle = invocation.subjects[0];
  const OutputFiles files(invocation.output_paths);
  ABSL_RETURN_IF_ERROR(files.Check(/*expects_list=*/false));
  CallResult fetched;
  ABSL_RETURN_IF_ERROR(WithServer(
      invocation, [&](const Connection& server, const CallOptions& options) -> absl::Status {
        if (!files.empty()) {
          ABSL_ASSIGN_OR_RETURN(const ResidentInfo info, server.Describe(handle, options));
          ABSL_RETURN_IF_ERROR(files.CheckHolds(info));
        }
        ABSL_ASSIGN_OR_RETURN(fetched.outputs.emplace_back(),
                              server.Get(Resident::Unowned(handle), options));
        return absl::OkStatus();
      }));
  return Show(invocation, fetched, out);
}

absl::Status RunList(const Invocation& invocation, Sink& out) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ResidentInfo> tensors,
                        Ask(invocation, &Connection::List));
  if (invocation.json) {
    WriteJsonList<ResidentInfo>("tensors", tensors, WriteJson, out << "{");
    out << "}\n";
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {
      {"HANDLE", "TENSOR", "SIZE", "VERSION", "DEVICE", "LEASE"}};
  for (const ResidentInfo& tensor : tensors) {
    rows.push_back({tensor.handle, Summary(tensor), FormatBytes(tensor.size_bytes),
                    absl::StrCat(tensor.version), tensor.device,
                    absl::FormatDuration(tensor.lease)});
  }
  DisplayTable(rows, out);
  return absl::OkStatus();
}

absl::Status RunRemove(const Invocation& invocation, Sink& /*out*/) {
  return WithServer(invocation, [&](const Connection& server, const CallOptions& options) {
    return server.Release(invocation.subjects, options);
  });
}

absl::Status RunOps(const Invocation& invocation, Sink& out) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<OpSupport> ops, Ask(invocation, &Connection::ListOps));
  if (invocation.json) {
    WriteJsonList("ops", ops, WriteOp, out << "{");
    out << "}\n";
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {{"OP", "DEVICES", "DTYPES"}};
  for (const OpSupport& op : ops) {
    const absl::StatusOr<const OpSchema*> known = FindOp(op.name);
    rows.push_back({known.ok() ? std::string((*known)->snake_name) : op.name,
                    absl::StrJoin(op.devices, " "), DescribeDTypes(op.dtypes)});
  }
  DisplayTable(rows, out);
  return absl::OkStatus();
}

absl::Status RunInfo(const Invocation& invocation, Sink& out) {
  std::string address;
  ServerInfo info;
  ABSL_RETURN_IF_ERROR(WithServer(
      invocation, [&](const Connection& server, const CallOptions& options) -> absl::Status {
        address = server.address();
        ABSL_ASSIGN_OR_RETURN(info, server.Info(options));
        return absl::OkStatus();
      }));
  if (invocation.json) {
    out << absl::StrCat(R"({"version":)", JsonQuoted(info.version), R"(,"uptime_seconds":)",
                        FormatReal(absl::ToDoubleSeconds(info.uptime)), R"(,"resident_tensors":)",
                        info.resident_tensors, R"(,"default_lease_seconds":)",
                        FormatReal(absl::ToDoubleSeconds(info.default_lease)),
                        R"(,"max_request_bytes":)", info.max_request_bytes, ",");
    if (info.tenant) WriteTenant(*info.tenant, out);
    WriteJsonList("devices", info.devices, WriteDevice, out);
    WriteJsonList("unusable_devices", info.unusable_devices, WriteUnusable, out << ",");
    out << "}\n";
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {
      {"address", address},
      {"version", info.version},
      {"uptime", absl::FormatDuration(absl::Trunc(info.uptime, absl::Seconds(1)))},
      {"resident tensors", absl::StrCat(info.resident_tensors)},
      {"default lease", absl::FormatDuration(info.default_lease)},
      {"largest request", FormatBytes(info.max_request_bytes)}};
  if (info.tenant) rows.push_back({"tenant", DescribeTenant(*info.tenant)});
  for (const ServerInfo::Device& device : info.devices) {
    const std::string threads = absl::StrCat(", ", device.threads, " threads");
    rows.push_back({device.name, device.description + (device.name == "cpu" ? threads : "")});
    rows.push_back({device.name + " calls", absl::StrCat(device.running_calls, " running, ",
                                                         device.waiting_calls, " waiting")});
    rows.push_back({device.name + " memory",
                    absl::StrCat(FormatBytes(device.memory_used_bytes), " used of ",
                                 FormatBytes(device.memory_limit_bytes), ", ",
                                 FormatBytes(device.memory_pooled_bytes), " pooled, peak ",
                                 FormatBytes(device.memory_peak_bytes))});
  }
  for (const ServerInfo::UnusableDevice& device : info.unusable_devices) {
    rows.push_back({device.name, "not used: " + device.reason});
  }
  DisplayTable(rows, out);
  return absl::OkStatus();
}

absl::Status RunHealth(const Invocation& invocation, Sink& out) {
  ABSL_RETURN_IF_ERROR(CheckHealth(invocation.address, ClientOptionsOf(invocation)));
  out << (invocation.json ? R"({"status":"SERVING"})" : "SERVING") << "\n";
  return absl::OkStatus();
}

}  // namespace tensord::cli
