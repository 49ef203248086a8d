#pragma once

#include "base/result.h"

namespace podstage {

struct Variable {
  std::string name;
  std::string value;
  bool operator==(const Variable&) const = default;
};

// In process order, which manifests keep.
using Environment = std::vector<Variable>;

}  // namespace podstage
