// Each row's expression is run on symbols, which write down what is done to them. C++ cannot
// overload a branch, so an expression is run once for each way through it.
#include "_cpu/group/trace.h"

#include <array>
#include <charconv>
#include <vector>

#include "_ops/apply.h"

namespace xt::ops {
namespace {

using Text = std::string;

// The answers that the branches of the present run get, and what they asked.
struct Path {
  std::vector<bool> answers;
  std::vector<Text> questions;
};
Path* path;

bool branch_on(const Text& question) {
  path->questions.push_back(question);
  return path->questions.size() > path->answers.size() || path->answers[path->questions.size() - 1];
}

Text infix(const Text& a, const char* sign, const Text& b) {
  return "(" + a + " " + sign + " " + b + ")";
}

struct Condition {
  Text text;
  operator bool() const { return branch_on(text); }
  friend Condition operator&(Condition a, Condition b) { return {infix(a.text, "&", b.text)}; }
  friend Condition operator|(Condition a, Condition b) { return {infix(a.text, "|", b.text)}; }
  friend Condition operator!(Condition a) { return {"(~" + a.text + ")"}; }
};

// A number like a T: a bool, any integer, or any real float.
template <class T>
struct Symbol {
  Text text;

  Symbol() = default;
  Symbol(Text text) : text(std::move(text)) {}
  Symbol(double value) {
    char digits[32];
    text = Text(digits, std::to_chars(digits, digits + 32, value).ptr);
  }
  explicit operator bool() const { return branch_on(text); }
  // Like a vector, it wraps without a detour through an unsigned type.
  T operator[](int) const;

  friend Symbol operator-(Symbol a) { return "(-" + a.text + ")"; }
  friend Symbol operator~(Symbol a) { return "(~" + a.text + ")"; }
#define XT_INFIX(Result, sign) \
  friend Result operator sign(Symbol a, Symbol b) { return {infix(a.text, #sign, b.text)}; }
  // clang-format off
  XT_INFIX(Symbol, +) XT_INFIX(Symbol, -) XT_INFIX(Symbol, *) XT_INFIX(Symbol, /)
  XT_INFIX(Symbol, %) XT_INFIX(Symbol, &) XT_INFIX(Symbol, |) XT_INFIX(Symbol, ^)
  XT_INFIX(Condition, ==) XT_INFIX(Condition, !=) XT_INFIX(Condition, <) XT_INFIX(Condition, <=)
  XT_INFIX(Condition, >)
#undef XT_INFIX
#define XT_CALL(name) friend Symbol name(Symbol a) { return #name "(" + a.text + ")"; }
  XT_CALL(fabs) XT_CALL(sqrt) XT_CALL(ceil) XT_CALL(floor) XT_CALL(trunc) XT_CALL(rint)
#undef XT_CALL
  // clang-format on
};

// So the scalar maths takes for a symbol the way that it takes for its type.
template <class T>
constexpr bool is_same<Symbol<T>, T> = true;

Text text_of(bool value) { return value ? "True" : "False"; }
Text text_of(const Condition& x) { return x.text; }
template <class T>
Text text_of(const Symbol<T>& x) {
  return x.text;
}
template <class T>
Text text_of(const Complex<T>& z) {
  return "(" + z.re.text + ", " + z.im.text + ")";
}

template <class T>
T operand(const Text& name) {
  if constexpr (is_complex<T>) {
    return {name + ".real", name + ".imag"};
  } else {
    return name;
  }
}

// All the ways on from these answers, as one expression.
Text explore(Text (*run)(), std::vector<bool> answers = {}) {
  Path taken{answers};
  path = &taken;
  const Text result = run();
  if (taken.questions.size() == answers.size()) return result;
  const Text question = taken.questions[answers.size()];
  answers.push_back(true);
  const Text yes = explore(run, answers);
  answers.back() = false;
  const Text no = explore(run, answers);
  if (yes == "True" && no == "False") return question;
  return "(" + yes + " if " + question + " else " + no + ")";
}

template <Op op, class Row, DType like, class T>
Text trace() {
  // Of complex numbers, only what takes no more than sums and products of the parts.
  constexpr bool kIsPlain = op != Op::abs && op != Op::sign &&
                            info(op).category.lift != Lift::to_float64 &&
                            info(op).category.lift != Lift::to_narrowest_float &&
                            op != Op::maximum && op != Op::minimum && op != Op::clip;
  if constexpr (info(op).category.traced && computes_in(op, like) && (!is_complex<T> || kIsPlain)) {
    return explore([] {
      using First = Either<info(op).result == Result::select, Symbol<bool>, T>;
      return text_of(Row::apply(operand<First>("a"), operand<T>("b"), operand<T>("c")));
    });
  }
  return "";
}

template <Op op, class Row>
std::array<Text, 4> trace_kinds() {
  return {trace<op, Row, DType::boolean, Symbol<bool>>(),
          trace<op, Row, DType::int64, Symbol<int>>(),
          trace<op, Row, DType::float64, Symbol<double>>(),
          trace<op, Row, DType::complex128, Complex<Symbol<double>>>()};
}

}  // namespace
}  // namespace xt::ops

namespace xt::cpu {

const std::string& formula_of(Op op, DType working) {
  static const std::array<std::string, 4> kFormulas[] = {
#define XT_OP(name, ...) ops::trace_kinds<Op::name, ops::table::name##_>(),
#include "_ops/op_table.h"
#undef XT_OP
  };
  const int column = working == DType::boolean     ? 0
                     : is_integer(working)         ? 1
                     : kind(working) == Kind::real ? 2
                                                   : 3;
  return kFormulas[static_cast<int>(op)][column];
}

}  // namespace xt::cpu
