#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "server/runtime.h"
#include "tensord/v1/admin_service.pb.h"
#include "tests/server/caller.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using enum Reason;

class TensorServiceTest : public ServerTest {
 protected:
  static v1::UploadRequest Chunk(std::string_view bytes) {
    v1::UploadRequest chunk;
    chunk.set_data(bytes);
    return chunk;
  }

  std::unique_ptr<Rpc> StartUpload(std::string_view header) {
    return Start("TensorService/Upload", absl::StrCat("header { ", header, " }"));
  }

  absl::StatusOr<v1::Resident> Upload(std::string_view header, std::string_view bytes) {
    constexpr size_t kOddStep = 700'001;
    const auto rpc = StartUpload(header);
    for (size_t at = 0; at < bytes.size(); at += kOddStep)
      rpc->Write(Chunk(bytes.substr(at, kOddStep)));
    const absl::StatusOr<std::string> response = rpc->Finish();
    if (!response.ok()) return response.status();
    return Parse<v1::Resident>(*response);
  }

  static absl::StatusOr<std::string> ReadRest(Rpc& download) {
    std::string bytes;
    while (const auto message = download.Read()) {
      const auto chunk = Parse<v1::DownloadResponse>(*message);
      EXPECT_LE(chunk.data().size(), 1 << 20);
      bytes += std::string(chunk.data());
    }
    absl::Status status = download.Finish().status();
    if (!status.ok()) return status;
    return bytes;
  }

  absl::StatusOr<std::string> Download(std::string_view handle, const std::string& more = "") {
    return ReadRest(*Start("TensorService/Download", HandleField(handle) + more));
  }
};

TEST_F(TensorServiceTest, PutsGetsAndReleases) {
  const std::string handle(32, 'c');
  const std::string put =
      "tensor { dense { values: [1, 2] } } options {" + HandleField(handle) + "}";
  EXPECT_THAT(Call<v1::Resident>("TensorService/Put", put).value(),
              IsMessage(HandleField(handle) + "dtype: DTYPE_FLOAT64 shape: 2 layout: LAYOUT_DENSE "
                                              "size_bytes: 16 version: 1 device: 'cpu' "
                                              "lease_seconds: 3600"));
  EXPECT_THAT(Call<v1::Resident>("TensorService/Put", put), FailsWith(kHandleInUse, "Put: "));
  EXPECT_EQ(Call<v1::Tensor>("TensorService/Get", HandleField(handle)).value().dense().data(),
            BytesOf<double>({1, 2}));
  EXPECT_THAT(Call<v1::Tensor>("TensorService/Get", HandleField(handle) + "max_inline_bytes: 20"),
              FailsWith(kResultNotInline, "use Download"));
  EXPECT_THAT(Call<v1::ReleaseResponse>("TensorService/Release", "handles: ['x', '" + handle + "']")
                  .value(),
              IsMessage("missing: 'x'"));
  for (const char* method :
       {"TensorService/Get", "TensorService/Describe", "TensorService/Download"}) {
    EXPECT_THAT(Start(method, HandleField(handle))->Finish(), FailsWith(kUnknownHandle, handle));
  }
  EXPECT_THAT(Call<v1::Resident>("TensorService/Put", "tensor { scalar { value: 1 } }"),
              FailsWith(kMalformedTensor, "Put: tensor: must be"));
}

TEST_F(TensorServiceTest, PutAndUploadOverwriteByVersion) {
  const std::string x = Put("dense { values: [1, 2] }");
  const auto out = [&](int version) {
    return absl::StrCat(" options { out {", HandleField(x), "if_version: ", version, " } }");
  };
  const std::string put = "tensor { dense { values: [3, 4] } }" + out(1);
  EXPECT_EQ(Call<v1::Resident>("TensorService/Put", put).value().version(), 2);
  EXPECT_THAT(Call<v1::Resident>("TensorService/Put", put),
              FailsWith(kVersionMismatch, "options.out"));
  EXPECT_THAT(Values(x), ElementsAre(3, 4));
  // These fail at the header, before the missing bytes are noticed.
  EXPECT_THAT(Upload("dtype: DTYPE_FLOAT64 shape: 2" + out(1), ""),
              FailsWith(kVersionMismatch, "2"));
  EXPECT_THAT(Upload("dtype: DTYPE_FLOAT64 shape: 3" + out(2), ""),
              FailsWith(kShapeMismatch, "[3]"));
  EXPECT_EQ(
      Upload("dtype: DTYPE_FLOAT64 shape: 2" + out(2), BytesOf<double>({5, 6})).value().version(),
      3);
  EXPECT_THAT(Values(x), ElementsAre(5, 6));
}

TEST_F(TensorServiceTest, ListsInPagesByHandle) {
  std::vector<std::string> handles(5);
  std::ranges::generate(handles, [&] { return Put("dense {}"); });
  std::ranges::sort(handles);
  std::vector<std::string> listed;
  v1::ListResponse page;
  do {
    page = Call<v1::ListResponse>("TensorService/List",
                                  "page_size: 2 page_token: '" + page.next_page_token() + "'")
               .value();
    EXPECT_LE(page.tensors_size(), 2);
    for (const v1::Resident& tensor : page.tensors()) listed.push_back(tensor.handle());
  } while (!page.next_page_token().empty());
  EXPECT_EQ(listed, handles);
  EXPECT_THAT(Call<v1::ListResponse>("TensorService/List", "page_size: -1"),
              FailsWith(kInvalidArgument, "page_size"));
}

TEST_F(TensorServiceTest, AnIdleServerFreesExpiredTensorsAndEmptiesItsPool) {
  ServerOptions options = TestServer::DefaultOptions();
  options.keep_free = std::chrono::milliseconds(50);
  Restart(options);
  const std::string x = PutZeros(1 << 20);
  const v1::InfoResponse info = Call<v1::InfoResponse>("AdminService/Info", "").value();
  EXPECT_EQ(info.resident_tensors(), 1);
  EXPECT_GE(info.devices(0).memory_used_bytes(), 8 << 20);
  EXPECT_EQ(info.devices(0).memory_limit_bytes(), options.memory.limit);

  EXPECT_THAT(Call<v1::RenewResponse>("TensorService/Renew",
                                      "handles: ['" + x + "', 'x'] lease_seconds: 0.2")
                  .value(),
              IsMessage("missing: 'x'"));
  EXPECT_TRUE(Eventually([&] {
    const MemoryPool::Stats memory = runtime().pool.stats();
    return memory.used == 0 && memory.pooled == 0;
  }));
  EXPECT_THAT(Op("Flip", Ref("x", x)), FailsWith(kUnknownHandle, "lease"));
}

TEST_F(TensorServiceTest, StreamsPastADefaultClientsMessageLimit) {
  std::vector<int32_t> numbers(3'000'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::string bytes = BytesOf(numbers);
  const std::string x = Upload("dtype: DTYPE_INT32 shape: [1000, 3000]", bytes).value().handle();
  EXPECT_TRUE(Download(x).value() == bytes);
  EXPECT_TRUE(Download(x, "offset: 5 length: 2000001").value() == bytes.substr(5, 2'000'001));
  EXPECT_EQ(Download(x, "offset: 12000000 if_version: 1").value(), "");
  for (const char* range :
       {"offset: -1", "offset: 12000001", "length: -1", "offset: 1 length: 9223372036854775807"}) {
    EXPECT_THAT(Download(x, range), FailsWith(kInvalidArgument, "outside"));
  }
  EXPECT_THAT(Download(x, "if_version: 2 release: true"), FailsWith(kVersionMismatch, "version 1"));
  EXPECT_THAT(Download(x, "length: 0 release: true"), Succeeds());
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(TensorServiceTest, StreamsSparseTensors) {
  const std::string header =
      "dtype: DTYPE_FLOAT64 shape: [2, 3] layout: LAYOUT_COO nnz: 1 index_dtype: DTYPE_UINT8";
  const std::string x = Upload(header, "\1\2" + BytesOf<double>({7})).value().handle();
  const auto first = Parse<v1::DownloadResponse>(
      Start("TensorService/Download", HandleField(x))->Finish().value());
  EXPECT_THAT(first.header(), IsMessage(ToText(Describe(x))));
  EXPECT_EQ(first.data(), BytesOf<int64_t>({1, 2}) + BytesOf<double>({7}));
  EXPECT_THAT(Upload(header, "\1\3" + BytesOf<double>({7})), FailsWith(kIndexOutOfRange, "[1,3]"));
}

TEST_F(TensorServiceTest, ABadUploadStoresNothing) {
  EXPECT_THAT(Upload("dtype: DTYPE_INT8 shape: 3", "ab"),
              FailsWith(kMalformedTensor, "ended after 2"));
  EXPECT_THAT(Upload("dtype: DTYPE_INT8 shape: 3", "abcd"),
              FailsWith(kMalformedTensor, "at least 4"));
  EXPECT_THAT(Upload("dtype: 77", ""),
              FailsWith(kUnsupportedDtype, "Upload: header: unknown dtype"));
  EXPECT_THAT(Upload("dtype: DTYPE_INT8 shape: 1099511627776", ""), FailsWith(kTooLarge, "1 TiB"));
  EXPECT_THAT(Start("TensorService/Upload", "data: 'a'")->Finish(),
              FailsWith(kInvalidArgument, "header"));
  const auto twice = StartUpload("dtype: DTYPE_INT8 shape: 0");
  twice->Write(FromText<v1::UploadRequest>("header {}"));
  EXPECT_THAT(twice->Finish(), FailsWith(kInvalidArgument, "only the first"));
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(TensorServiceTest, AnAbandonedUploadFreesItsMemoryEvenIfComplete) {
  for (const int sent : {1000, 1 << 20}) {
    auto upload = StartUpload("dtype: DTYPE_INT8 shape: 1048576");
    upload->Write(Chunk(std::string(sent, 'a')));
    ASSERT_TRUE(Eventually([&] { return runtime().pool.stats().used >= 1 << 20; }));
    upload = nullptr;
    EXPECT_TRUE(Eventually([&] { return runtime().pool.stats().used == 0; }));
    EXPECT_EQ(ResidentCount(), 0);
  }
}

TEST_F(TensorServiceTest, ASlowDownloadNeitherBlocksNorSeesAnUpdate) {
  constexpr int64_t kLength = 16 << 20;
  const std::string x = PutZeros(kLength);
  const auto download = Start("TensorService/Download", HandleField(x));
  ASSERT_TRUE(download->Read());
  EXPECT_THAT(Op("Scatter", absl::StrCat(Ref("x", x), "index { dense { values: ", kLength - 1,
                                         " } } src { scalar { int_value: 9 } } options { out {",
                                         HandleField(x), "} }")),
              Succeeds());
  EXPECT_EQ(ReadRest(*download).value().find_first_not_of('\0'), std::string::npos);
  EXPECT_EQ(Download(x, absl::StrCat("offset: ", 8 * (kLength - 1))).value(),
            BytesOf<int64_t>({9}));
}

TEST_F(TensorServiceTest, AnAbandonedDownloadReleasesNothing) {
  const std::string x = PutZeros(16 << 20);
  ASSERT_TRUE(Start("TensorService/Download", HandleField(x) + "release: true")->Read());
  ASSERT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));
  EXPECT_EQ(ResidentCount(), 1);
}

TEST_F(TensorServiceTest, AShortageSaysWhetherToWaitOrToRelease) {
  RestartWithMemory(16 << 20);
  const std::string nine_mib = "x { dense { values: 1 } } diagonal: 1085 options { keep: true }";
  auto upload = StartUpload("dtype: DTYPE_INT8 shape: 9437184");
  ASSERT_TRUE(Eventually([&] { return runtime().pool.stats().used > 0; }));
  EXPECT_THAT(Op("Diag", nine_mib), FailsWith(kBusy, "retry"));
  upload = nullptr;
  ASSERT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));
  ASSERT_THAT(Op("Diag", nine_mib), Succeeds());
  EXPECT_THAT(Op("Diag", nine_mib), FailsWith(kMemoryFull, "release some"));
  EXPECT_THAT(Upload("dtype: DTYPE_INT8 shape: 9437184", ""),
              FailsWith(kMemoryFull, "release some"));
  EXPECT_LE(runtime().pool.stats().peak_used, 16 << 20);
}

}  // namespace
}  // namespace tensord
