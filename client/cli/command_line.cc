#include "client/cli/command_line.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/bench/command.h"
#include "client/cli/commands.h"
#include "client/cli/display.h"
#include "client/cli/errors.h"
#include "client/cli/formats/json.h"
#include "client/cli/formats/numbers.h"

namespace tensord::cli {
namespace {

constexpr char kOperandHelp[] = R"(A TENSOR is one of:
  [[1,2],[3,4]]    nested lists; NaN, Infinity, true and 1+2j work too
  {"dtype":"float32","shape":[2,2],"values":[1,2,3,4]}
  {"shape":[2,3],"indices":[[0,1],[1,2]],"values":[4,5]}    sparse
  2.5              a number, which takes its dtype from the tensors
  HANDLE           a tensor on the server, from put or --keep
  FILE[:NAME]      .npy, .safetensors, Matrix Market or JSON; - is standard input
A prefix sets the dtype, as in float32:[1,2] or float32:graph.mtx.)";

constexpr char kProgramHelp[] = R"(A PROGRAM, here one that reads the input x:
  {"steps":[{"op":"multiply","request":{"a":"x","b":2},"results":["y"]},
            {"op":"tanh","request":{"x":"y"},"results":["z"]}],
   "outputs":["z"]})";

// In the order of ParameterType.
constexpr std::array kPlaceholders = {"TENSOR",  "TENSOR", "NUMBER",       "INT",
                                      "INT,...", "NUMBER", "[true|false]", "TEXT"};

// CLI11 reads a value in brackets as a list in a syntax of its own, in which [[11]] means [1]. This
// character goes before such values to keep them whole.
constexpr char kShield = '\x1f';

void Prepare(std::string& word) {
  size_t value = 0;
  if (word.starts_with("--")) {
    const size_t name_end = std::min(word.find('='), word.size());
    std::replace(word.begin(), word.begin() + name_end, '_', '-');
    value = name_end + 1;
  }
  if (value < word.size() && word[value] == '[') word.insert(value, 1, kShield);
}

std::string Unshielded(std::string text) {
  std::erase(text, kShield);
  return text;
}

// The first word that is neither a flag of `app` nor its value; words.size() if there is none.
size_t FirstPositional(const CLI::App& app, std::span<const std::string> words) {
  size_t i = 0;
  while (i < words.size() && words[i].starts_with('-')) {
    const CLI::Option* option = app.get_option_no_throw(words[i]);
    i += option != nullptr && option->get_expected_min() > 0 ? 2 : 1;
  }
  return std::min(i, words.size());
}

class Parser {
 public:
  Parser();

  absl::StatusOr<Invocation> Parse(std::vector<std::string> words);

 private:
  using Store = std::function<void(const std::string&)>;

  static CLI::Option* Add(CLI::App& app, const std::string& names, const std::string& placeholder,
                          const std::string& help, const Store& store);
  template <typename Duration>
  static void AddSeconds(CLI::App& app, const std::string& name, const std::string& help,
                         Duration& duration);
  static Store AppendTo(std::vector<std::string>& list);

  CLI::App& AddCommand(const std::string& name, const std::string& help,
                       decltype(Invocation::command) command);
  void AddCommonFlags(CLI::App& app);
  void AddStoreFlags(CLI::App& app);
  void AddOutputFlag(CLI::App& app);
  void AddCallFlags(CLI::App& app);
  void AddInputFlag(CLI::App& app);
  void AddCall();
  void AddRun();
  absl::Status LoadProgram();
  void AddBench();
  void AddParameters(CLI::App& app, const OpSchema& op);
  void AddOp(const OpSchema& op);
  absl::Status FindOpIn(std::span<std::string> words);
  absl::Status ApplyVersions();

  CLI::App app_{"Runs tensor ops on a tensord server.", "tensorctl"};
  CLI::App* call_ = nullptr;
  CLI::App* bench_ = nullptr;
  Invocation invocation_;
  std::vector<std::string> versions_;
  std::optional<std::string> program_path_;
};

CLI::Option* Parser::Add(CLI::App& app, const std::string& names, const std::string& placeholder,
                         const std::string& help, const Store& store) {
  const auto store_each = [store](const CLI::results_t& texts) {
    for (const std::string& text : texts) store(Unshielded(text));
    return true;
  };
  return app.add_option(names, store_each, help)->option_text(placeholder);
}

template <typename Duration>
void Parser::AddSeconds(CLI::App& app, const std::string& name, const std::string& help,
                        Duration& duration) {
  Add(app, name, "SECONDS", help, [name, &duration](const std::string& text) {
    const double seconds = ParseReal(text).value_or(0);
    if (!(seconds > 0))
      throw CLI::ValidationError(name, Quoted(text) + " is not a positive number");
    duration = absl::Seconds(seconds);
  });
}

Parser::Store Parser::AppendTo(std::vector<std::string>& list) {
  return [&list](const std::string& text) { list.push_back(text); };
}

Parser::Parser() {
  app_.get_formatter()->column_width(32);
  app_.get_formatter()->enable_footer_formatting(false);
  app_.set_version_flag("--version", "tensorctl " TENSORD_VERSION);
  app_.require_subcommand(0, 1);
  AddCommonFlags(app_);
  AddCall();
  AddRun();
  AddBench();
  AddCommand("ops", "List the server's ops, with their dtypes and devices.", RunOps);
  AddCommand("info", "Show the server's version, devices and memory.", RunInfo);
  AddCommand("health", "Exit with 0 if the server is serving, else with 1.", RunHealth);

  CLI::App& put = AddCommand("put", "Store a tensor on the server and print its handle.", RunPut);
  Add(put, "TENSOR", " ", "The tensor, or a handle to copy.", AppendTo(invocation_.subjects))
      ->required();
  AddStoreFlags(put);
  put.footer(kOperandHelp);

  CLI::App& get = AddCommand("get", "Print or save a tensor from the server.", RunGet);
  Add(get, "HANDLE", " ", "The tensor's handle.", AppendTo(invocation_.subjects))->required();
  AddOutputFlag(get);

  AddCommand("ls", "List the tensors on the server.", RunList);
  CLI::App& rm = AddCommand("rm", "Release tensors on the server.", RunRemove);
  rm.add_option("HANDLE", invocation_.subjects, "Their handles.")->option_text("...")->required();
  app_.footer("Example:\n  tensorctl call bincount --x '[1,3,3]' --minlength 5");
}

CLI::App& Parser::AddCommand(const std::string& name, const std::string& help,
                             decltype(Invocation::command) command) {
  CLI::App& app = *app_.add_subcommand(name, help);
  app.callback([this, command] { invocation_.command = command; });
  AddCommonFlags(app);
  return app;
}

void Parser::AddCommonFlags(CLI::App& app) {
  Add(app, "--address", "ADDRESS",
      "HOST:PORT or unix:PATH. Default: $TENSORD_ADDRESS, else the connection file's, else "
      "localhost:50051.",
      [this](const std::string& text) { invocation_.address = text; });
  Add(app, "--credentials", "FILE",
      "The connection file from `tensord credentials`. Default: $TENSORD_CREDENTIALS. "
      "$TENSORD_TOKEN gives a token, or replaces the file's.",
      [this](const std::string& text) { invocation_.credentials = text; });
  AddSeconds(app, "--timeout", "Give up after this long.", invocation_.options.timeout);
  app.add_flag_callback("--json", [this] { invocation_.json = true; }, "Print JSON.");
}

void Parser::AddStoreFlags(CLI::App& app) {
  CallOptions& options = invocation_.options;
  Add(app, "--device", "NAME", "auto (the default), cpu or cuda:N.",
      [&options](const std::string& text) { options.device = text; });
  AddSeconds(app, "--lease", "How long a new handle lives when unused.", options.lease);
  Add(app, "--handle", "HANDLE",
      "Choose the new handle: 32 hexadecimal digits. One for each result.",
      AppendTo(options.handles))
      ->take_all();
  Add(app, "--out", "HANDLE", "Overwrite this tensor. One for each result.",
      [&options](const std::string& text) { options.out.push_back({Resident::Unowned(text)}); })
      ->take_all();
  Add(app, "--if-version", "INT", "Write only if --out has this version. One for each --out.",
      AppendTo(versions_))
      ->take_all();
}

void Parser::AddOutputFlag(CLI::App& app) {
  Add(app, "-o,--output", "FILE",
      "Save as .npy, .safetensors, .mtx or .json. For several results, repeat it or put {} in the "
      "name.",
      AppendTo(invocation_.output_paths))
      ->take_all();
}

void Parser::AddCallFlags(CLI::App& app) {
  AddOutputFlag(app);
  app.add_flag_callback(
      "--keep", [this] { invocation_.options.keep = true; },
      "Leave the results on the server and print their handles.");
  AddStoreFlags(app);
  Add(app, "--priority", "low|normal|high", "The call's place among waiting calls.",
      [this](const std::string& text) {
        invocation_.options.priority = text == "low"    ? CallPriority::kLow
                                       : text == "high" ? CallPriority::kHigh
                                                        : CallPriority::kNormal;
      })
      ->check(CLI::IsMember({"low", "normal", "high"}));
  app.add_flag("--allow-tf32", invocation_.options.allow_tf32,
               "Let a GPU round the factors of float32 products to 10 bits, for speed.");
  app.add_flag("--print-request", invocation_.print_request,
               "Print the same call as a grpcurl command, instead of running it.");
  app.add_flag_callback(
      "--no-merge", [this] { invocation_.options.merge = false; },
      "Never share a pass over a matrix with other calls.");
}

void Parser::AddInputFlag(CLI::App& app) {
  Add(app, "--input", "NAME=TENSOR", "An input of the program; repeat it for each.",
      AppendTo(invocation_.inputs))
      ->take_all();
}

void Parser::AddRun() {
  CLI::App& run = AddCommand("run", "Run a program of many ops, from a JSON file.", RunCall);
  Add(run, "PROGRAM", " ", "The file, or - for standard input.", [this](const std::string& path) {
    program_path_ = path;
  })->required();
  AddInputFlag(run);
  AddCallFlags(run);
  run.footer(absl::StrCat(kOperandHelp, "\n\n", kProgramHelp));
}

absl::Status Parser::LoadProgram() {
  std::vector<std::string>& subjects = invocation_.subjects;
  if (bench_->parsed() && std::ranges::any_of(subjects, IsProgramFile)) {
    if (subjects.size() > 1)
      return Invalid("a program is measured by itself; name nothing beside it");
    program_path_ = std::exchange(subjects, {}).front();
  }
  if (!program_path_)
    return invocation_.inputs.empty() ? absl::OkStatus() : Invalid("--input needs a program");
  ABSL_ASSIGN_OR_RETURN(const FileBytes file, InContext(*program_path_, ReadFile(*program_path_)));
  ABSL_ASSIGN_OR_RETURN(invocation_.program,
                        InContext(*program_path_, Program::FromJson(file.bytes)));
  invocation_.op = &invocation_.program->schema();
  const std::span<const ParameterSchema> parameters = invocation_.op->parameters;
  for (const ParameterSchema& parameter : parameters) invocation_.fields[parameter.name];
  for (const std::string& input : invocation_.inputs) {
    const size_t mark = input.find('=');
    const auto texts = invocation_.fields.find(std::string_view(input).substr(0, mark));
    if (mark == std::string::npos || texts == invocation_.fields.end()) {
      const auto append = [](std::string* out, const ParameterSchema& p) { out->append(p.name); };
      return Invalid("--input ", Quoted(input), " must be NAME=TENSOR; the program's inputs are: ",
                     absl::StrJoin(parameters, ", ", append));
    }
    if (!texts->second.empty()) return Invalid("--input gives ", Quoted(texts->first), " twice");
    texts->second.push_back(input.substr(mark + 1));
  }
  for (const auto& [name, texts] : invocation_.fields) {
    if (texts.empty() && !bench_->parsed())
      return Invalid("the program needs --input ", name, "=TENSOR");
  }
  return absl::OkStatus();
}

void Parser::AddCall() {
  call_ = &AddCommand("call", "Run an op. `tensorctl call OP --help` describes it.", RunCall);
  Add(*call_, "OP", " ", "The op, as in scatter_add or ScatterAdd.", [](const std::string&) {
  })->required();
  call_->usage("tensorctl call OP [OPTIONS]");
  AddCallFlags(*call_);

  std::string ops = "Ops:";
  for (const OpSchema& op : AllOps()) {
    if (&op == AllOps().data() || ops.size() - ops.rfind('\n') + op.snake_name.size() > 80) {
      ops += "\n ";
    }
    absl::StrAppend(&ops, " ", op.snake_name);
  }
  call_->footer(ops);
}

void Parser::AddBench() {
  bench_ = app_.add_subcommand("bench",
                               "Measure how fast a server runs an op, all of them, or a program.");
  bench_->callback([this] { invocation_.command = bench::RunBench; });
  bench_->usage("tensorctl bench [OP... | PROGRAM.json] [OPTIONS]");
  bench_->add_option("OP", invocation_.subjects, "Default: a suite of all, in about a minute.")
      ->option_text("...");
  AddSeconds(*bench_, "--timeout", "Count a request that takes longer as an error.",
             invocation_.options.timeout);
  AddInputFlag(*bench_);
  for (const bench::Flag& flag : bench::Flags()) {
    const std::string name(flag.name);
    const std::string help(flag.help);
    const Store store = [this, &flag, name](const std::string& text) {
      const absl::Status status = bench::Apply(flag, text, invocation_.bench);
      if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    };
    CLI::Option* option =
        flag.placeholder.empty()
            ? bench_->add_flag_callback(
                  name, [store] { store(""); }, help)
            : Add(*bench_, name, std::string(flag.placeholder), help, store)->take_all();
    option->group(std::string(flag.group));
  }
  bench_->footer(std::string(bench::kHelpFooter));
}

// A call needs all of its required parameters, but a benchmark makes those that it lacks.
void Parser::AddParameters(CLI::App& app, const OpSchema& op) {
  invocation_.op = &op;
  const bool is_call = &app == call_;
  for (const ParameterSchema& parameter : op.parameters) {
    const bool is_list = parameter.type == ParameterType::kTensorList;
    const bool required = is_call && parameter.required;
    CLI::Option* option =
        Add(app, is_call ? FlagOf(parameter.name) : bench::ParameterFlag(parameter.name),
            kPlaceholders[static_cast<size_t>(parameter.type)],
            absl::StrCat(parameter.comment, is_list ? " Repeat the flag for each." : "",
                         required ? " Required." : ""),
            AppendTo(invocation_.fields[parameter.name]));
    option->group("PARAMETERS")->required(required);
    if (is_list) option->take_all();
    if (parameter.type == ParameterType::kBool) option->expected(0, 1)->default_str("true");
  }
}

void Parser::AddOp(const OpSchema& op) {
  call_->description(std::string(op.comment));
  call_->usage(absl::StrCat("tensorctl call ", op.snake_name, " [OPTIONS]"));
  AddParameters(*call_, op);
  std::string example = absl::StrCat("tensorctl call ", op.snake_name);
  for (const std::string& word : ExampleFlags(op)) {
    absl::StrAppend(&example, " ",
                    word.starts_with("--") ? FlagOf(word.substr(2)) : ShellQuoted(word));
  }
  call_->footer(absl::StrCat(kOperandHelp, "\n\nExample:\n  ", example));
}

// The flags of `call` and `bench` depend on the op, so it must be found before they are parsed.
absl::Status Parser::FindOpIn(std::span<std::string> words) {
  words = words.subspan(FirstPositional(app_, words));
  if (words.empty()) return absl::OkStatus();
  if (app_.get_subcommand_no_throw(words[0]) == nullptr) {
    return Invalid("there is no command ", Quoted(words[0]),
                   FindOp(words[0]).ok() ? "; to run that op, put `call` before it"
                                         : "; `tensorctl --help` lists them");
  }
  const bool is_call = words[0] == "call";
  if (!is_call && words[0] != "bench") return absl::OkStatus();
  if (!is_call) bench::FillInOutputs(words);
  words = words.subspan(1 + FirstPositional(is_call ? *call_ : *bench_, words.subspan(1)));
  if (words.empty() || (!is_call && IsProgramFile(words[0]))) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const OpSchema* op, OpNamed(words[0]));
  is_call ? AddOp(*op) : AddParameters(*bench_, *op);
  return absl::OkStatus();
}

absl::Status Parser::ApplyVersions() {
  std::vector<Target>& targets = invocation_.options.out;
  if (!versions_.empty() && versions_.size() != targets.size()) {
    return Invalid("give one --if-version for each --out");
  }
  for (size_t i = 0; i < versions_.size(); ++i) {
    targets[i].if_version = ParseInt(versions_[i]);
    if (!targets[i].if_version)
      return Invalid("--if-version: ", Quoted(versions_[i]), " is not an integer");
  }
  return absl::OkStatus();
}

absl::StatusOr<Invocation> Parser::Parse(std::vector<std::string> words) {
  invocation_.bench.command = bench::CommandLineOf(words);
  std::ranges::for_each(words, Prepare);
  const auto is_token_flag = [](const std::string& word) {
    return word == "--token" || word.starts_with("--token=");
  };
  if (std::ranges::any_of(words, is_token_flag)) {
    return Invalid("there is no --token, since others can read a command line; set $TENSORD_TOKEN");
  }
  ABSL_RETURN_IF_ERROR(FindOpIn(words));
  std::ranges::reverse(words);
  try {
    app_.parse(words);
  } catch (const CLI::CallForVersion&) {
    return Invocation{.text = app_.version() + "\n"};
  } catch (const CLI::CallForHelp&) {
    return Invocation{.text = app_.help()};
  } catch (const CLI::ParseError& error) {
    // A misspelled flag explains a missing one.
    const std::vector<std::string> extra = app_.remaining(/*recurse=*/true);
    return Invalid(
        extra.empty() ? Unshielded(error.what()) : "unexpected " + Quoted(Unshielded(extra[0])),
        "; see --help");
  }
  if (invocation_.command == nullptr)
    return Invalid("name a command; `tensorctl --help` lists them");
  ABSL_RETURN_IF_ERROR(ApplyVersions());
  ABSL_RETURN_IF_ERROR(LoadProgram());
  if (bench_->parsed()) {
    ABSL_RETURN_IF_ERROR(bench::Complete(invocation_));
  }
  return std::move(invocation_);
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(std::vector<std::string> words) {
  return Parser().Parse(std::move(words));
}

absl::StatusOr<const OpSchema*> OpNamed(const std::string& word) {
  absl::StatusOr<const OpSchema*> op = FindOp(absl::StrReplaceAll(Unshielded(word), {{"-", "_"}}));
  if (!op.ok()) return Invalid(op.status().message(), " (`tensorctl call --help` lists them)");
  return op;
}

std::string FlagOf(std::string_view parameter) {
  return "--" + absl::StrReplaceAll(parameter, {{"_", "-"}});
}

}  // namespace tensord::cli
