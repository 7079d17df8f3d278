#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpurec::model {

// XLA and TensorFlow write a range's arguments into its name, as "Thunk:#name=f/dot,hlo_op=dot.1#",
// so that hardly two are alike. This gives the kind and its operation, "Thunk: f/dot", or only the
// kind. Nothing for any other name.
std::optional<std::string> OperationOfRange(std::string_view name);

}  // namespace gpurec::model
