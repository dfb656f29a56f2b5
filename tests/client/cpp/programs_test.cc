#include "tests/client/cpp/client_fixture.h"

namespace tensord {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

class ProgramTest : public ClientTest {
 protected:
  Ints Run(const Program& program, const Inputs& inputs) {
    return Elements<int64_t>(Ok(client_.Run(program, inputs, {.keep = false})).outputs[0]);
  }
};

TEST_F(ProgramTest, MixesInputsConstantsAndResidentTensors) {
  ProgramBuilder b;
  const Value scaled = b.Multiply(b.Input("x"), Ok(client_.Put(Ints{1, 10})));
  const Program program =
      Ok(b.Build({b.Relu(b.Add(b.Subtract(scaled, Ints{5, 5}), b.Input("n")))}));
  EXPECT_THAT(Run(program, {{"x", Ints{1, 2}}, {"n", 1}}), ElementsAre(0, 16));
  EXPECT_THAT(Run(program, {{"n", 5}, {"x", Ok(client_.Put(Ints{1, 2}))}}), ElementsAre(1, 20));
  EXPECT_THAT(client_.Run(program, {{"x", Ints{1, 2}}}),
              FailsWith(StatusCode::kInvalidArgument, "n"));
  EXPECT_THAT(client_.Run(program, {{"x", Ints{1, 2, 3}}, {"n", 1}}),
              FailsWith(StatusCode::kInvalidArgument, "steps[0]: Multiply"));
}

TEST_F(ProgramTest, StreamsLargeInputsAndOutputs) {
  ProgramBuilder b;
  const Program program = Ok(b.Build({b.Flip(b.Flip(b.Input("x")))}));
  EXPECT_TRUE(Run(program, {{"x", Count(kLarge)}}) == Count(kLarge));
}

TEST_F(ProgramTest, LoopsUntilItIsDone) {
  ProgramBuilder b;
  const auto last = b.Loop(90, {b.Input("a"), b.Input("b")}, [&](const auto& state) {
    const Value next = b.Add(state[0], state[1]);
    return ProgramBuilder::Round{{state[1], next}, b.Greater(next, 100)};
  });
  EXPECT_THAT(Run(Ok(b.Build(last)), {{"a", Ints{0}}, {"b", Ints{1}}}), ElementsAre(89));
}

TEST_F(ProgramTest, IsRegisteredAgainWhenTheServerHasLostIt) {
  const Program program = Ok(client_.Register(Ok(Program::FromJson(
      R"({"steps":[{"op":"add","request":{"a":"x","b":1},"results":["y"]}],"outputs":["y"]})"))));
  EXPECT_EQ(program.id().size(), 64);
  EXPECT_THAT(Run(program, {{"x", Ints{1}}}), ElementsAre(2));
  EXPECT_EQ(client_.Unregister(program), absl::OkStatus());
  EXPECT_THAT(Elements<int64_t>(Ok(client_.RunAsync(program, {{"x", Ints{2}}}).Get()).outputs[0]),
              ElementsAre(3));
  EXPECT_EQ(client_.Unregister(program), absl::OkStatus());
}

TEST_F(ProgramTest, AStandInServesOnlyItsOwnBuilder) {
  ProgramBuilder b;
  ProgramBuilder other;
  const Value x = b.Input("x");
  EXPECT_FALSE(other.Build({other.Exp(x)}).ok());
  EXPECT_FALSE(client_.Exp(x).ok());
  std::optional<ProgramBuilder> reused(std::in_place);
  const Value stale = reused->Input("x");
  EXPECT_FALSE(reused.emplace().Build({stale}).ok());
  EXPECT_FALSE(Pipeline(client_).Get(x).ok());
}

TEST_F(ProgramTest, APipelineLeavesOnlyWhatIsKept) {
  std::optional<Resident> kept;
  {
    Pipeline p(client_);
    const Value first = p.Add(Ints{0, 1}, 0);
    Value x = first;
    for (int i = 0; i < 20000; ++i) x = p.Add(p.Flip(x), 1);
    EXPECT_THAT(Elements<int64_t>(p.Get(x)), ElementsAre(20000, 20001));
    EXPECT_EQ(ResidentCount(), 2);
    kept = Ok(p.Keep(x));
  }
  EXPECT_TRUE(Eventually([&] { return ResidentCount() == 1; }));
  EXPECT_THAT(Elements<int64_t>(client_.Get(*kept)), ElementsAre(20000, 20001));
}

TEST_F(ProgramTest, APipelineTakesLargeOperandsAndLists) {
  Pipeline p(client_);
  EXPECT_TRUE(Elements<int64_t>(p.Get(p.Flip(p.Flip(Count(kLarge))))) == Count(kLarge));
  const std::vector<Value> parts = p.DynamicPartition(Ints{5, 6, 7}, Ints{1, 0, 1}, 2);
  EXPECT_THAT(Elements<int64_t>(p.Get(parts[1])), ElementsAre(5, 7));
}

TEST_F(ProgramTest, APipelineSkipsStepsUntilItHasReportedAFailure) {
  const Resident counter = Ok(client_.Put(Ints{0}));
  Pipeline p(client_);
  p.Add(counter, 1, {.out = {{counter}}});
  p.Gather(counter, 0, Ints{9});
  for (int i = 0; i < 5000; ++i) p.Add(counter, 10, {.out = {{counter}}});
  const absl::Status failure = p.Wait();
  EXPECT_EQ(failure.code(), StatusCode::kInvalidArgument);
  EXPECT_THAT(failure.message(), HasSubstr("Gather"));
  p.Add(counter, 100, {.out = {{counter}}});
  EXPECT_THAT(Elements<int64_t>(p.Get(counter)), ElementsAre(101));
  EXPECT_EQ(counter.info().version, 3);
}

}  // namespace
}  // namespace tensord
