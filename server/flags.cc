#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "kernels/core/error.h"
#include "server/sizes.h"

namespace tensord {
namespace {

constexpr double kLongestGraceSeconds = 86400;

std::string_view Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::string DefaultDataDir() {
  if (const auto data = Variable("XDG_DATA_HOME"); !data.empty())
    return absl::StrCat(data, "/tensord");
  const std::string_view home = Variable("HOME");
  return home.empty() ? "" : absl::StrCat(home, "/.local/share/tensord");
}

CLI::Option* AddSize(CLI::App& app, const char* name, int64_t& bytes, int64_t least,
                     const char* help) {
  const auto parse = [=, &bytes](const std::string& text) {
    bytes = ParseSize(text).value_or(0);
    if (bytes >= least) return;
    throw CLI::ValidationError(name, "must be a size of " + FormatBytes(least) + " or more");
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

// An empty one is mostly an unset variable of the shell, and must not pass for "no token file".
CLI::Option* AddPath(CLI::App& app, const char* name, std::string& path, const char* help) {
  const auto check = [](const std::string& text) {
    return text.empty() ? "the path is empty" : "";
  };
  return app.add_option(name, path, help)->check(check)->type_name("PATH");
}

void AddAccessFlags(CLI::App& app, AccessOptions& access) {
  AddPath(app, "--data-dir", access.data_dir, "Where the server keeps its token and certificate")
      ->default_str("~/.local/share/tensord");
  AddPath(app, "--token-file", access.token_file,
          "Lines of TENANT TOKEN [memory=SIZE] [share=WEIGHT] [read-only]; SIGHUP rereads it");
  app.add_flag("--no-tls", access.no_tls,
               "Leave encryption to a mesh or a proxy; a token is still needed");
  app.add_option("--tls-name", access.tls_names,
                 "Another host name or IP address for the server's certificate; may be repeated")
      ->check([](const std::string& name) {
        return IsHostOrAddress(name) ? "" : "give a host name or an IP address, without a port";
      })
      ->allow_extra_args(false)
      ->type_name("NAME");
  AddPath(app, "--tls-cert", access.tls_cert, "Your own certificate chain, in PEM");
  AddPath(app, "--tls-key", access.tls_key, "Its key, in PEM");
  AddPath(app, "--tls-client-ca", access.tls_client_ca,
          "Require a client certificate that one of these signed");
}

void AddDeviceFlags(CLI::App& app, Flags& flags) {
  ServerOptions& options = flags.server;
  app.add_option("--threads", options.cpu.threads, "The threads that one call may use")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N")
      ->capture_default_str();
  app.add_option("--grain", options.cpu.grain,
                 "The least work, in elements, that gets a thread of its own")
      ->check(CLI::Range(int64_t{1}, int64_t{1} << 40).description(""))
      ->type_name("N")
      ->capture_default_str();
  AddSize(app, "--memory-limit", options.memory.limit, int64_t{1} << 20,
          "The most host memory for tensors, such as 512MiB or 8GB")
      ->default_str("up to 80% of the machine or cgroup");
  // The start-up check needs some.
  AddSize(app, "--device-memory-limit", flags.gpus.memory.limit, int64_t{32} << 20,
          "The most memory for tensors on each GPU")
      ->default_str("most of what is free");
  app.add_flag("--require-device", options.require_device,
               "Fail to start unless a GPU can be used");
  app.add_option("--plugin", flags.plugin, "The plug-in that drives the GPUs")
      ->type_name("PATH")
      ->default_str("libtensord_cuda.so beside this program");
}

void AddTimeFlags(CLI::App& app, ServerOptions& options) {
  const auto set_lease = [&](double seconds) {
    options.lease_seconds = seconds;
    if (seconds > 0 && seconds <= kLongestLeaseSeconds) return;
    throw CLI::ValidationError("--lease",
                               absl::StrCat("must be above 0 and at most ", kLongestLeaseSeconds));
  };
  app.add_option_function<double>(
         "--lease", set_lease, "How long an unused resident tensor lives, unless its caller says")
      ->type_name("SECONDS")
      ->default_str(absl::StrCat(options.lease_seconds));
  const auto set_grace = [&](double seconds) {
    if (!(seconds >= 0 && seconds <= kLongestGraceSeconds)) {
      throw CLI::ValidationError("--grace",
                                 absl::StrCat("must be from 0 to ", kLongestGraceSeconds));
    }
    options.grace = std::chrono::milliseconds(static_cast<int64_t>(1000 * seconds));
  };
  app.add_option_function<double>("--grace", set_grace,
                                  "How long running calls get to finish after SIGTERM")
      ->type_name("SECONDS")
      ->default_str(absl::StrCat(options.grace.count() / 1000));
  app.add_option_function<int>(
         "--spin", [&](int count) { options.spin = std::chrono::microseconds(count); },
         "How long to poll for the next call before sleeping; 0 never polls")
      ->check(CLI::Range(0, 10'000).description(""))
      ->type_name("MICROSECONDS")
      ->default_str(std::to_string(options.spin.count()));
}

CLI::App* AddCredentialsCommand(CLI::App& app, CredentialsOptions& options, std::string& output) {
  CLI::App& command = *app.add_subcommand(
      "credentials", "Writes a connection file for the server that last used the data folder");
  AddPath(command, "--data-dir", options.data_dir, "The server's, which is also $TENSORD_DATA_DIR");
  AddPath(command, "-o,--output", output, "A file that only you can read")
      ->default_str("standard output");
  command.add_option("--address", options.address, "Where clients reach the server")
      ->type_name("HOST:PORT")
      ->default_str("as this machine does");
  command.add_option("--tenant", options.tenant, "Whose token to take from the token file")
      ->type_name("NAME");
  command.add_flag("--read-only", options.read_only, "Take the tenant's read-only token");
  AddPath(command, "--ca", options.ca, "The authority that signed the server's own certificate");
  auto* cert = AddPath(command, "--cert", options.cert, "The client's certificate, for mutual TLS");
  cert->needs(AddPath(command, "--key", options.key, "Its key")->needs(cert));
  return &command;
}

// CLI11's own reading of the environment drops a bad value in silence.
void ReadEnvironment(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    const std::string flag = option->get_single_name();
    const std::string name =
        "TENSORD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag, {{"-", "_"}}));
    const std::string_view value = Variable(name);
    // Elsewhere an empty variable counts as unset, but here that would let callers in.
    const bool guards = flag == "token-file" || flag == "tls-client-ca";
    const bool set = guards ? std::getenv(name.c_str()) != nullptr : !value.empty();
    if (option->count() > 0 || !set || flag == "help" || flag == "version") continue;
    try {
      const int commas = option->get_items_expected_max() > 1 ? -1 : 0;
      for (const std::string_view item : absl::StrSplit(value, absl::MaxSplits(',', commas))) {
        option->add_result(std::string(absl::StripAsciiWhitespace(item)));
      }
      option->run_callback();
    } catch (const CLI::Error& error) {
      throw CLI::ValidationError("$" + name, error.what());
    }
  }
}

// After the environment is read, which CLI11's rules between flags would not see.
void CheckTogether(const AccessOptions& access) {
  if (access.tls_cert.empty() != access.tls_key.empty()) {
    throw CLI::ValidationError("--tls-cert and --tls-key need each other");
  }
  if (access.no_tls && access.configures_tls()) {
    throw CLI::ValidationError("--no-tls does not go with the other --tls flags");
  }
  if (!access.tls_cert.empty() && !access.tls_names.empty()) {
    throw CLI::ValidationError(
        "--tls-name is for the certificate that the server makes, not for --tls-cert");
  }
}

}  // namespace

std::optional<int> ParseFlags(int argc, char** argv, Flags& flags) {
  ServerOptions& options = flags.server;
  options.access.data_dir = DefaultDataDir();
  CLI::App app("Serves dense and sparse tensor math over gRPC.", "tensord");
  app.footer(
      "Each flag is also a variable, such as TENSORD_MEMORY_LIMIT. Commas part a list there.");
  app.add_option("--listen", options.listen,
                 "HOST:PORT (port 0 picks a free one) or unix:PATH; may be repeated")
      ->type_name("ADDRESS")
      ->default_str(options.listen[0]);
  AddAccessFlags(app, options.access);
  AddDeviceFlags(app, flags);
  AddTimeFlags(app, options);
  app.set_version_flag("--version", "tensord " TENSORD_VERSION);
  CredentialsOptions credentials;
  const CLI::App* command = AddCredentialsCommand(app, credentials, flags.output)->footer("");
  try {
    app.parse(argc, argv);
    ReadEnvironment(app);
    CheckTogether(options.access);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (credentials.data_dir.empty()) credentials.data_dir = options.access.data_dir;
  if (command->parsed()) flags.credentials = credentials;
  return std::nullopt;
}

}  // namespace tensord
