#include "client/cli/bench/chart.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

constexpr size_t kColors = 8;
constexpr double kMostTicks = 8;
// The width of a character of a label, whose font is monospaced.
constexpr double kLabelAdvance = 6.4;
// In the order of Stroke.
constexpr std::array kStrokeClasses = {"dots", "solid", "dashed", "ceiling"};

// Of each power of ten, the steps 1, 2 and 5.
double RoundStep(int index) {
  constexpr std::array kSteps = {1, 2, 5};
  const int decade = static_cast<int>(std::floor(index / 3.0));
  return kSteps[index - 3 * decade] * std::pow(10.0, decade);
}

// The index of the largest round step that does not exceed `value`.
int RoundIndex(double value) {
  int index = 3 * static_cast<int>(std::floor(std::log10(value)) + 1);
  while (RoundStep(index) > value * (1 + 1e-9)) --index;
  return index;
}

struct Box {
  bool Overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }

  double left, top, right, bottom;
};

// One axis, laid over the pixels from `start` to `end`.
struct Ruler {
  double At(double value) const {
    const auto warp = [this](double v) { return scale == Scale::kLinear ? v : std::log(v); };
    const double first = warp(ticks.front());
    return start + (end - start) * (warp(value) - first) / (warp(ticks.back()) - first);
  }

  Scale scale;
  std::vector<double> ticks;
  double start, end;
};

Ruler MakeRuler(const Chart& chart, const Axis& axis, double Point::* coordinate, double start,
                double end) {
  double least = HUGE_VAL;
  double most = 0;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      least = std::min(least, point.*coordinate);
      most = std::max(most, point.*coordinate);
    }
  }
  return {axis.scale, Ticks(axis.scale, least, most), start, end};
}

std::string ClassOf(const Series& series) {
  return absl::StrCat(kStrokeClasses[static_cast<size_t>(series.stroke)], " c",
                      series.color % kColors);
}

class Painter {
 public:
  explicit Painter(const Chart& chart)
      : chart_(chart),
        width_(chart.wide ? 1120 : 540),
        height_(chart.wide ? 460 : 350),
        plot_{72, 14, width_ - 26, height_ - 48},
        x_(MakeRuler(chart, chart.x, &Point::x, plot_.left, plot_.right)),
        y_(MakeRuler(chart, chart.y, &Point::y, plot_.bottom, plot_.top)) {}

  std::string Paint() {
    svg_ = absl::StrFormat(R"(<svg viewBox="0 0 %g %g" role="img" aria-label="%s">)", width_,
                           height_, HtmlText(chart_.title));
    PaintAxes();
    for (const Series& series : chart_.series) PaintSeries(series);
    for (const Series& series : chart_.series) {
      for (const Point& point : series.points) PaintLabel(point);
    }
    return svg_ + "</svg>";
  }

 private:
  void Text(std::string_view style, double x, double y, std::string_view text) {
    absl::StrAppendFormat(&svg_, R"(<text class="%s" x="%.1f" y="%.1f">%s</text>)", style, x, y,
                          HtmlText(text));
  }

  void PaintAxes() {
    std::string grid;
    for (double tick : x_.ticks) {
      absl::StrAppendFormat(&grid, "M%.1f %gV%g", x_.At(tick), plot_.top, plot_.bottom);
      Text("tick middle", x_.At(tick), plot_.bottom + 18, chart_.x.format(tick));
    }
    for (double tick : y_.ticks) {
      absl::StrAppendFormat(&grid, "M%g %.1fH%g", plot_.left, y_.At(tick), plot_.right);
      Text("tick end", plot_.left - 8, y_.At(tick) + 4, chart_.y.format(tick));
    }
    absl::StrAppend(&svg_, R"(<path class="grid" d=")", grid, R"("/>)");
    Text("middle", (plot_.left + plot_.right) / 2, height_ - 8, chart_.x.title);
    svg_ += R"svg(<g transform="rotate(-90)">)svg";
    Text("middle", -(plot_.top + plot_.bottom) / 2, 12, chart_.y.title);
    svg_ += "</g>";
  }

  void PaintSeries(const Series& series) {
    std::string line;
    std::string dots;
    for (const Point& point : series.points) {
      const double x = x_.At(point.x);
      const double y = y_.At(point.y);
      absl::StrAppendFormat(&line, "%s%.1f %.1f", line.empty() ? "M" : "L", x, y);
      if (series.stroke == Stroke::kCeiling) continue;
      absl::StrAppendFormat(&dots,
                            R"(<circle cx="%.1f" cy="%.1f" r="4"><title>%s</title></circle>)", x, y,
                            HtmlText(point.tip));
      taken_.push_back({x - 4, y - 4, x + 4, y + 4});
    }
    absl::StrAppend(&svg_, R"(<g class=")", ClassOf(series), R"(">)");
    if (series.stroke != Stroke::kDots) absl::StrAppend(&svg_, R"(<path d=")", line, R"("/>)");
    absl::StrAppend(&svg_, dots, "</g>");
  }

  // In the first free place around the point, or nowhere.
  void PaintLabel(const Point& point) {
    if (point.label.empty()) return;
    const double width = kLabelAdvance * Width(point.label);
    const double x = x_.At(point.x);
    const double y = y_.At(point.y);
    const std::array<std::array<double, 2>, 8> corners = {{{-width / 2, -19},
                                                           {7, -6},
                                                           {-7 - width, -6},
                                                           {-width / 2, 7},
                                                           {4, -17},
                                                           {4, 5},
                                                           {-4 - width, -17},
                                                           {-4 - width, 5}}};
    for (const auto& [right, down] : corners) {
      const Box box = {x + right, y + down, x + right + width, y + down + 12};
      const bool inside = box.left >= plot_.left && box.right <= width_ && box.top >= 0 &&
                          box.bottom <= plot_.bottom;
      if (!inside || std::ranges::any_of(taken_, [&](const Box& b) { return b.Overlaps(box); })) {
        continue;
      }
      taken_.push_back(box);
      Text("label middle", box.left + width / 2, box.bottom - 2, point.label);
      return;
    }
  }

  const Chart& chart_;
  const double width_;
  const double height_;
  const Box plot_;
  const Ruler x_;
  const Ruler y_;
  std::vector<Box> taken_;
  std::string svg_;
};

}  // namespace

std::vector<double> Ticks(Scale scale, double least, double most) {
  std::vector<double> ticks;
  const auto needs_more = [&] { return ticks.size() < 2 || ticks.back() < most * (1 - 1e-9); };
  if (scale == Scale::kLinear) {
    const double step = RoundStep(RoundIndex(most / 6) + 1);
    while (needs_more()) ticks.push_back(step * ticks.size());
  } else if (scale == Scale::kDecimal && most / least <= 100) {
    for (int index = RoundIndex(least); needs_more(); ++index) ticks.push_back(RoundStep(index));
  } else {
    const double base = scale == Scale::kBinary ? 2 : 10;
    const double first = std::floor(std::log(least) / std::log(base) + 1e-9);
    const double step = std::ceil((std::log(most) / std::log(base) - first) / kMostTicks - 1e-9);
    while (needs_more())
      ticks.push_back(std::pow(base, first + std::max(step, 1.0) * ticks.size()));
  }
  return ticks;
}

std::string Draw(Chart chart) {
  const auto can_draw = [](double value) { return value > 1e-30 && value < 1e30; };
  for (Series& series : chart.series) {
    std::erase_if(series.points, [&](const Point& p) { return !can_draw(p.x) || !can_draw(p.y); });
  }
  std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
  if (std::ranges::count(chart.series, Stroke::kCeiling, &Series::stroke) ==
      std::ssize(chart.series)) {
    return "";
  }
  std::string legend;
  for (const Series& series : chart.series) {
    if (series.name.empty()) continue;
    absl::StrAppend(&legend, R"(<li><i class=")", ClassOf(series), R"("></i>)",
                    HtmlText(series.name), "</li>");
  }
  return absl::StrCat(chart.wide ? R"(<figure class="wide">)" : "<figure>", "<figcaption>",
                      HtmlText(chart.title), "</figcaption>", Painter(chart).Paint(),
                      R"(<ul class="legend">)", legend, "</ul></figure>\n");
}

}  // namespace tensord::cli::bench
