#include "server/program/fusion.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace tensord::program {
namespace {

using primitive::Map;

// Bounds a kernel's scratch on the CPU, and its time to compile on a GPU.
constexpr size_t kMostInstructions = 128;
// Temporaries this small may live longer for the sake of fusion.
constexpr int64_t kSmallBytes = 64 << 10;

// The one tensor that an elementwise primitive writes; else null.
const Dense* OnlyOutput(const Primitive& step) {
  if (const auto* copy = std::get_if<primitive::Copy>(&step)) return &copy->to;
  const auto* map = std::get_if<Map>(&step);
  if (map == nullptr || map->outputs.size() != 1) return nullptr;
  const bool positional =
      std::ranges::count(map->instructions, Map::Code::kPosition, &Map::Instruction::code) > 0;
  return positional ? nullptr : &map->outputs.front().tensor;
}

Map AsMap(const primitive::Copy& copy) {
  return {copy.to.shape(),
          {copy.from},
          {{.code = Map::Code::kLoad, .dtype = copy.from.dtype(), .a = 0}},
          {{copy.to, 0}}};
}

bool SameView(const Dense& a, const Dense& b) {
  return a.buffer() == b.buffer() && a.offset() == b.offset() && a.dtype() == b.dtype() &&
         a.shape() == b.shape() && a.strides() == b.strides();
}

// How a view of a row-major tensor moves through that tensor's coordinates.
struct Coordinates {
  // Nothing if one of its axes runs over from one of the tensor's into the next.
  static std::optional<Coordinates> Of(const Dense& view, const Shape& shape) {
    const Shape strides = RowMajorStrides(shape);
    Coordinates path = {.start = Shape(shape.size())};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      path.start[axis] = view.offset() / strides[axis] % shape[axis];
    }
    Shape least = path.start;
    Shape most = path.start;
    for (int own = 0; own < view.rank(); ++own) {
      const int64_t stride = view.dim(own) == 1 ? 0 : view.stride(own);
      const auto divides = [&](int64_t outer) { return stride % outer == 0; };
      const int64_t axis =
          stride == 0 ? -1 : std::ranges::find_if(strides, divides) - strides.begin();
      const int64_t step = stride == 0 ? 0 : stride / strides[axis];
      path.moves.emplace_back(axis, step);
      if (step == 0) continue;
      (step < 0 ? least : most)[axis] += step * (view.dim(own) - 1);
      if (least[axis] < 0 || most[axis] >= shape[axis]) return std::nullopt;
    }
    return path;
  }

  // The same view of `x`, which has the tensor's shape and any strides.
  Dense Through(const Dense& x, const Shape& view_shape) const {
    int64_t offset = 0;
    for (int axis = 0; axis < x.rank(); ++axis) offset += start[axis] * x.stride(axis);
    Shape strides;
    for (const auto& [axis, step] : moves)
      strides.push_back(step == 0 ? 0 : step * x.strides()[axis]);
    return x.Restrided(view_shape, std::move(strides), offset);
  }

  Shape start;
  // For each axis of the view, the tensor's axis and the step along it.
  absl::InlinedVector<std::pair<int64_t, int64_t>, 4> moves;
};

// The inputs of `producer` as `view` of its output sees them, if strides can express that.
bool ViewInputs(const Map& producer, const Dense& view, absl::InlinedVector<Dense, 3>& inputs) {
  inputs.clear();
  if (view.shape() == producer.shape && view.offset() == 0 && view.contiguous()) {
    inputs.assign(producer.inputs.begin(), producer.inputs.end());
    return true;
  }
  const std::optional<Coordinates> path = Coordinates::Of(view, producer.shape);
  for (const Dense& input : producer.inputs) {
    if (input.contiguous()) {
      inputs.push_back(input.Restrided(view.shape(), view.strides(), view.offset()));
    } else if (path) {
      inputs.push_back(path->Through(input, view.shape()));
    } else {
      return false;
    }
  }
  return true;
}

class Fuser {
 public:
  explicit Fuser(Window& window) : entries_(window.entries), readers_(entries_.size()) {
    producers_.reserve(entries_.size());
    for (int i = 0; i < std::ssize(entries_); ++i) {
      if (entries_[i].movable) producers_[MapAt(i)->outputs.front().tensor.buffer().get()] = i;
    }
    for (int i = 0; i < std::ssize(entries_); ++i) CountReads(i, 1);
    absl::erase_if(producers_, [&](const auto& producer) {
      // Besides its readers, the window's list and the producer itself hold a buffer.
      const int index = producer.second;
      return MapAt(index)->outputs.front().tensor.buffer().use_count() != readers_[index] + 2;
    });
  }

  // From the last primitive back, so that a producer has met all its readers first.
  void Run() {
    for (int i = static_cast<int>(entries_.size()) - 1; i >= 0; --i) {
      Map* map = MapAt(i);
      if (map == nullptr) continue;
      if (ProducerOf(map->outputs.front().tensor) == i && readers_[i] == 0) {
        Remove(i);
        continue;
      }
      if (ElementCount(map->shape) > 0) Grow(*map, i);
      const bool only_moves =
          map->instructions.size() == 1 && map->inputs.size() == 1 && map->outputs.size() == 1;
      // A back end may have a faster way for that.
      if (only_moves)
        entries_[i].primitive = primitive::Copy{map->inputs[0], map->outputs[0].tensor};
    }
  }

 private:
  // An instruction of the growing map, in no order. A load refers to `views_`.
  struct Node {
    Map::Instruction instruction;
    // The node that has replaced it.
    int alias = -1;
    // Its place in the finished map.
    int place = -1;
  };
  // A load of a result that nothing but maps reads.
  struct Load {
    int producer;
    int node;
  };

  Map* MapAt(int index) {
    std::optional<Primitive>& step = entries_[index].primitive;
    return step ? std::get_if<Map>(&*step) : nullptr;
  }

  int ProducerOf(const Dense& x) const {
    const auto found = producers_.find(x.buffer().get());
    return found == producers_.end() ? -1 : found->second;
  }

  void CountReads(int index, int change) {
    const Map* map = MapAt(index);
    if (map == nullptr) return;
    for (const Dense& input : map->inputs) {
      if (const int producer = ProducerOf(input); producer >= 0) readers_[producer] += change;
    }
  }

  void Remove(int index) {
    CountReads(index, -1);
    entries_[index].primitive.reset();
  }

  // Returns the node of the first instruction.
  int AddNodes(const Map& map, std::span<Dense> inputs, int reads_added) {
    const auto first = static_cast<int>(nodes_.size());
    for (Map::Instruction instruction : map.instructions) {
      if (instruction.code == Map::Code::kLoad) {
        views_.push_back(std::move(inputs[instruction.a]));
        instruction.a = static_cast<int>(views_.size()) - 1;
        if (const int producer = ProducerOf(views_.back()); producer >= 0) {
          readers_[producer] += reads_added;
          loads_.push_back({producer, static_cast<int>(nodes_.size())});
        }
      } else {
        instruction.a += instruction.a < 0 ? 0 : first;
        instruction.b += instruction.b < 0 ? 0 : first;
      }
      nodes_.push_back({instruction});
    }
    return first;
  }

  const Dense& ViewOf(const Load& load) const { return views_[nodes_[load.node].instruction.a]; }

  // Replaces loads of one view with the instructions that compute it.
  void Absorb(std::span<const Load> loads) {
    const int index = loads.front().producer;
    const Map& producer = *MapAt(index);
    const Dense& view = ViewOf(loads.front());
    const auto& [output, value] = producer.outputs.front();
    if (view.dtype() != output.dtype() || !ViewInputs(producer, view, inputs_)) return;
    const int node = AddNodes(producer, std::span(inputs_), /*reads_added=*/1) + value;
    for (const Load& load : loads) nodes_[load.node].alias = node;
    readers_[index] -= static_cast<int>(loads.size());
    if (readers_[index] == 0) Remove(index);
  }

  // Whether running a producer as late as `reader` would hold more memory, past another primitive,
  // than its result takes. A loop that sums products would otherwise keep them all.
  bool ProlongsTemporaries(int index, int reader) {
    const auto remains = [](const Window::Entry& entry) { return entry.primitive.has_value(); };
    if (std::none_of(entries_.begin() + index + 1, entries_.begin() + reader, remains))
      return false;
    const Map& producer = *MapAt(index);
    int64_t bytes = 0;
    for (const Dense& input : producer.inputs) {
      if (input.buffer()->data() == nullptr) bytes = SaturatingAdd(bytes, input.buffer()->size());
    }
    return bytes > std::max(kSmallBytes, producer.outputs.front().tensor.size_bytes());
  }

  void AbsorbIfWorthwhile(std::span<const Load> loads, int64_t size, int reader) {
    const Map& producer = *MapAt(loads.front().producer);
    if (producer.instructions.size() == 1) {
      // A view or a constant costs nothing to repeat.
      for (const Load& load : loads) Absorb({&load, 1});
      return;
    }
    const auto is_alike = [&](const Load& load) {
      return SameView(ViewOf(load), ViewOf(loads.front()));
    };
    const bool computed_once = std::ssize(loads) == readers_[loads.front().producer] &&
                               size <= ElementCount(producer.shape) &&
                               std::ranges::all_of(loads.subspan(1), is_alike);
    if (computed_once && nodes_.size() + producer.instructions.size() <= kMostInstructions &&
        !ProlongsTemporaries(loads.front().producer, reader)) {
      Absorb(loads);
    }
  }

  void Grow(Map& map, int index) {
    if (std::ranges::none_of(map.inputs, [&](const Dense& x) { return ProducerOf(x) >= 0; }))
      return;
    AddNodes(map, map.inputs, /*reads_added=*/0);
    const int64_t size = ElementCount(map.shape);
    absl::InlinedVector<Load, 2> latest;
    while (!loads_.empty()) {
      const int producer = std::ranges::max(loads_, {}, &Load::producer).producer;
      latest.clear();
      std::erase_if(loads_, [&](const Load& load) {
        if (load.producer == producer) latest.push_back(load);
        return load.producer == producer;
      });
      AbsorbIfWorthwhile(latest, size, index);
    }
    map.inputs.clear();
    map.instructions.clear();
    map.instructions.reserve(nodes_.size());
    for (Map::Output& output : map.outputs) output.instruction = Emit(output.instruction, map);
    nodes_.clear();
    views_.clear();
  }

  // Puts a node after its operands, and returns its place.
  int Emit(int index, Map& map) {
    Node& node = nodes_[index];
    if (node.alias >= 0) return Emit(node.alias, map);
    if (node.place >= 0) return node.place;
    Map::Instruction instruction = node.instruction;
    if (instruction.code == Map::Code::kLoad) {
      const Dense& view = views_[instruction.a];
      const auto same =
          std::ranges::find_if(map.inputs, [&](const Dense& x) { return SameView(x, view); });
      instruction.a = static_cast<int>(same - map.inputs.begin());
      if (same != map.inputs.end()) return node.place = load_places_[instruction.a];
      map.inputs.push_back(view);
      load_places_.resize(map.inputs.size());
      load_places_.back() = static_cast<int>(map.instructions.size());
    } else {
      if (instruction.a >= 0) instruction.a = Emit(instruction.a, map);
      if (instruction.b >= 0) instruction.b = Emit(instruction.b, map);
    }
    map.instructions.push_back(instruction);
    return node.place = static_cast<int>(map.instructions.size()) - 1;
  }

  std::vector<Window::Entry>& entries_;
  // Of each entry's output: how many inputs of maps it is, or more.
  std::vector<int> readers_;
  absl::flat_hash_map<const Buffer*, int> producers_;

  // These serve one Grow at a time.
  std::vector<Node> nodes_;
  std::vector<Dense> views_;
  std::vector<Load> loads_;
  std::vector<int> load_places_;
  absl::InlinedVector<Dense, 3> inputs_;
};

}  // namespace

void Window::Append(Plan& plan, int origin, bool finished) {
  const size_t first = entries.size();
  const size_t older = plan.bound_buffers;
  for (Plan::Step& step : plan.steps) {
    entries.emplace_back(std::move(step.primitive), origin,
                         buffers.size() + step.buffers_before - older);
  }
  // An op may change its own buffers, but not after a closing run of steps that each fill a new
  // one.
  for (size_t i = plan.steps.size(); finished && i-- > 0;) {
    Primitive& step = *entries[first + i].primitive;
    const Dense* output = OnlyOutput(step);
    const size_t begin = i == 0 ? older : plan.steps[i - 1].buffers_before;
    const auto fresh = std::span(plan.buffers).subspan(begin, plan.steps[i].buffers_before - begin);
    if (output == nullptr || std::ranges::count(fresh, output->buffer()) == 0 ||
        !output->contiguous() || output->size_bytes() != output->buffer()->size()) {
      break;
    }
    if (const auto* copy = std::get_if<primitive::Copy>(&step)) step = AsMap(*copy);
    entries[first + i].movable = true;
  }
  plan.steps.clear();
  buffers.insert(buffers.end(), plan.unbound().begin(), plan.unbound().end());
  plan.bound_buffers = plan.buffers.size();
}

void Fuse(Window& window) { Fuser(window).Run(); }

}  // namespace tensord::program
