// The gates of the recurrent cells and their derivatives, for a run of units of one sequence.
#pragma once

#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

enum class Cell { tanh, relu, lstm, gru };  // as in nn/_fused/cells.py

constexpr int gates_of(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

// Every pointer is to the first of `count` units. Gates lie `units` apart, but in `sums` `count`.
template <class T>
struct CellStep {
  using V = Vector<T>;
  using M = Math<T>;

  int64_t units, count;
  const T* sums;               // the state times its weights
  const T *bias_ih, *bias_hh;  // or null
  T* gates;                    // the input times its weights, which the gates' values replace
  const T* h_before;
  T *h, *c;
  T* cells;  // null, or where an LSTM notes `c`, and a GRU the state's share of its candidate

  [[gnu::noinline]] void run(Cell cell) const {
    const CellStep own = *this;  // a copy, which no store can be taken to change
    if (cell == Cell::lstm) {
      // Two short chains of dependent steps overlap better than a long one.
      each_vector<T>(0, count, [&](auto at) { own.lstm(at); });
      return each_vector<T>(0, count, [&](auto at) { own.lstm_output(at); });
    }
    if (cell == Cell::gru) return each_vector<T>(0, count, [&](auto at) { own.gru(at); });
    each_vector<T>(0, count, [&](auto at) {
      const V x = own.total(at, 0);
      at.put(own.h, cell == Cell::tanh ? M::tanh(x) : x <= 0 ? V{} : x);
    });
  }

 private:
  V biased(auto at, const T* values, const T* bias, int gate) const {
    return bias ? at(values) + at(bias + gate * units) : at(values);
  }
  V of_input(auto at, int gate) const { return biased(at, gates + gate * units, bias_ih, gate); }
  V of_state(auto at, int gate) const { return biased(at, sums + gate * count, bias_hh, gate); }
  V total(auto at, int gate) const { return of_input(at, gate) + of_state(at, gate); }

  [[gnu::flatten]] void lstm(auto at) const {
    const V input = M::expit(total(at, 0)), forget = M::expit(total(at, 1));
    const V candidate = M::tanh(total(at, 2)), output = M::expit(total(at, 3));
    const V memory = fma(forget, at(c), input * candidate);
    at.put(c, memory);
    at.put(h, output);
    if (!cells) return;
    at.put(cells, memory);
    at.put(gates, input), at.put(gates + units, forget);
    at.put(gates + 2 * units, candidate), at.put(gates + 3 * units, output);
  }

  [[gnu::flatten]] void lstm_output(auto at) const { at.put(h, at(h) * M::tanh(at(c))); }

  [[gnu::flatten]] void gru(auto at) const {
    const V reset = M::expit(total(at, 0)), update = M::expit(total(at, 1));
    const V share = of_state(at, 2), candidate = M::tanh(fma(reset, share, of_input(at, 2)));
    at.put(h, fma(update, at(h_before) - candidate, candidate));
    if (!cells) return;
    at.put(cells, share);
    at.put(gates, reset), at.put(gates + units, update), at.put(gates + 2 * units, candidate);
  }
};

// As above, for one step of the backward pass. A `d` marks a gradient.
template <class T>
struct CellStepBack {
  using V = Vector<T>;

  int64_t units, count;
  const T* dh;
  const T *gates, *cells, *h;  // as the step left them
  const T* before;             // the `c` of an LSTM, or null for zeros; the `h` of a GRU
  T* carry;                    // gives and takes the gradient of that, apart from any product
  T* dgates;                   // by the state's share of each gate
  T* extra;  // a GRU's gradient by the input's share of its candidate; null or an LSTM's `h`

  [[gnu::noinline]] void run(Cell cell) const {
    const CellStepBack own = *this;
    if (cell == Cell::lstm) return each_vector<T>(0, count, [&](auto at) { own.lstm(at); });
    if (cell == Cell::gru) return each_vector<T>(0, count, [&](auto at) { own.gru(at); });
    each_vector<T>(0, count, [&](auto at) {
      const V g = at(own.dh), y = at(own.h);
      at.put(own.dgates, cell == Cell::tanh ? g * tanh_slope(y) : y <= 0 ? V{} : g);
    });
  }

 private:
  static V tanh_slope(V y) { return fma(-y, y, 1); }
  static V sigmoid_slope(V y) { return y * (1 - y); }

  [[gnu::flatten]] void lstm(auto at) const {
    const V input = at(gates), forget = at(gates + units);
    const V candidate = at(gates + 2 * units), output = at(gates + 3 * units);
    const V g = at(dh), squashed = Math<T>::tanh(at(cells));
    const V dc = fma(g * output, tanh_slope(squashed), at(carry));
    at.put(carry, dc * forget);
    at.put(dgates, dc * candidate * sigmoid_slope(input));
    at.put(dgates + units, dc * at(before, 0) * sigmoid_slope(forget));
    at.put(dgates + 2 * units, dc * input * tanh_slope(candidate));
    at.put(dgates + 3 * units, g * squashed * sigmoid_slope(output));
    if (extra) at.put(extra, output * squashed);
  }

  [[gnu::flatten]] void gru(auto at) const {
    const V reset = at(gates), update = at(gates + units), candidate = at(gates + 2 * units);
    const V g = at(dh), dcandidate = g * (1 - update) * tanh_slope(candidate);
    at.put(carry, g * update);
    at.put(dgates, dcandidate * at(cells) * sigmoid_slope(reset));
    at.put(dgates + units, g * (at(before) - candidate) * sigmoid_slope(update));
    at.put(dgates + 2 * units, dcandidate * reset);
    at.put(extra, dcandidate);
  }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
