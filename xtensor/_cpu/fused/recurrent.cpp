// One layer and direction of an RNN, LSTM or GRU, over packed sequences.
//
// Only the products with the state go step by step. Those with the input, and the gradients of all
// weights, are matmuls over many steps.
#include "_cpu/fused/recurrence.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
T* moved(T* items, int64_t by) {
  return items ? items + by : nullptr;
}

// A null `from` stands for zeros, and a null `to` takes nothing.
template <class T>
void copy_or_clear(T* to, const T* from, int64_t count) {
  if (to && from) std::copy_n(from, count, to);
  if (to && !from) std::fill_n(to, count, T(0));
}

template <class T>
void add_to(T* total, const T* terms, int64_t count) {
  parallel_vectors<T>(count, [=](auto at) { at.put(total, at(total) + at(terms)); });
}

// What both passes read.
template <class T>
struct Layer : Recurrence {
  explicit Layer(const FusedCall& call)
      : Recurrence(call),
        x(input<T>(call, "x", rows * inputs)),
        h_0(input<T>(call, "h_0", batch * outputs)),
        c_0(input<T>(call, "c_0", batch * units)),
        weight_ih{input<T>(call, "weight_ih", width * inputs), width, inputs},
        weight_hh{input<T>(call, "weight_hh", width * outputs), width, outputs},
        weight_hr{input<T>(call, "weight_hr", outputs * units), outputs, units},
        results(states<T>(call, "states")),
        gates(output<T>(call, "gates", rows * width)),
        cells(output<T>(call, "cells", rows * units)) {}

  Matrix<T> x_of(const Piece& piece) const {
    return {x + piece.first * inputs, piece.rows, inputs};
  }

  const T *x, *h_0, *c_0;
  Matrix<T> weight_ih, weight_hh, weight_hr;
  States<T> results;
  T *gates, *cells;  // the notes of a GRU or an LSTM, if they are taken
};

template <class T>
class Forward {
 public:
  explicit Forward(const FusedCall& call)
      : p(call),
        bias_ih_(input<T>(call, "bias_ih", p.width)),
        bias_hh_(input<T>(call, "bias_hh", p.width)),
        by_state_(p.weight_hh.transposed(), gates_of(p.cell), p.batch, p.packs, p.step_threads),
        states_(2 * p.batch * p.outputs),
        unprojected_(p.projects ? p.batch * p.units : 1) {
    if (p.projects)
      projection_.emplace(p.weight_hr.transposed(), 1, p.batch, p.packs, p.step_threads);
  }

  void run() const {
    // A sequence may start at any step, or have none.
    for (T* h : {state(0), state(1), p.results.h}) copy_or_clear(h, p.h_0, p.batch * p.outputs);
    copy_or_clear(p.results.c, p.c_0, p.batch * p.units);
    const Scratch<T> unnoted(p.gates ? 1 : p.piece_rows * p.width);
    for (const Piece& piece : p.pieces) {
      T* gates = p.gates ? p.gates + piece.first * p.width : unnoted.data();
      multiply(gates, p.x_of(piece), p.weight_ih.transposed());
      p.share(piece, [&](Rows group) {
        for (int64_t s = piece.begin; s < piece.end; ++s) {
          advance(s, group.below(p.at(s).size), gates + (p.at(s).first - piece.first) * p.width);
        }
      });
    }
  }

 private:
  // What step `s` starts from. It writes the other of the two, as threads still read this one.
  T* state(int64_t s) const { return states_.data() + s % 2 * p.batch * p.outputs; }

  void advance(int64_t s, Rows active, T* gates) const {
    const int64_t first = p.at(s).first, continuing = p.at(s + 1).size;
    const auto hand_on = [&](const Sums<T>& h) {
      const int64_t place = h.sequence * p.outputs + h.first;
      const T* from = h.values;
      T* y = p.results.y + first * p.outputs + place;
      T* next = (h.sequence < continuing ? state(s + 1) : p.results.h) + place;
      each_vector<T>(0, h.count, [=](auto at) { at.put(y, at(from)), at.put(next, at(from)); });
    };
    by_state_.run(state(s), active, s, [&](const Sums<T>& sums) {
      const auto [r, u, count, values] = sums;
      T* h = (p.projects ? unprojected_.data() : state(s + 1)) + r * p.units + u;
      CellStep<T>{.units = p.units,
                  .count = count,
                  .sums = values,
                  .bias_ih = moved(bias_ih_, u),
                  .bias_hh = moved(bias_hh_, u),
                  .gates = gates + r * p.width + u,
                  .h_before = p.projects ? nullptr : state(s) + r * p.units + u,
                  .h = h,
                  .c = moved(p.results.c, r * p.units + u),
                  .cells = moved(p.cells, (first + r) * p.units + u)}
          .run(p.cell);
      if (!p.projects) hand_on({r, u, count, h});
    });
    if (p.projects) projection_->run(unprojected_.data(), active, s, hand_on);
  }

  const Layer<T> p;
  const T *bias_ih_, *bias_hh_;
  StepProduct<T> by_state_;
  std::optional<StepProduct<T>> projection_;
  Scratch<T> states_, unprojected_;
};

// A `d` marks a gradient.
template <class T>
class Backward {
 public:
  explicit Backward(const FusedCall& call)
      : call_(call),
        p(call),
        given_(p.template states<T>(call, "g")),
        by_gates_(p.weight_hh, 1, p.batch, p.packs, p.step_threads),
        dh_carried_(p.batch * p.outputs),
        dc_carried_(p.batch * p.units),
        dgates_kept_(p.batch * p.width),
        h_before_(p.piece_rows * p.outputs),
        dgates_(p.piece_rows * p.width),
        dh_((p.projects ? p.piece_rows : p.batch) * p.outputs),
        extra_(has_extra() ? p.piece_rows * p.units : 1) {
    if (gates_of(p.cell) > 1 && !(p.gates && p.cells)) {
      fail(ErrorType::value, "the forward pass took no notes");
    }
    if (p.projects) projection_.emplace(p.weight_hr, 1, p.batch, p.packs, p.step_threads);
  }

  void run() const {
    const int64_t state = p.batch * p.outputs, memory = p.batch * p.units;
    copy_or_clear(dh_carried_.data(), given_.h, state);
    copy_or_clear(dc_carried_.data(), given_.c, memory);
    int64_t started = 0;  // sequences that have a step
    for (int64_t i = p.pieces.size(); i--;) {
      const Piece& piece = p.pieces[i];
      p.share(piece, [&](Rows group) {
        for (int64_t s = piece.end; s-- > piece.begin;)
          retreat(piece, s, group.below(p.at(s).size));
      });
      add_gradients(piece);
      started = std::max({started, p.at(piece.begin).size, p.at(piece.end - 1).size});
    }
    copy_or_clear(output<T>(call_, "dc_0", memory), dc_carried_.data(), memory);
    if (T* dh_0 = output<T>(call_, "dh_0", state)) {
      std::fill(dh_0 + started * p.outputs, dh_0 + state, T(0));
      multiply(dh_0, {dgates_kept_.data(), started, p.width}, p.weight_hh);
      add_to(dh_0, dh_carried_.data(), state);
    }
  }

 private:
  bool has_extra() const { return p.cell == Cell::gru || p.projects; }

  void retreat(const Piece& piece, int64_t s, Rows active) const {
    const Step step = p.at(s), earlier = p.at(s - 1), later = p.at(s + 1);
    const int64_t in_piece = step.first - piece.first;
    const auto before = [&](const T* each_row, const T* initial, int64_t r, int64_t size) {
      return r < earlier.size ? each_row + (earlier.first + r) * size : moved(initial, r * size);
    };
    const auto through_gates = [&](const Sums<T>& dh) {
      const auto [r, u, count, values] = dh;
      const int64_t place = (step.first + r) * p.units + u, own = (in_piece + r) * p.units + u;
      const bool is_lstm = p.cell == Cell::lstm;
      CellStepBack<T>{
          .units = p.units,
          .count = count,
          .dh = values,
          .gates = moved(p.gates, (step.first + r) * p.width + u),
          .cells = moved(p.cells, place),
          .h = is_lstm ? nullptr : p.results.y + place,
          .before = is_lstm ? moved(before(p.cells, p.c_0, r, p.units), u) : &h_before_[own],
          .carry = &(is_lstm ? dc_carried_ : dh_carried_)[r * p.units + u],
          .dgates = &dgates_[(in_piece + r) * p.width + u],
          .extra = has_extra() ? &extra_[own] : nullptr}
          .run(p.cell);
    };
    T* dh = &dh_[p.projects ? in_piece * p.outputs : 0];
    const auto add_up = [&](const Sums<T>& sums) {
      const int64_t place = sums.sequence * p.outputs + sums.first;
      const T *product = sums.values, *dy = given_.y + step.first * p.outputs + place;
      const T* h = moved(before(p.results.y, p.h_0, sums.sequence, p.outputs), sums.first);
      T *total = dh + place, *carry = &dh_carried_[place];
      T* h_copy = &h_before_[in_piece * p.outputs + place];
      each_vector<T>(0, sums.count, [=](auto at) {
        at.put(total, at(product, 0) + at(carry) + at(dy));
        at.put(carry, Vector<T>{});
        at.put(h_copy, at(h, 0));
      });
      if (!p.projects) through_gates({sums.sequence, sums.first, sums.count, total});
    };
    const T* dgates_later =
        s + 1 < piece.end ? &dgates_[(later.first - piece.first) * p.width] : dgates_kept_.data();
    by_gates_.run(dgates_later, active.below(later.size), s, add_up);
    by_gates_.run(nullptr, active.from(later.size), s, add_up);
    if (p.projects) projection_->run(dh, active, s, through_gates);
    const Rows kept = s == piece.begin ? active : active.from(earlier.size);
    std::copy_n(dgates_.data() + (in_piece + kept.begin) * p.width, kept.count() * p.width,
                dgates_kept_.data() + kept.begin * p.width);
  }

  // Of the input and the weights.
  void add_gradients(const Piece& piece) const {
    const int64_t rows = piece.rows;
    const auto add_product = [&](std::string_view name, const Matrix<T>& a, const Matrix<T>& b) {
      const int64_t size = a.rows * b.columns;
      T* total = output<T>(call_, name, size);
      if (!total || &piece == &p.pieces.back()) return multiply(total, a, b);
      const Scratch<T> terms(size);
      multiply(terms.data(), a, b);
      add_to(total, terms.data(), size);
    };
    const T one = 1;
    const Matrix<T> dgates{dgates_.data(), rows, p.width}, ones{&one, 1, rows, 0, 0};
    if (p.projects) {
      const Matrix<T> dh{dh_.data(), rows, p.outputs};
      add_product("dweight_hr", dh.transposed(), {extra_.data(), rows, p.units});
    }
    add_product("dweight_hh", dgates.transposed(), {h_before_.data(), rows, p.outputs});
    add_product("dbias_hh", ones, dgates);
    if (p.cell == Cell::gru) {  // from the state's share of the candidate to the input's
      parallel_each(rows, p.units, [&](int64_t row) {
        std::copy_n(&extra_[row * p.units], p.units, &dgates_[row * p.width + 2 * p.units]);
      });
    }
    add_product("dbias_ih", ones, dgates);
    add_product("dweight_ih", dgates.transposed(), p.x_of(piece));
    T* dx = output<T>(call_, "dx", p.rows * p.inputs);
    multiply(moved(dx, piece.first * p.inputs), dgates, p.weight_ih);
  }

  const FusedCall& call_;
  const Layer<T> p;
  Recurrence::States<T> given_;
  StepProduct<T> by_gates_;
  std::optional<StepProduct<T>> projection_;
  // For each sequence: what reaches its state other than through `weight_hh`, and the gradient of
  // the gates at its first step, or at the first of the piece that was done last.
  Scratch<T> dh_carried_, dc_carried_, dgates_kept_;
  // For each row of a piece. Without a projection, `dh_` has only those of a step.
  Scratch<T> h_before_, dgates_, dh_, extra_;
};

template <class T>
struct Recurrent {
  static constexpr NamedKernel kKernels[] = {
      {"recurrence", [](const FusedCall& call) { Forward<T>(call).run(); }},
      {"recurrence_backward", [](const FusedCall& call) { Backward<T>(call).run(); }},
  };
};

}  // namespace

KernelList recurrent_kernels(DType dtype) { return kernels_of<Recurrent>(dtype); }

}  // namespace xt::cpu::XT_ISA
