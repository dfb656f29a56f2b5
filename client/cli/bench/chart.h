#ifndef TENSORD_CLIENT_CLI_BENCH_CHART_H_
#define TENSORD_CLIENT_CLI_BENCH_CHART_H_

// Line and scatter charts as inline SVG, styled by the classes in page.css.

#include <cstdint>
#include <string>
#include <vector>

namespace tensord::cli::bench {

enum class Scale : uint8_t { kLinear, kDecimal, kBinary };

struct Axis {
  std::string title;
  Scale scale = Scale::kLinear;
  std::string (*format)(double value) = nullptr;
};

// Round values that enclose `least` and `most`. A linear axis starts at 0; the others are
// logarithmic, and need positive values.
std::vector<double> Ticks(Scale scale, double least, double most);

struct Point {
  double x = 0;
  double y = 0;
  // Drawn beside the point, where there is room.
  std::string label;
  // Shown while the pointer rests on it.
  std::string tip;
};

enum class Stroke : uint8_t { kDots, kSolid, kDashed, kCeiling };

struct Series {
  // For the legend; a series without one is not listed.
  std::string name;
  size_t color = 0;
  Stroke stroke = Stroke::kSolid;
  std::vector<Point> points;
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  bool wide = false;
};

// A <figure>, or nothing if there is no point to draw. Points that are not positive are left out.
// All texts are escaped here.
std::string Draw(Chart chart);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_CHART_H_
