#include <random>
#include <string>
#include <vector>

#include "absl/log/globals.h"
#include "kernels/ops/op.h"
#include "server/rpc/op_binding.h"
#include "server/rpc/services.h"
#include "tensord/v1/admin_service.pb.h"
#include "tensord/v1/indexing.pb.h"
#include "tests/server/caller.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;
using enum Reason;
using OpServiceTest = ServerTest;

const std::string kVector = "x { dense { values: [1, 2, 3] } } ";
const std::string kPartition =
    "data { dense { values: [1, 2, 3] } } partitions { dense { values: [1, 0, 1] } } "
    "num_partitions: 2 ";

std::string Out(std::string_view handle, std::string_view more = "") {
  return absl::StrCat(" out {", HandleField(handle), more, "} ");
}

std::string Options(std::string_view text) { return absl::StrCat(" options { ", text, " } "); }

std::string Repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST_F(OpServiceTest, RpcsRowsAndListedOpsAreTheSameSet) {
  std::vector<std::string> rpcs;
  rpcs.reserve(OpServiceDescriptor().method_count());
  for (int i = 0; i < OpServiceDescriptor().method_count(); ++i) {
    rpcs.emplace_back(OpServiceDescriptor().method(i)->name());
  }
  std::vector<std::string> rows;
  for (const auto& op : AllOps()) rows.emplace_back(op.name);
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(rpcs));

  std::vector<std::string> listed;
  const auto response = Call<v1::ListOpsResponse>("AdminService/ListOps", "").value();
  for (const v1::OpInfo& op : response.ops()) {
    listed.push_back(op.name());
    EXPECT_THAT(op.devices(), ElementsAre("cpu"));
    EXPECT_FALSE(op.dtypes().empty());
  }
  EXPECT_EQ(listed, rpcs);
}

// Starting the server makes this check for every op.
TEST(OpBinding, RefusesARowThatDiffersFromItsRequest) {
  Op row = *FindOp("Flip");
  EXPECT_THAT(OpBinding::Create(row, *v1::FlipRequest::descriptor()), Succeeds());
  std::swap(row.parameters[0], row.parameters[1]);
  EXPECT_FALSE(OpBinding::Create(row, *v1::FlipRequest::descriptor()).ok());
  row.parameters = {"x"};
  EXPECT_FALSE(OpBinding::Create(row, *v1::FlipRequest::descriptor()).ok());
}

TEST_F(OpServiceTest, TellsAnUnsetFieldFromAnEmptyOne) {
  EXPECT_THAT(Op("Flip", kVector).value().outputs(0).dense().values(), ElementsAre(3, 2, 1));
  EXPECT_THAT(Op("Flip", kVector + "axes {}").value().outputs(0).dense().values(),
              ElementsAre(1, 2, 3));
  EXPECT_EQ(Op("Histc", kVector).value().outputs(0).dense().int_values_size(), 100);
  EXPECT_THAT(Op("Histc", kVector + "bins: 0"), FailsWith(kInvalidArgument, "bins"));
}

TEST_F(OpServiceTest, ResultsTakeTheEncodingOfTheFirstInlineOperand) {
  const std::string raw = "dense { dtype: DTYPE_INT8 shape: 1 data: '\\0' }";
  const auto is_raw = [&](std::string_view op, const std::string& text) {
    return Op(op, text).value().outputs(0).dense().has_data();
  };
  const std::string resident = Ref("x", Put("dense { values: 1 }"));
  EXPECT_FALSE(is_raw("Gather", kVector + "index {" + raw + "}"));
  EXPECT_TRUE(is_raw("Gather", "x {" + raw + "} index { dense { values: 0 } }"));
  EXPECT_FALSE(is_raw("Gather", resident + "index { dense { values: 0 } }"));
  EXPECT_TRUE(is_raw("Flip", resident));
  EXPECT_FALSE(is_raw("Flip", resident + Options("encoding: ENCODING_LISTS")));
  EXPECT_TRUE(is_raw("Flip", kVector + Options("encoding: ENCODING_RAW")));
}

TEST_F(OpServiceTest, ReportsItsDeviceAndTime) {
  for (const char* options : {"", "device: 'auto'", "device: 'cpu' priority: PRIORITY_LOW"}) {
    const v1::OpResult result = Op("Flip", kVector + Options(options)).value();
    EXPECT_EQ(result.device(), "cpu");
    EXPECT_GT(result.compute_nanos(), 0);
  }
}

TEST_F(OpServiceTest, BadInputNamesTheOperandAndChangesNothing) {
  const std::string x = Put("dense { values: [1, 2, 3] }");
  const std::string unknown(32, '0');
  const std::string csr = "x { sparse { shape: [2, 2] values { values: [1, 2] } ";
  const std::vector<std::tuple<std::string, std::string, Reason, std::string>> cases = {
      {"Flip", "", kInvalidArgument, "x"},
      {"Flip", "x {}", kMalformedTensor, "x: a tensor needs one of"},
      {"Flip", "x { dense { dtype: DTYPE_FLOAT32 shape: 3 data: 'abcd' } }", kMalformedTensor,
       "x.data: has 4 bytes"},
      {"Flip", "x { dense { shape: [4294967296, 4294967296, 0] } }", kMalformedTensor, "x: shape"},
      {"Flip", "x { dense { dtype: 16 values: 1 } }", kUnsupportedDtype, "x: unknown dtype 16"},
      {"Flip", "x { dense { values: 1 " + Repeated("shape: 1 ", 33) + "} }", kMalformedTensor,
       "x: rank 33"},
      {"Meshgrid", "tensors { dense {} } tensors { dense { shape: 2 values: 1 } }",
       kMalformedTensor, "tensors[1].values: has 1 numbers"},
      {"Addmm", "beta {}", kMalformedTensor, "beta: a scalar needs"},
      {"ToDense", "x { sparse { shape: [2, 2] values { values: 1 } indices { values: [0, 2] } } }",
       kIndexOutOfRange, "x: entry 0 is at [0,2]"},
      {"ToDense", csr + "row_offsets { values: [0, 3, 2] } columns { values: [0, 1] } } }",
       kMalformedTensor, "x: row_offsets must not decrease"},
      {"ToDense", csr + "row_offsets { values: [0, 1, 2] } columns { values: [0, -1] } } }",
       kIndexOutOfRange, "x: entry 1 has column -1"},
      {"ScatterAdd",
       Ref("x", x) + "index { dense { values: [0, 1, 3] } } src { scalar { value: 1 } }" +
           Options(Out(x)),
       kIndexOutOfRange, "index"},
      {"Bincount", "x { dense { values: 35184372088832 } }", kTooLarge, "can never fit"},
      {"Flip", Ref("x", unknown), kUnknownHandle, "x: unknown handle"},
      {"Meshgrid", Ref("tensors", x) + Ref("tensors", "é\\n"), kUnknownHandle,
       "tensors[1]: unknown"},
      {"Flip", kVector + Options(Out(unknown)), kUnknownHandle, "options.out[0]: unknown"},
      {"Flip", kVector + Options(Out(x, "if_version: 2")), kVersionMismatch, "version 1, not 2"},
      {"Flip", "x { dense { values: 1 } }" + Options(Out(x)), kShapeMismatch, "options.out[0]"},
      {"Flip", "x { dense { int_values: [1, 2, 3] } }" + Options(Out(x)), kUnsupportedDtype,
       "int64"},
      {"ToSparse", kVector + Options(Out(x)), kShapeMismatch, "sparse"},
      {"DynamicPartition", kPartition + Options(Out(x)), kInvalidArgument, "2 results"},
      {"DynamicPartition", kPartition + Options(Out(x) + Out(x)), kInvalidArgument, "out[1]"},
      {"DynamicPartition", kPartition + Options("keep: true handles: '" + unknown + "'"),
       kInvalidArgument, "2 results"},
      {"Flip", kVector + Options("keep: true handles: '" + x + "'"), kHandleInUse, x},
      {"Flip", kVector + Options("keep: true handles: 'mine'"), kInvalidArgument, "hexadecimal"},
      {"Flip", kVector + Options("handles: '" + unknown + "'"), kInvalidArgument, "needs keep"},
      {"Flip", kVector + Options("keep: true lease_seconds: nan"), kInvalidArgument,
       "lease_seconds"},
      {"Flip", kVector + Options("device: 'cuda:0'"), kNoSuchDevice, "cuda:0"},
      {"Flip", kVector + Options("device: '" + Repeated("€", 9000) + "'"), kInvalidArgument,
       "device"},
      {"Flip", kVector + Options("priority: 9"), kInvalidArgument, "priority"},
      {"Flip", kVector + Options("encoding: 9"), kInvalidArgument, "encoding"},
      {"Flip", kVector + Options("max_inline_bytes: -1"), kInvalidArgument, "max_inline_bytes"},
  };
  for (const auto& [op, text, reason, words] : cases) {
    const absl::Status status = Op(op, text).status();
    EXPECT_THAT(status, FailsWith(reason, words)) << text;
    EXPECT_THAT(status.message(), StartsWith(op + ": "));
    EXPECT_EQ(status.message().find(op + ": ", 1), std::string_view::npos);
  }
  EXPECT_THAT(Values(x), ElementsAre(1, 2, 3));
  EXPECT_EQ(Describe(x).version(), 1);
  EXPECT_EQ(ResidentCount(), 1);
}

TEST_F(OpServiceTest, RefusesWhatIsNotARequest) {
  EXPECT_EQ(Send("OpService/Nope", "").status().code(), absl::StatusCode::kUnimplemented);
  EXPECT_THAT(Rpc(channel_, "OpService/Flip").Finish(), FailsWith(kInvalidArgument, "no request"));
  for (const int size : {3, 100'000}) {
    EXPECT_THAT(Send("OpService/Flip", std::string(size, '\xff')),
                FailsWith(kInvalidArgument, "not a valid tensord.v1.FlipRequest"));
  }
  EXPECT_EQ(Send("OpService/Flip", std::string((64 << 20) + 1, 'x')).status().code(),
            absl::StatusCode::kResourceExhausted);
}

TEST_F(OpServiceTest, LimitsListsButNotElements) {
  const std::string empty_tensor("\x0a\x00", 2);
  EXPECT_THAT(Send("OpService/Meshgrid", Repeated(empty_tensor, 65537)),
              FailsWith(kInvalidArgument, "tensors has over 65536 entries"));
  EXPECT_THAT(Send("OpService/Meshgrid", Repeated(empty_tensor, 65536)),
              FailsWith(kMalformedTensor, "tensors[0]"));
  const std::string unknown_field = "\x68\x01";
  EXPECT_THAT(Send("OpService/Flip", Repeated(unknown_field, 5'000'000)),
              FailsWith(kInvalidArgument, "fields"));

  v1::BincountRequest request;
  request.mutable_x()->mutable_dense()->mutable_int_values()->resize(5'000'000, 1);
  const auto result =
      Parse<v1::OpResult>(Send("OpService/Bincount", request.SerializeAsString()).value());
  EXPECT_THAT(result.outputs(0).dense().int_values(), ElementsAre(0, 5'000'000));
  // Each byte on the wire becomes eight.
  RestartWithMemory(32 << 20);
  EXPECT_THAT(Send("OpService/Bincount", request.SerializeAsString()),
              FailsWith(kTooLarge, "never"));
}

TEST_F(OpServiceTest, KeepsResultsUnderChosenHandlesAndLeases) {
  const std::string a(32, 'a');
  const std::string b(32, 'b');
  const std::string options =
      absl::StrCat("keep: true lease_seconds: 900 handles: ['", a, "', '", b, "']");
  EXPECT_THAT(
      Op("DynamicPartition", kPartition + Options(options)).value().outputs(1).resident(),
      IsMessage(HandleField(b) + "dtype: DTYPE_FLOAT64 shape: 2 layout: LAYOUT_DENSE "
                                 "size_bytes: 16 version: 1 device: 'cpu' lease_seconds: 900"));
  EXPECT_THAT(Values(a), ElementsAre(2));
  EXPECT_THAT(Values(b), ElementsAre(1, 3));
}

TEST_F(OpServiceTest, APrefixNamesResultsAndReleasesThemAll) {
  const auto partition = [&](const std::string& prefix) {
    return Op("DynamicPartition",
              "data { dense { values: [7, 8] } } partitions { dense { int_values: [0, 10] } } "
              "num_partitions: 11" +
                  Options("keep: true handle_prefix: '" + prefix + "'"));
  };
  const auto release = [&](const std::string& prefix) {
    return Call<v1::ReleaseResponse>("TensorService/Release", "handle_prefixes: '" + prefix + "'");
  };
  const std::string stem(27, 'c');
  for (const char last : {'0', '1', '2'}) ASSERT_THAT(partition(stem + last), Succeeds());
  EXPECT_THAT(Values(stem + "10000"), ElementsAre(7));
  EXPECT_THAT(Values(stem + "1000a"), ElementsAre(8));
  EXPECT_THAT(partition(stem + '1'), FailsWith(kHandleInUse, stem));

  for (const std::string& wrong : {std::string(), stem, stem + "10", stem + 'G'}) {
    EXPECT_THAT(release(wrong), FailsWith(kInvalidArgument, "28 lowercase"));
  }
  EXPECT_EQ(ResidentCount(), 33);
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_EQ(release(stem + '1').value().missing_size(), 0);
    EXPECT_EQ(ResidentCount(), 22);
  }
  EXPECT_THAT(Values(stem + "0000a"), ElementsAre(8));
  EXPECT_THAT(Values(stem + "20000"), ElementsAre(7));
}

TEST_F(OpServiceTest, AMisusedPrefixIsRefused) {
  const std::string prefix = " handle_prefix: '" + std::string(28, 'c') + "'";
  EXPECT_THAT(Op("Flip", kVector + Options(prefix)), FailsWith(kInvalidArgument, "needs keep"));
  EXPECT_THAT(Op("Flip", kVector + Options("keep: true handles: 'a'" + prefix)),
              FailsWith(kInvalidArgument, "not both"));
  EXPECT_THAT(Op("Flip", kVector + Options("keep_if_large: true handle_prefix: 'c'")),
              FailsWith(kInvalidArgument, "28 lowercase"));
}

TEST_F(OpServiceTest, ALargeResultIsRefusedBeforeItIsComputedOrElseKept) {
  const std::string large = "x { dense { values: 1 } } diagonal: 1023";
  EXPECT_THAT(Op("Diag", large), FailsWith(kResultNotInline, "options.keep"));
  EXPECT_LT(runtime().pool.stats().peak_used, 1 << 20);
  EXPECT_TRUE(Op("Diag", large + Options("keep_if_large: true")).value().outputs(0).has_resident());
  EXPECT_TRUE(Op("Flip", kVector + Options("keep_if_large: true")).value().outputs(0).has_dense());

  // The size of a list of integers shows only once they are known.
  const std::string wide = "x { dense { " + Repeated("int_values: -1 ", 20) + "} }";
  EXPECT_THAT(Op("Flip", wide + Options("max_inline_bytes: 100")),
              FailsWith(kResultNotInline, "100"));
  const v1::OpResult kept =
      Op("Flip", wide + Options("max_inline_bytes: 100 keep_if_large: true")).value();
  ASSERT_EQ(kept.outputs_size(), 1);
  EXPECT_EQ(Values(kept.outputs(0).resident().handle()), std::vector<double>(20, -1));
}

TEST_F(OpServiceTest, HandlesThatADefaultClientCouldNotReceiveAreNotKept) {
  const std::string text =
      "data { dense { shape: [0, 1, 1, 1, 1, 1, 1, 1, 1, 1] } } partitions { dense {} } "
      "num_partitions: 65536";
  EXPECT_THAT(Op("DynamicPartition", text + Options("keep: true")),
              FailsWith(kResultNotInline, "fewer"));
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(OpServiceTest, SeveralOutsMayAliasAnyOperands) {
  const std::string a = Put("dense { values: [1, 2] }");
  const std::string b = Put("dense { values: [3, 4] }");
  const std::string grid = Put("dense { shape: [2, 2] values: [1, 2, 3, 4] }");
  const std::string other = Put("dense { shape: [2, 2] values: [0, 0, 0, 0] }");
  const v1::OpResult result =
      Op("Meshgrid", Ref("tensors", a) + Ref("tensors", b) + Options(Out(grid) + Out(other)))
          .value();
  EXPECT_EQ(result.outputs(1).resident().handle(), other);
  EXPECT_EQ(result.outputs(1).resident().version(), 2);
  EXPECT_THAT(Values(other), ElementsAre(3, 4, 3, 4));
  // One target does not fit, so neither changes.
  EXPECT_THAT(Op("Meshgrid", Ref("tensors", b) + Ref("tensors", a) + Options(Out(grid) + Out(a))),
              FailsWith(kShapeMismatch, "out[1]"));
  EXPECT_THAT(Values(grid), ElementsAre(1, 1, 2, 2));

  ASSERT_THAT(Op("Mm", Ref("a", grid) + Ref("b", grid) + Options(Out(grid, "if_version: 2"))),
              Succeeds());
  EXPECT_THAT(Values(grid), ElementsAre(3, 3, 6, 6));
  ASSERT_THAT(Op("Scatter", Ref("x", a) + Ref("src", a) + "index { dense { values: [1, 0] } }" +
                                Options(Out(a))),
              Succeeds());
  EXPECT_THAT(Values(a), ElementsAre(2, 1));
}

TEST_F(OpServiceTest, AnUpdateInPlaceNeedsNoSecondCopyAndSparesSharers) {
  RestartWithMemory(12 << 20);
  const std::string update = "index { dense { values: 1 } } src { scalar { int_value: 5 } }";
  const std::string large = PutZeros(1 << 20);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Op("ScatterAdd", Ref("x", large) + update + Options(Out(large))), Succeeds());
  }
  EXPECT_THAT(Op("Gather", Ref("x", large) + "index { dense { values: [0, 1] } }")
                  .value()
                  .outputs(0)
                  .dense()
                  .int_values(),
              ElementsAre(0, 15));

  const std::string x = Put("dense { values: [1, 2] }");
  const std::string twin = Op("Flip", Ref("x", x) + "axes {}" + Options("keep: true"))
                               .value()
                               .outputs(0)
                               .resident()
                               .handle();
  ASSERT_THAT(Op("ScatterAdd", Ref("x", x) + update + Options(Out(x))), Succeeds());
  EXPECT_THAT(Values(x), ElementsAre(1, 7));
  EXPECT_THAT(Values(twin), ElementsAre(1, 2));
}

// Changes one field, at any depth, to a value that is likely to be trouble.
void Mutate(google::protobuf::Message& message, std::mt19937& random) {
  using Field = google::protobuf::FieldDescriptor;
  const std::vector<int64_t> numbers = {0,  1,       2,         3,         -1,        -3,
                                        33, 1 << 16, 1LL << 31, 1LL << 45, INT64_MAX, INT64_MIN};
  const int64_t number = numbers[random() % numbers.size()];
  const auto& reflection = *message.GetReflection();
  std::vector<const Field*> set;
  reflection.ListFields(message, &set);
  const auto& type = *message.GetDescriptor();
  const Field* field = set.empty() || random() % 4 == 0 ? type.field(random() % type.field_count())
                                                        : set[random() % set.size()];
  const int size = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
  const bool grow = field->is_repeated() && (size == 0 || random() % 3 == 0);
  const int at = size == 0 ? 0 : static_cast<int>(random() % size);
  if (random() % 10 == 0) {
    reflection.ClearField(&message, field);
  } else if (field->message_type() != nullptr) {
    Mutate(grow       ? *reflection.AddMessage(&message, field)
           : size > 0 ? *reflection.MutableRepeatedMessage(&message, field, at)
                      : *reflection.MutableMessage(&message, field),
           random);
  } else {
    std::string text = absl::StrCat(number);
    if (field->enum_type() != nullptr) text = absl::StrCat(random() % 17);
    if (field->cpp_type() == Field::CPPTYPE_STRING) text = absl::StrCat("'", text, "'");
    if (field->cpp_type() == Field::CPPTYPE_BOOL) text = "true";
    if (field->cpp_type() == Field::CPPTYPE_UINT64)
      text = absl::StrCat(static_cast<uint64_t>(number));
    CHECK(google::protobuf::TextFormat::ParseFieldValueFromString(text, field, &message)) << text;
    if (size == 0 || grow) return;
    reflection.SwapElements(&message, field, at, size);
    reflection.RemoveLast(&message, field);
  }
}

TEST_F(OpServiceTest, MutatedRequestsGetAnswersOrReasonedErrors) {
  // Protobuf logs each string that is not UTF-8.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  RestartWithMemory(16 << 20);
  const std::string resident = Put("dense { shape: [2, 2] values: [1, 2, 3, 4] }");
  const std::vector<std::string> tensors = {
      "resident {" + HandleField(resident) + "}",
      "dense { shape: [2, 2] values: [0, 1, 1, 0] }",
      "dense { dtype: DTYPE_INT8 shape: [2, 2] data: '\\0\\1\\1\\0' }",
      "dense { values: [1, 0, 2] }",
      "dense { shape: [1, 2, 2] values: [1, 0, 1, 1] }",
      "dense { shape: [0, 2] }",
      "sparse { shape: [2, 2] values { values: [1, 0] } indices { values: [1, 1, 0, 1] } }",
      R"(sparse { shape: [2, 2] values { values: [1, 0] }
                  row_offsets { values: [0, 0, 2] } columns { values: [0, 1] } })",
  };
  std::mt19937 random(20240);
  int answered = 0;
  for (int round = 0; round < 6000; ++round) {
    const auto& rpc = *OpServiceDescriptor().method(round % OpServiceDescriptor().method_count());
    const std::string method = absl::StrCat("OpService/", rpc.name());
    std::string text;
    size_t choice = random() % tensors.size();
    for (int i = 0; i < rpc.input_type()->field_count(); ++i) {
      const auto& field = *rpc.input_type()->field(i);
      if (field.message_type() != v1::Tensor::descriptor()) continue;
      absl::StrAppend(&text, field.name(), " { ", tensors[choice], " } ");
      if (random() % 3 == 0) choice = random() % tensors.size();
    }
    const auto request = Request(method, text);
    for (auto left = random() % 3; left > 0; --left) Mutate(*request, random);
    std::string bytes = request->SerializeAsString();
    if (!bytes.empty() && random() % 8 == 0)
      bytes[random() % bytes.size()] = static_cast<char>(random());

    const absl::Status status = Send(method, bytes).status();
    answered += static_cast<int>(status.ok());
    if (status.ok()) continue;
    ASSERT_NE(ReasonOf(status), "") << status << "\n" << ToText(*request);
    ASSERT_THAT(status.message(), StartsWith(absl::StrCat(rpc.name(), ": ")));
  }
  EXPECT_GT(answered, 300);
  EXPECT_THAT(Values(resident), ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace tensord
