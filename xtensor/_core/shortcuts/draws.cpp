// A few random doubles, by the steps of `Stream` in random_sampling.py and with the same bits.
#include <cmath>
#include <numbers>

#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

constexpr int64_t kMostDraws = 512;

struct Position {
  uint64_t key, number;
};

// Allocating may run Python, and so another thread's draw. Then this one starts again.
Position advance(PyObject* generator) {
  static PyObject* const name = Ref::steal(PyUnicode_InternFromString("_state")).release();
  for (;;) {
    const Ref state = Ref::steal(PyObject_GetAttr(generator, name));
    if (!PyTuple_Check(state) || items_of(state).size() != 2)
      fail(ErrorType::type, state, " is no state");
    const Position now{check(PyLong_AsUnsignedLongLong(items_of(state)[0])),
                       check(PyLong_AsUnsignedLongLong(items_of(state)[1]))};
    const Ref next = make_tuple(items_of(state)[0],
                                Ref::steal(PyLong_FromUnsignedLongLong(now.number + 1)).get());
    if (Ref::steal(PyObject_GetAttr(generator, name)).get() != state.get()) continue;
    check(PyObject_SetAttr(generator, name, next));
    return now;
  }
}

void draw_words(uint64_t* words, int64_t count, Position at) {
  const Tensor blocks{
      {{(count + 1) / 2, 4}, {16, 4}}, reinterpret_cast<char*>(words), DType::uint32};
  host.backend->random_bits(blocks, at.key, at.number, 0);
}

double fraction(uint64_t word) { return int64_t(word >> 11) * 0x1p-53; }

void apply(Op op, double* out, double* in, int64_t count) {
  const Tensor to{{{count}, {8}}, reinterpret_cast<char*>(out), DType::float64};
  const Tensor from{to, reinterpret_cast<char*>(in), DType::float64}, *const operand = &from;
  host.backend->map(op, DType::float64, to, &operand);
}

void fill_uniform(double* values, int64_t count, Position at) {
  uint64_t words[kMostDraws];
  draw_words(words, count, at);
  std::transform(words, words + count, values, fraction);
}

void fill_gaussian(double* values, int64_t count, Position at) {
  const int64_t half = (count + 1) / 2, second = half + half % 2;
  uint64_t words[kMostDraws];
  double radius[kMostDraws / 2], angle[kMostDraws / 2];
  draw_words(words, second + half, at);
  for (int64_t i = 0; i < half; ++i) {
    radius[i] = (double(words[i]) + 0.5) * 0x1p-64;
    angle[i] = fraction(words[second + i]) * (2 * std::numbers::pi);
  }
  apply(Op::log, radius, radius, half);
  apply(Op::cos, values, angle, half);
  if (count > half) apply(Op::sin, values + half, angle, count - half);
  for (int64_t i = 0; i < half; ++i) radius[i] = std::sqrt(radius[i] * -2);
  for (int64_t i = 0; i < count; ++i) values[i] *= radius[i < half ? i : i - half];
}

std::optional<double> plain_number(PyObject* value) {
  if (!is_float_or_int(value)) return std::nullopt;
  const double number = check(PyFloat_AsDouble(value));
  const bool is_exact =
      PyFloat_CheckExact(value) ? std::isfinite(number) : std::abs(number) < 0x1p52;
  return is_exact ? std::optional(number) : std::nullopt;
}

Ref draw(const Slots& slots, bool is_uniform) {
  const std::optional<double> shift = plain_number(slots[1]), second = plain_number(slots[2]);
  if (!shift || !second || !makes_doubles_on_host()) return {};
  const double scale = is_uniform ? *second - *shift : *second;
  const bool is_one = slots[3] == Py_None;
  if (!is_one && !PyLong_CheckExact(slots[3]) && !PyTuple_CheckExact(slots[3])) return {};
  const Dims shape = is_one ? Dims() : to_dims(slots[3]);
  const int64_t count = checked_nbytes(shape, DType::float64) / 8;
  if (scale < 0 || std::isinf(scale) || count == 0 || count > kMostDraws) return {};
  ArrayRef x = new_array(shape, DType::float64, &host);
  double* values = reinterpret_cast<double*>(x->tensor.data);
  (is_uniform ? fill_uniform : fill_gaussian)(values, count, advance(slots[0]));
  for (int64_t i = 0; i < count; ++i)
    values[i] = *shift || !scale ? values[i] * scale + *shift : values[i] * scale;
  return x;
}

}  // namespace

Ref next_draw(PyObject* generator) {
  const Position at = advance(generator);
  return Ref::steal(Py_BuildValue("KK", at.key, at.number));
}

Ref draw_uniform(Primitive*, const Slots& slots, const Slots&) { return draw(slots, true); }
Ref draw_normal(Primitive*, const Slots& slots, const Slots&) { return draw(slots, false); }

}  // namespace xt
