// One layer and direction of an RNN, LSTM or GRU, over packed sequences.
//
// Only the products with the state go step by step. Those with the input, and the gradients of all
// weights, are large matmuls.
#include <vector>

#include "_cpu/fused/cells.h"
#include "_cpu/fused/step_product.h"

namespace xt::cpu::XT_ISA {
namespace {

// Rows of the input and the output, one for each of the batch's first `size` sequences.
struct Step {
  int64_t first = 0, size = 0;
};

// The sizes of a call, and how it uses the threads.
struct Recurrence {
  static constexpr int64_t kPackedRows = 16;  // fewer do not repay packing the weights

  // A thread that takes whole sequences need not meet the others at each step, but reads all the
  // weights. This many sequences make up for that, by the cache that the weights come from.
  static int64_t least_group(int64_t weight_bytes) {
    return weight_bytes <= 128 << 10 ? 0 : weight_bytes <= 1 << 20 ? 2 : 2 * kMatmulRowStep;
  }

  explicit Recurrence(const FusedCall& call)
      : cell(Cell(call.integer("cell"))),
        gates(gates_of(cell)),
        rows(call.array("x")->shape[0]),
        inputs(call.array("x")->size() / rows),
        batch(call.integer("batch")),
        width(call.array("weight_hh")->shape[0]),
        units(width / gates),
        outputs(call.array("weight_hh")->size() / width),
        projects(call.array("weight_hr")) {
    if (width % gates || (projects ? cell != Cell::lstm : outputs != units)) {
      fail(ErrorType::value, "the weights are not those of this cell");
    }
    const Tensor* given = call.array("sizes");
    const int64_t count = given ? given->size() : rows / std::max<int64_t>(batch, 1);
    const int64_t* sizes = input<int64_t>(call, "sizes", count);
    int64_t first = 0, most = batch;
    for (int64_t t = 0; t < count; ++t) {
      const int64_t size = sizes ? sizes[t] : batch;
      if (size < 1 || size > most) break;
      steps.push_back({first, size});
      first += most = size;
    }
    if (first != rows) fail(ErrorType::value, "the sizes of the steps do not fit ", rows, " rows");
    if (call.integer("reverse")) std::reverse(steps.begin(), steps.end());
    packs = count > 1 && rows >= kPackedRows;
    const int64_t weights = (width + projects * units) * outputs;
    if (packs && batch >= thread_count() * least_group(weights * itemsize(call.dtype))) {
      // A gate's function takes as long as about 64 of its terms.
      const int64_t worth = rows * (weights / 64 + width) / kTaskItems;
      groups = std::clamp<int64_t>(worth, 1, std::min<int64_t>(batch, thread_count()));
    }
    threads = groups > 1 ? 1 : thread_count();
  }

  // One array holds the output of each row, the last `h` of each sequence, and an LSTM's last `c`.
  int64_t state_items() const {
    return (rows + batch) * outputs + (cell == Cell::lstm) * batch * units;
  }
  template <class T>
  std::array<T*, 3> parts(T* states) const {
    return {states, states + rows * outputs,
            cell == Cell::lstm ? states + (rows + batch) * outputs : nullptr};
  }

  int64_t count() const { return steps.size(); }
  Step at(int64_t s) const { return s < 0 || s >= count() ? Step{} : steps[s]; }

  // The sequences of one of the `groups`, each of which has about as many rows in all.
  Rows group(int64_t i) const {
    const auto cut = [&](int64_t before) {
      if (before == 0 || before == groups) return before ? batch : 0;
      int64_t low = 0, high = batch;
      while (low < high) {
        const int64_t middle = (low + high) / 2;
        int64_t held = 0;
        for (const Step& step : steps) held += std::min(step.size, middle);
        held* groups < rows* before ? low = middle + 1 : high = middle;
      }
      return low;
    };
    return {cut(i), cut(i + 1)};
  }

  Cell cell;
  int gates;
  int64_t rows, inputs, batch, width, units, outputs;
  bool projects, packs;
  std::vector<Step> steps;  // in the order of the forward pass
  int64_t groups = 1;       // of sequences, each of which is one task
  int threads;              // that share a step
};

template <class T>
T* moved(T* items, int64_t by) {
  return items ? items + by : nullptr;
}

// Null stands for zeros.
template <class T>
void copy_or_clear(T* to, const T* from, int64_t count) {
  if (to) from ? void(std::copy_n(from, count, to)) : void(std::fill_n(to, count, T(0)));
}

template <class T>
struct Recurrent {
  // What both passes read.
  struct Layer : Recurrence {
    explicit Layer(const FusedCall& call)
        : Recurrence(call),
          x{input<T>(call, "x", rows * inputs), rows, inputs},
          weight_ih{input<T>(call, "weight_ih", width * inputs), width, inputs},
          weight_hh{input<T>(call, "weight_hh", width * outputs), width, outputs},
          weight_hr{input<T>(call, "weight_hr", outputs * units), outputs, units},
          h_0(input<T>(call, "h_0", batch * outputs)),
          c_0(input<T>(call, "c_0", batch * units)) {}

    Matrix<T> x, weight_ih, weight_hh, weight_hr;
    const T *h_0, *c_0;
  };

  // The input is multiplied in pieces of so many items, which the steps then find in the cache.
  static constexpr int64_t kPieceItems = (4 << 20) / sizeof(T), kPieceRows = 512;

  static void forward(const FusedCall& call) {
    const Layer p(call);
    const int64_t units = p.units, outputs = p.outputs, width = p.width, state = p.batch * outputs;
    const T *bias_ih = input<T>(call, "bias_ih", width),
            *bias_hh = input<T>(call, "bias_hh", width);
    const auto results = p.parts(output<T>(call, "states", p.state_items()));
    T *y = results[0], *h_n = results[1], *c_n = results[2];
    T* noted_gates = output<T>(call, "gates", p.rows * width);
    T* cells = output<T>(call, "cells", p.rows * units);

    const StepProduct<T> by_state(p.weight_hh.transposed(), p.gates, p.batch, p.packs, p.threads);
    std::optional<StepProduct<T>> projection;
    if (p.projects) projection.emplace(p.weight_hr.transposed(), 1, p.batch, p.packs, p.threads);
    const int64_t piece_rows =
        std::min(p.rows, std::max({kPieceItems / width, kPieceRows, p.batch}));
    // A step reads one of the two states and writes the other.
    const Scratch<T> states(2 * state), unprojected(p.projects ? p.batch * units : 1);
    const Scratch<T> piece(noted_gates ? 1 : piece_rows * width);
    for (T* h : {states.data(), states.data() + state, h_n}) copy_or_clear(h, p.h_0, state);
    copy_or_clear(c_n, p.c_0, p.batch * units);

    // `gates` are those of the step's first row.
    const auto advance = [&](int64_t s, Rows group, T* gates) {
      const Step step = p.at(s);
      const int64_t continuing = p.at(s + 1).size;
      const T* before = states.data() + s % 2 * state;
      T* after = states.data() + (s + 1) % 2 * state;
      const auto hand_on = [&](const T* h, int64_t r, int64_t first, int64_t count) {
        T* out = y + (step.first + r) * outputs + first;
        T* next = (r < continuing ? after : h_n) + r * outputs + first;
        each_vector<T>(0, count, [=](auto at) { at.put(out, at(h)), at.put(next, at(h)); });
      };
      by_state.run(before, group.below(step.size), s, [&](const Sums<T>& sums) {
        const auto [r, u, count, values] = sums;
        T* h = (p.projects ? unprojected.data() : after) + r * units + u;
        CellStep<T>{.units = units,
                    .count = count,
                    .sums = values,
                    .bias_ih = moved(bias_ih, u),
                    .bias_hh = moved(bias_hh, u),
                    .gates = gates + r * width + u,
                    .h_before = before + r * outputs + u,
                    .h = h,
                    .c = moved(c_n, r * units + u),
                    .cells = moved(cells, (step.first + r) * units + u)}
            .run(p.cell);
        if (!p.projects) hand_on(h, r, u, count);
      });
      if (!p.projects) return;
      projection->run(unprojected.data(), group.below(step.size), s, [&](const Sums<T>& sums) {
        hand_on(sums.values, sums.sequence, sums.first, sums.count);
      });
    };

    std::vector<Rows> groups;
    for (int64_t i = 0; i < p.groups; ++i) groups.push_back(p.group(i));
    for (int64_t begin = 0, end = 0; begin < p.count(); begin = end) {
      int64_t rows = 0;
      while (end < p.count() && rows + p.at(end).size <= piece_rows) rows += p.at(end++).size;
      const int64_t first = std::min(p.at(begin).first, p.at(end - 1).first);
      T* gates = noted_gates ? noted_gates + first * width : piece.data();
      multiply(gates, {p.x.data + first * p.inputs, rows, p.inputs}, p.weight_ih.transposed());
      parallel_for(p.groups, [&](int64_t i) {
        for (int64_t s = begin; s < end; ++s) {
          advance(s, groups[i], gates + (p.at(s).first - first) * width);
        }
      });
    }
  }

  static void backward(const FusedCall& call) {
    const Layer p(call);
    const int64_t rows = p.rows, units = p.units, outputs = p.outputs, width = p.width;
    const int64_t state = p.batch * outputs;
    const bool is_lstm = p.cell == Cell::lstm, is_gru = p.cell == Cell::gru;
    const T* y = input<T>(call, "states", p.state_items());
    const auto given = p.parts(input<T>(call, "g", p.state_items()));
    const T *dy = given[0], *dh_n = given[1], *dc_n = given[2];
    const T* gates = input<T>(call, "gates", rows * width);
    const T* cells = input<T>(call, "cells", rows * units);
    if (p.gates > 1 && !(gates && cells)) fail(ErrorType::value, "the forward pass took no notes");

    // The gradients of the state, apart from what passes through `weight_hh`.
    const Scratch<T> dh(state), dc(p.batch * units);
    copy_or_clear(dh.data(), dh_n, state);
    copy_or_clear(dc.data(), dc_n, p.batch * units);
    // For each row: the state that it started from, and the gradients of its gates and its state.
    const Scratch<T> h_before(rows * outputs), dgates(rows * width), first_dgates(p.batch * width);
    const Scratch<T> dh_total(p.projects ? rows * outputs : state);
    const Scratch<T> extra(is_gru || p.projects ? rows * units : 1);
    const StepProduct<T> by_gates(p.weight_hh, 1, p.batch, p.packs, p.threads);
    std::optional<StepProduct<T>> projection;
    if (p.projects) projection.emplace(p.weight_hr, 1, p.batch, p.packs, p.threads);

    const auto retreat = [&](int64_t s, Rows group) {
      const Step step = p.at(s), earlier = p.at(s - 1), later = p.at(s + 1);
      const auto before = [&](const T* each_row, const T* initial, int64_t r, int64_t size) {
        return r < earlier.size ? each_row + (earlier.first + r) * size : moved(initial, r * size);
      };
      const auto through_gates = [&](const Sums<T>& sums) {
        const auto [r, u, count, values] = sums;
        const int64_t row = step.first + r, place = row * units + u;
        CellStepBack<T>{
            .units = units,
            .count = count,
            .dh = values,
            .gates = moved(gates, row * width + u),
            .cells = moved(cells, place),
            .h = p.projects ? nullptr : y + place,
            .before = is_lstm ? moved(before(cells, p.c_0, r, units), u) : h_before.data() + place,
            .carry = (is_lstm ? dc : dh).data() + r * units + u,
            .dgates = dgates.data() + row * width + u,
            .extra = is_gru || p.projects ? extra.data() + place : nullptr}
            .run(p.cell);
      };
      T* totals = dh_total.data() + (p.projects ? step.first * outputs : 0);
      const auto add_up = [&](const Sums<T>& sums) {
        const int64_t r = sums.sequence, own = r * outputs + sums.first;
        const int64_t place = step.first * outputs + own;
        const T *product = sums.values, *direct = dy + place;
        const T* from = moved(before(y, p.h_0, r, outputs), sums.first);
        T *total = totals + own, *carry = dh.data() + own, *to = h_before.data() + place;
        each_vector<T>(0, sums.count, [=](auto at) {
          at.put(total, at(product, 0) + at(carry) + at(direct));
          at.put(carry, Vector<T>{});
          at.put(to, at(from, 0));
        });
        if (!p.projects) through_gates({r, sums.first, sums.count, total});
      };
      const Rows active = group.below(step.size);
      by_gates.run(dgates.data() + later.first * width, active.below(later.size), s, add_up);
      by_gates.run(nullptr, active.from(later.size), s, add_up);
      if (p.projects) projection->run(totals, active, s, through_gates);
      const Rows starting = active.from(earlier.size);
      std::copy_n(dgates.data() + (step.first + starting.begin) * width, starting.count() * width,
                  first_dgates.data() + starting.begin * width);
    };
    parallel_for(p.groups, [&](int64_t i) {
      const Rows group = p.group(i);
      for (int64_t s = p.count(); s--;) retreat(s, group);
    });

    copy_or_clear(output<T>(call, "dc_0", p.batch * units), dc.data(), p.batch * units);
    if (T* dh_0 = output<T>(call, "dh_0", state)) {
      const int64_t started = std::max(p.steps.front().size, p.steps.back().size);
      std::fill(dh_0 + started * outputs, dh_0 + state, T(0));
      multiply(dh_0, {first_dgates.data(), started, width}, p.weight_hh);
      each_vector<T>(0, state, [&](auto at) { at.put(dh_0, at(dh_0) + at(dh.data())); });
    }
    if (p.projects) {
      multiply(output<T>(call, "dweight_hr", outputs * units),
               Matrix<T>{dh_total.data(), rows, outputs}.transposed(), {extra.data(), rows, units});
    }
    const T one = 1;
    const Matrix<T> by_row{dgates.data(), rows, width}, ones{&one, 1, rows, 0, 0};
    T *dbias_hh = output<T>(call, "dbias_hh", width),
      *dbias_ih = output<T>(call, "dbias_ih", width);
    multiply(output<T>(call, "dweight_hh", width * outputs), by_row.transposed(),
             {h_before.data(), rows, outputs});
    multiply(dbias_hh, ones, by_row);
    if (is_gru) {  // from the state's share of the candidate to the input's
      parallel_each(rows, units, [&](int64_t row) {
        std::copy_n(extra.data() + row * units, units, dgates.data() + row * width + 2 * units);
      });
    }
    dbias_hh && !is_gru ? copy_or_clear(dbias_ih, dbias_hh, width)
                        : multiply(dbias_ih, ones, by_row);
    multiply(output<T>(call, "dweight_ih", width * p.inputs), by_row.transposed(), p.x);
    multiply(output<T>(call, "dx", rows * p.inputs), by_row, p.weight_ih);
  }

  static constexpr NamedKernel kKernels[] = {{"recurrence", forward},
                                             {"recurrence_backward", backward}};
};

}  // namespace

KernelList recurrent_kernels(DType dtype) { return kernels_of<Recurrent>(dtype); }

}  // namespace xt::cpu::XT_ISA
