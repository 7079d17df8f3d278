#include "read/model/hardware/operands.h"

#include <functional>
#include <numeric>

#include "base/number.h"
#include "base/text.h"
#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

// Of "[2, 3]" or "2". Empty if any is no whole number.
std::vector<double> NumbersIn(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<double> numbers;
  for (const std::string& word : Split(text, ',')) {
    const auto number = ParseNumber<uint64_t>(word.substr(word.starts_with(' ') ? 1 : 0));
    if (!number) return {};
    numbers.push_back(static_cast<double>(*number));
  }
  return numbers;
}

}  // namespace

double Operand::Elements() const {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
}

double Operand::Bytes() const { return Elements() * event::FactsOf(type).bytes; }

std::vector<Operand> OperandsOf(const Site& site) {
  constexpr size_t kMostOperands = 32;
  if (site.kind != event::SiteKind::kOperator || site.detail == nullptr) return {};
  std::vector<Operand> operands;
  const std::string_view shapes = site.detail->text;
  for (size_t open = shapes.find('[', 1); open != std::string_view::npos;) {
    const size_t close = shapes.find_first_of("[]", open + 1);
    // A list of tensors is a list of shapes, and no operator with a cost has one.
    if (close == std::string_view::npos || shapes[close] == '[' || operands.size() == kMostOperands)
      return {};
    operands.push_back({.shape = NumbersIn(shapes.substr(open, close + 1 - open))});
    if (operands.back().shape.empty() && close > open + 1) return {};
    open = shapes.find('[', close);
  }
  std::string_view arguments =
      site.arguments != nullptr ? site.arguments->text : std::string_view();
  for (Operand& operand : operands) {
    const std::string_view word = arguments.substr(0, arguments.find(';'));
    operand.type = event::FindDataType(&event::DataTypeFacts::name, word);
    operand.numbers = NumbersIn(word);
    arguments.remove_prefix(std::min(word.size() + 1, arguments.size()));
  }
  return operands;
}

}  // namespace gpurec::model
