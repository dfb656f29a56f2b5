#include <grpcpp/support/status.h>
#include <gtest/gtest.h>
#include <utf8_validity.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "codec/status.h"
#include "codec/stream.h"
#include "codec/tensor.h"
#include "tensord/v1/tensor_service.pb.h"
#include "tests/codec/messages.h"

namespace tensord {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;
using enum Reason;

MemoryPool& Pool() {
  static MemoryPool pool({.limit = 1 << 20, .poison = true});
  return pool;
}

absl::StatusOr<Tensor> Decode(std::string_view text, DType list_dtype = DType::kFloat64) {
  return DecodeTensor(FromText<v1::Tensor>(text), Pool(), list_dtype);
}

v1::Tensor Encode(const Tensor& tensor, Encoding encoding) {
  v1::Tensor message;
  EncodeTensor(tensor, encoding, message);
  return message;
}

std::string StreamOf(const Tensor& tensor) { return std::string(StreamReader(tensor).Next()); }

TEST(Dense, EveryDTypeHasItsBitsInBothEncodings) {
  // The numbers 1 and 0, as IEEE 754 and two's complement write them.
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"BOOL", "0100"},
      {"INT8", "0100"},
      {"INT16", "01000000"},
      {"INT32", "0100000000000000"},
      {"INT64", "01000000000000000000000000000000"},
      {"UINT8", "0100"},
      {"UINT16", "01000000"},
      {"UINT32", "0100000000000000"},
      {"UINT64", "01000000000000000000000000000000"},
      {"FLOAT16", "003c0000"},
      {"BFLOAT16", "803f0000"},
      {"FLOAT32", "0000803f00000000"},
      {"FLOAT64", "000000000000f03f0000000000000000"},
      {"COMPLEX64", "0000803f00000000"},
      {"COMPLEX128", "000000000000f03f0000000000000000"},
  };
  ASSERT_EQ(cases.size(), kDTypeCount);
  for (const auto& [name, hex] : cases) {
    const std::string head =
        absl::StrCat("dense { dtype: DTYPE_", name, " shape: ", name.starts_with("C") ? 1 : 2);
    for (const char* list : {"values", "int_values", "uint_values"}) {
      SCOPED_TRACE(absl::StrCat(name, " from ", list));
      const v1::Tensor raw =
          Encode(Decode(absl::StrCat(head, " ", list, ": [1, 0] }")).value(), Encoding::kRaw);
      EXPECT_EQ(absl::BytesToHexString(std::string(raw.dense().data())), hex);
      const char* exact = name == "INT64" ? " int_" : (name == "UINT64" ? " uint_" : " ");
      EXPECT_THAT(Encode(DecodeTensor(raw, Pool()).value(), Encoding::kLists),
                  IsMessage(absl::StrCat(head, exact, "values: [1, 0] }")));
    }
  }
}

TEST(Dense, ListsHaveDefaults) {
  const auto again = [](std::string_view text, DType list_dtype = DType::kFloat64) {
    return Encode(Decode(text, list_dtype).value(), Encoding::kLists).dense();
  };
  EXPECT_THAT(again("dense { values: 7 }"), IsMessage("dtype: DTYPE_FLOAT64 shape: 1 values: 7"));
  EXPECT_THAT(again("dense { values: 7 }", DType::kInt64),
              IsMessage("dtype: DTYPE_INT64 shape: 1 int_values: 7"));
  EXPECT_THAT(again("dense { int_values: -9007199254740993 }"),
              IsMessage("dtype: DTYPE_INT64 shape: 1 int_values: -9007199254740993"));
  EXPECT_THAT(again("dense { uint_values: 18446744073709551615 }"),
              IsMessage("dtype: DTYPE_UINT64 shape: 1 uint_values: 18446744073709551615"));
  EXPECT_THAT(again("dense {}"), IsMessage("dtype: DTYPE_FLOAT64 shape: 0"));
  EXPECT_THAT(again("dense { values: 7 rank_zero: true }"),
              IsMessage("dtype: DTYPE_FLOAT64 values: 7 rank_zero: true"));
  EXPECT_THAT(again(R"(dense { dtype: DTYPE_INT8 data: "\377" })"),
              IsMessage("dtype: DTYPE_INT8 values: -1 rank_zero: true"));
}

TEST(Dense, AnEmptyRawTensorStaysRaw) {
  const char* text = R"(dense { dtype: DTYPE_INT8 shape: [2, 0] data: "" })";
  EXPECT_THAT(Encode(Decode(text).value(), Encoding::kRaw), IsMessage(text));
  EXPECT_EQ(EncodingOf(FromText<v1::Tensor>(text)), Encoding::kRaw);
}

TEST(Dense, EveryBoolByteBecomesZeroOrOne) {
  std::string bytes;
  std::string expected;
  for (int i = 0; i < 515; ++i) {
    bytes += static_cast<char>(i % 2 == 0 ? i / 2 : 0);
    expected += static_cast<char>(bytes.back() != 0);
  }
  auto message = FromText<v1::Tensor>("dense { dtype: DTYPE_BOOL shape: 515 }");
  message.mutable_dense()->set_data(bytes);
  EXPECT_EQ(StreamOf(DecodeTensor(message, Pool()).value()), expected);
}

TEST(Dense, RawEncodingLendsTheBufferUntilTheMessageDies) {
  const Dense tensor = Dense::Allocate(Pool(), DType::kInt8, {100'000}).value();
  {
    const v1::Tensor message = Encode(tensor, Encoding::kRaw);
    EXPECT_EQ(message.dense().data().TryFlat()->data(), tensor.data<char>());
    EXPECT_EQ(tensor.buffer().use_count(), 2);
  }
  EXPECT_EQ(tensor.buffer().use_count(), 1);
}

TEST(Decode, NamesThePartAndTheCause) {
  const std::vector<std::tuple<std::string, Reason, std::string>> cases = {
      {"", kMalformedTensor, "x: must be a dense or a sparse tensor"},
      {"dense { data: 'ab' }", kMalformedTensor, "x: raw data needs a dtype"},
      {"dense { dtype: 99 values: 1 }", kUnsupportedDtype, "x: unknown dtype 99"},
      {"dense { dtype: -1 data: 'a' }", kUnsupportedDtype, "x: unknown dtype -1"},
      {"dense { dtype: DTYPE_INT32 shape: 2 data: 'abc' }", kMalformedTensor,
       "x.data: has 3 bytes, but shape [2] of int32 needs 8"},
      // Far over the pool's limit, so the count must be checked first.
      {"dense { dtype: DTYPE_INT8 shape: 1000000000000 data: 'a' }", kMalformedTensor,
       "has 1 bytes"},
      {"dense { shape: [4294967296, 4294967296] }", kMalformedTensor, "overflows"},
      {"dense { shape: [-1, -1] values: 1 }", kMalformedTensor, "negative"},
      {"dense { shape: [2, 2] values: [1, 2, 3] }", kMalformedTensor, "x.values: has 3 numbers"},
      {"dense { dtype: DTYPE_COMPLEX64 values: [1, 2, 3] }", kMalformedTensor, "needs 4"},
      {"dense { values: 1 int_values: 1 }", kMalformedTensor, "only one of"},
      {"dense { values: 1 data: '' }", kMalformedTensor, "only one of"},
      {"dense { shape: 1 values: 1 rank_zero: true }", kMalformedTensor, "rank_zero"},
      {"dense { dtype: DTYPE_INT8 values: [1, 128] }", kMalformedTensor,
       "x.values: element 1 is 128, which does not fit int8"},
      {"dense { dtype: DTYPE_INT32 values: 1.5 }", kMalformedTensor, "1.5"},
      {"dense { dtype: DTYPE_INT32 values: nan }", kMalformedTensor, "nan"},
      {"dense { dtype: DTYPE_BOOL values: 2 }", kMalformedTensor, "does not fit bool"},
      {"dense { dtype: DTYPE_INT64 values: 1e17 }", kMalformedTensor, "send int_values"},
      {"dense { dtype: DTYPE_UINT64 int_values: -1 }", kMalformedTensor, "x.int_values: element 0"},
      {"dense { dtype: DTYPE_INT64 uint_values: 9223372036854775808 }", kMalformedTensor, "int64"},
      {"sparse { shape: 3 values { values: 1 } indices { values: 0.5 } }", kMalformedTensor,
       "x.indices.values: element 0 is 0.5"},
      {"sparse { shape: 3 values { values: 1 } indices { values: 3 } }", kIndexOutOfRange,
       "x: entry 0 is at [3]"},
      {"sparse { shape: [1, 1] indices {} row_offsets {} }", kMalformedTensor, "either"},
      {"sparse { shape: [1, 1] columns {} }", kMalformedTensor, "either"},
  };
  for (const auto& [text, reason, words] : cases) {
    EXPECT_THAT(AtField("x", Decode(text).status()), FailsWith(reason, words)) << text;
  }
  EXPECT_EQ(Pool().stats().used, 0);
}

constexpr const char* kCoo = R"(sparse {
  shape: [2, 3]
  values { dtype: DTYPE_INT16 shape: 2 values: [5, 6] }
  indices { dtype: DTYPE_INT64 shape: [2, 2] int_values: [1, 2, 0, 1] } })";
constexpr const char* kCsr = R"(sparse {
  shape: [2, 3]
  values { dtype: DTYPE_INT16 shape: 2 values: [6, 5] }
  row_offsets { dtype: DTYPE_INT64 shape: 3 int_values: [0, 1, 2] }
  columns { dtype: DTYPE_INT64 shape: 2 int_values: [1, 2] } })";

TEST(Sparse, KeepsItsLayoutAndEntriesInBothEncodings) {
  for (const char* text : {kCoo, kCsr}) {
    const v1::Tensor raw = Encode(Decode(text).value(), Encoding::kRaw);
    EXPECT_EQ(EncodingOf(raw), Encoding::kRaw);
    EXPECT_THAT(Encode(DecodeTensor(raw, Pool()).value(), Encoding::kLists), IsMessage(text));
  }
}

TEST(Sparse, IsDescribedAndSized) {
  const Tensor tensor = Decode(kCsr).value();
  v1::Resident description;
  DescribeTensor(tensor, description);
  EXPECT_THAT(description, IsMessage("dtype: DTYPE_INT16 shape: [2, 3] layout: LAYOUT_CSR nnz: 2 "
                                     "size_bytes: 44"));
  EXPECT_EQ(LeastEncodedBytes(tensor, Encoding::kRaw), 44);
  EXPECT_EQ(LeastEncodedBytes(tensor, Encoding::kLists), 5 + 2 * 8);
}

TEST(Scalar, KeepsItsKind) {
  for (const char* text : {"value: 0", "int_value: -3", "uint_value: 18446744073709551615",
                           "bool_value: false", "complex_value { real: 1 imag: -2 }"}) {
    v1::Scalar message;
    EncodeScalar(DecodeScalar(FromText<v1::Scalar>(text)).value(), message);
    EXPECT_THAT(message, IsMessage(text));
  }
  EXPECT_THAT(DecodeScalar({}), FailsWith(kMalformedTensor, "a scalar needs"));
}

TEST(Stream, FollowsTheSchemasLayoutInEveryRange) {
  EXPECT_EQ(StreamOf(Decode(kCoo).value()),
            BytesOf<int64_t>({1, 2, 0, 1}) + BytesOf<int16_t>({5, 6}));
  const Tensor csr = Decode(kCsr).value();
  const std::string expected = BytesOf<int64_t>({0, 1, 2, 1, 2}) + BytesOf<int16_t>({6, 5});
  for (size_t offset = 0; offset <= expected.size(); ++offset) {
    for (size_t length = 0; offset + length <= expected.size(); ++length) {
      std::string read;
      for (StreamReader reader(csr, offset, length); reader.remaining() > 0;) {
        read += std::string(reader.Next(7));
      }
      ASSERT_EQ(read, expected.substr(offset, length));
    }
  }
}

absl::StatusOr<StreamWriter> Writer(std::string_view header) {
  return StreamWriter::Create(FromText<v1::UploadHeader>(header), Pool());
}

TEST(Stream, TakesChunksCutAnywhereAndWidensIndices) {
  const std::string bytes = BytesOf<int32_t>({0, 1, 2, 1, 2}) + BytesOf<int16_t>({6, 5});
  for (size_t step = 1; step <= bytes.size(); ++step) {
    StreamWriter writer =
        Writer(
            "dtype: DTYPE_INT16 shape: [2, 3] layout: LAYOUT_CSR nnz: 2 index_dtype: DTYPE_INT32")
            .value();
    for (size_t at = 0; at < bytes.size(); at += step) {
      ASSERT_THAT(writer.Append(absl::Cord(bytes.substr(at, step))), Succeeds());
    }
    EXPECT_THAT(Encode(std::move(writer).Finish().value(), Encoding::kLists), IsMessage(kCsr));
  }
}

TEST(Stream, RefusesBadHeadersAndLengths) {
  EXPECT_THAT(Writer("shape: 1"), FailsWith(kMalformedTensor, "needs a dtype"));
  EXPECT_THAT(Writer("dtype: 1 shape: 2000000"), FailsWith(kTooLarge, "never fit"));
  EXPECT_THAT(Writer("dtype: 1 nnz: 1"), FailsWith(kMalformedTensor, "COO or CSR"));
  EXPECT_THAT(Writer("dtype: 1 layout: 9"), FailsWith(kMalformedTensor, "layout 9"));
  EXPECT_THAT(Writer("dtype: 1 layout: LAYOUT_COO nnz: -1"), FailsWith(kMalformedTensor, "nnz"));
  EXPECT_THAT(Writer("dtype: 1 layout: LAYOUT_CSR shape: 1"),
              FailsWith(kMalformedTensor, "rank 2"));
  EXPECT_THAT(Writer("dtype: 1 layout: LAYOUT_CSR shape: [9223372036854775807, 1]"),
              FailsWith(kMalformedTensor, "overflows"));
  EXPECT_THAT(Writer("dtype: 1 layout: LAYOUT_COO index_dtype: DTYPE_FLOAT32"),
              FailsWith(kUnsupportedDtype, "index_dtype"));
  EXPECT_THAT(Writer("dtype: 1 shape: 2")->Append(absl::Cord("abc")),
              FailsWith(kMalformedTensor, "at least 3 bytes"));
  EXPECT_THAT(Writer("dtype: 1 shape: 2").value().Finish(),
              FailsWith(kMalformedTensor, "ended after 0 bytes"));
}

TEST(Status, CarriesItsReasonAsErrorInfo) {
  const absl::Status error = Error(kBusy, "retry");
  const grpc::Status sent = ToGrpcStatus(error);
  EXPECT_EQ(sent.error_code(), grpc::StatusCode::UNAVAILABLE);
  // google.rpc.Status{code, message, details: Any{type_url, ErrorInfo{reason, domain}}}
  EXPECT_EQ(sent.error_details(),
            "\010\016\022\005retry\032\073\012\050type.googleapis.com/google.rpc.ErrorInfo"
            "\022\017\012\004BUSY\022\007tensord");
  EXPECT_EQ(FromGrpcStatus(sent), error);
  EXPECT_EQ(FromGrpcStatus({grpc::StatusCode::INTERNAL, "m", "\xff garbage"}),
            absl::InternalError("m"));
  EXPECT_THAT(FromGrpcStatus(ToGrpcStatus(absl::OkStatus())), Succeeds());
}

TEST(Status, MessagesAreShortAndValidWhateverTheyQuote) {
  std::string text = "start \xff ";
  for (int i = 0; i < 5000; ++i) text += "€";
  const std::string sent = ToGrpcStatus(Error(kInvalidArgument, text, "; remedy")).error_message();
  EXPECT_LE(sent.size(), 1024);
  EXPECT_TRUE(utf8_range::IsStructurallyValid(sent));
  EXPECT_THAT(sent, StartsWith("start ? €"));
  EXPECT_THAT(sent, EndsWith("€; remedy"));
  EXPECT_EQ(Quoted("a\n\xff"), R"("a\n\xff")");
  EXPECT_LT(Quoted(text).size(), 200);
}

}  // namespace
}  // namespace tensord
