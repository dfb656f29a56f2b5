#include "client/cli/bench/plots.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/bench/describe.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

// More labelled points than this need the page's whole width.
constexpr size_t kFewPoints = 12;

std::string CountTick(double value) {
  if (value >= 1e6) return absl::StrCat(value / 1e6, "M");
  return value >= 1e3 ? absl::StrCat(value / 1e3, "k") : absl::StrCat(value);
}

std::string TimeTick(double nanos) {
  if (nanos == 0) return "0";
  if (nanos >= 1e9) return absl::StrCat(nanos / 1e9, " s");
  if (nanos >= 1e6) return absl::StrCat(nanos / 1e6, " ms");
  return nanos >= 1e3 ? absl::StrCat(nanos / 1e3, " µs") : absl::StrCat(nanos, " ns");
}

std::string SizeTick(double value) {
  return FormatSize(static_cast<int64_t>(std::min(value, 0x1p62)));
}

// The parts that are not empty, with commas between.
std::string Joined(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (std::string_view part : parts) {
    absl::StrAppend(&text, text.empty() || part.empty() ? "" : ", ", part);
  }
  return text;
}

std::string HostIfSeveral(const Report& report, int64_t host) {
  return report.hosts.size() > 1 ? DescribeHost(report.hosts[host]) : "";
}

Chart& ChartNamed(std::vector<Chart>& charts, Chart empty) {
  const auto found = std::ranges::find(charts, empty.title, &Chart::title);
  return found != charts.end() ? *found : charts.emplace_back(std::move(empty));
}

// Gives the lines of one family one color.
class Palette {
 public:
  std::vector<Point>& Line(Chart& chart, const std::string& family, std::string_view member,
                           Stroke stroke) {
    const std::string name = Joined({family, member});
    const auto found = std::ranges::find(chart.series, name, &Series::name);
    if (found != chart.series.end()) return found->points;
    const size_t color = colors_.emplace(family, colors_.size()).first->second;
    return chart.series.emplace_back(Series{name, color, stroke}).points;
  }

 private:
  std::map<std::string, size_t> colors_;
};

std::string TipOf(const Case& result, const LoadResult& load) {
  return absl::StrCat(DescribeCase(result), ", ", DescribeLevel(load.level), ": ",
                      FormatFigure(load.requests_per_second), " requests/s, p50 ",
                      FormatNanos(load.latency.p50_nanos), ", p99 ",
                      FormatNanos(load.latency.p99_nanos));
}

std::string TipOf(const Case& result) {
  const BenchmarkResult& device = *result.device;
  return absl::StrCat(DescribeCase(result), ", ", DescribeOperands(device), ": ",
                      FormatNanos(device.timing.median_nanos), ", ",
                      FormatFigure(device.gigabytes_per_second), " GB/s, ",
                      FormatFigure(device.gigaflops_per_second), " GFLOP/s");
}

// In a report of one op, what tells its cases apart.
std::string LabelOf(const Report& report, const Case& result) {
  std::string label = DescribeCase(result);
  const bool one_op =
      std::ranges::count(report.cases, result.op, &Case::op) == std::ssize(report.cases);
  if (one_op && label != result.op) label.erase(0, result.op.size() + 1);
  return label;
}

bool HasSeveralLevels(const Case& result) {
  return std::ranges::any_of(result.loads, [&](const LoadResult& load) {
    return &load != result.loads.data() && load.level.operands == result.loads[0].level.operands;
  });
}

void SortPoints(Chart& chart) {
  for (Series& series : chart.series) std::ranges::stable_sort(series.points, {}, &Point::x);
}

// The two lines that no op can pass, from `least` to `most` operations a byte.
Series Roof(const BenchmarkResult::Ceilings& ceilings, double least, double most, size_t color) {
  const double copy = ceilings.copy_gigabytes_per_second;
  const double fma = ceilings.fma_gigaflops_per_second;
  const double ridge = fma / copy;
  const double left = std::pow(10, std::floor(std::log10(std::min(least, ridge / 10))));
  const double right = std::pow(10, std::ceil(std::log10(std::max(most, 2 * ridge))));
  return {absl::StrCat("ceiling: ", FormatFigure(copy), " GB/s, ", FormatFigure(fma),
                       " GFLOP/s in ", ceilings.fma_dtype),
          color,
          Stroke::kCeiling,
          {{left, left * copy}, {ridge, fma}, {right, fma}}};
}

void AddRooflines(const Report& report, int64_t host, std::vector<Chart>& charts) {
  const std::string where = HostIfSeveral(report, host);
  Chart roofline = {Joined({"Arithmetic", where}),
                    {"operations per byte", Scale::kDecimal, CountTick},
                    {"GFLOP/s", Scale::kDecimal, CountTick}};
  Chart traffic = {
      Joined({"Memory traffic", where}),
      {"bytes that a run touches", Scale::kBinary, SizeTick},
      {"GB/s", Scale::kDecimal, CountTick},
      {{"a plain copy of as many bytes", 0, Stroke::kCeiling}, {"", 0, Stroke::kDots}}};
  struct Family {
    BenchmarkResult::Ceilings best;
    std::vector<Point> points;
  };
  std::map<std::string, Family> by_dtype;
  double least = 1e6;
  double most = 1e-6;
  for (const Case& result : report.cases) {
    if (result.host != host || !result.device || result.device->bytes <= 0) continue;
    const BenchmarkResult& device = *result.device;
    const auto bytes = static_cast<double>(device.bytes);
    const std::string label = LabelOf(report, result);
    traffic.series[1].points.push_back({bytes, device.gigabytes_per_second, label, TipOf(result)});
    if (!device.ceilings || !(device.ceilings->copy_gigabytes_per_second > 0)) continue;
    traffic.series[0].points.push_back({bytes, device.ceilings->copy_at_size_gigabytes_per_second});
    const double intensity = device.flops / bytes;
    Family& family = by_dtype[device.ceilings->fma_dtype];
    if (device.ceilings->fma_gigaflops_per_second > family.best.fma_gigaflops_per_second) {
      family.best = *device.ceilings;
    }
    if (!(intensity > 1e-12 && intensity < 1e12)) continue;
    family.points.push_back({intensity, device.gigaflops_per_second, label, TipOf(result)});
    least = std::min(least, intensity);
    most = std::max(most, intensity);
  }
  for (auto& [dtype, family] : by_dtype) {
    const size_t color = roofline.series.size() / 2;
    roofline.series.push_back(Roof(family.best, least, most, color));
    roofline.series.push_back({"", color, Stroke::kDots, std::move(family.points)});
  }
  SortPoints(traffic);
  std::vector<Point>& copy = traffic.series[0].points;
  if (!copy.empty() && copy.front().x == copy.back().x) {
    copy = {{copy[0].x / 2, copy[0].y}, {copy[0].x * 2, copy[0].y}};
  }
  roofline.wide = traffic.wide = traffic.series[1].points.size() > kFewPoints;
  charts.push_back(std::move(roofline));
  charts.push_back(std::move(traffic));
}

}  // namespace

bool SweepsLoad(const Report& report) {
  return std::ranges::any_of(report.cases, HasSeveralLevels);
}

std::vector<Chart> LatencyCharts(const Report& report) {
  const bool sweeps = SweepsLoad(report);
  const Axis throughput = {"requests per second", sweeps ? Scale::kLinear : Scale::kDecimal,
                           CountTick};
  std::vector<Chart> charts;
  Palette palette;
  for (const Case& result : report.cases) {
    for (const LoadResult& load : result.loads) {
      Chart& chart = ChartNamed(charts, {sweeps ? DescribeCase(result) : "Median round trip",
                                         throughput,
                                         {"latency", Scale::kDecimal, TimeTick}});
      const bool at_rate = load.level.rate > 0;
      const std::string family = Joined(
          {HostIfSeveral(report, result.host), load.level.operands, at_rate ? "at a rate" : ""});
      Point point = {load.requests_per_second, load.latency.p50_nanos, LabelOf(report, result),
                     TipOf(result, load)};
      if (!sweeps) {
        palette.Line(chart, family, "", Stroke::kDots).push_back(point);

        continue;
      }
      point.label =
          at_rate ? CountTick(load.level.rate) + "/s" : absl::StrCat("×", load.level.concurrency);
      palette.Line(chart, family, "p50", Stroke::kSolid).push_back(point);
      palette.Line(chart, family, "p99", Stroke::kDashed)
          .push_back({point.x, load.latency.p99_nanos, "", point.tip});
    }
  }
  return charts;
}

std::vector<Chart> SizeCharts(const Report& report) {
  std::map<std::string, std::set<int64_t>> sizes;
  std::set<std::string> arithmetic;
  for (const Case& result : report.cases) {
    if (!result.device || !result.variant.size) continue;
    sizes[result.op].insert(*result.variant.size);
    if (result.device->fma_share > result.device->copy_share) arithmetic.insert(result.op);
  }
  const Axis elements = {"elements", Scale::kBinary, SizeTick};
  std::vector<Chart> charts;
  Palette palette;
  for (const Case& result : report.cases) {
    if (!result.device || !result.variant.size || sizes[result.op].size() < 2) continue;
    const BenchmarkResult& device = *result.device;
    const auto size = static_cast<double>(*result.variant.size);
    const std::optional<double>& density = result.variant.density;
    const std::string family =
        Joined({HostIfSeveral(report, result.host), result.variant.dtype.value_or(""),
                density ? absl::StrCat("density ", *density) : ""});

    Chart& time =
        ChartNamed(charts, {result.op + ": time", elements, {"time", Scale::kDecimal, TimeTick}});
    palette.Line(time, family, "on the device", Stroke::kSolid)
        .push_back({size, device.timing.median_nanos, "", TipOf(result)});
    if (!result.loads.empty()) {
      const LoadResult& load = result.loads[0];
      palette.Line(time, family, load.level.operands + " round trip", Stroke::kDashed)
          .push_back({size, load.latency.p50_nanos, "", TipOf(result, load)});
    }

    const bool in_flops = arithmetic.contains(result.op);
    Chart& speed =
        ChartNamed(charts, {result.op + ": speed",
                            elements,
                            {in_flops ? "GFLOP/s" : "GB/s", Scale::kDecimal, CountTick}});
    palette.Line(speed, family, "on the device", Stroke::kSolid)
        .push_back({size, in_flops ? device.gigaflops_per_second : device.gigabytes_per_second, "",
                    TipOf(result)});
    if (const auto& ceilings = device.ceilings) {
      palette.Line(speed, family, in_flops ? "FMA ceiling" : "copy ceiling", Stroke::kCeiling)
          .push_back({size, in_flops ? ceilings->fma_gigaflops_per_second
                                     : ceilings->copy_at_size_gigabytes_per_second});
    }
  }
  std::ranges::for_each(charts, SortPoints);
  return charts;
}

std::vector<Chart> RooflineCharts(const Report& report) {
  std::vector<Chart> charts;
  for (int64_t host = 0; host < std::ssize(report.hosts); ++host)
    AddRooflines(report, host, charts);
  return charts;
}

}  // namespace tensord::cli::bench
